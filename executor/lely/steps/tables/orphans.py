"""Decides about the tables and views that no spec describes."""

from msgspec.structs import replace

from lely.steps.tables import ddl, history, properties, rewriting
from lely.steps.tables.migration import Migration
from lely.steps.tables.ownership import Owners, mode_of, tables_of
from lely.steps.tables.statements import Marked, Phase, Statement
from lely_ir.tables import Table, View, kind_of


def sort_out(migration: Migration, owners: Owners) -> None:
    desired, live = migration.desired, migration.live
    ours = {spec.name for spec in desired.objects} | set(tables_of(desired.objects))
    ours |= {name + end for name in ours for end in (rewriting.STAGING, properties.NOTE_VIEW)}
    ours |= set(history.tables_in(desired.history_schema))
    for name in sorted({*live.relations, *live.others} - ours):
        relation = live.relations.get(name)
        if owner := owners.of(name):
            migration.owned[name] = owner
        elif (
            relation is None
            or rewriting.BACKUP in name
            or not properties.is_managed(relation.properties)
        ):
            migration.unmanaged.append(name)
        elif mode_of(desired, name) == "additive":
            migration.orphaned.append(name)
        else:
            migration.statements.append(_drop(relation))


def _drop(relation: Table | View) -> Statement:
    is_view = isinstance(relation, View)
    undo = f"UNDROP {ddl.named(relation)}, within seven days"
    if isinstance(relation, View):
        undo = ddl.create(replace(relation, properties={properties.MARKER: "true"}))
    return Statement(
        relation.name,
        "drop",
        f"drop the {kind_of(relation)}: its spec is gone, and its schema is strict",
        f"DROP {ddl.named(relation)}",
        "destructive",
        "delete",
        Phase.DROP,
        before=(Marked(relation.name, is_view, properties.MARKER, "true"),),
        undo=undo,
    )
