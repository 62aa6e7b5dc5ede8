"""Tells a credential in a bundle from an ordinary value. The CLI prints both in clear."""

import re
from collections.abc import Iterable
from typing import Any

from lely.secret_names import secret_name
from lely.secrets import vault

REDACTED = "[redacted]"

_SECRET_TEXT = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY|://[^/\s:@]*:[^/\s@]+@|\bBearer [\w.-]{12}"
    r"|\b(?:sk-[\w-]{16}|gh[pousr]_\w{20}|github_pat_\w|glpat-\w|xox[abp]-\d|AKIA[0-9A-Z]{16}|AIza[\w-]{30})"
    r"|hooks\.slack\.com/services/"
    r"|(?i:(?:password|pwd|secret|token|api[_-]?key|accountkey|[?&]sig)\\?[\"']?\s*[=:]\s*\\?[\"']?)"
    r"(?!\{\{|\$\{)[^\s\"'\\;&]"
)
_SECRET_REFERENCE = re.compile(r"\{\{\s*secrets/[^}]*\}\}")
VALUE_FIELDS = {"value", "default", "string_value"}


def is_secret(value: Any, names: Iterable[str], *, known: bool = True) -> bool:
    """Whether a scalar is a credential: by its look, its names, or a `known` secret in it."""
    if isinstance(value, str):
        if not value or _SECRET_REFERENCE.fullmatch(value):
            return False
        if value == REDACTED or _SECRET_TEXT.search(value) or (known and vault.holds(value)):
            return True
    elif type(value) is not int:
        return False
    return any(map(secret_name, names))


def names_in(container: Any, key: str | int) -> list[str]:
    """What a value is called: its key, the `name` beside it, or the `--flag` before it."""
    if isinstance(key, int):
        before = container[key - 1] if key else None
        return [before] if isinstance(before, str) and before.startswith("-") else []
    if key in VALUE_FIELDS:
        return [name for k in ("name", "key") if isinstance(name := container.get(k), str)]
    return [key]


def holds_secret(value: Any, names: Iterable[str] = ()) -> bool:
    if isinstance(value, dict):
        return any(holds_secret(item, names_in(value, key)) for key, item in value.items())
    if isinstance(value, list):
        return any(holds_secret(v, [*names, *names_in(value, n)]) for n, v in enumerate(value))
    return is_secret(value, names)
