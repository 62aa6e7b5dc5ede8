"""stevin's exit codes, and how a command's end maps to them."""

import signal
from enum import IntEnum
from pathlib import Path

from lely.cli import boundary, gate
from lely.errors import LelyError
from lely.system import signals
from lely.system.console import Console
from lely_ir.plan import Plan
from lely_ir.result import Cause, Result


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    DRIFTED = 2
    UNUSABLE = 3
    DESTRUCTIVE = 4
    WAITING = 5
    INTERRUPTED = 130


_BY_CAUSE: dict[Cause | None, Exit] = {
    "unusable": Exit.UNUSABLE,
    "destructive": Exit.DESTRUCTIVE,
    "waiting": Exit.WAITING,
}


class Ending(boundary.View):
    """Keeps a command's result, and gives it its exit code."""

    result: Result | None = None
    code = Exit.DONE

    def publish(self, console: Console, result: Result) -> None:
        self.result, stopped = result, signals.state.stopped
        if result.outcome == "done":
            self.code = Exit.DONE
        elif stopped and stopped.signum == signal.SIGINT:
            self.code = Exit.INTERRUPTED
        else:
            self.code = _BY_CAUSE.get(result.cause, Exit.FAILED)


def read_plan(path: Path) -> Plan:
    """To stevin a missing file is a plain failure: planning again would not mend a wrong path."""
    if not path.exists():
        raise LelyError(f"there is no {path}")
    return gate.read_plan(path)[0]
