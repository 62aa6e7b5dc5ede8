"""Tells lely's own outputs from a project's files, by content: CI renames and moves them."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from lely_ir import codec

#: The first line of a page or report that lely wrote.
MARK = "<!-- made by lely -->"
_FILES = (".lp", ".json", ".sig", ".html", ".md")
_LOGS = (".txt", ".log", ".out")
_LOG_START = re.compile(
    rb"(?:\x1b\[[0-9;]*m)?(?:lely (?:plan|apply|destroy|status|verify)\b|The plan is signed by "
    rb"|(?:planning|applying|listing) [\w-]+ |refused: |error: |$)"
)


class OwnFiles:
    """`named` are the files this command reads or writes; `streams` where its output is sent."""

    def __init__(self, top: Path, named: Iterable[Path], streams: set[tuple[int, int]]) -> None:
        self._top, self._streams = top, streams
        self._named = {str(path.resolve()) for path in named}

    def tracked(self, path: str) -> bool:
        if not path.endswith(_FILES):
            return False
        full, name = f"{self._top}/{path}", path.rpartition("/")[2]
        if not os.path.lexists(full):  # a committed plan that was moved out of the way
            return full in self._named or name.endswith((".lp", ".lp.sig"))
        # Opening every tracked JSON file of a large repository would take too long.
        likely = full in self._named or ".lp" in name or "plan" in name or "result" in name
        return likely and is_ours(full)

    def untracked(self, path: str) -> bool:
        full = f"{self._top}/{path}"
        if not os.path.isfile(full):
            return False
        status = os.stat(full)
        if (status.st_dev, status.st_ino) in self._streams:
            return True
        if path.endswith(_LOGS):  # such as `| tee apply.log`, which is empty at first
            return bool(_LOG_START.match(_head(full)))
        return (full in self._named or path.endswith(_FILES)) and is_ours(full)


def is_ours(file: str) -> bool:
    head = _head(file)
    if file.endswith(".sig"):
        return head.startswith(b"-----BEGIN SSH SIGNATURE") and is_ours(file[:-4])
    return codec.is_ours(head) or head.startswith(MARK.encode())


def _head(file: str) -> bytes:
    try:
        with open(file, "rb") as opened:
            return opened.read(128)
    except OSError:
        return b"\0"
