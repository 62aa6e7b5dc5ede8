"""Puts a live table into its spec's words, so that only real differences are left."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from lely.steps.tables import properties
from lely.steps.tables.datatypes import lower
from lely.steps.tables.expressions import same_expression
from lely_ir.tables import Check, Constraint, Field, ForeignKey, Table


def renamed(spec: Table, live: Table, tables: Mapping[str, Table]) -> Table:
    """`live`, with all that refers to a column or a table calling it as it will be called.

    `tables` are the specs of tables, under their names and their former names.
    """

    def of(table: Table, names: Iterable[str], present: Iterable[str] = ()) -> tuple[str, ...]:
        taken = set(lower(present))
        new = {
            c.renamed_from.lower(): c.name
            for c in table.columns
            if c.renamed_from and c.name.lower() not in taken
        }
        return tuple(new.get(name.lower(), name) for name in names)

    def own(names: Iterable[str]) -> tuple[str, ...]:
        return of(spec, names, (column.name for column in live.columns))

    def bound(binding: Any) -> Any:
        return binding and replace(binding, columns=own(binding.columns))

    def key(constraint: Constraint) -> Constraint:
        if isinstance(constraint, ForeignKey) and (other := tables.get(constraint.references)):
            columns = of(other, constraint.referenced_columns)
            constraint = replace(constraint, references=other.name, referenced_columns=columns)
        if isinstance(constraint, Check):
            return replace(constraint, expression=worded(constraint.expression))
        return replace(constraint, columns=own(constraint.columns))

    def worded(sql: Any) -> Any:
        same = (ours for ours, its in spec.respelled.items() if same_expression(its, sql))
        return next(same, sql)

    def column(c: Field) -> Field:
        if not (c.mask or spec.respelled):
            return c
        return replace(
            c, mask=bound(c.mask), default=worded(c.default), generated=worded(c.generated)
        )

    # Delta reads its own keys in any letter case, and gives them back in one.
    spelled = {k.lower(): k for k in spec.properties if k.lower().startswith("delta.")}
    return replace(
        live,
        properties={
            k if properties.is_bookkeeping(k) else spelled.get(k.lower(), k): value
            for k, value in live.properties.items()
        },
        columns=tuple(map(column, live.columns)),
        constraints=tuple(map(key, live.constraints)),
        cluster_by=own(live.cluster_by),
        partitioned_by=own(live.partitioned_by or ()),
        row_filter=bound(live.row_filter),
    )
