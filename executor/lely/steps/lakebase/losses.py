"""Stops data from being lost by accident. Only `discard` lets it go."""

from collections.abc import Collection, Sequence

from lely.errors import LelyError
from lely.steps.lakebase import judging
from lely.steps.lakebase.differ import Catalog
from lely.steps.lakebase.judging import Statement
from lely.steps.lakebase.names import Name, quoted, shown
from lely.suggest import closest, listed


def check_drops(statements: Sequence[str], live: Catalog, discard: Collection[Name]) -> None:
    """A drop beside an add may be a rename, and a reviewer can miss that."""
    dropped, added = (
        [judging.subject(m) for sql in statements for p in patterns if (m := p.match(sql))]
        for patterns in (
            (judging.DROP_TABLE, judging.DROP_COLUMN),
            (judging.CREATE_TABLE, judging.ADD_COLUMN),
        )
    )
    problems = []
    for name in dropped:
        # A table may have moved to another schema; a column is only renamed within its table.
        beside = [n for n in added if len(n) == len(name) and (len(n) == 2 or n[:2] == name[:2])]
        derived = len(name) == 3 and live.tables[quoted(*name[:2])].columns[name[2]].is_generated
        if not beside or derived or name in discard:
            continue
        let_go = f"If its data may go, add `discard: [{shown(*name)}]`."
        if name in beside:
            problems.append(f"{shown(*name)} would be dropped and made again, empty. {let_go}")
        else:
            new = closest(name[-1], [n[-1] for n in beside]) or beside[0][-1]
            problems.append(
                f"{shown(*name)} would be dropped, and {listed((shown(*n) for n in beside), 3)} "
                f"added. If that is a rename, add `renames: {{{shown(*name)}: {shown(new)}}}`. "
                + let_go
            )
    if problems:
        raise LelyError("\n".join(problems[:20]))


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
    guard = (
        f"lock table {table}; "
        f"select count(*) from {table} where {back}{seen_as} is distinct from {column}{seen_as}"
    )
    return Statement(sql, (f"{was}; the run stops if any value would change",), guard=guard)
