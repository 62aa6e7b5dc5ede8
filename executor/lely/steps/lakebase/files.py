"""What the SQL files describe, as Postgres itself reads them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec

from lely.errors import LelyError
from lely.step import Context
from lely.steps.lakebase import differ, loading, names, renames, scratch
from lely.steps.lakebase.differ import Catalog
from lely.steps.lakebase.options import SchemaOptions
from lely.steps.lakebase.server import Server, from_dsn
from lely.suggest import listed
from lely_ir.postgres import SchemaFiles

if TYPE_CHECKING:
    from lely.steps.lakebase.server import Session

# What the differ neither compares nor writes. Left unsaid, it would silently not be deployed.
_UNSEEN = """
with c as (select c.*, c.oid::regclass as name from pg_class c
           join pg_namespace n on n.oid = relnamespace where nspname = any(%(schemas)s))
select format('the storage option %%s of %%s', unnest(reloptions), name)
from c where relkind in ('r', 'p', 'm')
union all
select format('the identity options of %%s (start %%s, increment %%s, cache %%s)',
              name, seqstart, seqincrement, seqcache)
from c join pg_depend on refclassid = classid and refobjid = c.oid
  and classid = 'pg_class'::regclass and deptype = 'i'
join pg_sequence on seqrelid = objid
where (seqstart, seqincrement, seqmin, seqcache, seqcycle) <> (1, 1, 1, 1, false)
union all
select format('%%s on %%s', pg_get_constraintdef(k.oid), name)
from c join pg_constraint k on conrelid = c.oid
where contype = 'f' and pg_get_constraintdef(k.oid) ~ 'MATCH FULL|SET (NULL|DEFAULT) [(]'
union all
select format('the replica identity of %%s', name)
from c where relkind in ('r', 'p') and relreplident <> 'd'
union all
select format('the range type %%s', t.oid::regtype)
from pg_type t join pg_namespace n on n.oid = typnamespace
where nspname = any(%(schemas)s) and typtype = 'r' and not exists (
  select from pg_depend where classid = t.tableoid and objid = t.oid and deptype = 'e')
"""


class Wanted(msgspec.Struct, frozen=True):
    """The schemas as the files have them, under the names from before `renames`."""

    schemas: list[str]
    catalog: Catalog
    renames: list[str]


def schemas_of(options: SchemaOptions) -> list[str]:
    if not options.schemas:
        raise LelyError("`schemas` is empty")
    return list(dict.fromkeys(map(names.schema, options.schemas)))


def read_files(ctx: Context[SchemaOptions], server: Server, live: Session) -> Wanted:
    options, schemas = ctx.options, schemas_of(ctx.options)
    if options.scratch_dsn:
        server = Server(from_dsn(options.scratch_dsn, "scratch_dsn"), options.lock_timeout)
    with scratch.database(server, live) as session:
        loading.load(session, live, msgspec.convert(ctx.compiled, SchemaFiles).statements, schemas)
        renaming = renames.undo(session, live, options.renames, schemas)
        catalog = differ.inspect(session)
        for view in catalog.materialized_views.values():
            view.definition = loading.once_more(session, view.definition)
        unseen = _unseen(session, schemas)
    if outside := differ.keep(catalog, schemas):
        raise LelyError(f"the SQL files make {listed(outside)}, outside this step's `schemas`")
    if unseen and (lacking := sorted(unseen - _unseen(live, schemas))):
        raise LelyError(
            f"the differ cannot deploy {listed(lacking)}; "
            "take it out of the SQL files, or set it in the database first"
        )
    return Wanted(schemas, catalog, renaming)


def _unseen(session: Session, schemas: list[str]) -> set[str]:
    return {text for (text,) in session.execute(_UNSEEN, {"schemas": schemas})}
