"""What may name a model or an alias. The compiler and the steps hold names to the same rules."""

import re
from collections.abc import Iterable, Iterator

from lely.errors import LelyError

_PART = r"[^\s./`\x00-\x1f\x7f]{1,255}"


def model_problem(name: str) -> str | None:
    if re.fullmatch(rf"{_PART}\.{_PART}\.{_PART}", name):
        return None
    return f'"{name}" is not the full name of a model; write catalog.schema.model'


def schema_problem(name: str) -> str | None:
    if re.fullmatch(r"[\w-]+\.[\w-]+", name, re.ASCII):
        return None
    return f'"{name}" is not the full name of a schema; write catalog.schema'


def alias_problems(aliases: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each alias that is wrong, and why."""
    seen: set[str] = set()
    for alias in aliases:
        if not re.fullmatch(r"[\w-]{1,255}", alias, re.ASCII):
            yield alias, f'"{alias}" cannot name an alias; use letters, digits, _ and -'
        elif re.fullmatch(r"latest|v?[0-9]+", alias.lower()):
            yield alias, f'"{alias}" cannot name an alias: the registry reads it as a version'
        elif alias.lower() in seen:
            yield alias, f'the alias "{alias}" is listed twice; letter case is ignored'
        seen.add(alias.lower())


def check(problem: str | None, aliases: Iterable[str]) -> None:
    """Raises `problem`, or else the first that an alias has."""
    if found := problem or next((why for _, why in alias_problems(aliases)), None):
        raise LelyError(found)
