"""Enums and composite types.

The differ drops and remakes an enum that changes, which Postgres refuses, and sees a composite
type only on the search path.
"""

from typing import Any

from lely.errors import LelyError
from lely.steps.lakebase.differ import Catalog
from lely.steps.lakebase.names import literal


def take_over(
    live: Catalog, wanted: Catalog
) -> tuple[list[str], dict[str, tuple[str, str]], list[str]]:
    """Statements that create, that add a value (with the enum's name and the value), and that drop.

    `live` is left as they would leave it, so that the differ finds nothing to do about enums.
    """
    creates, adds = [], {}
    for key, enum in wanted.enums.items():
        if key not in live.enums:
            creates.append(f"create type {key} as enum ({', '.join(map(literal, enum.elements))});")
            continue
        old = live.enums[key].elements
        if [value for value in enum.elements if value in old] != old:
            raise LelyError(
                f"the enum {key} loses or reorders values, which Postgres cannot do in place; "
                "keep them, or move its columns to an enum with a new name"
            )
        for number, value in enumerate(enum.elements):
            if value not in old:
                following = next((v for v in enum.elements[number:] if v in old), None)
                place = "" if following is None else f" before {literal(following)}"
                adds[f"alter type {key} add value {literal(value)}{place};"] = enum.name, value
        live.enums[key].elements = enum.elements
    for key, after in _oldest_first(wanted):
        if key not in live.composite_types:
            creates.append(after.create_statement)
        elif _fields(live.composite_types[key]) != _fields(after):
            raise LelyError(f"the differ cannot change the type {key}; give the new one a new name")
    gone = [key for key, _ in reversed(_oldest_first(live)) if key not in wanted.composite_types]
    drops = [f"drop type {key};" for key in gone + sorted(live.enums.keys() - wanted.enums.keys())]
    live.enums = wanted.enums
    return creates, adds, drops


def _oldest_first(catalog: Catalog) -> list[tuple[str, Any]]:
    """One can only be made of types that were there before it."""
    return sorted(catalog.composite_types.items(), key=lambda pair: pair[1].oid)


def _fields(composite: Any) -> list[str]:
    return [column.creation_clause for column in composite.columns.values()]
