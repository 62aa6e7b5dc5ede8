"""Says what lely is waiting for, once that takes long enough to wonder."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_FIRST_SECONDS = 1.5
_AGAIN_SECONDS = 15.0


class Progress:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None
        #: Per piece of work, when it began and when it is next to be mentioned.
        self._work: dict[str, tuple[float, float]] = {}

    @contextmanager
    def working(self, what: str) -> Iterator[None]:
        with self._lock:
            now = time.monotonic()
            self._work[what] = now, now + _FIRST_SECONDS
            if self._thread is None:
                self._thread = threading.Thread(target=self._report, daemon=True)
                self._thread.start()
        try:
            yield
        finally:
            with self._lock:
                self._work.pop(what, None)

    def close(self) -> None:
        self._closed.set()

    def _report(self) -> None:
        while not self._closed.wait(0.25):
            now = time.monotonic()
            with self._lock:
                for what, (since, due) in self._work.items():
                    if now >= due:
                        self._work[what] = since, now + _AGAIN_SECONDS
                        self._say(f"{what} … {now - since:.0f}s")
