"""The one way out to a terminal or a CI log. Everything that passes is masked and made inert."""

import atexit
import os
import shutil
import threading
import time
from contextlib import AbstractContextManager
from pathlib import Path

from lely.render.text import Line, Style, inert, inert_json, no_commands, paint
from lely.secrets import vault
from lely.system import files
from lely.system.progress import Progress
from lely.system.streams import Streams

STDOUT = Path("-")
_LINGER_SECONDS = 3.0


class Console:
    """Owns the process's streams while a command runs. Whatever others print lands on stderr."""

    #: Set by a program's `main`. A step's threads and exit handlers can print until the very end.
    until_exit = False
    _kept: "Console | None" = None

    def __enter__(self) -> "Console":
        if Console._kept:
            return Console._kept
        if Console.until_exit:
            Console._kept = self
            atexit.register(self._close)
        self._streams, self._progress = Streams(self.log), Progress(self.log)
        return self

    def __exit__(self, *error: object) -> None:
        if Console._kept is None:
            self._close()

    def _close(self) -> None:
        self._progress.close()
        self._streams.close()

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
        self._streams.reclaim()

    def working(self, what: str) -> AbstractContextManager[None]:
        return self._progress.working(what)

    @property
    def interactive(self) -> bool:
        return os.isatty(self._streams.stdin)

    def own_files(self) -> set[tuple[int, int]]:
        """The device and inode of whatever stdout and stderr were sent to."""
        found = map(os.fstat, (self._streams.stdout, self._streams.stderr))
        return {(status.st_dev, status.st_ino) for status in found}

    def show(self, lines: list[Line], *, stderr: bool = False) -> None:
        fd = self._streams.stderr if stderr else self._streams.stdout
        terminal = os.isatty(fd)
        colour = bool(os.environ.get("FORCE_COLOR")) or (
            terminal and os.environ.get("TERM") != "dumb"
        )
        width = _columns(fd) if terminal else None
        text = paint(lines, colour=colour and not os.environ.get("NO_COLOR"), width=width)
        self._streams.say(fd, text)

    def data(self, payload: bytes) -> None:
        """JSON whose values were masked when it was built."""
        self._streams.write(self._streams.stdout, inert_json(payload))

    def write_file(self, path: Path, payload: bytes) -> None:
        """What is meant for stdout must be JSON."""
        if is_stdout(path):
            self.data(payload)
        else:
            files.write(path, payload)

    def write_text(self, path: Path, text: str) -> None:
        """Markdown or a page, whose pieces were masked when it was built."""
        if is_stdout(path):
            self._streams.write(self._streams.stdout, no_commands(text).encode())
        else:
            files.write(path, text.encode())

    def log(self, text: str, prefix: str = "") -> None:
        text = prefix + vault.scrub(text).replace("\n", "\n" + prefix)
        self._streams.say(self._streams.stderr, inert(text) + "\n")

    def error(self, label: str, message: str) -> None:
        first, *rest = vault.scrub(message).split("\n")
        lines: list[Line] = [[(Style.BAD, f"{label}: "), first], *([f"  {r}"] for r in rest)]
        self.show(lines, stderr=True)

    def ask(self, question: str) -> str:
        self._streams.say(self._streams.stderr, inert(vault.scrub(question)))
        return os.read(self._streams.stdin, 4096).decode(errors="replace").strip()


def is_stdout(path: Path | None) -> bool:
    # While the console is open, /dev/stdout itself leads to the log.
    return path in (STDOUT, Path("/dev/stdout"))


def _columns(fd: int) -> int:
    return os.get_terminal_size(fd).columns or shutil.get_terminal_size().columns
