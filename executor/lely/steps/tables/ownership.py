"""Whose a table is, and which objects a run is about."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from lely.steps.tables.live import Live
from lely.suggest import Mistake, hint
from lely_ir.tables import Desired, Mode, Object, Table, schema_of

DBT, DLT = "dbt", "dlt"


class Owners:
    """Without `live`, dlt's schemas are not known."""

    def __init__(self, desired: Desired, live: Live | None = None) -> None:
        self._dbt = frozenset(desired.dbt_tables)
        self._patterns = [(pattern.split("."), label) for pattern, label in desired.owned]
        self._present = {*live.relations, *live.others} if live else set()

    def of(self, name: str) -> str | None:
        """The other tool that owns a table or view."""
        if name in self._dbt:
            return DBT
        parts = name.split(".")
        for pattern, label in self._patterns:
            if all(wanted in ("*", part) for wanted, part in zip(pattern, parts, strict=False)):
                return label
        marks = (f"{schema_of(name)}._dlt_{mark}" for mark in ("loads", "version"))
        return DLT if self._present.issuperset(marks) else None


def mode_of(desired: Desired, name: str) -> Mode:
    return desired.modes.get(schema_of(name), desired.mode)


def is_selected(name: str, patterns: Sequence[str]) -> bool:
    """A pattern is held against the end of the name: `trips`, `fleet.*`, `main.fleet.trips`."""
    parts = name.split(".")
    endings = [".".join(parts[-size:]) for size in range(1, len(parts) + 1)]
    return any(
        ending.count(".") == pattern.count(".") and fnmatchcase(ending, pattern.lower())
        for pattern in patterns
        for ending in endings
    )


def selected(desired: Desired, patterns: Sequence[str]) -> list[Object]:
    names = [spec.name for spec in desired.objects]
    for pattern in patterns:
        if not any(is_selected(name, [pattern]) for name in names):
            short = [name.rpartition(".")[2] for name in names]
            raise Mistake(f'"{pattern}" selects no spec', hint(pattern, short, "specs"))
    return [spec for spec in desired.objects if not patterns or is_selected(spec.name, patterns)]


def tables_of(specs: Iterable[Object]) -> Mapping[str, Table]:
    """By name, and by former name."""
    tables = [spec for spec in specs if isinstance(spec, Table)]
    return {t.renamed_from: t for t in tables if t.renamed_from} | {t.name: t for t in tables}
