"""Compiles a stevin project for one target. It reads files, and nothing else."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import cast

import msgspec
from msgspec.structs import replace

from lely_grammar.nodes import Map, Scalar
from lely_ir.tables import BundleLink, Desired, Mode
from lelyc.diagnostics import Report
from lelyc.tables import project as project_file
from lelyc.tables import specs
from lelyc.tables.across import Across
from lelyc.tables.bundles import BundleTarget
from lelyc.tables.project import MODES, Project
from lelyc.tables.reader import Reader
from lelyc.tables.specs import Spec
from lelyc.tables.variables import Variables


class Loaded(msgspec.Struct, frozen=True):
    """`desired` means nothing if `report` has errors. `specs` are by their object's name."""

    project: Project
    desired: Desired
    specs: dict[str, Spec]
    variables: Variables

    @property
    def report(self) -> Report:
        return self.project.files.report


class Given(msgspec.Struct, frozen=True):
    """What a lely step adds. A value of None is known only when the step is planned.

    `bundle` stands in for the project's own. `made_above` are names that other steps create.
    """

    vars: Mapping[str, str | None] = {}
    bundle: tuple[Path, BundleTarget] | None = None
    made_above: Sequence[str] = ()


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
    across = Across(read, desired, variables)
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
