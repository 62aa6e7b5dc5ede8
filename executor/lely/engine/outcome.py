"""Sums up what the steps of a run did."""

from collections.abc import Sequence
from typing import Literal

from lely.engine.session import Runtime
from lely.errors import Refused
from lely.render.text import valid
from lely_ir.project import Step
from lely_ir.result import Result, State, StepResult


def stopped_at(step: Step, error: BaseException) -> StepResult:
    message = valid(str(error))
    if isinstance(error, Refused):
        return StepResult(step.name, step.uses, "refused", message, cause=error.cause)
    return StepResult(step.name, step.uses, "failed", message)


def result_of(
    runtime: Runtime,
    kind: Literal["apply", "destroy", "status", "verify"],
    steps: Sequence[StepResult],
) -> Result:
    def named(state: State) -> tuple[str, ...]:
        return tuple(step.name for step in steps if step.state == state)

    stop = next((step for step in steps if step.state in ("failed", "refused")), None)
    return Result(
        kind=kind,
        outcome="done" if stop is None else "failed" if stop.state == "failed" else "refused",
        message=f'step "{stop.name}": {stop.message}' if stop else None,
        target=runtime.project.target,
        workspace=runtime.connection.workspace,
        ran=named("ran"),
        failed=named("failed"),
        refused=named("refused"),
        not_started=named("not_started"),
        steps=tuple(steps),
        cause=stop.cause if stop else None,
    )
