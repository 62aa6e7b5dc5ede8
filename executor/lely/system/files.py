"""Writing a file all at once, and naming one by its content."""

import hashlib
import os
import shutil
import tempfile
import weakref
from pathlib import Path

from lely.errors import LelyError

#: Where lely keeps what must outlast a run, in a project or a bundle. The CLI uploads none of it.
LOCAL = Path(".databricks", "lely")
PRIVATE_PREFIX = "lely-"


def local_folder(root: Path) -> Path:
    (root / LOCAL).mkdir(0o700, parents=True, exist_ok=True)
    (root / LOCAL / ".gitignore").write_text("*\n")
    return root / LOCAL


def write(path: Path, data: bytes) -> None:
    """A reader sees the old content or the new, never a part."""
    try:
        if path.exists() and not path.is_file():
            # A device or a pipe, such as /dev/stdout, must not be replaced by a file.
            path.write_bytes(data)
            return
        final = path.resolve()
        final.parent.mkdir(parents=True, exist_ok=True)
        draft = final.with_name(f".{final.name}.{os.getpid()}.tmp")
        try:
            draft.write_bytes(data)
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise LelyError(f"cannot write {path}: {error.strerror}") from None


def digest(path: Path) -> str | None:
    """The file's SHA-256, or None where there is no such file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class PrivateFolder:
    """A folder only this user can read. It goes when its last reference does, or at exit."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=PRIVATE_PREFIX))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
