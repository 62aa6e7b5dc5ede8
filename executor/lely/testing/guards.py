"""Stand-ins that let a step read, and fail a test when it writes."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from lely.step import Cli

#: How the Databricks CLI calls that only read begin.
READS: tuple[tuple[str, ...], ...] = (
    ("bundle", "plan"),
    ("bundle", "summary"),
    ("current-user", "me"),
    ("auth", "describe"),
    ("--version",),
    ("workspace", "get-status"),
    ("api", "get"),
)

# Reads that the REST API takes as a POST. A credential is minted, and changes nothing.
_READING_POST = re.compile(
    r"/(?:search|list|get|query|scan|events|invocations|credentials|sql/statements/[^/]+/cancel)$"
)
_WRITING_METHOD = re.compile(
    r"(?:create|delete|update|put|set|add|remove|reset|edit|patch|replace|insert|upsert|drop"
    r"|import|upload|mkdirs|move|rename|write|run|submit|start|stop|restart|resize|repair|cancel"
    r"|deploy|grant|revoke|assign|unassign|register|restore|publish|trash|transition|install"
    r"|uninstall|enable|disable|permanent|purge)(?:_|$)"
)
_SQL_NOISE = re.compile(
    r"--[^\n]*|/\*.*?\*/|'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\"|`[^`]*`", re.DOTALL
)
_READING_SQL = re.compile(
    r"[\s(]*(select|show|describe|desc|explain|values|list|with)\b", re.IGNORECASE
)
_WRITING_SQL = re.compile(
    r"\b(?:insert\s+(?:into|overwrite)|merge\s+into|delete\s+from|update\s+\S+\s+set)\b",
    re.IGNORECASE,
)


class NoDatabricks:
    """The default CLI of a test's context."""

    def run(self, args: Sequence[str], cwd: Path, **more: Any) -> CompletedProcess[str]:
        raise AssertionError("the step ran the Databricks CLI; pass `databricks=` to context()")


class ReadOnly:
    """A Databricks CLI that passes on the calls that begin like one of `reads`, and no others."""

    def __init__(self, inner: Cli, reads: Sequence[Sequence[str]] = READS) -> None:
        self.inner, self.reads = inner, reads
        self.refused: list[str] = []

    def run(self, args: Sequence[str], cwd: Path, **more: Any) -> CompletedProcess[str]:
        if not any(list(args[: len(read)]) == list(read) for read in self.reads):
            self.refuse(f"`databricks {' '.join(map(str, args))}`")
        return self.inner.run(args, cwd, **more)

    def refuse(self, call: str) -> None:
        # Kept as well as raised, because the step may catch it.
        self.refused.append(f"{call} is not a read, and planning and listing change nothing")
        raise AssertionError(self.refused[-1])


@contextmanager
def reading(
    connect: Callable[[], Any], refuse: Callable[[str], None]
) -> Iterator[Callable[[], Any]]:
    """`connect`, giving a workspace on which a write is refused.

    The real SDK is watched at its one HTTP call. Anything else is judged by its methods' names.
    """
    with ExitStack() as undo:

        def guarded() -> Any:
            client = connect()
            if not type(client).__module__.startswith("databricks.sdk"):
                return _Watched(client, "workspace", refuse)
            api = client.api_client
            if not isinstance(api.do, _Watched):
                undo.callback(setattr, api, "do", api.do)
                api.do = _Watched(api.do, "workspace.api_client.do", refuse)
            return client

        yield guarded


class _Watched:
    def __init__(self, inner: Any, path: str, refuse: Callable[[str], None]) -> None:
        self._inner, self._path, self._refuse = inner, path, refuse

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._inner, name)
        if isinstance(found, str | bytes | int | float | list | tuple | dict | set | None):
            return found
        return _Watched(found, f"{self._path}.{name}", self._refuse)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        name = self._path.rpartition(".")[2]
        if name == "do":
            call = dict(
                zip(("method", "path", "url", "query", "headers", "body"), args, strict=False)
            )
            self._check_request(call | kwargs)
        elif name == "execute_statement":
            self._check_sql(kwargs.get("statement") or (args[0] if args else ""))
        elif _WRITING_METHOD.match(name) and name != "cancel_execution":
            self._refuse(f"`{self._path}`")
        return self._inner(*args, **kwargs)

    def _check_request(self, call: dict[str, Any]) -> None:
        method = str(call.get("method")).upper()
        path = str(call.get("path") or call.get("url")).rstrip("/")
        if method == "POST" and path.endswith("/sql/statements"):
            self._check_sql((call.get("body") or {}).get("statement", ""))
        elif method not in ("GET", "HEAD") and not (method == "POST" and _reads(path)):
            self._refuse(f"{method} {path}")

    def _check_sql(self, statement: str) -> None:
        bare = _SQL_NOISE.sub(
            " _ ", re.sub(r"^(?:\s+|--[^\n]*|/\*.*?\*/)+", "", statement, flags=re.DOTALL)
        )
        if not _READING_SQL.match(bare) or _WRITING_SQL.search(bare):
            self._refuse(f"the statement `{statement.strip()[:80]}`")


def _reads(path: str) -> bool:
    return bool(_READING_POST.search(path)) and not path.endswith("unity-catalog/credentials")
