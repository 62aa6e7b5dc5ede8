"""The folder that plays the workspace: its files, and one JSON document for everything else."""

import fcntl
import json
import os
import posixpath
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lelyc.standin.console import Failure
from lelyc.standin.tree import Object

WORKSPACE_ID = "1234567890123456"
# The clock stands still, so that snapshots are stable.
NOW = "2026-01-01 00:00:00"
NOW_MS = 1_767_225_600_000

_LANGUAGES = {".py": "PYTHON", ".sql": "SQL", ".scala": "SCALA", ".r": "R", ".ipynb": "PYTHON"}
_HEADERS = tuple(mark + b" Databricks notebook source" for mark in (b"#", b"--", b"//"))


def notebook_language(name: str, content: bytes) -> str | None:
    suffix = posixpath.splitext(name)[1].lower()
    return _LANGUAGES.get(suffix) if suffix == ".ipynb" or content.startswith(_HEADERS) else None


def refuse_injected(body: str | bytes) -> None:
    if b"INJECT_ERROR" in (body if isinstance(body, bytes) else body.encode()):
        raise Failure("INJECTED (500 UNKNOWN)")


def save(file: Path, value: object) -> None:
    """Write JSON so that neither a reader nor a kill ever finds half of it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f"{file.name}.{os.getpid()}")
    draft.write_text(json.dumps(value))
    draft.replace(file)


class Workspace:
    """The workspace as one user reaches it, under one host name."""

    def __init__(self, folder: Path, host: str, user: str) -> None:
        self.folder = folder
        self.host = host
        self.user = user
        self._open: Object | None = None
        for home in ("/Workspace/Shared", f"/Workspace/Users/{user}", f"/Users/{user}"):
            self.mkdirs(home)

    @contextmanager
    def locked(self) -> Iterator[Object]:
        """The document, held against other calls, and saved unless the block raises. Nests."""
        if self._open is not None:
            yield self._open
            return
        file = self.folder / "objects.json"
        with (self.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            before = file.read_text() if file.exists() else "{}"
            document = {"counters": {}, "notebooks": {}, "objects": {}} | json.loads(before)
            self._open = document
            try:
                yield document
            finally:
                self._open = None
            if json.dumps(document) != before:
                save(file, document)

    def count(self, what: str) -> int:
        """One counter per kind of thing, so that a new job does not renumber the pipelines."""
        with self.locked() as document:
            number: int = document["counters"].get(what, 0) + 1
            document["counters"][what] = number
        return number

    def new_number(self, what: str) -> int:
        return (100 + zlib.crc32(what.encode()) % 900) * 10**12 + self.count(what)

    def new_uuid(self, what: str) -> str:
        return f"{zlib.crc32(what.encode()):08x}-0000-4000-8000-{self.count(what):012d}"

    def _file(self, path: str) -> Path:
        if not path.startswith("/"):
            raise Failure(f"Path ({path}) doesn't start with '/'")
        # Normalised from the root, so that ".." cannot leave the folder.
        return self.folder / "files" / posixpath.normpath(path).lstrip("/")

    def exists(self, path: str) -> bool:
        return self._file(path).exists()

    def status(self, path: str) -> Object:
        if not self.exists(path):
            raise Failure(f"Path ({path}) doesn't exist.")
        path = posixpath.normpath(path)
        found = {"object_id": zlib.crc32(os.fsencode(path)), "path": path}
        if self._file(path).is_dir():
            return found | {"object_type": "DIRECTORY"}
        with self.locked() as document:
            if language := document["notebooks"].get(path):
                return found | {"object_type": "NOTEBOOK", "language": language}
        return found | {"object_type": "FILE"}

    def children(self, path: str) -> list[Object]:
        with self.locked():
            if (status := self.status(path))["object_type"] != "DIRECTORY":
                return [status]
            names = sorted(os.listdir(self._file(path)))
            return [self.status(posixpath.join(path, name)) for name in names]

    def read(self, path: str) -> bytes:
        with self.locked():
            self.status(path)
            return self._file(path).read_bytes()

    def read_json(self, path: str) -> Object | None:
        with self.locked():
            return json.loads(self.read(path)) if self.exists(path) else None

    def mkdirs(self, path: str) -> None:
        self._file(path).mkdir(parents=True, exist_ok=True)

    def write(self, path: str, content: bytes, *, overwrite: bool) -> None:
        refuse_injected(content)
        path = posixpath.normpath(path)
        if language := notebook_language(path, content):
            path = posixpath.splitext(path)[0]
        with self.locked() as document:
            if not self._file(path).parent.is_dir():
                raise Failure(f"The parent folder ({posixpath.dirname(path)}) does not exist.")
            if self.exists(path) and not overwrite:
                raise Failure(f"File already exists at ({path}).")
            self._file(path).write_bytes(content)
            document["notebooks"].pop(path, None)
            if language:
                document["notebooks"][path] = language

    def upload(self, path: str, content: bytes | Object) -> None:
        with self.locked():
            self.mkdirs(posixpath.dirname(path))
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.write(path, data, overwrite=True)

    def remove(self, path: str) -> None:
        """Remove a file or a whole directory, if it is there."""
        with self.locked():
            if (file := self._file(path)).is_dir():
                shutil.rmtree(file)
            else:
                file.unlink(missing_ok=True)
