"""Plans a whole project: reads what it describes, and decides about what it does not."""

from collections.abc import Iterable, Iterator, Sequence
from graphlib import TopologicalSorter

from lely.errors import LelyError
from lely.steps.tables import changes as c
from lely.steps.tables import (
    differ,
    function_notes,
    information_schema,
    keeping,
    orphans,
    per_object,
    policies,
    properties,
    reading,
    rewriting,
)
from lely.steps.tables.keeping import Kept
from lely.steps.tables.live import Facts, Live
from lely.steps.tables.migration import Choices, Diff, Migration
from lely.steps.tables.ownership import DBT, Owners, selected, tables_of
from lely.steps.tables.renaming import renamed
from lely.steps.tables.statements import Statement, blocked
from lely.steps.tables.surroundings import Setting
from lely.steps.tables.warehouse import Warehouse
from lely.suggest import listed
from lely_ir.tables import (
    Desired,
    ForeignKey,
    Function,
    Object,
    PrimaryKey,
    Schema,
    Table,
    View,
    Volume,
    kind_of,
    schema_of,
)


def make(warehouse: Warehouse, desired: Desired, choices: Choices | None = None) -> Migration:
    """Reads the workspace and plans. It changes nothing."""
    choices = choices or Choices()
    live = read(warehouse, desired, choices.select)
    migration = plan(desired, live, choices)
    return plan(desired, live, choices) if policies.read_for(warehouse, migration) else migration


def read(warehouse: Warehouse, desired: Desired, select: Sequence[str] = ()) -> Live:
    """The live objects that planning these specs needs."""
    specs, owners = selected(desired, select), Owners(desired)
    described = set(tables_of(specs)) | {spec.name for spec in specs}
    schemas = {schema_of(spec.name) for spec in specs}
    if not select:
        # A strict schema whose last spec was deleted still has orphans to drop.
        schemas |= {name for name, mode in desired.modes.items() if mode == "strict"}

    def depth(name: str) -> reading.Depth:
        if name in described:
            return "full"
        unwanted = (select and not name.endswith(rewriting.STAGING)) or owners.of(name)
        return "name" if unwanted and not name.endswith(properties.NOTE_VIEW) else "marker"

    kinds = {type(spec) for spec in specs}
    skip: set[str] = set()
    if not desired.manage.grants:
        # A view or function loses its grants when it is replaced, so those are read regardless.
        skip |= information_schema.GRANT_VIEWS - ({"table_privileges"} if View in kinds else set())
        skip -= {"routine_privileges"}
    if Function not in kinds:
        skip |= {"routines", "parameters", "routine_privileges"}
    if Volume not in kinds:
        skip |= {"volumes", "volume_tags", "volume_privileges"}
    if Schema not in kinds:
        skip |= {"schema_tags", "schema_privileges"}
    return reading.read(warehouse, schemas, depth, skip)


def compare(desired: Desired, live: Live, choices: Choices | None = None) -> list[Diff]:
    """Every selected spec against its live object. No I/O."""
    choices = choices or Choices()
    tables = {
        name: spec
        for name, spec in tables_of(desired.objects).items()
        if name == spec.name or spec.name not in live.relations
    }
    diffs, notes = [], function_notes.unfinished(desired, live)
    for spec in selected(desired, choices.select):
        found = live.find(spec)
        if isinstance(spec, Table) and isinstance(found, Table):
            found = renamed(spec, found, tables)
        alike = found is not None and type(found) is type(spec)
        noted = notes.get(spec.name)
        kept = (
            keeping.kept(spec, found, desired.manage, noted[1] if noted else None)
            if found and alike
            else Kept()
        )
        want = keeping.completed(spec, kept)
        shallow = bool(found and live.facts.get(found.name, Facts()).unreadable)
        changes = differ.diff(
            want, found if alike else None, check_order=choices.check_order, shallow=shallow
        )
        diffs.append(Diff(spec, want, found, kept, changes))
    return diffs


def plan(desired: Desired, live: Live, choices: Choices | None = None) -> Migration:
    """No I/O."""
    choices = choices or Choices()
    diffs, owners = compare(desired, live, choices), Owners(desired, live)
    migration = Migration(desired, live, diffs, levels=levels(desired.objects))
    migration.waiting = sorted(set(_awaited(desired, live, diffs, owners)))
    if migration.waiting:
        return migration
    catalogs = {diff.spec.name.split(".")[0] for diff in diffs}
    if missing := sorted(live.missing_catalogs & catalogs):
        raise LelyError(f"there is no catalog {listed(missing)}, or this identity cannot use it")
    found = migration.statements
    declared = {diff.spec.name for diff in diffs}
    for name in sorted({schema_of(name) for name in declared} - declared - set(live.schemas)):
        spec = next((s for s in desired.objects if s.name == name), Schema(name))
        found += per_object.statements(spec, None, [], Setting())[:1]
    unlinked = frozenset(diff.spec.name for diff in diffs if _loses_key(diff))
    backups = frozenset(name for name in live.relations if rewriting.BACKUP in name)
    notes, hosts = function_notes.unfinished(desired, live), function_notes.hosts(diffs)
    for diff in diffs:
        name = diff.spec.name
        if reason := _conflict(diff, live, owners):
            found.append(blocked(name, "conflict", reason))
            continue
        setting = Setting(
            diff.kept,
            live.facts.get(diff.live.name, Facts()) if diff.live else Facts(),
            live.relations.get(diff.spec.name + rewriting.STAGING),
            unlinked,
            choices.check_order,
            choices.clone,
            backups,
            host=notes[name][0] if name in notes else hosts.get(name) if diff.live else None,
            noted=name in notes,
        )
        found += per_object.statements(diff.want, diff.live, diff.changes, setting)
    found += _keys_in_the_way(diffs, live, unlinked)
    if not choices.select:
        orphans.sort_out(migration, owners)
    found.sort(key=lambda s: (s.phase, migration.levels.get(s.object, 0), s.object))
    return migration


def levels(specs: Iterable[Object]) -> dict[str, int]:
    """Raises `graphlib.CycleError` for objects that need each other."""
    needs = {spec.name: spec.needs for spec in specs}
    found: dict[str, int] = {}
    for name in TopologicalSorter(needs).static_order():
        found[name] = 1 + max((found[other] for other in needs.get(name, ())), default=-1)
    return found


def _awaited(desired: Desired, live: Live, diffs: list[Diff], owners: Owners) -> Iterator[str]:
    for diff in diffs:
        name = diff.spec.name
        catalog, schema = name.split(".")[0], schema_of(name)
        if catalog in desired.made_elsewhere and catalog in live.missing_catalogs:
            yield f"catalog {catalog}"
        elif schema in desired.made_elsewhere and schema not in live.schemas:
            yield f"schema {schema}"
        elif getattr(diff.spec, "governed", False) and not (diff.live or name in live.others):
            yield f"table {name}" + (f" of {owner}" if (owner := owners.of(name)) else "")


def _conflict(diff: Diff, live: Live, owners: Owners) -> str | None:
    spec = diff.spec
    if not isinstance(spec, Table | View):
        return None
    other = live.others.get(spec.name) or (diff.live and kind_of(diff.live))
    if other and other != kind_of(spec):
        return f"its spec is a {kind_of(spec)}, and what has that name is a {other}"
    owner = owners.of(spec.name) or (diff.live and owners.of(diff.live.name))
    if not (isinstance(spec, Table) and spec.governed):
        return f"it belongs to {owner}, so its spec can only govern it" if owner else None
    if owner == DBT:
        return "it belongs to dbt, which would undo what a spec sets"
    return None if owner else "its spec has no column types, and no other tool owns it"


def _loses_key(diff: Diff) -> bool:
    if not (isinstance(diff.live, Table) and isinstance(diff.spec, Table)):
        return False
    return rewriting.is_needed(diff.changes, diff.live) or any(
        isinstance(change, c.DropConstraint) and isinstance(change.constraint, PrimaryKey)
        for change in diff.changes
    )


def _keys_in_the_way(
    diffs: list[Diff], live: Live, unlinked: frozenset[str]
) -> Iterator[Statement]:
    """Foreign keys of tables outside the plan would be lost, and nothing could put them back."""
    planned = {d.live.name for d in diffs if d.live and not getattr(d.spec, "governed", False)}
    for name, table in live.relations.items() if unlinked else ():
        if name not in planned and isinstance(table, Table):
            for rule in table.constraints:
                if isinstance(rule, ForeignKey) and rule.references in unlinked:
                    reason = (
                        f"its primary key has to go, and {name} refers to it; "
                        f"bring that table into the plan, or drop its constraint {rule.name}"
                    )
                    yield blocked(rule.references, f"referenced/{name}/{rule.name}", reason)
