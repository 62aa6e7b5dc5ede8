"""Runs a program on a step's behalf."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from subprocess import CompletedProcess
from typing import TYPE_CHECKING, Any

from lely.errors import LelyError
from lely.secrets import Secret
from lely.system import process

if TYPE_CHECKING:
    from lely.step import Context


def run_program(
    ctx: Context[Any],
    argv: Sequence[str],
    env: Mapping[str, str | Secret],
    what: str,
    answer: bool = False,
    tap: Callable[[bytes], None] | None = None,
) -> CompletedProcess[str]:
    """From the project's folder. With `answer`, stdout is returned rather than shown."""
    if not argv:
        raise LelyError(f"{what} is empty")
    # Left over from an outer run, these would point at another step's files.
    whole = {k: v for k, v in ctx.env.items() if k not in ("LELY_PLAN", "LELY_OUTPUTS")}
    whole |= {k: v.reveal() if isinstance(v, Secret) else v for k, v in env.items()}
    whole |= {"LELY_TARGET": ctx.target, "LELY_STEP": ctx.name}
    # Writing to a pipe, Python would hold its output back until the end.
    whole.setdefault("PYTHONUNBUFFERED", "1")
    done = process.run(argv, cwd=ctx.root, env=whole, say=ctx.log.info, answer=answer, tap=tap)
    if done.returncode:
        raise LelyError(process.failure(done, f"{what} ({argv[0]})"))
    return done


class LastLine:
    """The last line with anything on it, as it was written: what is shown has been masked."""

    _LONGEST = 16 * 1024 * 1024

    def __init__(self) -> None:
        self._tail = bytearray()

    def feed(self, data: bytes) -> None:
        self._tail += data
        if b"\n" in data or self._tail[-len(data) - 1 :].startswith(b"\n"):
            del self._tail[: self._tail.rstrip().rfind(b"\n") + 1]
        del self._tail[: -self._LONGEST]

    @property
    def text(self) -> bytes:
        return bytes(self._tail.strip().rpartition(b"\n")[2])
