"""Reads the ABAC policies on what a plan changes. lely never writes one."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from lely.steps.tables import changes as c
from lely.steps.tables import ddl
from lely.steps.tables.live import Facts, Live, Policy
from lely.steps.tables.migration import Migration
from lely.steps.tables.warehouse import Failed, Warehouse
from lely_ir.tables import Schema, Table, schema_of


def read_for(warehouse: Warehouse, migration: Migration) -> bool:
    """Adds the policies that matter to the migration's facts. False if there were none to read."""
    live = migration.live
    # Even with `manage.policies` off: a copy made through a row filter loses what it hides.
    changing = {
        statement.object
        for statement in migration.statements
        if migration.desired.manage.policies
        or statement.risk == "rewrite"
        or statement.key == "clone"
    }
    policed = {
        diff.live.name: diff.live
        for diff in migration.diffs
        if diff.spec.name in changing and isinstance(diff.live, Table | Schema)
    }
    if not policed:
        return False
    # A table's own policy can match a tag that the table has from its schema.
    retagged = {s.object for s in migration.statements if any(map(c.replaces_a_tag, s.causes))}
    retagged &= changing
    below = [
        table
        for table in live.relations.values()
        if isinstance(table, Table) and schema_of(table.name) in retagged
    ]
    read(warehouse, live, [*(policed | {t.name: t for t in below}).values()])
    of_tables: dict[str, list[Policy]] = defaultdict(list)
    for table in below:
        of_tables[schema_of(table.name)] += live.facts[table.name].policies or ()
    for schema, found in of_tables.items():
        facts = live.facts[schema]
        both = dict.fromkeys((*(facts.policies or ()), *found))
        live.facts[schema] = replace(facts, policies=tuple(both))
    return True


def read(warehouse: Warehouse, live: Live, things: Sequence[Table | Schema]) -> None:
    """Adds the ABAC policies in scope of each to its facts."""

    def one(thing: Table | Schema) -> Facts:
        facts = live.facts.get(thing.name, Facts())
        try:
            rows = warehouse.query(f"SHOW EFFECTIVE POLICIES ON {ddl.named(thing)}")
        except Failed as error:
            return replace(facts, policies_refused=str(error).partition("\n")[0])
        found = (
            Policy(
                row["Policy Name"],
                row["Policy Type"] or "",
                row.get("on_securable_type") or "",
                row.get("on_securable_fullname") or "",
                row.get("Comment") or None,
            )
            for row in rows
        )
        return replace(facts, policies=tuple(sorted(found, key=lambda p: (p.name, p.on_name))))

    every = warehouse.each(one, things, "reading policies")
    live.facts.update(zip((thing.name for thing in things), every, strict=True))
