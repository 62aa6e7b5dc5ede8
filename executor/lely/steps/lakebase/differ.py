"""The differ, `results`: its picture of a database, and its statements between two of them."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import msgspec

from lely.errors import LelyError
from lely.steps.lakebase.names import PART, literal, quoted

if TYPE_CHECKING:
    from lely.steps.lakebase.server import Session

#: The differ's own object. Each kind is a dict by quoted full name.
Catalog: TypeAlias = Any

KINDS = (
    *("schemas", "relations", "tables", "views", "materialized_views", "composite_types"),
    *("functions", "selectables", "sequences", "constraints", "indexes", "enums"),
    *("collations", "triggers", "rlspolicies"),
)
# To the differ's catalog queries, which is why its version is pinned.
_CORRECTIONS = {
    # It hides a function's body from all but its owner, so a planner would see a change.
    "pg_has_role(p.proowner, 'USAGE'::text)": "true",
    # It leaves a policy's roles unquoted, and Lakebase's are e-mail addresses.
    "pg_get_userbyid(o)": "quote_ident(pg_get_userbyid(o))",
    # Without the class, pg_depend's indexes go unused, and time grows with the tables squared.
    "dep.refobjid = r.oid": "dep.refclassid = 'pg_class'::regclass and dep.refobjid = r.oid",
    "c.oid = d.objid and d.deptype": "d.classid = c.tableoid and c.oid = d.objid and d.deptype",
    # It reads, and locks, every sequence for its current value, which is no part of a schema.
    "pg_catalog.pg_sequences ps": "(select * from pg_catalog.pg_sequences limit 0) ps",
    # It misses that a view depends on a partitioned table.
    "kind in ('r', 'v', 'm', 'c', 'f')": "kind in ('r', 'p', 'v', 'm', 'c', 'f')",
}
# These come and go with their parent's, and Postgres refuses the differ's statements for them.
_INHERITED = """
select kind, nspname, relname, name from (
  select 'indexes' as kind, oid as relation, null as name
  from pg_class where relispartition and relkind in ('i', 'I')
  union all
  select 'constraints', conrelid, conname
  from pg_constraint where conparentid <> 0 or not conislocal
  union all
  select 'triggers', tgrelid, tgname from pg_trigger where tgparentid <> 0 and not tgisinternal
) as found join pg_class c on c.oid = relation join pg_namespace n on n.oid = relnamespace
"""
# It names a function without its arguments in a comment, and calls a procedure a function.
_LEFT_OUT = ("select 1; --", "set check_function_bodies", "COMMENT ON FUNCTION")
_VALIDATE = re.compile(rf"alter table {PART}\.{PART} validate constraint ")
_ON_ONLY = re.compile(rf"\A(CREATE (?:UNIQUE )?INDEX {PART} ON) ONLY ")
_VIEW = re.compile(rf"create or replace view ({PART}\.{PART})")
_ALTER_COLUMN = re.compile(
    rf"(alter table {PART}\.{PART} alter column {PART}) set (default|data type) "
)
_RESTART = re.compile(r"\A(alter sequence .*) restart with -?\d+;\Z", re.S)


def inspect(session: Session) -> Catalog:
    from psycopg import Error
    from results.schemainspect import PostgreSQL

    base: Any = PostgreSQL

    class Corrected(base):  # type: ignore[misc]
        def execute(self, query: str) -> Any:
            for wrong, right in _CORRECTIONS.items():
                query = query.replace(wrong, right)
            return super().execute(query)

    try:
        catalog = Corrected(session.cursor())
    except Error:
        raise
    except Exception as error:
        raise LelyError(f"the differ cannot read this database: {error!r}") from None
    inherited = [(kind, quoted(*filter(None, name))) for kind, *name in session.execute(_INHERITED)]
    catalog.inherited = [(kind, k, getattr(catalog, kind).pop(k, None)) for kind, k in inherited]
    return catalog


def keep(catalog: Catalog, schemas: list[str]) -> list[str]:
    """Narrows the catalog to these schemas, and gives the names of what it held outside them."""
    outside = set()
    for kind in KINDS:
        found = getattr(catalog, kind)
        setattr(catalog, kind, {k: v for k, v in found.items() if v.schema in schemas})
        if kind != "schemas":
            outside |= found.keys() - getattr(catalog, kind).keys()
    catalog.privileges = {}
    return sorted(outside)


def forget(catalog: Catalog, views: Iterable[str]) -> None:
    """Takes out views with their indexes and triggers, as dropping them would."""
    gone = set(views)
    for kind in ("relations", "views", "materialized_views", "selectables"):
        setattr(catalog, kind, {k: v for k, v in getattr(catalog, kind).items() if k not in gone})
    catalog.indexes = {
        k: v for k, v in catalog.indexes.items() if v.quoted_full_table_name not in gone
    }
    catalog.triggers = {
        k: v for k, v in catalog.triggers.items() if v.quoted_full_selectable_name not in gone
    }


def statements(live: Catalog, wanted: Catalog) -> list[str]:
    from results.dbdiff import Migration

    # An extension belongs to the whole database: one is added, and none dropped or updated.
    live.extensions = {k: v for k, v in wanted.extensions.items() if k in live.extensions}
    detaching = _detach(live, wanted)
    between: Any = Migration
    migration = between(live, wanted)
    try:
        migration.add_all_changes_ordered()
    except Exception as error:
        raise LelyError(f"the differ cannot work out this change: {error!r}") from None
    found = [sql.strip() for sql in migration.statements if not sql.startswith(_LEFT_OUT)]
    # In one transaction NOT VALID and then VALIDATE spares no lock, and a partitioned table
    # refuses it.
    at_once = {
        two_steps[0]: constraint.create_statement
        for constraint in wanted.constraints.values()
        if len(two_steps := constraint.safer_create_statements) == 2
    }
    found = [at_once.get(sql, sql) for sql in found if not _VALIDATE.match(sql)]
    found = [_ON_ONLY.sub(r"\1 ", sql) for sql in found]
    for key, function in wanted.functions.items():
        if function.comment != getattr(live.functions.get(key), "comment", None):
            comment = literal(function.comment) if function.comment else "null"
            found.append(f"comment on {function.thing} {key} is {comment};")
    for number, sql in enumerate(found):
        if (view := _VIEW.match(sql)) and view[1] not in live.views:
            found[number] = sql.replace(" or replace", "", 1)
    # The differ restarts any sequence it alters, which would hand out used keys again.
    return [_RESTART.sub(r"\1;", sql) for sql in _defaults_last(detaching + found)]


def _detach(live: Catalog, wanted: Catalog) -> list[str]:
    """Partitions that become plain tables. They keep their parent's indexes and constraints.

    The differ would detach them too late to change those. `live` is left as if it were done.
    """
    leaving = {
        key: table
        for key, table in live.tables.items()
        if table.is_partitioning_child_table and not wanted.tables.get(key, table).parent_table
    }
    for kind, key, thing in live.inherited:
        if thing and kind != "triggers" and thing.quoted_full_table_name in leaving:
            thing.parent_index = None
            getattr(live, kind)[key] = thing
    found = [table.detach_statement for table in leaving.values()]
    for table in leaving.values():
        table.parent_table = table.partition_def = None
    return found


def _defaults_last(found: list[str]) -> Iterator[str]:
    """The differ sets a column's new default while it has its old type, which Postgres refuses."""
    altered = [_ALTER_COLUMN.match(sql) for sql in found]
    retyped = {match[1] for match in altered if match and match[2] == "data type"}
    held: dict[str, str] = {}
    for sql, match in zip(found, altered, strict=True):
        if match is None or match[1] not in retyped:
            yield sql
        elif match[2] == "default":
            held[match[1]] = sql
            yield f"{match[1]} drop default;"
        else:
            retyped.remove(match[1])
            yield from filter(None, (sql, held.get(match[1])))


def fingerprint(catalog: Catalog) -> str:
    """Of the structure alone: rows coming and going do not change it."""
    definition = catalog.as_definition().to_dict()
    definition.pop("extensions", None)
    return hashlib.sha256(msgspec.json.encode(definition, order="sorted")).hexdigest()
