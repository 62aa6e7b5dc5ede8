"""Tells a credential in a bundle from an ordinary value. The CLI prints both in clear."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from lely.secrets import vault

REDACTED = "[redacted]"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_SECRET_WORDS = re.compile(
    r"(?:password|passwd|passphrase|secret|token|credentials?|plaintext|apikey)\b"
    r"|\b(?:pwd|pass|pat|sas|dsn|authorization|webhook url|connection string|conn str)\b"
    r"|\b(?:api|access|private|account|encryption|signing|license|auth|subscription) key\b"
)
# A name that ends like this says where a credential is or what kind, and is not one itself.
_HARMLESS_END = re.compile(
    r"\b(?:scope|name|path|file|type|id|endpoint|arn|enabled|seconds|count|limit|provider)$"
)
# Any other name that ends in `key` is taken for a credential.
_PLAIN_KEYS = re.compile(
    r"^key$|\b(?:task|cluster|environment|primary|foreign|partition|sort|merge|join|business"
    r"|natural|surrogate|unique|composite|lookup|group|order|row|record|column|entity|index|id"
    r"|cache|dedup|idempotency|distribution|shard|timestamp|time|date|tag|resource|object) key$"
)
_SECRET_TEXT = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY|://[^/\s:@]*:[^/\s@]+@|\bBearer [\w.-]{12}"
    r"|\b(?:sk-[\w-]{16}|gh[pousr]_\w{20}|github_pat_\w|glpat-\w|xox[abp]-\d|AKIA[0-9A-Z]{16}|AIza[\w-]{30})"
    r"|hooks\.slack\.com/services/"
    r"|(?i:(?:password|pwd|secret|token|api[_-]?key|accountkey|[?&]sig)\\?[\"']?\s*[=:]\s*\\?[\"']?)"
    r"(?!\{\{|\$\{)[^\s\"'\\;&]"
)
_SECRET_REFERENCE = re.compile(r"\{\{\s*secrets/[^}]*\}\}")
VALUE_FIELDS = {"value", "default", "string_value"}


@lru_cache(maxsize=4096)
def secret_name(name: str) -> bool:
    words = " ".join(_WORD.findall(name)).lower()
    if _HARMLESS_END.search(words):
        return False
    ends_in_key = words.endswith("key") and words[-4:-3] in ("", " ")
    return bool(_SECRET_WORDS.search(words) or (ends_in_key and not _PLAIN_KEYS.search(words)))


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
