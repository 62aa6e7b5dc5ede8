"""Stand-ins that let a step read, and fail a test when it writes."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import is_dataclass
from enum import Enum
from inspect import isroutine
from pathlib import Path
from subprocess import CompletedProcess
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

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
    r"/(?:search|list|get|query|scan|events|invocations|credentials|token|create-download-url"
    r"|sql/statements/[^/]+/cancel)$"
)
_STATEMENTS = "/sql/statements"
_WRITING_METHOD = re.compile(
    r"(?:create|delete|update|put|set|add|remove|reset|edit|patch|replace|insert|upsert|drop"
    r"|import|upload|mkdirs|move|rename|write|run|submit|start|stop|restart|resize|repair|cancel"
    r"|deploy|grant|revoke|assign|unassign|register|restore|publish|trash|transition|install"
    r"|uninstall|enable|disable|permanent|purge"
    r"|rm|mv|cp|copy|execute|change|log|append|save|merge|truncate|ensure)(?:_|$)"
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

    The real SDK is watched where it sends a request. Anything else is judged by its methods' names.
    """
    with ExitStack() as undo:

        def guarded() -> Any:
            client = connect()
            if not type(client).__module__.startswith("databricks.sdk"):
                return _watched(client, "workspace", refuse)
            # On the class, because parts of the SDK open sessions of their own.
            session = sys.modules["requests"].Session
            send = session.send

            def checked(self: Any, request: Any, **more: Any) -> Any:
                path = urlsplit(request.url).path
                body = json.loads(request.body) if path.rstrip("/").endswith(_STATEMENTS) else {}
                _check_request(request.method, path, body, refuse)
                return send(self, request, **more)

            if send.__name__ != checked.__name__:
                undo.callback(setattr, session, "send", send)
                session.send = checked
            return client

        yield guarded


def _watched(found: Any, path: str, refuse: Callable[[str], None]) -> Any:
    """Services and methods are wrapped. Data, which a step may compare or index, is not."""
    kind = type(found)
    data = (
        hasattr(kind, "__getitem__")
        or hasattr(kind, "__contains__")
        or any("__eq__" in vars(base) for base in kind.__mro__[:-1])
    )
    service = isinstance(found, SimpleNamespace) or kind.__module__ == "unittest.mock"
    service |= is_dataclass(found) or isroutine(found) or not (data or found is None)
    return (
        _Watched(found, path, refuse) if service and not isinstance(found, Enum | type) else found
    )


class _Watched:
    _inner: Any
    _path: str
    _refuse: Callable[[str], None]

    def __init__(self, inner: Any, path: str, refuse: Callable[[str], None]) -> None:
        vars(self).update(_inner=inner, _path=path, _refuse=refuse)

    def __getattr__(self, name: str) -> Any:
        return _watched(getattr(self._inner, name), f"{self._path}.{name}", self._refuse)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._inner, name, value)

    def __eq__(self, other: object) -> bool:
        return bool(self._inner == other)

    def __hash__(self) -> int:
        return hash(self._inner)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        name = self._path.rpartition(".")[2]
        if name == "do":
            call = dict(zip(("method", "path"), args, strict=False)) | kwargs
            _check_request(
                str(call.get("method")), str(call.get("path")), call.get("body") or {}, self._refuse
            )
        elif name == "execute_statement":
            _check_sql(kwargs.get("statement") or (args[0] if args else ""), self._refuse)
        elif _WRITING_METHOD.match(name) and name != "cancel_execution":
            self._refuse(f"`{self._path}`")
        return self._inner(*args, **kwargs)


def _check_request(method: str, path: str, body: Any, refuse: Callable[[str], None]) -> None:
    method, path = method.upper(), path.rstrip("/")
    reads = _READING_POST.search(path) and not path.endswith("unity-catalog/credentials")
    if method == "POST" and path.endswith(_STATEMENTS):
        _check_sql(body.get("statement", ""), refuse)
    elif method not in ("GET", "HEAD") and not (method == "POST" and reads):
        refuse(f"{method} {path}")


def _check_sql(statement: str, refuse: Callable[[str], None]) -> None:
    bare = _SQL_NOISE.sub(lambda found: " " if found[0][0] in "-/" else " _ ", statement)
    if not _READING_SQL.match(bare) or _WRITING_SQL.search(bare):
        refuse(f"the statement `{statement.strip()[:80]}`")
