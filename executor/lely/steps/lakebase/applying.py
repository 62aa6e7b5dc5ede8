"""Runs a migration: all of it or none, and only on the schema that was reviewed."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from lely.errors import LelyError, Refused, stale
from lely.step import Context
from lely.steps.lakebase import files, judging, migration, names
from lely.steps.lakebase.judging import Statement
from lely.steps.lakebase.options import SchemaOptions
from lely.steps.lakebase.server import said
from lely.system import signals

if TYPE_CHECKING:
    from lely.steps.lakebase.server import Session

# Two runs on one database take turns. The number is "lely" in ASCII.
_TAKE_TURN = "select pg_advisory_xact_lock(1818586233)"
_LOCK_TIMEOUT = "55P03"
_BAD_VALUE = "22"


def run(
    ctx: Context[SchemaOptions],
    session: Session,
    wanted: files.Wanted,
    digests: Collection[str],
) -> None:
    """`digests` are those of the reviewed plan, and of the plan just made."""
    session.execute(f"begin; {_TAKE_TURN}")
    now = migration.compute(session, wanted, ctx.options)
    if any(digest != now.digest for digest in digests):
        raise stale("the database's schema has changed since the review, so nothing was run.")
    undone = "Nothing was changed."
    if early := [statement for statement in now.statements if statement.early]:
        _run_each(session, early, undone)
        session.execute(f"commit; begin; {_TAKE_TURN}")
        undone = "The new enum values stay; nothing else was changed."
    _run_each(session, (s for s in now.statements if not s.early), undone)
    # The differ is checked against itself while everything can still be taken back.
    if left := migration.compute(session, wanted, ctx.options).statements:
        lines = [statement.sql for statement in left[:5]]
        raise LelyError(
            "\n".join(
                ["the statements do not give what the files say; left to do:", *lines, undone]
            )
        )
    _run_each(session, now.renames, undone)
    signals.check()
    session.execute("commit")


def _run_each(session: Session, statements: Iterable[Statement], undone: str) -> None:
    from psycopg import Error

    for statement in statements:
        signals.check()
        try:
            if statement.guard:
                _check_values(session, statement.sql, statement.guard, undone)
            session.execute(statement.sql)
        except Error as error:
            waited = "; try again, or raise `lock_timeout`" * (error.sqlstate == _LOCK_TIMEOUT)
            message = said(error)
            if (error.sqlstate or "").startswith(_BAD_VALUE):
                message = re.sub(r'(?s)".*"', "…", message)  # it may be anyone's data
            raise LelyError(f"{message}{waited}\nin: {statement.sql}\n{undone}") from None


def _check_values(session: Session, sql: str, guard: str, undone: str) -> None:
    from psycopg.errors import CannotCoerce

    try:
        answer = session.execute(guard)
        while not answer.description:  # past the lock
            answer.nextset()
        changed = answer.fetchall()[0][0]
        problem = f"would change {changed:,} of its values" if changed else None
    except CannotCoerce:
        problem = "cannot be cast there and back, so its values cannot be checked"
    if problem:
        match = judging.RETYPE.fullmatch(sql)
        assert match
        name = names.shown(*judging.subject(match))
        raise Refused(
            f"the new type of {name} {problem}. Update the rows first, or if they may "
            f"change, add `discard: [{name}]`.\n{undone}"
        )
