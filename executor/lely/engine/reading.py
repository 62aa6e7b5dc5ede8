"""Resolves steps for a destroy or a status, where one broken lookup must not stop the rest."""

from collections.abc import Sequence
from typing import Any

import msgspec

from lely.engine import schedule
from lely.engine.inputs import Resolved
from lely.engine.session import Runtime, Session
from lely.errors import LelyError
from lely.render.text import valid
from lely.step import Context
from lely_ir.plan import Skipped
from lely_ir.project import Step


class Readable(msgspec.Struct, frozen=True):
    """`ctx` is set where the step was planned, so that its `memo` can spare a second read."""

    resolved: Resolved
    ctx: Context[Any] | None = None


def not_for_target(runtime: Runtime, step: Step) -> Skipped:
    return Skipped(step.name, f"not for target {runtime.project.target}")


def unasked(runtime: Runtime, step: Step, method: str, member: str, default: str) -> Skipped | None:
    """Why a step is left out. The class may give the reason in `member`."""
    if not step.in_target:
        return not_for_target(runtime, step)
    try:
        plugin = runtime.plugin(step)
    except LelyError as error:
        return Skipped(step.name, valid(str(error)), broken=True)
    if hasattr(plugin, method):
        return None
    return Skipped(step.name, str(getattr(plugin, member, default)))


def resolve_all(session: Session, asked: Sequence[Step]) -> dict[str, Readable | Skipped]:
    """The options of the `asked` steps. Only steps that feed them are planned."""
    runtime = session.runtime
    feeding = schedule.feeding(runtime.project.steps, asked)
    wanted = feeding | {step.name for step in asked}
    broken: dict[str, str] = {}

    def read(step: Step) -> Readable | Skipped:
        cause = next((broken[name] for name in sorted(step.needs()) if name in broken), None)
        if cause:
            broken[step.name] = cause
            return Skipped(step.name, cause, broken=True)
        resolved = ctx = None
        try:
            resolved = session.resolve(step)
            if step.name in feeding:
                ctx = session.plan(step, resolved).ctx
        except LelyError as error:
            broken[step.name] = valid(f'step "{step.name}" could not be read: {error}')
        if resolved is None:
            return Skipped(step.name, broken[step.name], broken=True)
        if resolved.missing:
            needs = f"it needs {', '.join(resolved.missing)}, which is not there"
            return Skipped(step.name, f"{needs}; whatever it may have deployed is not seen")
        return Readable(resolved, ctx)

    return schedule.each(runtime, [s for s in runtime.project.steps if s.name in wanted], read)
