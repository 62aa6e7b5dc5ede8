"""A seed's digest, and its rows as SQL."""

import hashlib

from lely.steps.tables import datatypes, quoting
from lely_ir.tables import Seed, Table

TRUE, FALSE = ("true", "1", "yes"), ("false", "0", "no")


def digest(seed: Seed) -> str:
    """As stevin computes it. Any other would load every existing seed again."""
    rows = (seed.columns, *seed.rows)
    text = "\n".join("\x1f".join("\0" if cell is None else cell for cell in row) for row in rows)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def values(table: Table, seed: Seed) -> str:
    columns = datatypes.by_name(table.columns)
    kinds = [str(columns[name.lower()].type) for name in seed.columns]
    rows = (", ".join(map(_literal, row, kinds)) for row in seed.rows)
    return "VALUES\n" + ",\n".join(f"  ({row})" for row in rows)


def _literal(cell: str | None, kind: str) -> str:
    if cell is None:
        return "NULL"
    if kind == "boolean":
        return "TRUE" if cell.strip().lower() in TRUE else "FALSE"
    if datatypes.sized(kind)[0] in ("string", "char", "varchar"):
        return quoting.text(cell)
    if kind in datatypes.INTEGERS:
        return str(int(cell))
    text = cell if kind == "binary" else cell.strip()
    return f"CAST({quoting.text(text)} AS {kind.upper()})"
