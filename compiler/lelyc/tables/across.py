"""Checks that concern more than one spec."""

from graphlib import CycleError
from typing import cast

from msgspec.structs import replace

from lely.steps.tables import datatypes, planning, tokens
from lely.steps.tables.ownership import DBT, Owners
from lely.suggest import hint
from lely_ir.tables import (
    Binding,
    Desired,
    ForeignKey,
    Function,
    Object,
    PrimaryKey,
    Table,
    View,
    schema_of,
)
from lelyc.tables.specs import Spec
from lelyc.tables.variables import Variables


def bindings(table: Table) -> list[tuple[Binding, int]]:
    """Each mask and filter, with the number of arguments that its function is given."""
    masks = [
        (c.mask, len(c.mask.columns) + 1) for c in table.columns if isinstance(c.mask, Binding)
    ]
    if isinstance(table.row_filter, Binding):
        masks.append((table.row_filter, len(table.row_filter.columns)))
    return masks


class Across:
    def __init__(self, read: list[Spec], desired: Desired, variables: Variables) -> None:
        self._desired, self._variables = desired, variables
        self.specs: dict[str, Spec] = {}
        for spec in read:
            if (first := self.specs.setdefault(spec.object.name, spec)) is not spec:
                self._error(spec, f"{spec.object.name} has a spec already, in {first.source.name}")

    def _error(self, spec: Spec, message: str, help: str | None = None, at: str = "") -> None:
        """`at` is text of the spec that the mistake is about."""
        lines = spec.source.text.count("\n") + 1
        span = spec.source.within(replace(spec.span, end_line=lines), at) if at else spec.span
        span = span if span.line == span.end_line else spec.span
        spec.source.error(span, self._variables.restored(message), help)

    def check(self, whole: bool) -> tuple[Object, ...]:
        """The objects, each with what it needs. `whole`: no spec is missing from those read."""
        owners, former = Owners(self._desired), dict[str, str]()
        objects = []
        for name, spec in self.specs.items():
            thing = spec.object
            if name in self._desired.made_elsewhere:
                self._error(spec, f"the bundle declares {name}, so it can have no spec")
            if isinstance(thing, Table | View):
                self._ownership(spec, owners.of(name))
            if isinstance(thing, Table):
                self._references(spec, thing)
                old = thing.renamed_from
                if old and (old in self.specs or former.setdefault(old, name) != name):
                    self._error(spec, f"another spec claims {old} too", at="renamed_from")
            needs = tuple(sorted(self._needs(thing)))
            objects.append(replace(thing, needs=needs) if needs else thing)
        try:
            planning.levels(objects)
        except CycleError as error:
            cycle = error.args[1][::-1]
            self._error(self.specs[cycle[0]], f"these need each other: {' → '.join(cycle)}")
        if whole:
            self._unused_functions(objects)
        return tuple(objects)

    def _ownership(self, spec: Spec, owner: str | None) -> None:
        name, governed = spec.object.name, getattr(spec.object, "governed", False)
        if owner == DBT:
            self._error(spec, f"{name} belongs to dbt", "set its governance in dbt's own config")
        elif owner and not governed:
            help = "a spec without column types can still govern a table"
            self._error(spec, f"{name} belongs to {owner}", help)

    def _references(self, spec: Spec, table: Table) -> None:
        for binding, given in bindings(table):
            other = self.specs.get(binding.function)
            short = binding.function.rpartition(".")[2]
            if other and not isinstance(other.object, Function):
                self._error(spec, f"{binding.function} is not a function", at=short)
            elif other and (taken := len(cast(Function, other.object).parameters)) != given:
                message = f"{binding.function} takes {taken} arguments, and is given {given}"
                self._error(spec, message, at=short)
        for key in table.constraints:
            if not (isinstance(key, ForeignKey) and (other := self.specs.get(key.references))):
                continue
            parent = other.object
            if not isinstance(parent, Table):
                self._error(spec, f"{parent.name} is not a table", at="references")
            elif not parent.governed:
                self._key_fits(spec, key, parent)

    def _key_fits(self, spec: Spec, key: ForeignKey, parent: Table) -> None:
        names = [column.name for column in parent.columns]
        for name in key.referenced_columns:
            if name.lower() not in datatypes.lower(names):
                message = f'{parent.name} has no column "{name}"'
                return self._error(
                    spec, message, hint(name, names, "columns"), "referenced_columns"
                )
        for rule in parent.constraints:
            if isinstance(rule, PrimaryKey) and set(datatypes.lower(rule.columns)) != set(
                datatypes.lower(key.referenced_columns)
            ):
                message = f"a foreign key must refer to the primary key of {parent.name}"
                self._error(
                    spec, message, f"that is {', '.join(rule.columns)}", "referenced_columns"
                )
        return None

    def _needs(self, thing: Object) -> set[str]:
        if isinstance(thing, Table):
            return {b.function for b, _ in bindings(thing) if b.function in self.specs}
        sql = thing.query if isinstance(thing, View) else getattr(thing, "body", "")
        home = schema_of(thing.name).split(".")
        # A name of one part is more often a column than a table.
        names = {
            ".".join((*home[: max(3 - len(parts), 0)], *parts[:3]))
            for parts in tokens.names_in(sql)
            if len(parts) > 1
        }
        # `fleet.v` in view v is a column of the table aliased `fleet`.
        return (names & self.specs.keys()) - {thing.name}

    def _unused_functions(self, objects: list[Object]) -> None:
        needs = {thing.name: thing.needs for thing in objects}
        used = [name for thing in objects if isinstance(thing, Table) for name in thing.needs]
        seen = set(used)
        for name in used:
            used += set(needs[name]) - seen
            seen.update(needs[name])
        # One that a removed mask called is unused from then on, and its spec has to go too.
        for thing in objects:
            if isinstance(thing, Function) and thing.name not in seen:
                help = "functions are managed only for masks and row filters; remove its spec"
                self._error(self.specs[thing.name], f"no mask or filter uses {thing.name}", help)
