"""Compiles a stevin project for one target. It reads files, and nothing else."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from lely.steps.tables import keeping, planning, tokens
from lely.steps.tables.ownership import DBT, Owners
from lely.suggest import hint
from lely_grammar.nodes import Map, Scalar
from lely_ir.tables import (
    Binding,
    BundleLink,
    Desired,
    ForeignKey,
    Function,
    Mode,
    Object,
    PrimaryKey,
    Table,
    View,
    schema_of,
)
from lelyc.config.files import Files
from lelyc.diagnostics import Report
from lelyc.tables import project as project_file
from lelyc.tables import specs
from lelyc.tables.bundles import BundleTarget
from lelyc.tables.project import MODES, Project
from lelyc.tables.reader import Reader
from lelyc.tables.specs import Spec
from lelyc.tables.variables import Variables


@dataclass(frozen=True)
class Loaded:
    """`desired` means nothing if `report` has errors. `specs` are by their object's name."""

    project: Project
    desired: Desired
    specs: dict[str, Spec]
    variables: Variables

    @property
    def report(self) -> Report:
        return self.project.files.report


@dataclass(frozen=True)
class Given:
    """What a lely step adds. A value of None is known only when the step is planned.

    `bundle` stands in for the project's own. `made_above` are names that other steps create.
    """

    vars: Mapping[str, str | None] = field(default_factory=dict)
    bundle: tuple[Path, BundleTarget] | None = None
    made_above: Sequence[str] = ()


def load(start: Path, target: str | None = None, only: Sequence[Path] | None = None) -> Loaded:
    """The project at or above `start`, for a target or its default one. `only` names spec files.

    Raises LelyError if there is no such project or target; every other mistake is in the report.
    """
    path = project_file.find(start)
    project = project_file.read(path, Files(path.parent, Report()))
    if project.files.report.errors:
        return Loaded(project, Desired(target or ""), {}, Variables({}))
    return compile_target(project, project_file.target_name(project, target), only=only)


def compile_target(
    project: Project, name: str, given: Given | None = None, only: Sequence[Path] | None = None
) -> Loaded:
    given, files = given or Given(), project.files
    target = project.targets.get(name, project_file.Target())
    file, bundle = given.bundle or (project.bundle_file, None)
    if file and project.bundle and bundle is None:
        bundle = BundleTarget(project.bundle, file, name, files, {}, os.environ)
    own = {**target.vars, **given.vars}
    variables = Variables(own, bundle.value, bundle.names()) if bundle else Variables(own)
    reader = Reader(project.source, variables)
    desired = Desired(
        name,
        mode=target.mode,
        modes=_modes(project, reader),
        history_schema=reader.name(project.nodes.get("history_schema"), "`history_schema`", 2),
        manage=project.manage,
        owned=_owned(project, reader),
        dbt_tables=project.dbt_tables,
        made_elsewhere=tuple(given.made_above),
        warehouse_id=target.warehouse_id,
        profile=target.profile,
    )
    setting = specs.Setting(files, variables, project.manage, _roles(project, reader))
    before = files.report.errors_so_far
    read = [spec for path in only or project.specs if (spec := specs.read(path, setting))]
    whole = only is None and files.report.errors_so_far == before
    if file and bundle:
        desired = _with_bundle(desired, bundle, variables, os.path.relpath(file.parent, files.root))
    across = _Across(read, desired, variables)
    objects = across.check(whole)
    return Loaded(
        project, replace(desired, objects=objects, late=variables.late), across.specs, variables
    )


def _with_bundle(
    desired: Desired, bundle: BundleTarget, variables: Variables, folder: str
) -> Desired:
    made = (".".join(map(variables.get, parts)).lower() for parts in bundle.declared())
    made_elsewhere = tuple(dict.fromkeys((*desired.made_elsewhere, *made)))
    lookup, warehouse = bundle.warehouse_lookup(), None
    if "warehouse_id" in bundle.names() and not desired.warehouse_id:
        warehouse = bundle.value("var.warehouse_id")
    link = BundleLink(Path(folder).as_posix(), variables.assumed, lookup, variables.asks_bundle)
    return replace(
        desired,
        made_elsewhere=made_elsewhere,
        bundle_warehouse_id=warehouse,
        profile=desired.profile or bundle.workspace("profile"),
        host=None if desired.profile else bundle.workspace("host"),
        bundle=link,
    )


def _keyed(project: Project, reader: Reader, key: str, size: int) -> Iterable[tuple[str, Scalar]]:
    """A top-level mapping whose keys are names."""
    node = project.nodes.get(key)
    for written, value in reader.mapping(node, f"`{key}`").items():
        assert isinstance(node, Map)
        text = reader.filled(written, node.keys[written], in_parts=True)
        name = None if text is None else reader.named(text, node.keys[written], size)
        stars = [part for part in (name or "").split(".") if "*" in part]
        if any(part != "*" or key == "schemas" for part in stars):
            where = "in `owned_elsewhere`, for a whole part"
            reader.error(node.keys[written], f"a * can stand only {where}")
        elif name:
            yield name, cast(Scalar, value)


def _modes(project: Project, reader: Reader) -> dict[str, Mode]:
    found: dict[str, Mode] = {}
    for name, node in _keyed(project, reader, "schemas", 2):
        mode = cast(Mode, reader.choice(node, "a schema's mode", MODES) or "additive")
        if found.setdefault(name, mode) != mode:
            reader.error(node, f"{name} is given two modes")
    return found


def _owned(project: Project, reader: Reader) -> tuple[tuple[str, str], ...]:
    named = _keyed(project, reader, "owned_elsewhere", 3)
    return tuple((name, reader.words(node, "an owner") or "") for name, node in named)


def _roles(project: Project, reader: Reader) -> dict[str, tuple[str, ...]] | None:
    if "contract_roles" not in project.nodes:
        return None
    return {
        role: tuple(filter(None, [reader.words(node, "a principal")]))
        if isinstance(node, Scalar)
        else reader.texts(node, "a role's principals")
        for role, node in reader.mapping(
            project.nodes["contract_roles"], "`contract_roles`"
        ).items()
    }


def bindings(table: Table) -> list[tuple[Binding, int]]:
    """Each mask and filter, with the number of arguments that its function is given."""
    masks = [
        (c.mask, len(c.mask.columns) + 1) for c in table.columns if isinstance(c.mask, Binding)
    ]
    if isinstance(table.row_filter, Binding):
        masks.append((table.row_filter, len(table.row_filter.columns)))
    return masks


class _Across:
    """Checks that concern more than one spec."""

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
            if name.lower() not in keeping.lower(names):
                message = f'{parent.name} has no column "{name}"'
                return self._error(
                    spec, message, hint(name, names, "columns"), "referenced_columns"
                )
        for rule in parent.constraints:
            if isinstance(rule, PrimaryKey) and set(keeping.lower(rule.columns)) != set(
                keeping.lower(key.referenced_columns)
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
