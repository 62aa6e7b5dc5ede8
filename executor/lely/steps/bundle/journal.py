"""Keeps the CLI's record of a deploy that was cut short.

The CLI notes each resource it makes in a local journal, and writes the workspace's state only
at the end. Thrown away with the private cache, the journal would leave those resources
unknown, and the next deploy would make them a second time.
"""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_NAME = "resources.json.wal"


class Journal:
    def __init__(self, folder: Path, host: str, target: str) -> None:
        key = hashlib.sha256(f"{host} {target}".encode()).hexdigest()[:16]
        self._target = target
        self.path = folder / ".databricks" / "lely" / f"{key}.wal"

    def lend_to(self, cache: Path) -> None:
        """The CLI replays it only on top of the state it was written for."""
        if self.path.is_file():
            (cache / self._target).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.path, cache / self._target / _NAME)

    def withdraw_from(self, cache: Path) -> bool:
        lent = cache / self._target / _NAME
        if not lent.is_file():
            return False
        lent.unlink()
        self.path.unlink(missing_ok=True)
        return True

    @contextmanager
    def kept_if_cut(self, cache: Path) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._keep(cache / self._target / _NAME)
            raise
        self.path.unlink(missing_ok=True)

    def _keep(self, left: Path) -> None:
        if not left.is_file():
            return
        header, _, entries = left.read_bytes().partition(b"\n")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch(0o600)
        # After a second cut, the entries add to the first journal, under its header.
        with self.path.open("ab") as kept:
            kept.write(entries if kept.tell() else header + b"\n" + entries)
