"""Postgres names, as people write them and as SQL needs them."""

import re
from typing import TypeAlias

from lely.errors import LelyError

#: A schema, a table and perhaps a column, as the catalog spells them.
Name: TypeAlias = tuple[str, ...]

PART = r'(?:"(?:[^"]|"")+"|[^\W\d][\w$]*)'
_LONGEST_BYTES = 63
_FORMS = {1: "one name", 2: "schema.table", 3: "schema.table.column"}
_FOLD = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


def split(text: str) -> Name:
    """Letter case counts only inside double quotes, as in SQL."""
    return tuple(
        part[1:-1].replace('""', '"') if part[0] == '"' else part.translate(_FOLD)
        for part in re.findall(PART, text)
    )


def parse(text: str, *lengths: int) -> Name:
    name = split(text)
    if not re.fullmatch(rf"{PART}(?:\.{PART})*", text) or len(name) not in lengths:
        forms = " or ".join(_FORMS[length] for length in lengths)
        raise LelyError(f'"{text}" must be {forms}; put a name with other signs in double quotes')
    if any(len(part.encode()) > _LONGEST_BYTES for part in name):
        raise LelyError(f'"{text}" is longer than the {_LONGEST_BYTES} bytes Postgres keeps')
    return name


def schema(text: str) -> str:
    (name,) = parse(text, 1)
    if name.startswith("pg_") or name == "information_schema":
        raise LelyError(f"the schema {name} is Postgres's own")
    return name


def owned(text: str, schemas: list[str]) -> Name:
    """A table or column in one of the step's schemas."""
    name = parse(text, 2, 3)
    if name[0] not in schemas:
        raise LelyError(f'"{text}" is not in one of this step\'s `schemas`')
    return name


def endpoint(text: str) -> str:
    if not re.fullmatch(r"projects/[\w-]+/branches/[\w-]+/endpoints/[\w-]+", text, re.ASCII):
        raise LelyError(f'"{text}" is not an endpoint; write projects/P/branches/B/endpoints/E')
    return text


def quoted(*name: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in name)


def shown(*name: str) -> str:
    """As it can be written in the config."""
    return ".".join(p if re.fullmatch(r"[a-z_][a-z0-9_]*", p) else quoted(p) for p in name)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
