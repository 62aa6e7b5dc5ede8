"""Stops data from being lost by accident. Only `discard` lets it go."""

from collections.abc import Collection, Iterator, Sequence

from lely.errors import LelyError
from lely.steps.lakebase import judging
from lely.steps.lakebase.differ import Catalog
from lely.steps.lakebase.judging import Statement
from lely.steps.lakebase.names import Name, literal, quoted, shown
from lely.suggest import closest, listed

_MOST_SHOWN = 20


def check_drops(
    statements: Sequence[str], live: Catalog, wanted: Catalog, discard: Collection[Name]
) -> None:
    """A drop beside an add may be a rename, and a reviewer can miss that."""
    dropped, added = (
        [judging.subject(m) for sql in statements for p in patterns if (m := p.match(sql))]
        for patterns in (
            (judging.DROP_TABLE, judging.DROP_COLUMN),
            (judging.CREATE_TABLE, judging.ADD_COLUMN),
        )
    )
    # A table may have moved to another schema; a column is only renamed within its table.
    added_in: dict[Name, list[Name]] = {}
    for name in added:
        added_in.setdefault(_place(name), []).append(name)
    doubtful = [
        name
        for name in dropped
        if _place(name) in added_in and name not in discard and not _is_derived(name, live)
    ]
    doubts = [(name, added_in[_place(name)]) for name in doubtful]
    doubts += (doubt for doubt in _restarted(live, wanted) if doubt[0] not in discard)
    if doubts:
        lines = [_doubt(*doubt) for doubt in doubts[:_MOST_SHOWN]]
        more = [f"… and {len(doubts) - len(lines)} more"] * (len(doubts) > len(lines))
        raise LelyError("\n".join(lines + more))


def _restarted(live: Catalog, wanted: Catalog) -> Iterator[tuple[Name, list[Name]]]:
    """Sequences that go, each with the new ones that may take its place and count from 1.

    One that a column owns goes with it, or counts on from it.
    """
    new = [
        (sequence.schema, sequence.name)
        for key, sequence in wanted.sequences.items()
        if key not in live.sequences and not sequence.column_name
    ]
    for key, old in live.sequences.items():
        if new and key not in wanted.sequences:
            table = old.column_name and wanted.tables.get(old.quoted_full_table_name)
            if not old.column_name or (table and old.column_name in table.columns):
                yield (old.schema, old.name), [*new]


def _place(name: Name) -> Name:
    return name[:2] if len(name) == 3 else ()


def _is_derived(name: Name, live: Catalog) -> bool:
    return len(name) == 3 and live.tables[quoted(*name[:2])].columns[name[2]].is_generated


def _doubt(name: Name, added: list[Name]) -> str:
    old = shown(*name)
    let_go = f"If its data may go, add `discard: [{old}]`."
    if name in added:
        return f"{old} would be dropped and made again, empty. {let_go}"
    if near := [new[-1] for new in added if new[0] == name[0]]:
        new = shown(closest(name[-1], near) or near[0])
        keep = f"If that is a rename, add `renames: {{{old}: {new}}}`."
    else:
        keep = "If it is moving, run ALTER TABLE … SET SCHEMA first."
    others = listed((shown(*new) for new in added), 3)
    return f"{old} would be dropped, and {others} added. {keep} {let_go}"


def counters(live: Catalog, wanted: Catalog) -> Iterator[str]:
    """A column that becomes serial or an identity would count from 1, over the keys it has."""
    starts = {
        (sequence.quoted_full_table_name, sequence.column_name): sequence.start_value
        for key, sequence in wanted.sequences.items()
        if key not in live.sequences and sequence.increment_by > 0
    }
    for key in sorted(live.tables.keys() & wanted.tables.keys()):
        had = live.tables[key].columns
        for name, column in wanted.tables[key].columns.items():
            if name not in had or column.dbtype not in ("smallint", "integer", "bigint"):
                continue
            start = 1 if column.is_identity and not had[name].is_identity else None
            if (start := starts.get((key, name), start)) is not None:
                sequence = f"pg_get_serial_sequence({literal(key)}, {literal(name)})"
                top = f"max({quoted(name)})"
                yield f"select setval({sequence}, {top}) from {key} having {top} >= {start};"


def guarded(sql: str, live: Catalog, discard: Collection[Name]) -> Statement:
    """The differ's casts cut text and round numbers silently, so each is tried there and back."""
    match = judging.RETYPE.fullmatch(sql)
    if match is None:
        return Statement(sql)
    name = judging.subject(match)
    table, column = quoted(*name[:2]), quoted(name[2])
    before = live.tables[table].columns[name[2]]
    was = f"it is {before.dbtypestr} now"
    if name in discard:
        return Statement(sql, (f"{was}; values may be cut or rounded",))
    back = f"({match['cast']}){'::text' * before.is_enum}::{before.dbtypestr}"
    # Not every type has an equality, but all have a text. Only a numeric's has spare zeros.
    seen_as = "" if before.dbtype == "numeric" else '::text collate "C"'
    count = f"select count(*) from {table} where {back}{seen_as} is distinct from {column}{seen_as}"
    if live.tables[table].forcerowsecurity:
        # Policies would hide rows from the count, and not from the cast.
        unforced = f"alter table {table} no force row level security"
        count = f"savepoint counting; {unforced}; {count}; rollback to counting"
    guard = f"lock table {table}; {count}"
    return Statement(sql, (f"{was}; the run stops if any value would change",), guard=guard)
