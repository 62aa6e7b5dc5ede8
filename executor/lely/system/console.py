"""The one way out to a terminal or a CI log. Everything that passes is masked and made inert."""

import atexit
import io
import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lely.render.text import Line, Style, inert, paint
from lely.secrets import vault
from lely.system import files
from lely.system.lines import Lines

_FIRST_PROGRESS_SECONDS = 1.5
_PROGRESS_SECONDS = 15.0
_LINGER_SECONDS = 3.0


class Console:
    """Owns the process's real streams while a command runs.

    Whatever else writes to stdout or stderr, in Python or below it, lands on stderr through
    the mask, and whatever reads stdin gets nothing. Only `show` and `data` reach stdout.
    """

    #: Set by a program's `main`. A step's threads and exit handlers can print until the very end.
    until_exit = False
    _kept: "Console | None" = None

    def __enter__(self) -> "Console":
        if Console._kept:
            return Console._kept
        if Console.until_exit:
            Console._kept = self
            atexit.register(self._close)
        self._lock = threading.RLock()
        self._before = sys.stdin, sys.stdout, sys.stderr
        self._encoding = getattr(sys.stderr, "encoding", None) or "utf-8"
        for stream in filter(None, self._before[1:]):
            stream.flush()
        self._in, self._out, self._err = (_keep(fd) for fd in (0, 1, 2))
        # Called from Python, as in a test, the caller may have put its own streams in place.
        self._redirected = {
            kept: stream
            for kept, stream, usual in (
                (self._out, sys.stdout, sys.__stdout__),
                (self._err, sys.stderr, sys.__stderr__),
            )
            if stream is not usual
        }
        self._working: dict[str, float] = {}
        self._closed = threading.Event()
        self._progress: threading.Thread | None = None

        readable, writable = os.pipe()
        nothing = os.open(os.devnull, os.O_RDONLY)
        for source, fd in ((nothing, 0), (writable, 1), (writable, 2)):
            os.dup2(source, fd)
        os.close(nothing)
        os.close(writable)
        self._relay = threading.Thread(target=self._relay_from, args=(readable,), daemon=True)
        self._relay.start()
        self._stray = Lines(self.log)
        self.reclaim()
        return self

    def __exit__(self, *error: object) -> None:
        if Console._kept is None:
            self._close()

    def _close(self) -> None:
        self._closed.set()
        for stream in (sys.stdout, sys.stderr, *self._before[1:]):
            with suppress(Exception):
                stream.flush()
        self._stray.close()
        sys.stdin, sys.stdout, sys.stderr = self._before
        for kept, fd in ((self._in, 0), (self._out, 1), (self._err, 2)):
            os.dup2(kept, fd)
        # A program left in the background can hold the pipe open, so do not wait for its end.
        self._relay.join(0.2)
        for kept in (self._in, *(() if self._relay.is_alive() else (self._out, self._err))):
            os.close(kept)
        # A logging handler made during the run still writes here.
        self._out, self._err = (self._out, self._err) if self._relay.is_alive() else (1, 2)

    def end_with(self, code: int) -> None:
        """A thread that a step left running must not keep the finished command alive."""

        def end() -> None:
            threading.main_thread().join()
            time.sleep(_LINGER_SECONDS)
            os._exit(self._code)

        self._code = code
        if Console._kept:
            threading.Thread(target=end, daemon=True).start()

    def reclaim(self) -> None:
        """Gives the next step working streams, whatever the last one did to them."""
        sys.stdout, sys.stderr = (
            io.TextIOWrapper(
                _Stray(self._stray, self._lock, fd), "utf-8", "backslashreplace", write_through=True
            )
            for fd in (1, 2)
        )

    @property
    def interactive(self) -> bool:
        return os.isatty(self._in)

    def own_files(self) -> set[tuple[int, int]]:
        """The device and inode of whatever stdout and stderr were sent to."""
        return {(s.st_dev, s.st_ino) for s in map(os.fstat, (self._out, self._err))}

    def show(self, lines: list[Line], *, stderr: bool = False) -> None:
        fd = self._err if stderr else self._out
        terminal = os.isatty(fd)
        colour = bool(os.environ.get("FORCE_COLOR")) or (
            terminal and os.environ.get("TERM") != "dumb"
        )
        width = _columns(fd) if terminal else None
        text = paint(lines, colour=colour and not os.environ.get("NO_COLOR"), width=width)
        self._write(fd, self._encode(text))

    def data(self, payload: bytes) -> None:
        """JSON whose values were masked when it was built."""
        # Both can only stand inside a JSON string, where the escape means the same.
        self._write(self._out, payload.replace(b"##[", b"#\\u0023[").replace(b"##v", b"#\\u0023v"))

    def write_file(self, path: Path, payload: bytes) -> None:
        # While the console is open, /dev/stdout leads to the log.
        if is_stdout(path):
            self.data(payload)
        else:
            files.write(path, payload)

    def log(self, text: str, prefix: str = "") -> None:
        text = prefix + vault.scrub(text).replace("\n", "\n" + prefix)
        self._write(self._err, self._encode(inert(text) + "\n"))

    def error(self, label: str, message: str) -> None:
        first, *rest = vault.scrub(message).split("\n")
        lines: list[Line] = [[(Style.BAD, f"{label}: "), first], *([f"  {r}"] for r in rest)]
        self.show(lines, stderr=True)

    def ask(self, question: str) -> str:
        self._write(self._err, self._encode(inert(vault.scrub(question))))
        return os.read(self._in, 4096).decode(errors="replace").strip()

    @contextmanager
    def working(self, what: str) -> Iterator[None]:
        """Says what lely is waiting for, once that takes long enough to wonder."""
        with self._lock:
            self._working[what] = time.monotonic()
            if self._progress is None:
                self._progress = threading.Thread(target=self._report_progress, daemon=True)
                self._progress.start()
        try:
            yield
        finally:
            with self._lock:
                self._working.pop(what, None)

    def _report_progress(self) -> None:
        said: dict[tuple[str, float], float] = {}
        while not self._closed.wait(0.25):
            now = time.monotonic()
            with self._lock:
                for what, since in self._working.items():
                    if now >= said.get((what, since), since + _FIRST_PROGRESS_SECONDS):
                        said[what, since] = now + _PROGRESS_SECONDS
                        self.log(f"{what} … {now - since:.0f}s")

    def _relay_from(self, fd: int) -> None:
        lines = Lines(self.log)
        while data := os.read(fd, 65536):
            lines.feed(data)
        lines.close()
        os.close(fd)

    def _encode(self, text: str) -> bytes:
        return text.encode(self._encoding, "lely-plain")

    def _write(self, fd: int, data: bytes) -> None:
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


class _Stray(io.RawIOBase):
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


def is_stdout(path: Path | None) -> bool:
    return str(path) in ("-", "/dev/stdout")


def _keep(fd: int) -> int:
    try:
        return os.dup(fd)
    except OSError:  # started with this stream closed
        os.dup2(os.open(os.devnull, os.O_RDWR), fd)
        return os.dup(fd)


def _columns(fd: int) -> int:
    return os.get_terminal_size(fd).columns or shutil.get_terminal_size().columns
