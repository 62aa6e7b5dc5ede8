"""Renames. The differ knows none, so it is shown the files under the old names.

They are undone in the scratch database before the diff, and done for real after its statements.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from lely.errors import LelyError
from lely.steps.lakebase import names
from lely.steps.lakebase.names import Name, quoted, shown

if TYPE_CHECKING:
    from lely.steps.lakebase.server import Session

_EXISTS = """
select from pg_class c join pg_namespace n on n.oid = relnamespace
where nspname = %s and relname = %s and relkind in ('r', 'p', 'S')
  and (%s::name is null or exists (
    select from pg_attribute where attrelid = c.oid and attname = %s and not attisdropped))
"""
_SERIALS = """
select nspname, t.relname, attname, s.relname
from pg_class t join pg_namespace n on n.oid = t.relnamespace
join pg_depend on refclassid = classid and refobjid = t.oid
  and classid = 'pg_class'::regclass and deptype = 'a'
join pg_class s on s.oid = objid and s.relkind = 'S'
join pg_attribute on attrelid = t.oid and attnum = refobjsubid
where nspname = any(%s) order by 1, 2, 3
"""
# What Postgres names after a table or column, with what tells each apart when its name differs.
_NAMED_AFTER = """
with t as (select c.oid from pg_class c join pg_namespace n on n.oid = relnamespace
           where nspname = %s and relname = %s)
select 'sequence', attname::text, relname from t
join pg_depend on refclassid = classid and refobjid = t.oid
  and classid = 'pg_class'::regclass and deptype = 'a'
join pg_class s on s.oid = objid and relkind = 'S'
join pg_attribute on attrelid = t.oid and attnum = refobjsubid
union all
select 'constraint', pg_get_constraintdef(c.oid), conname
from t join pg_constraint c on conrelid = t.oid and coninhcount = 0 and contype <> 'n'
union all
select 'index', indisunique || substring(pg_get_indexdef(indexrelid) from ' USING .*'), relname
from t join pg_index on indrelid = t.oid join pg_class i on i.oid = indexrelid
where not exists (select from pg_constraint where conindid = i.oid and conrelid = t.oid)
order by 1, 2, 3
"""


def undo(
    scratch: Session, live: Session, written: Mapping[str, str], schemas: list[str]
) -> list[str]:
    """Undoes in `scratch` the renames that `live` has not had yet, and gives their statements."""
    listed = {names.owned(old, schemas): names.parse(new, 1)[0] for old, new in written.items()}
    for old, new in listed.items():
        # Whether such a chain or swap has run already cannot be read off the database.
        if (*old[:-1], new) in listed:
            raise LelyError(f"`renames` both gives and takes the name {shown(*old[:-1], new)}")
    statements: list[str] = []
    #: A table's name in the database, by its name in the files.
    was: dict[Name, Name] = {}
    touched: dict[Name, None] = {}

    def rename(what: str, old: str, new: str, prefix: tuple[str, ...] = ()) -> None:
        scratch.execute(what.format(quoted(*prefix, new), quoted(old)))
        statements.insert(0, what.format(quoted(*prefix, old), quoted(new)))

    for old, new in sorted(listed.items(), key=lambda pair: len(pair[0])):
        table = old[:2]
        if len(old) == 3:
            # Its table may go by either name, and may have been renamed already.
            in_files = (old[0], listed.get(table, old[1]))
            table = was.get(in_files, in_files)
            old = (*table, old[2])
        if not _is_due(scratch, live, old, (*old[:-1], new)):
            continue
        touched[table] = None
        if len(old) == 2:
            was[old[0], new] = old
            rename("alter table {} rename to {};", old[1], new, old[:1])
        else:
            rename(_on(table, "column"), old[2], new)
    # A table that was once renamed by hand still has its sequence under the old name.
    before, after = ({r[:3]: r[3] for r in s.execute(_SERIALS, [schemas])} for s in (live, scratch))
    touched |= {key[:2]: None for key, name in after.items() if before.get(key, name) != name}
    for table in touched:
        for kind, old_name, new_name in _named_after(scratch, live, table):
            if kind == "constraint":
                rename(_on(table, kind), old_name, new_name)
            else:
                rename(f"alter {kind} {{}} rename to {{}};", old_name, new_name, table[:1])
    return statements


def _on(table: Name, kind: str) -> str:
    name = quoted(*table).replace("{", "{{").replace("}", "}}")
    return f"alter table {name} rename {kind} {{}} to {{}};"


def _is_due(scratch: Session, live: Session, old: Name, new: Name) -> bool:
    about = f"`renames` has {shown(*old)} → {shown(new[-1])}"
    if not _exists(scratch, new):
        raise LelyError(f"{about}, but the SQL files have no {shown(*new)}")
    if not _exists(live, old):
        return False
    done, reused = _exists(live, new), _exists(scratch, old)
    if done and not reused:
        raise LelyError(f"{about}, but the database has both; take the entry out, or drop one")
    if reused and not done:
        raise LelyError(f"{about}, but the SQL files have both; reuse the name in a later deploy")
    return not done


def _exists(session: Session, name: Name) -> bool:
    column = name[2] if len(name) == 3 else None
    return session.execute(_EXISTS, (*name[:2], column, column)).rowcount > 0


def _named_after(scratch: Session, live: Session, table: Name) -> Iterator[tuple[str, str, str]]:
    """Left under its old name, a serial's sequence would be made anew and count from 1."""
    before, after = (set(s.execute(_NAMED_AFTER, table).fetchall()) for s in (live, scratch))
    taken = {name for _, _, name in after}
    old = {(kind, what): name for kind, what, name in sorted(before) if name not in taken}
    for kind, what, name in sorted(after - before):
        if (kind, what) in old:
            yield kind, old.pop((kind, what)), name
