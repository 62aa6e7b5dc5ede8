"""Checks a statement's guards against the workspace."""

from typing import assert_never

from lely.errors import LelyError
from lely.steps.tables import ddl, keeping, properties, reading, rewriting
from lely.steps.tables.quoting import full
from lely.steps.tables.statements import (
    Guard,
    Marked,
    NoRows,
    NoteVersion,
    NothingSlipped,
    Unwritten,
)
from lely.steps.tables.warehouse import Failed, Row, Warehouse
from lely_ir.tables import Labels, Table

# Maintenance moves files and changes no row.
_HARMLESS = ("OPTIMIZE", "VACUUM", "COMPUTE STATS")
_REPLACED = ("CREATE OR REPLACE TABLE", "REPLACE TABLE")


def described(guard: Guard) -> str:
    match guard:
        case NoRows():
            return f"stops if {guard.refusal.partition(';')[0]}"
        case Marked():
            return f"stops if {guard.key} is no longer {guard.value}"
        case NoteVersion():
            return "stops if the table's definition has changed, and notes its version on the copy"
        case Unwritten():
            return "stops if anyone has written to the table since the copy began"
        case NothingSlipped():
            return "stops if a write slipped in before a rewrite, and undoes that with RESTORE"
    assert_never(guard)


def check(warehouse: Warehouse, guard: Guard) -> None:
    match guard:
        case NoRows():
            (count,) = warehouse.query(guard.sql)[0].values()
            if int(count):
                raise LelyError(f"{guard.refusal} (found: {count})")
        case Marked():
            value = _properties(warehouse, guard.name, guard.is_view).get(guard.key)
            if (value or "").lower() != guard.value:
                raise LelyError(f"its property {guard.key} is no longer {guard.value}")
        case NoteVersion():
            # The version first: whatever changes after it is caught before the swap.
            at = version(warehouse, guard.table)
            columns = reading.read_columns(warehouse, guard.table)
            now = _detailed(warehouse, Table(guard.table, columns=columns))
            if rewriting.definition_digest(now) != guard.digest:
                raise LelyError("its definition has changed since the plan was made; plan again")
            noted: Labels = {properties.STAGED_AT: str(at)}
            warehouse.query(ddl.set_properties(f"TABLE {full(guard.staging)}", noted))
        case Unwritten():
            staged = _staged_at(warehouse, guard.staging)
            if staged is None:
                raise LelyError(f"{guard.staging} was replaced while it was being filled")
            if commits := _since(warehouse, guard.table, staged):
                raise LelyError(
                    f"it was changed while it was being copied ({_said(commits[0])}). The table "
                    "is as its writers left it; pause them and apply again"
                )
        case NothingSlipped():
            _undo_if_slipped(warehouse, guard)
        case _:
            assert_never(guard)


def version(warehouse: Warehouse, table: str) -> int:
    return int(warehouse.query(f"DESCRIBE HISTORY {full(table)} LIMIT 1")[0]["version"])


def _undo_if_slipped(warehouse: Warehouse, guard: NothingSlipped) -> None:
    """No statement can check and swap at once, so the log is read again after the swap."""
    # A job may have replaced the table too, and its work is not ours to undo.
    noted = keeping.pending(
        Table(guard.table, properties=_properties(warehouse, guard.table, False))
    )
    staged = _staged_at(warehouse, guard.staging) if noted and noted.swapped else None
    commits = [] if staged is None else _since(warehouse, guard.table, staged)
    swaps = [n for n, commit in enumerate(commits) if commit["operation"].startswith(_REPLACED)]
    if not swaps or swaps[-1] == 0:
        return
    slipped, swap, *later = commits[swaps[-1] - 1 :]
    if any(commit["operation"] == "RESTORE" for commit in later):
        return
    whole = int(swap["version"]) - 1
    problem = f"a write came just before the rewrite ({_said(slipped)}), and is not in the copy"
    if later:
        raise LelyError(
            f"{problem}. Others have come since, so nothing was undone. Its rows are in "
            f"{full(guard.table)} VERSION AS OF {whole}; bring them over, then drop {guard.staging}"
        )
    warehouse.execute(f"RESTORE TABLE {full(guard.table)} TO VERSION AS OF {whole}", slow=True)
    problem += f". The table is restored to version {whole}, which has it"
    if len(later := _since(warehouse, guard.table, int(swap["version"]))) > 1:
        problem += f", but not {_said(later[0])}, whose rows can be read at that version"
    raise LelyError(f"{problem}; pause its writers and apply again")


def _said(commit: Row) -> str:
    return f"{commit['operation']} in version {commit['version']}"


def _since(warehouse: Warehouse, table: str, start: int) -> list[Row]:
    """The commits after version `start` that may have changed rows or shape, oldest first."""
    limit = 20
    while True:
        rows = warehouse.query(f"DESCRIBE HISTORY {full(table)} LIMIT {limit}")
        rows.sort(key=lambda row: int(row["version"]))
        if int(rows[-1]["version"]) < start:
            raise LelyError(f"{table} is no longer the table that was copied")
        if int(rows[0]["version"]) <= start + 1:
            later = (row for row in rows if int(row["version"]) > start)
            return [row for row in later if not row["operation"].startswith(_HARMLESS)]
        if len(rows) < limit:
            raise LelyError(f"the history of {table} no longer reaches back to version {start}")
        limit *= 20


def _staged_at(warehouse: Warehouse, staging: str) -> int | None:
    try:
        noted = _properties(warehouse, staging, False).get(properties.STAGED_AT) or ""
    except Failed as error:
        if "NOT_FOUND" not in str(error):
            raise
        return None
    return int(noted) if noted.isdecimal() else None


def _properties(warehouse: Warehouse, name: str, is_view: bool) -> Labels:
    if is_view:
        return {r["key"]: r["value"] for r in warehouse.query(f"SHOW TBLPROPERTIES {full(name)}")}
    return _detailed(warehouse, Table(name)).properties


def _detailed(warehouse: Warehouse, table: Table) -> Table:
    return reading.with_detail(table, warehouse.query(f"DESCRIBE DETAIL {full(table.name)}")[0])
