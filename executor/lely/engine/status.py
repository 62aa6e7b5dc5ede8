"""Asks each step what exists because of it. It only reads."""

from lely.engine import reading, schedule
from lely.engine.outcome import result_of
from lely.engine.planning import require_steps
from lely.engine.session import Runtime, Session
from lely.errors import LelyError
from lely.model import Skip
from lely.render.text import valid
from lely_ir.plan import Skipped
from lely_ir.project import Step
from lely_ir.result import Result, StepResult


def status(runtime: Runtime) -> Result:
    require_steps(runtime)
    runtime.connection.workspace  # noqa: B018 - a bad sign-in fails once, not once per step
    session, steps = Session(runtime, "status"), runtime.project.steps
    skips = {
        step.name: reading.unasked(
            runtime, step, "overview", "nothing_to_list", "it has nothing to list"
        )
        for step in steps
    }
    asked = [step for step in steps if skips[step.name] is None]
    readable = reading.resolve_all(session, asked)

    def list_step(step: Step) -> StepResult:
        read = skips[step.name] or readable[step.name]
        if isinstance(read, Skipped):
            return StepResult(
                step.name, step.uses, "failed" if read.broken else "skipped", read.reason
            )
        ctx = read.ctx or session.context(step, read.resolved.options)
        try:
            found = session.overview(step, ctx, StepResult(step.name, step.uses, "listed"))
        except LelyError as error:
            return StepResult(step.name, step.uses, "failed", valid(str(error)))
        if isinstance(found, Skip):
            return StepResult(step.name, step.uses, "skipped", found.reason)
        return found

    listed = schedule.each(runtime, asked, list_step)
    return result_of(runtime, "status", [listed.get(s.name) or list_step(s) for s in steps])
