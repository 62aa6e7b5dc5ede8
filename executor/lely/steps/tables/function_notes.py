"""Where a function that is being replaced keeps its note, as it has no properties of its own."""

from lely.steps.tables import keeping, properties
from lely.steps.tables.keeping import Kept
from lely.steps.tables.live import Live
from lely.steps.tables.migration import Diff
from lely_ir.tables import Desired, Function, Table, View


def hosts(diffs: list[Diff]) -> dict[str, str]:
    """For each function, a table of ours that exists and calls it, if only through another.

    Failing that, a view that exists only to hold the note.
    """
    functions = {d.spec.name: d.spec.needs for d in diffs if isinstance(d.spec, Function)}
    found: dict[str, str] = {}
    for diff in diffs:
        if isinstance(diff.spec, Table) and isinstance(diff.live, Table) and not diff.spec.governed:
            called = list(diff.spec.needs)
            for name in called:
                if name in functions and name not in found:
                    found[name] = diff.spec.name
                    called += functions[name]
    return {name: name + properties.NOTE_VIEW for name in functions} | found


def unfinished(desired: Desired, live: Live) -> dict[str, tuple[str, Kept | None]]:
    """For each function whose replacement is unfinished, what holds its note, and the note."""
    in_views = {
        spec.name: (view.name, keeping.pending(view))
        for spec in desired.objects
        if isinstance(spec, Function)
        and isinstance(view := live.relations.get(spec.name + properties.NOTE_VIEW), View)
        and properties.TO_RESTORE in view.properties
    }
    return in_views | {
        key.removeprefix(properties.FOR_FUNCTION): (spec.name, keeping.pending(table, key))
        for spec in desired.objects
        if isinstance(table := live.find(spec), Table)
        for key in table.properties
        if key.startswith(properties.FOR_FUNCTION)
    }
