"""Turns SIGINT, SIGTERM and a step's `timeout:` into an exception in the main thread."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from lely.errors import LelyError

#: How long a program gets to clean up after a signal, before it is killed.
GRACE_SECONDS = 10.0
_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stopped(BaseException):
    """Not an `Exception`, so that a step's `except Exception` does not swallow it."""

    def __init__(self, message: str, signum: int = signal.SIGTERM) -> None:
        super().__init__(message)
        self.signum = signum


class _State:
    #: The first request to stop. Programs started by other threads watch it.
    stopped: Stopped | None = None
    #: The same for a step's timeout, until that step has ended.
    expired: Stopped | None = None
    #: A second signal means "do not wait for clean-up".
    impatient = False
    shielded = False


state = _State()


def stop(reason: Stopped) -> None:
    """Ends the run from any thread, as a signal would."""
    if state.stopped is None:
        state.stopped = reason
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)


def check() -> None:
    """Raises a request to stop that a step caught and dropped."""
    if (reason := state.stopped or state.expired) and not state.shielded:
        raise reason


def _on_signal(signum: int, frame: FrameType | None) -> None:
    if signum != signal.SIGUSR1:
        state.impatient = state.stopped is not None
        if state.stopped is None:
            state.stopped = Stopped(f"interrupted by {signal.Signals(signum).name}", signum)
    check()


@contextmanager
def handled() -> Iterator[None]:
    state.stopped, state.impatient, state.shielded = None, False, False
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # A signal that was ignored when lely started, as under nohup, stays ignored.
    wanted = [s for s in (*_ENDING, signal.SIGUSR1) if signal.getsignal(s) != signal.SIG_IGN]
    before = {signum: signal.signal(signum, _on_signal) for signum in wanted}
    try:
        yield
    finally:
        state.stopped, state.shielded = None, False
        for signum, handler in before.items():
            signal.signal(signum, handler)


@contextmanager
def shielded() -> Iterator[None]:
    """Clean-up that must finish: a signal is noted, and programs may still be started."""
    before, state.shielded = state.shielded, True
    try:
        yield
    finally:
        state.shielded = before


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Interrupts like a signal, and then counts as the step's own failure."""
    if seconds is None:
        yield
        return
    expired = Stopped(f"it took longer than its timeout of {seconds:g}s")

    def on_alarm(signum: int, frame: FrameType | None) -> None:
        state.expired = expired
        check()

    before = signal.signal(signal.SIGALRM, on_alarm)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
        check()
    except Stopped as error:
        if error is not expired:
            raise
        raise LelyError(str(error)) from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
        state.expired = None
