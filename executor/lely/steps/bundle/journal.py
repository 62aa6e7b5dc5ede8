"""Keeps the CLI's record of a deploy that was cut short.

The CLI notes each resource it makes in a local journal, and writes the workspace's state only
at the end. Thrown away with the private cache, the journal would leave those resources
unknown, and the next deploy would make them a second time.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from lely.secrets import vault
from lely.system import files

_NAME = "resources.json.wal"


class Journal:
    def __init__(self, folder: Path, host: str, target: str) -> None:
        key = hashlib.sha256(f"{host} {target}".encode()).hexdigest()[:16]
        self._folder, self._target = folder, target
        self._kept = folder / files.LOCAL / f"{key}.wal"
        #: While a deploy runs, a link to its cache. It outlives a lely that is killed.
        self._running = folder / files.LOCAL / f"{key}.running"

    def lend_to(self, cache: Path) -> None:
        """The CLI replays it only on top of the state it was written for."""
        if journal := self._whole():
            (cache / self._target).mkdir(parents=True, exist_ok=True)
            (cache / self._target / _NAME).write_bytes(journal)

    def withdraw_from(self, cache: Path) -> bool:
        lent = cache / self._target / _NAME
        if not lent.is_file():
            return False
        lent.unlink()
        self._kept.unlink(missing_ok=True)
        self._running.unlink(missing_ok=True)
        return True

    @contextmanager
    def kept_if_cut(self, cache: Path) -> Iterator[None]:
        # A checkout that cannot be written to can still be deployed from.
        with suppress(OSError):
            files.local_folder(self._folder)
            killed = self._running.resolve()
            self._keep()
            if killed != cache and killed.name.startswith(files.PRIVATE_PREFIX):
                shutil.rmtree(killed, ignore_errors=True)
            os.symlink(cache, self._running)
        try:
            yield
        except BaseException:
            with suppress(OSError):
                self._keep()
            raise
        self._running.unlink(missing_ok=True)
        self._kept.unlink(missing_ok=True)

    def _keep(self) -> None:
        if journal := self._whole():
            files.write(self._kept, journal)
        self._running.unlink(missing_ok=True)

    def _whole(self) -> bytes:
        kept, last = _rows(self._kept), _rows(self._running / self._target / _NAME)
        # A deploy that began from the kept journal adds to it, under its header.
        follows = kept and last and last[0].get("serial") == kept[0].get("serial", 0) + 1
        rows = kept + last[1:] if follows else last or kept
        # Only the ids matter. The CLI sees a masked value as one more field to update.
        return b"".join(msgspec.json.encode(vault.scrub_data(row)) + b"\n" for row in rows)


def _rows(path: Path) -> list[dict[str, Any]]:
    rows = []
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        with suppress(msgspec.DecodeError):  # the line that was being written
            rows.append(msgspec.json.decode(line, type=dict[str, Any]))
    return rows
