"""Holds a seed's cell to its column's type."""

import re
import struct
from datetime import date, datetime
from decimal import Context, Decimal

from lely.steps.tables import datatypes
from lely.steps.tables.seeds import FALSE, TRUE
from lely_ir.tables import Field

_BITS = {"tinyint": 7, "smallint": 15, "int": 31, "bigint": 63}
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")
_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME = r"(?:[ T][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?"
_MOMENTS = {
    "date": re.compile(_DATE),
    "timestamp_ntz": re.compile(f"{_DATE}{_TIME})?"),
    "timestamp": re.compile(f"{_DATE}{_TIME}(?:Z|[-+][0-9]{{2}}:?[0-9]{{2}})?)?"),
}


def misfit(cell: str | None, column: Field, continental: bool) -> str | None:
    """What the cell would have to be. A value is never rounded, cut or guessed at."""
    if cell is None:
        return None if column.nullable else "the column is NOT NULL"
    (kind, size), text = datatypes.sized(str(column.type)), cell.strip()
    if kind in ("char", "varchar") and len(cell) > size[0]:
        return f"it is longer than {size[0]} characters"
    if kind == "boolean" and text.lower() not in (*TRUE, *FALSE):
        return f"write one of {', '.join((*TRUE, *FALSE))}"
    if kind in _BITS:
        if not re.fullmatch(r"[-+]?[0-9]{1,30}", text):
            return "write a whole number, with digits only"
        if not -(2 ** _BITS[kind]) <= int(text) < 2 ** _BITS[kind]:
            return f"it is out of range for {kind}"
    if kind in ("decimal", "float", "double"):
        return _number_misfit(text, kind, size, continental)
    if kind in _MOMENTS:
        try:
            (date if kind == "date" else datetime).fromisoformat(text)
        except ValueError:
            text = ""
        if not _MOMENTS[kind].fullmatch(text):
            return "write a real date as 2026-01-31" + " 23:59:00" * (kind != "date")
    return None


def _number_misfit(text: str, kind: str, size: tuple[int, ...], continental: bool) -> str | None:
    if kind != "decimal" and text.lower() in ("nan", "inf", "-inf", "infinity", "-infinity"):
        return None
    if not _NUMBER.fullmatch(text):
        return "write a number with a dot for decimals, and no separator for thousands"
    if continental and re.fullmatch(r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}", text):
        return "in a file with semicolons that dot may separate thousands; add a 0, or remove it"
    if kind == "decimal":
        _, digits, exponent = Decimal(text).normalize(Context(prec=len(text))).as_tuple()
        if any(digits) and -int(exponent) > size[1]:
            return f"it has more than {size[1]} decimals, and would be rounded"
        fits = not any(digits) or len(digits) + int(exponent) <= size[0] - size[1]
    else:
        (stored,) = struct.unpack(kind[0], struct.pack(kind[0], float(text)))
        fits = abs(stored) != float("inf") and bool(stored) == bool(Decimal(text))
    return None if fits else f"it is out of range for {kind}"
