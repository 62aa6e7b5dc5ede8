"""What hangs on a table that changes, and that the differ does not see."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from lely.errors import LelyError
from lely.steps.lakebase import judging
from lely.steps.lakebase.differ import Catalog
from lely.steps.lakebase.judging import Statement
from lely.steps.lakebase.names import quoted, shown
from lely.steps.lakebase.views import column_type

if TYPE_CHECKING:
    from lely.steps.lakebase.server import Session

_READERS = """
select kind, nspname, t.relname, name, refobjid, attname
from (select 'triggers' as kind, tableoid as class, oid, tgrelid as relation, tgname as name
      from pg_trigger where not tgisinternal
      union all
      select 'rlspolicies', tableoid, oid, polrelid, polname from pg_policy) as readers
join pg_class t on t.oid = relation join pg_namespace n on n.oid = relnamespace
join pg_depend on classid = class and objid = readers.oid and refclassid = t.tableoid
  and deptype = 'n'
left join pg_attribute on attrelid = refobjid and attnum = refobjsubid
order by 1, 2, 3, 4
"""
_FAMILIES = """
with recursive family(above, below) as (
  select inhparent, inhrelid from pg_inherits
  union select above, inhrelid from family join pg_inherits on inhparent = below)
select an.nspname, a.relname, bn.nspname, b.relname from family
join pg_class a on a.oid = above join pg_namespace an on an.oid = a.relnamespace
join pg_class b on b.oid = below join pg_namespace bn on bn.oid = b.relnamespace
where (an.nspname = any(%(schemas)s)) <> (bn.nspname = any(%(schemas)s))
order by 1, 2, 3, 4
"""


def take_off(session: Session, live: Catalog, wanted: Catalog, views: Iterable[int]) -> list[str]:
    """Drops the triggers and policies that read a column of another type, or a view that goes.

    Postgres refuses those changes while they are there. They are taken out of `live`, so that
    the differ makes them again.
    """
    relations = {table.oid: key for key, table in live.tables.items()}
    going, drops = set(views), []
    for kind, *name, oid, column in session.execute(_READERS):
        before, after = (
            getattr(catalog.tables.get(relations.get(oid)), "columns", {}).get(column)
            for catalog in (live, wanted)
        )
        retyped = before and after and column_type(before) != column_type(after)
        if (retyped or oid in going) and (reader := getattr(live, kind).pop(quoted(*name), None)):
            drops.append(reader.drop_statement)
    return drops


def check_own(session: Session, statements: Iterable[Statement], schemas: list[str]) -> None:
    """A change to a table goes on to its partitions and heirs, whichever schema they are in."""
    families = [(r[:2], r[2:]) for r in session.execute(_FAMILIES, {"schemas": schemas})]
    for statement in statements if families else ():
        _, verb, subject, _ = judging.judge(statement.sql)
        for above, below in families:
            leaves = subject[:2] == below and quoted(*above) in statement.sql
            if (subject[:2] == above or leaves) and not verb.startswith("comment"):
                other = shown(*(below if above[0] in schemas else above))
                raise LelyError(
                    f"{shown(*below)} is a partition or heir of {shown(*above)}, so this would "
                    f"change {other}, outside this step's `schemas`:\n{statement.sql}"
                )
