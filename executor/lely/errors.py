"""The errors a step raises to end a run with a message rather than a traceback."""

__all__ = ["LelyError", "Refused"]


class LelyError(Exception):
    """Something failed. The command exits with 1."""


class Refused(LelyError):
    """Something was not allowed to run. The command exits with 2."""
