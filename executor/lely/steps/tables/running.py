"""Runs a migration's statements, and stops at the first that fails."""

import threading
import time
from collections.abc import Callable, Sequence
from itertools import groupby

from lely.errors import LelyError, Refused
from lely.steps.tables import datatypes, guards, information_schema
from lely.steps.tables.history import Entry, History
from lely.steps.tables.migration import Migration
from lely.steps.tables.statements import Statement
from lely.steps.tables.warehouse import Lost, Warehouse
from lely.system import signals

_MOST_SHOWN = 600


def refuse_blocked(statements: Sequence[Statement]) -> None:
    if stops := [f"{s.object}: {s.title}" for s in statements if s.sql is None]:
        lines = ["nothing was changed, as some changes cannot be made:", *stops]
        raise Refused("\n".join(lines), cause="unusable")


def _runs_alone(lane: list[Statement]) -> bool:
    return any(statement.heavy or statement.borrows for statement in lane)


class Run:
    """`look` plans again, to see what became of a statement whose answer was lost."""

    def __init__(
        self,
        warehouse: Warehouse,
        migration: Migration,
        look: Callable[[], Migration],
        history: History | None = None,
    ) -> None:
        self._warehouse, self._migration, self._look = warehouse, migration, look
        self._history, self._log = history, warehouse.log
        self._numbers = {s.id: number for number, s in enumerate(migration.statements, 1)}
        self._failed = threading.Event()
        self._looking = threading.Lock()

    def go(self, plan_hash: str) -> None:
        refuse_blocked(self._migration.statements)
        history, status = self._history, "failed"
        if history and history.begin(plan_hash):
            self._log.info(f"resuming run {history.run_id}")
        try:
            self._all()
            status = "succeeded"
        finally:
            with signals.shielded():
                try:
                    if history:
                        history.end(status)
                except LelyError as error:
                    self._log.info(f"the end of the run could not be recorded: {error}")

    def _all(self) -> None:
        levels = self._migration.levels
        for _, wave in groupby(
            self._migration.statements, lambda s: (s.phase, levels.get(s.object, 0))
        ):
            lanes = [list(lane) for _, lane in groupby(wave, lambda s: s.object)]
            self._warehouse.each(self._lane, [lane for lane in lanes if not _runs_alone(lane)])
            for lane in filter(_runs_alone, lanes):
                # In a thread too, so that an interrupt cannot lose the statement's id.
                self._warehouse.each(self._lane, [lane])

    def _lane(self, lane: list[Statement]) -> None:
        """One object's statements. Once begun it goes on, so that no object is left half done."""
        if self._failed.is_set():
            return
        try:
            for statement in lane:
                self._one(statement)
        except BaseException:
            self._failed.set()
            raise

    def _one(self, statement: Statement) -> None:
        warehouse, history = self._warehouse, self._history
        number, started, version = self._numbers[statement.id], time.time(), None
        risky = statement.risk in ("rewrite", "destructive")
        self._log.info(f"[{number}/{len(self._numbers)}] {statement.object}: {statement.title}")
        try:
            if history:
                history.confirm(ask=risky)
            if statement.restorable:
                version = guards.version(warehouse, statement.object)
                self._log.info(f"{statement.object} is at version {version} before this")
            if history and risky:
                history.record(
                    Entry(number, statement, "running", started, version=version), now=True
                )
            for guard in statement.before:
                guards.check(warehouse, guard)
            self._send(statement)
            for guard in statement.after:
                guards.check(warehouse, guard)
        except (LelyError, signals.Stopped) as error:
            if history:
                status = "unknown" if isinstance(error, Lost) else "failed"
                entry = Entry(number, statement, status, started, time.time(), str(error), version)
                history.record(entry)
            if isinstance(error, signals.Stopped):
                raise
            sql = statement.sql or ""
            shown = sql if len(sql) <= _MOST_SHOWN else sql[:_MOST_SHOWN] + "…"
            raise LelyError(
                f"{statement.object}: could not {statement.title}: {error}\n{shown}\n"
                "What ran before it stays. Applying again does what is left."
            ) from None
        if history:
            history.record(
                Entry(number, statement, "succeeded", started, time.time(), None, version)
            )

    def _send(self, statement: Statement) -> None:
        assert statement.sql
        if statement.if_column:
            columns = information_schema.view_columns(self._warehouse, [statement.object])[
                statement.object
            ]
            if statement.if_column not in datatypes.by_name(columns):
                self._log.info(f"skipped: {statement.object} has no column {statement.if_column}")
                return
        try:
            self._warehouse.execute(statement.sql, slow=statement.heavy)
        except Lost as lost:
            self._log.info(f"{lost}; looking at {statement.object}")
            time.sleep(self._warehouse.pause)
            with self._looking:
                seen = self._look()
            left = {s.id: s.sql for s in seen.statements if s.object == statement.object}
            # A plan that waits or is blocked lists no work, whether or not that has been done.
            if statement.id not in left and not (seen.waiting or None in left.values()):
                return
            # One that moves rows may still be running, and must not be started beside itself.
            if statement.heavy or left.get(statement.id) != statement.sql:
                raise Lost(
                    f"{lost}. Its outcome is unknown; let it end in the warehouse's query history"
                ) from None
            self._warehouse.execute(statement.sql)
