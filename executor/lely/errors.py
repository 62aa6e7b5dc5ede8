"""The errors a step raises to end a run with a message rather than a traceback."""

from lely_ir.result import Cause

__all__ = ["LelyError", "Refused"]


class LelyError(Exception):
    """Something failed. The command exits with 1."""


class Refused(LelyError):
    """Something was not allowed to run. The command exits with 2, and its result has `cause`."""

    def __init__(self, *message: object, cause: Cause | None = None) -> None:
        super().__init__(*message)
        self.cause = cause


def stale(what: str) -> Refused:
    """For a plan that the world has moved on from."""
    return Refused(f"{what}\nMake a new plan and have it reviewed.", cause="unusable")
