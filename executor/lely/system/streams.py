"""Takes the process's standard streams away from everything but lely itself."""

import io
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from lely.system.lines import Lines


class Streams:
    """`stdin`, `stdout` and `stderr` are copies of the real descriptors.

    Until `close`, whatever else writes to stdout or stderr, in Python or below it, is handed to
    `say` in whole masked lines, and whatever reads stdin gets nothing.
    """

    def __init__(self, say: Callable[[str], None]) -> None:
        self._lock = threading.RLock()
        self._before = sys.stdin, sys.stdout, sys.stderr
        self._encoding = getattr(sys.stderr, "encoding", None) or "utf-8"
        for stream in filter(None, self._before[1:]):
            stream.flush()
        self.stdin, self.stdout, self.stderr = (_copy(fd) for fd in (0, 1, 2))
        # Called from Python, as in a test, the caller may have put its own streams in place.
        self._redirected = {
            fd: stream
            for fd, stream, usual in (
                (self.stdout, sys.stdout, sys.__stdout__),
                (self.stderr, sys.stderr, sys.__stderr__),
            )
            if stream is not usual
        }
        readable, writable = os.pipe()
        nothing = os.open(os.devnull, os.O_RDONLY)
        for source, fd in ((nothing, 0), (writable, 1), (writable, 2)):
            os.dup2(source, fd)
        os.close(nothing)
        os.close(writable)
        self._relay = threading.Thread(target=_relay, args=(readable, Lines(say)), daemon=True)
        self._relay.start()
        self._printed = Lines(say)
        self.reclaim()

    def close(self) -> None:
        for stream in (sys.stdout, sys.stderr, *self._before[1:]):
            with suppress(Exception):
                stream.flush()
        self._printed.close()
        sys.stdin, sys.stdout, sys.stderr = self._before
        for copy, fd in ((self.stdin, 0), (self.stdout, 1), (self.stderr, 2)):
            os.dup2(copy, fd)
        os.close(self.stdin)
        # A program left in the background can hold the pipe open, so do not wait for its end.
        self._relay.join(0.2)
        if not self._relay.is_alive():
            os.close(self.stdout)
            os.close(self.stderr)
            # A logging handler made during the run still writes here.
            self.stdout, self.stderr = 1, 2

    def reclaim(self) -> None:
        """Gives the next step working streams, whatever the last one did to them."""
        sys.stdout, sys.stderr = (
            io.TextIOWrapper(
                _Printed(self._printed, self._lock, fd),
                "utf-8",
                "backslashreplace",
                write_through=True,
            )
            for fd in (1, 2)
        )

    def say(self, fd: int, text: str) -> None:
        """For a person, so in the terminal's own encoding."""
        self.write(fd, text.encode(self._encoding, "lely-plain"))

    def write(self, fd: int, data: bytes) -> None:
        # A closed pipe or a lost terminal must not stop a deploy halfway.
        with self._lock, suppress(OSError):
            if fd in self._redirected:
                self._redirected[fd].write(data.decode(self._encoding, "replace"))
                return
            view = memoryview(data)
            while view:
                try:
                    view = view[os.write(fd, view) :]
                except BlockingIOError:
                    time.sleep(0.01)


class _Printed(io.RawIOBase):
    """What a step prints. It goes straight to the log, so it stays in order with lely's lines."""

    name = "<lely log>"

    def __init__(self, lines: Lines, lock: threading.RLock, fd: int) -> None:
        self._lines, self._lock, self._fd = lines, lock, fd

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._fd

    def write(self, data: Any) -> int:
        with self._lock:
            self._lines.feed(bytes(data))
        return len(data)


def _copy(fd: int) -> int:
    try:
        return os.dup(fd)
    except OSError:  # started with this stream closed
        os.dup2(os.open(os.devnull, os.O_RDWR), fd)
        return os.dup(fd)


def _relay(fd: int, lines: Lines) -> None:
    while data := os.read(fd, 65536):
        lines.feed(data)
    lines.close()
    os.close(fd)
