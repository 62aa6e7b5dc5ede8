"""One apply or destroy at a time per project and target."""

import base64
import fcntl
import hashlib
import os
import posixpath
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from lely.errors import LelyError, Refused
from lely.system import signals
from lely.workspace.cli import says_missing
from lely.workspace.connection import Connection

#: A holder renews five times per term, so a few failed calls or a skewed clock do no harm.
TERM_SECONDS = 300.0
_API = "/api/2.0/workspace"


class Lease(msgspec.Struct, frozen=True):
    id: str
    holder: str
    since: float
    expires: float

    def __str__(self) -> str:
        since = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(self.since))
        return f"{self.holder}, since {since}"


def new_lease(user: str | None) -> Lease:
    who = user or os.environ.get("USER", "someone")
    holder = f"{who} on {os.uname().nodename} (process {os.getpid()})"
    return Lease(os.urandom(12).hex(), holder, time.time(), time.time() + TERM_SECONDS)


class WorkspaceLock:
    """A lease in a workspace file. Creating a file that must not exist is the only atomic call."""

    def __init__(self, connection: Connection, path: str) -> None:
        self._api = connection.api
        self.path = path

    @contextmanager
    def held(self, lease: Lease) -> Iterator[None]:
        done = threading.Event()
        renewal = threading.Thread(target=self._renew, args=(lease, done), daemon=True)
        try:
            self._take(self.path, lease)
            renewal.start()
            yield
        finally:
            with signals.shielded():
                done.set()
                if renewal.is_alive():
                    renewal.join()
                # A lease that cannot be released runs out by itself.
                with suppress(LelyError):
                    if self._read(self.path).id == lease.id:
                        self.remove()

    def holder(self) -> Lease | None:
        try:
            return self._read(self.path)
        except LelyError as error:
            if says_missing(str(error)):
                return None
            raise

    def remove(self, path: str | None = None) -> None:
        self._api("post", f"{_API}/delete", {"path": path or self.path})

    def _take(self, path: str, lease: Lease) -> None:
        found = self._create(path, lease)
        if found.id == lease.id:
            return
        if found.expires > time.time():
            raise Refused(
                f"another run holds the lock: {found}. If that run is dead, its lease ends in "
                f"{found.expires - time.time():.0f}s, or `lely-exec unlock` frees it now"
            )
        # Deleting is unconditional, so two runs that both saw the dead lease could both win.
        # The right to replace it is therefore a lease of its own.
        claim = f"{self.path}.after-{found.id}"
        self._take(claim, lease)
        try:
            if self._create(path, lease) == found:
                self._write(path, lease, overwrite=True)
        finally:
            with suppress(LelyError):
                self.remove(claim)
        self._take(path, lease)

    def _create(self, path: str, lease: Lease) -> Lease:
        """Whoever holds `path` after an attempt. A retried write can conflict with itself."""
        problems = []
        for _ in range(4):
            try:
                self._write(path, lease, overwrite=False)
            except LelyError as error:
                problems.append(error)
            try:
                return self._read(path)
            except LelyError as error:
                # The folder is missing, or the holder let go between the two calls.
                problems.append(error)
            with suppress(LelyError):
                self._api("post", f"{_API}/mkdirs", {"path": posixpath.dirname(path)})
        raise LelyError(f"cannot take the lock at {path}: {problems[-2:][0]}")

    def _renew(self, lease: Lease, done: threading.Event) -> None:
        expires = lease.expires
        while not done.wait(TERM_SECONDS / 5):
            try:
                found = self._create(self.path, lease)
                if found.id != lease.id:
                    return signals.stop(signals.Stopped(f"the lock was taken over by {found}"))
                renewed = msgspec.structs.replace(lease, expires=time.time() + TERM_SECONDS)
                self._write(self.path, renewed, overwrite=True)
                expires = renewed.expires
            except LelyError as error:
                if time.time() > expires - TERM_SECONDS / 5:
                    return signals.stop(signals.Stopped(f"the lock could not be renewed: {error}"))
            except signals.Stopped:
                continue  # the run is ending, and holds the lease until it has
        return None

    def _write(self, path: str, lease: Lease, *, overwrite: bool) -> None:
        content = base64.b64encode(msgspec.json.encode(lease)).decode()
        body = {"path": path, "content": content, "format": "AUTO", "overwrite": overwrite}
        self._api("post", f"{_API}/import", body)

    def _read(self, path: str) -> Lease:
        answer = self._api("get", f"{_API}/export", {"path": path, "format": "AUTO"})
        try:
            return msgspec.json.decode(base64.b64decode(answer["content"]), type=Lease)
        except (KeyError, TypeError, ValueError, msgspec.DecodeError):
            raise LelyError(f"{path} is not a lely lock; delete it or set `lock:`") from None


@contextmanager
def local_lock(root: Path, target: str, lease: Lease) -> Iterator[None]:
    """For a run without a workspace. The system frees it when its holder dies."""
    name = hashlib.sha256(bytes(root) + b"\0" + target.encode()).hexdigest()[:16]
    path = Path(tempfile.gettempdir(), f"lely-{os.getuid()}-{name}.lock")
    with open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refused(f"another run holds the lock: {file.read() or 'just now'}") from None
        file.truncate()
        print(lease, end="", file=file, flush=True)
        yield
