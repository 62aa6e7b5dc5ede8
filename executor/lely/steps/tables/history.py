"""The three tables of the history schema: the lock, the runs and their statements.

Resuming does not depend on these records. What is left to do is read from the objects.
"""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from lely.errors import LelyError, Refused
from lely.steps.tables.quoting import full, text, texts, word
from lely.steps.tables.statements import Statement
from lely.steps.tables.warehouse import Failed, Lost, Row, Warehouse
from lely.system import signals
from lely_ir import __version__

LOCK_MINUTES = 60
_RENEW_SECONDS = 300.0
_BATCH = 200
_COLUMNS = {
    "runs": "run_id STRING, plan_hash STRING, target STRING, `user` STRING, tool_version STRING, "
    "status STRING, started_at TIMESTAMP, ended_at TIMESTAMP",
    "steps": "run_id STRING, step_id BIGINT, table_name STRING, `sql` STRING, status STRING, "
    "started_at TIMESTAMP, ended_at TIMESTAMP, error STRING, delta_version_before BIGINT",
    "lock": "id STRING, holder STRING, acquired_at TIMESTAMP, expires_at TIMESTAMP",
}
_EXPIRY = f"current_timestamp() + INTERVAL {LOCK_MINUTES} MINUTES"


def tables_in(schema: str | None) -> list[str]:
    return [f"{schema}.{name}" for name in _COLUMNS] if schema else []


class Entry(msgspec.Struct, frozen=True):
    """What became of one statement. Times are seconds since 1970."""

    number: int
    statement: Statement
    status: str
    started: float
    ended: float | None = None
    error: str | None = None
    version: int | None = None


class History:
    def __init__(self, warehouse: Warehouse, schema: str, target: str) -> None:
        self._warehouse, self._schema, self._target = warehouse, schema, target
        self._runs, self._steps, self._lock = map(full, tables_in(schema))
        self._mine = f"id = {text(target)}"
        self._holder = self.run_id = uuid.uuid4().hex[:12]
        self._unwritten: list[Entry] = []
        self._writing = threading.Lock()
        self._lost = False

    def prepare(self) -> None:
        """Creates what is missing. What exists is left alone, as that needs no right to create."""
        catalog, schema = self._schema.split(".")
        rows = self._warehouse.query(
            f"SELECT table_name FROM {word(catalog)}.information_schema.tables "
            f"WHERE table_schema = {text(schema)}"
        )
        if not rows:
            self._warehouse.query(f"CREATE SCHEMA IF NOT EXISTS {full(self._schema)}")
        missing = _COLUMNS.keys() - {row["table_name"] for row in rows}
        self._warehouse.each(
            self._warehouse.query,
            (
                f"CREATE TABLE IF NOT EXISTS {full(f'{self._schema}.{name}')} "
                f"({_COLUMNS[name]}) USING DELTA"
                for name in sorted(missing)
            ),
        )

    def holder(self) -> Row | None:
        """The lock's row, if it is held: `holder`, `acquired_at` and `expires_at`."""
        try:
            rows = self._warehouse.query(
                f"SELECT holder, acquired_at, expires_at FROM {self._lock} WHERE {self._mine} "
                "AND holder IS NOT NULL AND expires_at > current_timestamp()"
            )
        except Failed as error:
            if "_NOT_FOUND" in str(error):
                return None
            raise
        return next(
            (row for row in rows if row["holder"] != self._holder), rows[0] if rows else None
        )

    def force_unlock(self) -> Row | None:
        """Releases the lock, whoever holds it, and answers with the row as it was."""
        if held := self.holder():
            self._release(held["holder"])
        return held

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.prepare()
        done = threading.Event()
        renewing = threading.Thread(target=self._renew, args=(done,), daemon=True)
        try:
            self._acquire()
            renewing.start()
            yield
        finally:
            done.set()
            with signals.shielded():
                try:
                    self._release(self._holder)
                except LelyError as error:
                    self._warehouse.log.info(f"the lock is left to expire: {error}")

    def _acquire(self) -> None:
        try:
            self._warehouse.query(
                f"MERGE INTO {self._lock} AS l USING (SELECT {text(self._target)} AS id) AS s "
                "ON l.id = s.id WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)"
            )
            self._warehouse.query(
                f"UPDATE {self._lock} SET holder = {text(self._holder)}, "
                f"acquired_at = current_timestamp(), expires_at = {_EXPIRY} "
                f"WHERE {self._mine} AND (holder IS NULL OR expires_at <= current_timestamp())"
            )
        except Failed as error:
            # Delta refuses the later of two writes to one row. The read below names the winner.
            if "concurrent" not in str(error).lower():
                raise
        held = self.holder()
        if held is None or held["holder"] != self._holder:
            who = f"run {held['holder']}, until {held['expires_at']}" if held else "another run"
            raise Refused(
                f'the tables of target "{self._target}" are locked by {who}. Wait for it, or, if '
                "it is dead, release the lock with `lely stevin force-unlock`"
            )

    def _renew(self, done: threading.Event) -> None:
        while not done.wait(_RENEW_SECONDS):
            try:
                self.confirm()
            except (LelyError, signals.Stopped) as error:
                self._warehouse.log.info(f"the lock could not be renewed: {error}")

    def confirm(self, *, ask: bool = True) -> None:
        """Renews the lock, and fails if it is no longer ours. Without `ask`, as last seen."""
        if ask:
            with self._writing:
                self._warehouse.query(
                    f"UPDATE {self._lock} SET expires_at = {_EXPIRY} "
                    f"WHERE {self._mine} AND holder = {text(self._holder)}"
                )
                self._lost = (self.holder() or {}).get("holder") != self._holder
        if self._lost:
            raise LelyError("this run's lock was released or taken over, so it stops here")

    def _release(self, holder: str) -> None:
        self._warehouse.query(
            f"UPDATE {self._lock} SET holder = NULL, acquired_at = NULL, expires_at = NULL "
            f"WHERE {self._mine} AND holder = {text(holder)}"
        )

    def begin(self, plan_hash: str) -> bool:
        """Records the run. True if it takes up an unfinished run of the same plan."""
        earlier = self._warehouse.query(
            f"SELECT run_id, status FROM {self._runs} WHERE plan_hash = {text(plan_hash)} "
            f"AND target = {text(self._target)} ORDER BY started_at DESC LIMIT 1"
        )
        if earlier and earlier[0]["status"] != "succeeded":
            self.run_id = earlier[0]["run_id"]
            self._set_status("running", "NULL")
            return True
        self._warehouse.execute(
            f"INSERT INTO {self._runs} "
            "(run_id, plan_hash, target, `user`, tool_version, status, started_at) "
            f"VALUES ({texts([self.run_id, plan_hash, self._target])}, current_user(), "
            f"{text(f'lely {__version__}')}, 'running', current_timestamp())"
        )
        return False

    def record(self, entry: Entry, *, now: bool = False) -> None:
        with self._writing:
            self._unwritten.append(entry)
            if now or len(self._unwritten) >= _BATCH:
                self._flush()

    def end(self, status: str) -> None:
        with self._writing:
            self._flush()
        self._set_status(status, "current_timestamp()")

    def _set_status(self, status: str, ended: str) -> None:
        self._warehouse.query(
            f"UPDATE {self._runs} SET status = {text(status)}, ended_at = {ended} "
            f"WHERE run_id = {text(self.run_id)}"
        )

    def _flush(self) -> None:
        rows = ",\n".join(
            f"({text(self.run_id)}, {e.number}, "
            f"{texts([e.statement.object, e.statement.sql, e.status])}, "
            f"{_moment(e.started)}, {_moment(e.ended)}, {text(e.error)}, "
            f"{'NULL' if e.version is None else e.version})"
            for e in self._unwritten
        )
        try:
            if rows:
                self._warehouse.execute(
                    f"INSERT INTO {self._steps} (run_id, step_id, table_name, `sql`, status, "
                    f"started_at, ended_at, error, delta_version_before) VALUES\n{rows}"
                )
        except Lost:
            # They may be there, and must not be written twice.
            self._unwritten = []
            raise
        self._unwritten = []


def _moment(seconds: float | None) -> str:
    if seconds is None:
        return "NULL"
    return f"CAST({text(time.strftime('%Y-%m-%d %H:%M:%SZ', time.gmtime(seconds)))} AS TIMESTAMP)"
