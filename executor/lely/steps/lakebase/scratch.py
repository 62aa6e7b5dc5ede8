"""A database made for one plan, in which the SQL files run without the planner's rights.

Postgres calls functions even on empty tables: in a partition's bound, an added column's default
or an index's expression. Whoever wrote the files chooses those.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lely.errors import LelyError
from lely.steps.lakebase.names import literal
from lely.steps.lakebase.server import Server, said

if TYPE_CHECKING:
    from lely.steps.lakebase.server import Session

#: Whoever owns a database may act as this role in it, and it has no right anywhere else.
ROLE = "pg_database_owner"

# SET ROLE alone can be undone by what it is meant to hold. Filling a materialized view is a
# "security-restricted operation": nothing in it can change role, or leave code to run afterwards
# (a deferred trigger, a held cursor, a temporary object or a setting).
_CONFINED = """
create schema lely_confined;
create function lely_confined.run() returns int language plpgsql
  as $$ begin execute current_setting('lely.statements'); return 0; end $$;
create materialized view lely_confined.ran as select lely_confined.run();
drop schema lely_confined cascade;
"""
# Any role may change its own password and settings, and those belong to the whole server.
# The count includes earlier transactions that were rolled back, so it is taken before and after.
_SHARED_WRITES = """(
  select sum(pg_stat_get_xact_tuples_inserted(oid) + pg_stat_get_xact_tuples_updated(oid)
             + pg_stat_get_xact_tuples_deleted(oid))::text
  from pg_class where relisshared and relkind = 'r' and relname <> 'pg_shdepend')"""
_CONFINED_AND_CHECKED = f"""
select set_config('lely.writes', {_SHARED_WRITES}, true);
{_CONFINED}
do $$ begin
  if {_SHARED_WRITES} <> current_setting('lely.writes')
  then raise 'this changes a role or a database, which is no part of a schema'; end if;
end $$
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
            owner.execute(f"grant create on database {name} to {ROLE}")
            with server.session(name) as session:
                zone = literal(live.info.parameter_status("TimeZone") or "UTC")
                session.execute(f"set synchronous_commit = off; set timezone = {zone}")
                session.execute(f"set role {ROLE}")
                yield session
        finally:
            owner.execute("set lock_timeout = 0")
            owner.execute(f"drop database {name}")


def confined(scratch: Session, statements: Iterable[str]) -> None:
    """Runs all of them or none. All SQL with an expression from the files goes through here."""
    text = literal("\n;".join(statements))
    scratch.execute(f"set local lely.statements = {text}; {_CONFINED_AND_CHECKED}")
