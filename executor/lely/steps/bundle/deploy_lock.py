"""The CLI's own lock on a bundle, which it leaves behind when a signal ends it."""

import base64
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

import msgspec

from lely.errors import LelyError, Refused
from lely.step import Context, Log
from lely.system import signals
from lely.system.files import PrivateFolder

# The CLI says these only once it holds the lock.
_HOLDING = ("Uploading", "will be deleted")


class _Listening:
    def __init__(self, log: Log) -> None:
        self._log, self.holding = log, False

    def info(self, message: str) -> None:
        self.holding |= any(words in message for words in _HOLDING)
        self._log.info(message)


@contextmanager
def freed_if_cut(ctx: Context[Any], state_path: str) -> Iterator[Log]:
    """Gives the log for the CLI's output."""
    log, started, path = _Listening(ctx.log), time.time(), f"{state_path}/deploy.lock"
    try:
        yield log
    except signals.Stopped:
        if log.holding:
            with (
                signals.shielded(),
                suppress(LelyError, LookupError, ValueError, msgspec.DecodeError),
            ):
                _free(ctx, path, started)
        raise
    except Refused as error:
        if "deploy lock acquired by" not in str(error):
            raise
        raise Refused(
            f"{error}\nIf that deploy is dead, free its lock: databricks workspace delete {path}"
        ) from None


def _free(ctx: Context[Any], path: str, started: float) -> None:
    outside_any_bundle = PrivateFolder()

    def api(*args: str) -> str:
        return ctx.databricks.run(["api", *args], outside_any_bundle.path).stdout

    export = "/api/2.0/workspace/export?" + urlencode({"path": path, "format": "AUTO"})
    lock = msgspec.json.decode(base64.b64decode(msgspec.json.decode(api("get", export))["content"]))
    # With the lock switched off for this target, one that is there is someone else's.
    if datetime.fromisoformat(lock["AcquisitionTime"]).timestamp() >= started:
        body = msgspec.json.encode({"path": path}).decode()
        api("post", "/api/2.0/workspace/delete", "--json", body)
