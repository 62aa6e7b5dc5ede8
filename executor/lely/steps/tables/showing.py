"""A migration as the changes and notes of a step's plan."""

from collections.abc import Iterator

from lely.model import Change
from lely.steps.tables import guards, quoting, rewriting
from lely.steps.tables.live import Facts
from lely.steps.tables.migration import Migration
from lely.steps.tables.statements import Statement
from lely.suggest import listed
from lely_ir.tables import Manage, Table


def changes(migration: Migration) -> list[Change]:
    facts = dict(migration.live.facts)
    for diff in migration.diffs:
        if diff.live and diff.live.name in facts:
            facts[diff.spec.name] = facts[diff.live.name]
    return [_change(s, facts.get(s.object, Facts(size=0))) for s in migration.statements]


def _change(statement: Statement, facts: Facts) -> Change:
    name = statement.object
    if statement.sql is None:
        return Change(statement.id, "update", f"{name}: BLOCKED: {statement.title}")
    detail = [
        statement.sql,
        *["first: is skipped if the view no longer has that column"] * bool(statement.if_column),
        *(f"first: {guards.described(guard)}" for guard in statement.before),
        *(f"then: {guards.described(guard)}" for guard in statement.after),
        *(f"warning: {warning}" for warning in statement.warnings),
    ]
    size = "no rows are read or written"
    if statement.heavy:
        size = "size unknown" if facts.size is None else f"the table holds {_bytes(facts.size)}"
    notes = [f"WIDENS ACCESS: {statement.widens_access}"] if statement.widens_access else []
    notes += [f"risk: {statement.risk} · {size}", *statement.notes]
    undo = statement.undo or "nothing to undo; it is bookkeeping"
    if statement.restorable:
        undo = f"RESTORE TABLE {quoting.full(name)} TO VERSION AS OF <the one that apply prints>"
    notes.append(f"undo: {undo}")
    title, *rest = statement.title.split("\n")
    return Change(
        statement.id,
        statement.action,
        f"{name}: {title}",
        statement.risk == "destructive",
        detail=[*rest, *detail],
        notes=notes,
    )


def _bytes(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def notes(migration: Migration) -> Iterator[str]:
    widening = dict.fromkeys(s.object for s in migration.statements if s.widens_access)
    if widening:
        yield f"this plan widens access to {listed(widening)}"
    if any(statement.sql is None for statement in migration.statements):
        yield "a change is blocked, so applying this step is refused"
    if migration.statements and (schema := migration.desired.history_schema):
        yield f"the run is locked and recorded in {schema}, whose tables are made if missing"
    changing = {statement.object for statement in migration.statements}
    for name in migration.live.relations:
        if rewriting.BACKUP in name and name.partition(rewriting.BACKUP)[0] in changing:
            yield f"{name} is a clone from an earlier run; one of that name is not made again"
    if migration.orphaned:
        yield f"orphaned, and kept as the schema is additive: {listed(migration.orphaned)}"
    if migration.unmanaged:
        yield f"unmanaged, and never touched: {listed(migration.unmanaged)}"
    for owner in sorted(set(migration.owned.values())):
        yield f"owned by {owner}: {listed(n for n, o in migration.owned.items() if o == owner)}"
    manage = migration.desired.manage
    if off := [name for name in Manage.__struct_fields__ if not getattr(manage, name)]:
        yield f"not managed here: {', '.join(off)}"
    for diff in migration.diffs:
        name = diff.spec.name
        if left := diff.kept.listed():
            yield f"{name}: not in its spec, and left alone: {listed(left)}"
        facts = migration.live.facts.get(diff.live.name, Facts()) if diff.live else Facts()
        if facts.policies:
            yield f"{name}: policies in scope: {listed(p.name for p in facts.policies)}"
        if facts.policies_refused:
            yield f"{name}: its policies could not be read: {facts.policies_refused}"
        if facts.unreadable:
            yield (
                f"{name}: its definition could not be read ({facts.unreadable}), so defaults, "
                "identity, generated columns and nested details are not compared"
            )
        if isinstance(diff.spec, Table) and isinstance(diff.live, Table):
            yield from _idle_renames(diff.spec, diff.live, migration)


def _idle_renames(spec: Table, live: Table, migration: Migration) -> Iterator[str]:
    if live.name == spec.name and spec.renamed_from in migration.live.relations:
        yield f"{spec.name}: not renamed from {spec.renamed_from}, as both exist"
    present = {column.name.lower() for column in live.columns}
    for column in spec.columns:
        if column.renamed_from and {column.name.lower(), column.renamed_from.lower()} <= present:
            yield f"{spec.name}: {column.renamed_from} is not renamed, as {column.name} exists too"
