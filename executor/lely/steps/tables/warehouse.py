"""Runs SQL on a warehouse, through the Statement Execution API."""

from __future__ import annotations

import copy
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import msgspec

from lely.errors import LelyError
from lely.step import Log, NullLog
from lely.system import signals

if TYPE_CHECKING:
    from databricks.sdk import WorkspaceClient

Row: TypeAlias = dict[str, Any]
_In = TypeVar("_In")
_Out = TypeVar("_Out")

PARALLEL = 64
_STATEMENTS = "/api/2.0/sql/statements"
_STARTING = ("could not be processed by the warehouse", "Cannot create the resource")
_START_SECONDS = 300.0
_READ_TRIES = 3


class Failed(LelyError):
    """The statement did not take effect."""


class Lost(LelyError):
    """No answer came. The statement may have run, or may still be running."""


class _Abandoned(Failed):
    """Given up because something else went wrong first."""


class _Busy(Failed):
    """The API did not take the request, and asks for it again later."""


class _Once(bytearray):
    """A request body that the SDK cannot rewind. It sends any other POST again if it is cut."""


class Warehouse:
    """Safe to use from several threads. `pause` is the longest wait between two requests."""

    pause = 5.0

    def __init__(
        self, client: WorkspaceClient, id: str, log: Log | None = None, parallel: int = PARALLEL
    ) -> None:
        from databricks.sdk.core import ApiClient

        config = copy.copy(client.config)
        # The client's own pool holds back all but twenty requests.
        config.max_connection_pools = config.max_connections_per_pool = parallel
        self._api: Any = ApiClient(config)
        self._headers = {"Accept": "application/json", "Content-Type": "application/json"}
        if workspace_id := getattr(config, "workspace_id", None):
            self._headers["X-Databricks-Workspace-Id"] = str(workspace_id)
        self.id, self.log, self.parallel = id, log or NullLog(), parallel
        self._interrupted = threading.Event()
        self._said_starting = False

    def query(self, sql: str) -> list[Row]:
        """For a statement that is harmless to repeat. Cells are text or None."""
        for _ in range(_READ_TRIES - 1):
            try:
                return self._run(sql, "10s")
            except Lost:
                self._sleep(self.pause / 10)
        return self._run(sql, "10s")

    def execute(self, sql: str, *, slow: bool = False) -> list[Row]:
        """Sends a statement once. A `slow` one gets its id at once, so that it can be cancelled."""
        return self._run(sql, "0s" if slow else "5s")

    def each(
        self, work: Callable[[_In], _Out], items: Iterable[_In], doing: str | None = None
    ) -> list[_Out]:
        """`work` for every item, several at a time. Nothing is left running when this ends."""
        with ThreadPoolExecutor(self.parallel) as pool:
            futures = [pool.submit(work, item) for item in items]
            try:
                while True:
                    done, rest = wait(futures, 2.0, FIRST_EXCEPTION)
                    if not rest or any(future.exception() for future in done):
                        break
                    if doing:
                        self.log.info(f"{doing}: {len(done)} of {len(futures)}")
                for future in rest:
                    future.cancel()
                wait(future for future in rest if not future.cancelled())
            except BaseException:
                self._interrupted.set()
                with signals.shielded():
                    pool.shutdown(cancel_futures=True)
                self._interrupted.clear()
                raise
        for future in futures:
            if not future.cancelled() and (error := future.exception()):
                raise error
        return [future.result() for future in futures]

    def get(self, path: str) -> Any:
        try:
            return self._api.do("GET", path, headers=dict(self._headers))
        except (OSError, ValueError) as error:  # the SDK's errors are OSErrors
            raise Lost(f"the workspace did not answer {path}: {error}") from None

    def _run(self, sql: str, patience: str) -> list[Row]:
        deadline = time.monotonic() + _START_SECONDS
        while True:
            self._sleep(0)
            try:
                return self._rows(self._finished(self._submit(sql, patience)))
            except Failed as error:
                again = isinstance(error, _Busy) or self._is_starting(str(error))
                if not again or time.monotonic() > deadline:
                    raise
                self._sleep(self.pause / 5 if isinstance(error, _Busy) else self.pause)

    def _submit(self, sql: str, patience: str) -> Any:
        from databricks.sdk import errors

        body = {
            "statement": sql,
            "warehouse_id": self.id,
            "wait_timeout": patience,
            "on_wait_timeout": "CONTINUE",
            "disposition": "INLINE",
            "format": "JSON_ARRAY",
        }
        data = _Once(msgspec.json.encode(body))
        try:
            return self._api.do("POST", _STATEMENTS, headers=dict(self._headers), data=data)
        except (errors.TooManyRequests, errors.TemporarilyUnavailable) as error:
            raise _Busy(f"warehouse {self.id}: {error}") from None
        except (OSError, ValueError) as error:
            refusals = (
                errors.BadRequest,
                errors.Unauthenticated,
                errors.PermissionDenied,
                errors.NotFound,
            )
            if isinstance(error, refusals) or any(words in str(error) for words in _STARTING):
                raise Failed(f"warehouse {self.id}: {error}") from None
            raise Lost(f"no answer came from warehouse {self.id}: {error}") from None

    def _finished(self, answer: Any) -> Any:
        delay = self.pause / 100
        try:
            while _state(answer) in ("PENDING", "RUNNING"):
                self._sleep(delay)
                delay = min(delay * 1.5, self.pause)
                answer = self.get(f"{_STATEMENTS}/{answer['statement_id']}")
        except (_Abandoned, signals.Stopped, KeyboardInterrupt) as stop:
            answer = self._cancel(answer)
            # Cancelling can lose the race, and then the statement must be counted as done.
            if not (isinstance(stop, _Abandoned) and _state(answer) == "SUCCEEDED"):
                raise
        if _state(answer) == "SUCCEEDED":
            return answer
        if _state(answer) not in ("FAILED", "CANCELED"):
            raise Lost(f"warehouse {self.id} no longer has the statement's outcome")
        error = answer["status"].get("error") or {}
        raise Failed(error.get("message") or "the statement was cancelled")

    def _cancel(self, answer: Any) -> Any:
        path = f"{_STATEMENTS}/{answer['statement_id']}"
        deadline = time.monotonic() + signals.GRACE_SECONDS
        try:
            self._api.do("POST", f"{path}/cancel", headers=dict(self._headers), data=_Once(b"{}"))
            while _state(answer := self.get(path)) in ("PENDING", "RUNNING"):
                if time.monotonic() > deadline or signals.state.impatient:
                    raise Lost("it has not stopped yet")
                time.sleep(self.pause / 25)
        except (OSError, Lost) as error:
            self.log.info(f"statement {answer['statement_id']} may still be running: {error}")
        return answer

    def _rows(self, answer: Any) -> list[Row]:
        manifest, chunk = answer.get("manifest") or {}, answer.get("result") or {}
        if manifest.get("truncated"):
            raise Failed("the warehouse cut a result short, and a part of it is of no use")
        names = [column["name"] for column in (manifest.get("schema") or {}).get("columns") or ()]
        rows: list[Row] = []
        while True:
            rows += (dict(zip(names, row, strict=True)) for row in chunk.get("data_array") or ())
            if (index := chunk.get("next_chunk_index")) is None:
                return rows
            chunk = self.get(f"{_STATEMENTS}/{answer['statement_id']}/result/chunks/{index}")

    def _is_starting(self, message: str) -> bool:
        if not any(words in message for words in _STARTING):
            return False
        state = self.get(f"/api/2.0/sql/warehouses/{self.id}").get("state")
        starting = state in ("STARTING", "STOPPED")
        if starting and not self._said_starting:
            self._said_starting = True
            self.log.info(f"waiting for warehouse {self.id} to start")
        # It may have come up between the refusal and this look.
        return starting or (state == "RUNNING" and self._said_starting)

    def _sleep(self, seconds: float) -> None:
        if self._interrupted.wait(seconds):
            raise _Abandoned("the statement was cancelled")
        signals.check()


def _state(answer: Any) -> str:
    return str((answer.get("status") or {}).get("state"))
