"""Compiled projects and plans as text that changes only when their meaning does.

Positions, file digests, the config's name and the order of a mapping's keys are left out.
"""

from typing import Any

import yaml
from msgspec.structs import replace
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from lely.declarations import angled
from lely.render import words
from lely.render.terminal import step_lines
from lely.render.text import Line, paint
from lely.secrets import vault
from lely_ir.plan import Plan, Skipped
from lely_ir.project import Project, Step, written


class LelyExtension(SingleFileSnapshotExtension):
    file_extension = _file_extension = "txt"
    _write_mode = WriteMode.TEXT

    def serialize(self, data: Any, **options: Any) -> str:
        if isinstance(data, Project):
            return vault.scrub(project_text(data))
        if isinstance(data, Plan):
            return plan_text(data)
        raise TypeError(
            f"lely_snapshot takes what lely.compile or lely.plan gives, not {type(data).__name__}"
        )


def project_text(project: Project) -> str:
    top = {"target": project.target, "host": project.host, "lock": project.lock}
    whole = _present({**top, "vars": _steady(project.vars), "steps": [*map(_step, project.steps)]})
    return yaml.safe_dump(whole, sort_keys=False, allow_unicode=True, width=1000)


def plan_text(plan: Plan) -> str:
    lines: list[Line] = [[f"target {plan.project.target}"], []]
    taken = plan.project.taken()
    for step, planned in zip(plan.project.steps, plan.steps, strict=True):
        if not isinstance(planned, Skipped):
            planned = replace(planned, inputs=tuple(sorted(planned.inputs, key=lambda i: i.option)))
        lines += step_lines(step, planned, taken.get(step.name, set()))
    return paint([*lines, [], [f"Plan: {words.totals(plan)}"]])


def _step(step: Step) -> dict[str, Any]:
    shown = {
        "name": step.name,
        "uses": step.uses,
        "skipped": not step.in_target,
        "timeout": step.timeout and f"{step.timeout:g}s",
        "with": _steady({name: written(expr) for name, expr in step.options.items()}),
        "compiled": _steady(step.compiled),
    }
    return _present(shown)


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _steady(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _steady(item) for key, item in sorted(data.items())}
    if isinstance(data, list):
        return [_steady(item) for item in data]
    return angled(data) if isinstance(data, str) else data
