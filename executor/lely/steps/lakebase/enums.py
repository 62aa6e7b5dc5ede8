"""Enum types. The differ drops and remakes one that changes, which Postgres refuses."""

from lely.errors import LelyError
from lely.steps.lakebase.differ import Catalog
from lely.steps.lakebase.names import literal


def take_over(live: Catalog, wanted: Catalog) -> tuple[list[str], dict[str, str], list[str]]:
    """Statements that create, that add a value (with the value), and that drop.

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
                adds[f"alter type {key} add value {literal(value)}{place};"] = value
        live.enums[key].elements = enum.elements
    drops = [f"drop type {key};" for key in live.enums if key not in wanted.enums]
    live.enums = wanted.enums
    return creates, adds, drops
