"""Lends the CLI's variable overrides file for the length of a call, and gives it back.

It is the only way to pass a list or a mapping, and its path is fixed. The user's own file
travels inside ours, so there is no moment at which it exists nowhere.

Run as a script, this module waits for lely to die and then gives the file back. It must
therefore import nothing but the standard library.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# The CLI ignores a name that the bundle does not declare.
_MARK = "(lely puts this file back as it was)"


def path_of(folder: Path, target: str) -> Path:
    return (folder / ".databricks" / "bundle" / target / "variable-overrides.json").resolve()


def read(path: Path) -> dict[str, Any]:
    values = json.loads(path.read_bytes() or "{}") if path.exists() else {}
    if not isinstance(values, dict):
        raise ValueError("it is not a JSON object")
    return values


def give_back(path: Path) -> None:
    """Does nothing unless the file is one that lely left."""
    try:
        original = json.loads(path.read_bytes())[_MARK]
    except (OSError, ValueError, KeyError, TypeError):
        return
    if original is None:
        path.unlink()
    else:
        _replace(path, original.encode())


@contextmanager
def lent(path: Path, values: Mapping[str, Any], lock: int) -> Iterator[None]:
    """`lock` is the folder's lock, which the watcher keeps until the file is back."""
    original = path.read_bytes().decode() if path.exists() else None
    theirs = read(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    watcher = subprocess.Popen(
        [sys.executable, "-I", "-S", __file__, str(path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=[lock],
        start_new_session=True,
    )
    try:
        _replace(path, json.dumps({**theirs, **values, _MARK: original}, indent=2).encode())
        yield
    finally:
        give_back(path)
        watcher.kill()
        watcher.communicate()


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(path.name + ".lely")
    mode = path.stat().st_mode & 0o777 if path.exists() else 0o600
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        os.fchmod(file.fileno(), mode)
        os.fsync(file.fileno())
    draft.replace(path)


if __name__ == "__main__":
    sys.stdin.read()
    give_back(Path(sys.argv[1]))
