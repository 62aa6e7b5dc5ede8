"""`validate`: the specs, checked offline."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lelyc.diagnostics import Report
from lelyc.tables import loading
from lelyc.tables.api import site
from lelyc.tables.api.site import DEFAULTS, Options


@dataclass(frozen=True)
class Validation:
    """`specs` counts the spec files that were read."""

    report: Report
    specs: int
    targets: tuple[str, ...]


def validate(paths: Sequence[Path] = (), options: Options = DEFAULTS) -> Validation:
    """Checks the specs offline: for the target, the default one, or else each of them."""
    project = site.read_project(options, optional=bool(paths))
    report = project.files.report
    if report.errors:
        return Validation(report, 0, ())
    targets = list(project.targets)
    if options.target or project.default_target or not targets:
        targets = [site.target_of(project, options)]
    only: list[Path] = []
    for path in (Path(os.path.abspath(path)) for path in paths):
        inside = [spec for spec in project.specs if spec.is_relative_to(path)]
        only += inside or [path] * (path != project.path)
    only = list(dict.fromkeys(only))
    for target in targets:
        loading.compile_target(project, target, only=only or None)
    return Validation(report, len(only or project.specs), tuple(targets))
