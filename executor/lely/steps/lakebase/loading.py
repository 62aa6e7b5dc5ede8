"""Loads the SQL files into the scratch database: only Postgres knows what they mean."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from lely.errors import LelyError
from lely.steps.lakebase import names
from lely.steps.lakebase.scratch import ROLE, confined
from lely.steps.lakebase.server import said
from lely_ir.postgres import SqlStatement

if TYPE_CHECKING:
    from psycopg import Error

    from lely.steps.lakebase.server import Session

# One round trip and one transaction each. A single one would fill the server's lock table.
_BATCH = 100
_EXTENSION = re.compile(
    rf"""create\s+extension\s+(?:if\s+not\s+exists\s+)?(?P<name>{names.PART})
        (?:.*?\bschema\s+(?P<schema>{names.PART}))?""",
    re.I | re.S | re.X,
)
_EXTENSIONS = """
select extname, nspname from pg_extension e join pg_namespace n on n.oid = extnamespace
order by e.oid
"""
_DUPLICATE_SCHEMA = "42P06"
_NO_SUCH_TABLE = "42P01"

# Postgres writes some expressions otherwise than it reads them: `a BETWEEN 1 AND 2 AND b` loses
# a pair of brackets the second time. What is deployed has been through twice, so these must be.
_ONCE_MORE = """
select format('alter table %%s drop constraint %%I, add constraint %%2$I %%s',
              conrelid::regclass, conname, pg_get_constraintdef(c.oid))
from pg_constraint c join pg_namespace n on n.oid = connamespace
where nspname = any(%(schemas)s) and contype = 'c' and conrelid <> 0 and coninhcount = 0
  and pg_get_constraintdef(c.oid) ~ ' AND | OR '
union all
select format('create or replace view %%s %%s as %%s', c.oid::regclass,
              'with (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(c.oid, 0))
from pg_class c join pg_namespace n on n.oid = relnamespace
where nspname = any(%(schemas)s) and relkind = 'v'
union all
select format('drop index %%s; %%s', c.oid::regclass, pg_get_indexdef(c.oid))
from pg_index join pg_class c on c.oid = indexrelid join pg_namespace n on n.oid = relnamespace
where nspname = any(%(schemas)s) and indpred is not null and not indisexclusion
  and relkind = 'i' and not relispartition
union all
select format('alter policy %%I on %%I.%%I %%s %%s', policyname, schemaname, tablename,
              'using (' || qual || ')', 'with check (' || with_check || ')')
from pg_policies where schemaname = any(%(schemas)s)
"""


def load(
    scratch: Session, live: Session, statements: Sequence[SqlStatement], schemas: list[str]
) -> None:
    for schema in schemas:
        _make_schema(scratch, schema)
    path = f"set search_path = {names.quoted(schemas[0])}, public"
    extensions = {s: found for s in statements if (found := _EXTENSION.match(s.text))}
    _install(scratch, live, extensions, path)
    rest = [statement for statement in statements if statement not in extensions]
    _in_any_order(rest, _BATCH, lambda texts: confined(scratch, [path, *texts]))
    again = [sql for (sql,) in scratch.execute(_ONCE_MORE, {"schemas": schemas})]
    for start in range(0, len(again), _BATCH):
        confined(scratch, again[start : start + _BATCH])


def once_more(scratch: Session, query: str) -> str:
    """A materialized view cannot be replaced, so a plain one takes its query through again."""
    confined(scratch, ["create schema lely_again", f"create view lely_again.v as {query}"])
    ((written,),) = scratch.execute("select pg_get_viewdef('lely_again.v'::regclass, 0)")
    scratch.execute("drop schema lely_again cascade")
    return str(written)


def _make_schema(scratch: Session, name: str) -> None:
    if not name.startswith("pg_"):
        scratch.execute(f"create schema if not exists {names.quoted(name)} authorization {ROLE}")


def _install(
    scratch: Session, live: Session, extensions: dict[SqlStatement, re.Match[str]], path: str
) -> None:
    """These alone need the planner's rights, so they come before anything that the files define.

    One that the database has goes where it is there, so that its types have the same names.
    """
    scratch.execute(f"reset role; {path}")
    named = {s: names.split(found["name"])[0] for s, found in extensions.items()}
    installed: dict[str, str] = dict(live.execute(_EXTENSIONS).fetchall())
    for extension, schema in installed.items():
        if extension in named.values():
            _make_schema(scratch, schema)
            name, place = names.quoted(extension), names.quoted(schema)
            scratch.execute(f"create extension if not exists {name} schema {place} cascade")
    new = [statement for statement, name in named.items() if name not in installed]
    for statement in new:
        for schema in names.split(extensions[statement]["schema"] or ""):
            # Any other is missing at apply too, and is better missed here.
            if live.execute("select from pg_namespace where nspname = %s", [schema]).rowcount:
                _make_schema(scratch, schema)
    # A binary request is one that Postgres refuses if it holds a second statement.
    _in_any_order(new, 1, lambda texts: scratch.execute(texts[0], binary=True))
    scratch.execute(f"set role {ROLE}; set search_path = ''")


def _in_any_order(
    pending: Sequence[SqlStatement], at_once: int, run: Callable[[list[str]], object]
) -> None:
    """What fails is tried again after the rest."""
    while pending:
        failed = []
        for start in range(0, len(pending), at_once):
            failed += _failures(pending[start : start + at_once], run)
        if len(failed) == len(pending):
            # A missing table is most often the result of another mistake, so those come last.
            failed.sort(key=lambda pair: pair[1].sqlstate == _NO_SUCH_TABLE)
            raise LelyError("\n".join(_placed(*pair) for pair in failed[:10]))
        pending = [statement for statement, _ in failed]


def _failures(
    batch: Sequence[SqlStatement], run: Callable[[list[str]], object]
) -> list[tuple[SqlStatement, Error]]:
    """The statements that fail. The others have run."""
    from psycopg import DatabaseError

    try:
        run([statement.text for statement in batch])
    except DatabaseError as error:
        if error.sqlstate is None:  # the connection is lost
            raise
        if len(batch) == 1:
            return [] if error.sqlstate == _DUPLICATE_SCHEMA else [(batch[0], error)]
        return [failure for statement in batch for failure in _failures([statement], run)]
    return []


def _placed(statement: SqlStatement, error: Error) -> str:
    found = error.diag
    ran = found.internal_query or statement.text
    position = int(found.internal_position or found.statement_position or 1)
    # Postgres counts from the start of all that ran, of which the statement is the end.
    offset = position - 1 - (len(ran) - len(statement.text)) if ran.endswith(statement.text) else 0
    before = statement.text[:offset]
    line = statement.line + before.count("\n")
    column = len(before.rpartition("\n")[2]) + (1 if "\n" in before else statement.column)
    return f"{statement.file}:{line}:{column}: {said(error)}"
