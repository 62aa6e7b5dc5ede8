"""Loads the SQL files into a database made for the purpose: only Postgres knows what they mean."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lely.errors import LelyError
from lely.steps.lakebase import names
from lely.steps.lakebase.server import Server, said
from lely.suggest import listed
from lely_ir.postgres import SqlStatement

if TYPE_CHECKING:
    from psycopg import Error

    from lely.steps.lakebase.server import Session

# One round trip and one transaction each. A single one would fill the server's lock table.
_BATCH = 100
_EXTENSION = re.compile(rf"create\s+extension\s+(?:if\s+not\s+exists\s+)?({names.PART})", re.I)
_EXTENSIONS = """
select extname, nspname from pg_extension e join pg_namespace n on n.oid = extnamespace
order by e.oid
"""
_DUPLICATE_SCHEMA = "42P06"
# Roles and databases belong to the whole server, so dropping this one would not undo a change to
# them: by COMMENT ON, or by a function in a default or bound that Postgres works out at once.
_NOTHING_SHARED = """
do $$ begin
  if exists (select from pg_catalog.pg_class
             where relisshared and relkind = 'r' and relname <> 'pg_shdepend'
               and pg_catalog.pg_stat_get_xact_tuples_inserted(oid)
                 + pg_catalog.pg_stat_get_xact_tuples_updated(oid)
                 + pg_catalog.pg_stat_get_xact_tuples_deleted(oid) > 0)
  then raise sqlstate 'LELY1'; end if;
end $$
"""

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


@contextmanager
def database(server: Server, live: Session) -> Iterator[Session]:
    """An empty database, which is dropped afterwards."""
    from psycopg.errors import InsufficientPrivilege, ReadOnlySqlTransaction

    name = f"lely_scratch_{os.urandom(8).hex()}"
    with server.session() as owner:
        here, there = (session.info.server_version // 10_000 for session in (owner, live))
        if here != there:
            raise LelyError(
                f"`scratch_dsn` is Postgres {here}, and must be {there} as the database is"
            )
        try:
            owner.execute(f"create database {name} template template0")
        except (InsufficientPrivilege, ReadOnlySqlTransaction) as error:
            raise LelyError(
                f"the SQL files are loaded into a scratch database, and: {said(error)}\n"
                "Give this role CREATEDB, or name another server in `scratch_dsn`."
            ) from None
        try:
            with server.session(name) as session:
                yield session
        finally:
            owner.execute("set lock_timeout = 0")
            owner.execute(f"drop database {name}")


def load(
    scratch: Session, live: Session, statements: Sequence[SqlStatement], schemas: list[str]
) -> None:
    """Files may come in any order: what fails is tried again after the rest."""
    zone = live.info.parameter_status("TimeZone") or "UTC"
    scratch.execute(f"set synchronous_commit = off; set timezone = {names.literal(zone)}")
    for schema in schemas:
        scratch.execute(f"create schema if not exists {names.quoted(schema)}")
    pending = _without_installed_extensions(scratch, live, statements)
    scratch.execute(f"set search_path = {names.quoted(schemas[0])}, public")
    while pending:
        failed = []
        for start in range(0, len(pending), _BATCH):
            failed += _run(scratch, pending[start : start + _BATCH])
        if len(failed) == len(pending):
            # A missing table is most often the result of another mistake, so those come last.
            failed.sort(key=lambda pair: pair[1].sqlstate == "42P01")
            raise LelyError("\n".join(_placed(*pair) for pair in failed[:10]))
        pending = [statement for statement, _ in failed]
    scratch.execute("set search_path = ''")
    for (sql,) in scratch.execute(_ONCE_MORE, {"schemas": schemas}).fetchall():
        scratch.execute(sql)


def once_more(scratch: Session, query: str) -> str:
    """A materialized view cannot be replaced, so a plain one takes its query through again."""
    scratch.execute(f"create temporary view again as {query}")
    written = scratch.execute("select pg_get_viewdef('pg_temp.again'::regclass, 0)").fetchall()
    scratch.execute("drop view pg_temp.again")
    return str(written[0][0])


def _without_installed_extensions(
    scratch: Session, live: Session, statements: Sequence[SqlStatement]
) -> list[SqlStatement]:
    """Installs them where the database has them, so that their types have the same names."""
    named = {s: names.split(found[1])[0] for s in statements if (found := _EXTENSION.match(s.text))}
    installed: dict[str, str] = dict(live.execute(_EXTENSIONS).fetchall())
    for extension, schema in installed.items():
        if extension in named.values():
            place = names.quoted(schema)
            if not schema.startswith("pg_"):
                scratch.execute(f"create schema if not exists {place}")
            name = names.quoted(extension)
            scratch.execute(f"create extension if not exists {name} schema {place} cascade")
    return [s for s in statements if named.get(s) not in installed]


def _run(scratch: Session, batch: Sequence[SqlStatement]) -> list[tuple[SqlStatement, Error]]:
    """The statements that fail. The others have run."""
    from psycopg import DatabaseError

    try:
        scratch.execute("\n;".join([*(statement.text for statement in batch), _NOTHING_SHARED]))
    except DatabaseError as error:
        if scratch.broken:
            raise
        if error.sqlstate == "LELY1":
            files = listed(dict.fromkeys(statement.file for statement in batch))
            raise LelyError(
                f"loading {files} changes a role or a database, which is not this step's own; "
                "that was taken back"
            ) from None
        if len(batch) == 1:
            return [] if error.sqlstate == _DUPLICATE_SCHEMA else [(batch[0], error)]
        return [failure for statement in batch for failure in _run(scratch, [statement])]
    return []


def _placed(statement: SqlStatement, error: Error) -> str:
    before = statement.text[: int(error.diag.statement_position or 1) - 1]
    line = statement.line + before.count("\n")
    column = len(before.rpartition("\n")[2]) + (1 if "\n" in before else statement.column)
    return f"{statement.file}:{line}:{column}: {said(error)}"
