"""Runs a program: never through a shell, never on our stdin, never past a stop."""

import os
import selectors
import shlex
import shutil
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from lely.errors import LelyError
from lely.secrets import Secret, vault
from lely.system import signals
from lely.system.lines import Lines

MAX_ANSWER_BYTES = 512 * 1024 * 1024
_KEPT_LINES = 40
_POLL_SECONDS = 0.05


def find(program: str, cwd: Path, env: Mapping[str, str]) -> str | None:
    """Where `run` would find the program."""
    if os.sep in program:
        return shutil.which(str(cwd / program))
    return shutil.which(program, path=env.get("PATH", os.defpath))


def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    say: Callable[[str], None] | None = None,
    answer: bool = True,
    stdin: bytes | None = None,
    watch: Callable[[float], None] | None = None,
    tap: Callable[[bytes], None] | None = None,
) -> subprocess.CompletedProcess[str]:
    """Runs to the end. `say` hears the output, masked, as it comes.

    With `answer`, stdout is returned whole and not said. Of anything else only the last lines
    are kept; `tap` sees that stdout unmasked. `watch` is called with the seconds so far, and ends
    the program by raising.
    """
    check_arguments(argv)
    signals.check()
    child = _start(argv, cwd, env, piped=stdin is not None)
    assert child.stdout and child.stderr
    out = _Answer(argv[0]) if answer else _Tail(say, tap)
    err = _Tail(say)
    with selectors.DefaultSelector() as selector:
        selector.register(child.stdout, selectors.EVENT_READ, out)
        selector.register(child.stderr, selectors.EVENT_READ, err)
        try:
            if child.stdin and stdin is not None:
                threading.Thread(target=_send, args=(child.stdin, stdin), daemon=True).start()
            started = time.monotonic()
            while _pump(child, selector):
                signals.check()
                if watch:
                    watch(time.monotonic() - started)
        except BaseException as error:
            _end(child, selector, getattr(error, "signum", signal.SIGTERM))
            raise
        finally:
            texts = out.close(), err.close()
            child.stdout.close()
            child.stderr.close()
    return subprocess.CompletedProcess(list(argv), child.returncode, *texts)


def check_arguments(argv: Sequence[object]) -> None:
    if any(isinstance(word, Secret) or vault.holds(str(word)) for word in argv):
        raise LelyError(
            f"a secret is in the arguments of {argv[0]}, where every process on the machine "
            "can read it; pass it in the environment"
        )


def failure(done: subprocess.CompletedProcess[str], what: str | None = None) -> str:
    """How a program ended, with the last of what it wrote on both streams."""
    code = done.returncode
    ended = f"exited with {code}" if code >= 0 else f"was ended by signal {-code}"
    said = [
        line[:2000]
        for stream in (done.stdout, done.stderr)
        for line in vault.scrub(stream).strip().splitlines()[-_KEPT_LINES // 2 :]
    ]
    return "\n".join([f"{what or shlex.join(done.args)} {ended}" + (":" if said else ""), *said])


class _Answer:
    def __init__(self, program: str) -> None:
        self._program = program
        self._data = bytearray()

    def feed(self, data: bytes) -> None:
        if len(self._data) > MAX_ANSWER_BYTES:
            return
        self._data += data
        if len(self._data) > MAX_ANSWER_BYTES:
            raise LelyError(f"{self._program} answered with over {MAX_ANSWER_BYTES >> 20} MiB")

    def close(self) -> str:
        return self._data.decode(errors="replace")


class _Tail:
    def __init__(
        self, say: Callable[[str], None] | None, tap: Callable[[bytes], None] | None = None
    ) -> None:
        self._say, self._tap = say, tap
        self._last: deque[str] = deque(maxlen=_KEPT_LINES)
        self._lines = Lines(self._heard)

    def feed(self, data: bytes) -> None:
        if self._tap:
            self._tap(data)
        self._lines.feed(data)

    def _heard(self, text: str) -> None:
        self._last.extend(text.rsplit("\n", _KEPT_LINES)[-_KEPT_LINES:])
        if self._say:
            self._say(text)

    def close(self) -> str:
        self._lines.close()
        return "".join(line + "\n" for line in self._last)


def _start(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], *, piped: bool
) -> subprocess.Popen[bytes]:
    try:
        # A session of its own, so that a signal can reach the program and all it started.
        return subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        reason = error.strerror or str(error)
        if not cwd.is_dir():
            reason = f"there is no folder {cwd}"
        elif find(argv[0], cwd, env):
            reason += "; if it is a script, check its #! line, and that its line ends are not CRLF"
        raise LelyError(f"cannot start {argv[0]}: {reason}") from None
    except ValueError as error:
        raise LelyError(f"cannot start {argv[0]}: {error}") from None


def _send(pipe: IO[bytes], data: bytes) -> None:
    with suppress(OSError), pipe:
        pipe.write(data)


def _pump(child: subprocess.Popen[bytes], selector: selectors.BaseSelector) -> bool:
    """Reads what is there. False once the program has ended and its output is read."""
    if not selector.get_map():
        with suppress(subprocess.TimeoutExpired):
            child.wait(_POLL_SECONDS)
        return child.returncode is None
    if child.poll() is None:
        _read(selector, _POLL_SECONDS)
        return True
    # A background grandchild may hold the pipes open for ever: take what they hold now.
    for _ in range(32):
        if not _read(selector, 0):
            break
    return False


def _read(selector: selectors.BaseSelector, timeout: float) -> bool:
    ready = selector.select(timeout)
    for key, _ in ready:
        if data := os.read(key.fd, 65536):
            key.data.feed(data)
        else:
            selector.unregister(key.fileobj)
    return bool(ready)


def _end(child: subprocess.Popen[bytes], selector: selectors.BaseSelector, signum: int) -> None:
    """Signals the whole group, hears it out while it cleans up, then kills what is left."""
    try:
        _signal_group(child, signum)
        deadline = time.monotonic() + signals.GRACE_SECONDS
        while time.monotonic() < deadline and not signals.state.impatient:
            if selector.get_map():
                _read(selector, _POLL_SECONDS)
            else:
                time.sleep(_POLL_SECONDS / 5)
            if child.poll() is not None and not _signal_group(child, 0):
                break
    finally:
        _signal_group(child, signal.SIGKILL)
        child.wait()
    _pump(child, selector)


def _signal_group(child: subprocess.Popen[bytes], signum: int) -> bool:
    try:
        os.killpg(child.pid, signum)
    except (ProcessLookupError, PermissionError):
        return False
    return True
