"""What the stand-in tells its caller, and the user's commands it runs."""

import json
import sys
from pathlib import Path


class Failure(Exception):
    """Ends the call with `Error: <message>` and exit code 1."""


class NotSimulated(Failure):
    def __init__(self, what: str) -> None:
        super().__init__(f"the stand-in does not simulate {what}")


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def show(value: object, *, sort: bool = True) -> None:
    print(json.dumps(value, indent=2, sort_keys=sort, ensure_ascii=False))


def execute(command: list[str], cwd: Path) -> tuple[int, str, str]:
    """Return the exit code, stdout and stderr."""
    # Imported here: most calls start no process, and tests make thousands of calls.
    import subprocess

    done = subprocess.run(
        command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, errors="surrogateescape"
    )
    return done.returncode, done.stdout, done.stderr


def shell(script: str, cwd: Path, executable: str | None = None) -> tuple[int, str]:
    import shutil

    code, out, err = execute([executable or shutil.which("bash") or "sh", "-ec", script], cwd)
    return code, out + err
