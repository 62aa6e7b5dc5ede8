"""The compile-time half of the `stevin` step."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lely.errors import LelyError
from lely.steps.tables import ownership
from lely.suggest import Mistake
from lely_grammar.nodes import Scalar
from lely_ir.project import StepRef
from lelyc.config.model import StepConfig
from lelyc.halves import Compiled, StepSource
from lelyc.halves.bundle_files import ROOT_NAMES, BundleFiles, child, entries, texts
from lelyc.tables import loading
from lelyc.tables import project as project_file
from lelyc.tables.bundles import BundleTarget
from lelyc.tables.project import Project


def compile_step(source: StepSource) -> Compiled:
    for option in ("config", "target"):
        if option in source.options and source.constant(option) is None:
            help = "the specs are compiled before any step is planned"
            source.error(source.at(option), f"`{option}` cannot come from another step", help)
            return Compiled()
    before = source.files.report.errors_so_far
    try:
        project = _project(source)
    except LelyError as error:
        source.error(source.at("config"), str(error))
        return Compiled()
    if source.files.report.errors_so_far > before or project.source.name in _broken(source):
        _broken(source).add(project.source.name)
        return Compiled()
    named = source.constant("target") or source.target
    if named and project.targets:
        try:
            project_file.target_name(project, named)
        except Mistake as error:
            at = source.at("target") if "target" in source.options else source.at_target()
            source.error(at, error.problem, error.help)
            return Compiled()
    # With no target named anywhere, each of the project's own is checked.
    for name in [named] if named else project.targets or ["default"]:
        desired = loading.compile_target(project, name, _given(source, project, name)).desired
    if source.files.report.errors_so_far == before:
        try:
            ownership.selected(desired, source.constant("select") or ())
        except Mistake as error:
            source.error(source.at("select"), error.problem, error.help)
    return Compiled(desired)


def _broken(source: StepSource) -> set[str]:
    found: set[str] = source.shared.setdefault("broken stevin projects", set())
    return found


def _project(source: StepSource) -> Project:
    written = source.constant("config") or "."
    if os.path.isabs(written):
        raise LelyError("`config` is absolute; write the path from this config's folder")
    path = project_file.find(source.files.root / written)
    if ("stevin", path) not in source.shared:
        source.shared["stevin", path] = project_file.read(path, source.files)
    project: Project = source.shared["stevin", path]
    return project


def _known(values: Mapping[str, Any]) -> dict[str, str | None]:
    return {name: value if isinstance(value, str) else None for name, value in values.items()}


def _given(source: StepSource, project: Project, target: str) -> loading.Given:
    linked = source.options.get("bundle")
    bundle, made = None, list[str]()
    for step, file, read in _bundles_above(source, source.target or target):
        if isinstance(linked, StepRef) and linked.step == step.name:
            bundle = file, read
        elif (
            project.bundle_file
            and file.samefile(project.bundle_file)
            and child(step.options, "vars")
        ):
            source.config.source.warning(
                source.at(),
                f'the specs do not see the `vars` that step "{step.name}" gives their bundle',
                f"add `bundle: {step.name}` to this step's options",
            )
        for parts in read.declared():
            known = [value for part in parts if (value := read.value(part))]
            made += [".".join(known).lower()] * (len(known) == len(parts))
    if isinstance(linked, StepRef) and bundle is None:
        source.error(
            source.at("bundle"), "this is not a bundle step", "name one with `uses: bundle`"
        )
    return loading.Given(_known(source.entries("vars")), bundle, made)


def _bundles_above(
    source: StepSource, target: str
) -> Iterator[tuple[StepConfig, Path, BundleTarget]]:
    for step in source.config.steps:
        if step is source.step:
            return
        if not (step.uses and step.uses.text == "bundle" and target in (step.targets or [target])):
            continue
        folder = source.files.root / "".join(texts(step.options, "path"))
        for file in (folder / name for name in ROOT_NAMES):
            if isinstance(files := source.shared.get(file), BundleFiles):
                given = {
                    name: node.text if isinstance(node, Scalar) and "$" not in node.text else None
                    for name, node in entries(child(step.options, "vars")).items()
                }
                given |= dict.fromkeys(entries(step.options, "secret_vars"))
                yield step, file, BundleTarget(files, file, target, source.files, given, os.environ)
