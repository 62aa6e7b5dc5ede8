"""Remembers which files in a checkout lely's own planning and steps wrote.

Without this, what a reviewed step generates would make the same plan refuse its second run.
The record stays in the checkout, and counts for one tree only.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from lely.errors import LelyError
from lely.system import files


class _Record(msgspec.Struct):
    tree: str
    digests: dict[str, str]


def read(root: Path, tree: str) -> dict[str, str]:
    with suppress(OSError, msgspec.DecodeError):
        record = msgspec.json.decode((root / files.LOCAL / "made.json").read_bytes(), type=_Record)
        if record.tree == tree:
            return record.digests
    return {}


def add(root: Path, tree: str, digests: Mapping[str, str]) -> None:
    if digests:
        record = _Record(tree, read(root, tree) | dict(digests))
        with suppress(OSError, LelyError):
            files.write(files.local_folder(root) / "made.json", msgspec.json.encode(record))
