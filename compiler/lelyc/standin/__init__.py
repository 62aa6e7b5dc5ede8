"""A stand-in for the `databricks` CLI whose workspace is a folder.

It follows Databricks CLI v1.13.0, traps included, for the commands lely uses. It opens no socket,
and what it does not simulate fails with "the stand-in does not simulate ...".

Two differences are silent. Resource fields are not checked against the API's schema, so a misspelt
one is deployed where the real CLI warns and drops it. And there is no write-ahead log, so a call
made during a deploy from the same cache is harmless, where the real CLI loses resources.

Three switches have no counterpart in a real workspace:

- `LELY_STANDIN_USER` in the environment sets the identity for one call. A name shaped like a UUID
  is a service principal.
- The job tag `standin_result` sets how that job's runs end. No task is ever executed.
- A resource or an uploaded file that contains `INJECT_ERROR` is refused.
"""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

__all__ = ["HOST", "Call", "calls", "install"]

HOST = "https://stand-in.invalid"
VERSION = "1.13.0"
CALL_LOG = "calls.jsonl"


class Call(NamedTuple):
    """One invocation. `host` is where it sent credentials: None if it never did."""

    args: tuple[str, ...]
    cwd: Path
    host: str | None


def install(folder: Path, *, user: str = "jane@example.com") -> dict[str, str]:
    """Set up a stand-in in `folder` and return the environment entries that select it.

    Installing again keeps the workspace and the calls.
    """
    folder = folder.resolve()
    for name in ("bin", "workspace"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    config = folder / "databrickscfg"
    config.write_text("")
    start = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).resolve().parents[2])!r}); "
        f"from lelyc.standin.cli import main; sys.exit(main({str(folder)!r}, {user!r}))"
    )
    # Through sh, because a shebang cannot hold a path with spaces. -P keeps the modules of the
    # project being deployed off sys.path.
    command = shlex.join([sys.executable, "-P", "-c", start])
    program = folder / "bin" / "databricks"
    program.write_text(f'#!/bin/sh\nexec {command} "$@"\n', encoding="utf-8")
    program.chmod(0o755)
    return {
        "PATH": f"{program.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "DATABRICKS_HOST": HOST,
        "DATABRICKS_TOKEN": "stand-in-token",
        "DATABRICKS_AUTH_TYPE": "pat",
        "DATABRICKS_CONFIG_FILE": str(config),
    }


def calls(folder: Path) -> list[Call]:
    """Every invocation so far, in the order they started."""
    log = folder / CALL_LOG
    found: list[Call] = []
    latest: dict[int, int] = {}
    for line in log.read_text().splitlines() if log.exists() else []:
        record = json.loads(line)
        if "args" in record:
            latest[record["pid"]] = len(found)
            found.append(Call(tuple(record["args"]), Path(record["cwd"]), None))
        elif (index := latest.get(record["pid"])) is not None:
            found[index] = found[index]._replace(host=record["host"])
    return found
