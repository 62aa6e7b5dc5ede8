"""Applies or destroys: strictly one step at a time, each planned again just before it runs."""

from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from lely.engine import approval, plain, preflight, reading, schedule
from lely.engine.inputs import Given
from lely.engine.outcome import result_of, stopped_at
from lely.engine.session import Fresh, Runtime, Session
from lely.errors import LelyError, Refused
from lely.render.text import valid
from lely.suggest import listed
from lely.system import signals
from lely_ir.plan import Change, Plan, PlannedStep, Ready, Skipped, Waiting
from lely_ir.project import Step
from lely_ir.result import Result, StepResult


class Permission(msgspec.Struct, frozen=True):
    """What the person or pipeline allowed.

    `review` shows a step that was waiting, calls the check it is handed, and then asks. Without
    it the plan came from a file, and a waiting step ends the run.
    """

    destructive: bool | Sequence[str] = False
    start: str | None = None
    review: Callable[[Step, Ready, Callable[[], None]], None] | None = None


class Run:
    def __init__(self, runtime: Runtime, plan: Plan, permission: Permission) -> None:
        self.runtime, self.plan, self.permission = runtime, plan, permission
        self._planned: dict[str, PlannedStep] = {step.name: step for step in plan.steps}
        self._session = Session(runtime, plan.kind)
        self._order = plan.project.steps[:: 1 if plan.kind == "apply" else -1]
        names = [step.name for step in self._order]
        self._first = names.index(permission.start) if permission.start else 0
        #: The steps this run is to go through, in its order.
        self.steps = [
            step
            for step in self._order[self._first :]
            if not isinstance(self._planned[step.name], Skipped)
        ]
        self._feeding = schedule.feeding(plan.project.steps, self.steps)
        self._readable: dict[str, reading.Readable | Skipped] = {}

    def changes(self) -> list[tuple[str, Change]]:
        names = {step.name for step in self.steps}
        return [(name, change) for name, change in self.plan.changes() if name in names]

    @property
    def empty(self) -> bool:
        waits = any(isinstance(self._planned[step.name], Waiting) for step in self.steps)
        return not (waits or self.changes())

    def check(self) -> None:
        """Everything that can be refused without reading the workspace."""
        if self.plan.kind == "apply":
            self._check_destructive(self.changes())
        preflight.check_tools(self.runtime, self.steps)

    def check_lookups(self) -> None:
        if self.plan.kind == "apply":
            preflight.check_lookups(self.runtime, self.plan, self.steps)

    def go(self) -> Result:
        if self.plan.kind == "destroy":
            self._resolve_for_destroy()
        results: list[StepResult] = []
        stopped = False
        for number, step in enumerate(self._order):
            planned = self._planned[step.name]
            try:
                if isinstance(planned, Skipped):
                    result = _skipped(step, planned)
                elif stopped:
                    result = StepResult(step.name, step.uses, "not_started")
                elif number < self._first:
                    result = self._pass_over(step)
                else:
                    if self.runtime.watch:
                        self.runtime.watch.before_step()
                    act = self._apply if self.plan.kind == "apply" else self._destroy
                    result = act(step, planned)
            except (LelyError, signals.Stopped) as error:
                # From here on the run only reports, and a further signal must not lose that.
                signals.state.shielded = True
                result, stopped = stopped_at(step, error), True
            results.append(result)
        signals.state.shielded = True
        if self.runtime.watch:
            self.runtime.watch.after_run()
        return result_of(self.runtime, self.plan.kind, results)

    def verify(self) -> Result:
        """Plans everything again against the approved plan, and runs nothing."""
        preflight.check_tools(self.runtime, self.steps)
        if self.plan.kind == "destroy":
            self._resolve_for_destroy()

        def check(step: Step) -> StepResult:
            planned = self._planned[step.name]
            if isinstance(planned, Skipped):
                return _skipped(step, planned)
            try:
                if self.plan.kind == "apply":
                    fresh: Fresh | Skipped = self._session.plan(step)
                else:
                    fresh = self._plan_destroy(step)
                if isinstance(fresh, Skipped):
                    return _skipped(step, fresh)
                if isinstance(planned, Waiting):
                    return StepResult(step.name, step.uses, "skipped", planned.reason)
                _hold(planned, fresh)
            except LelyError as error:
                self._session.given.setdefault(step.name, Given(step, waiting=True))
                return stopped_at(step, error)
            return StepResult(step.name, step.uses, "listed", changes=fresh.record.changes)

        checked = schedule.each(
            self.runtime, self.steps[:: 1 if self.plan.kind == "apply" else -1], check
        )
        steps = [checked.get(step.name) or check(step) for step in self._order]
        return result_of(self.runtime, "verify", steps)

    def _pass_over(self, step: Step) -> StepResult:
        if self.plan.kind == "apply" and step.name in self._feeding:
            self._session.plan(step)
        return StepResult(step.name, step.uses, "passed_over")

    def _apply(self, step: Step, planned: Ready | Waiting) -> StepResult:
        session, review = self._session, self.permission.review
        if isinstance(planned, Waiting) and review is None:
            way_on = "apply without a file" if planned.every_deploy else "plan again to review it"
            raise Refused(
                f"it was {planned.reason}, so nobody has seen what it does; {way_on}",
                cause="waiting",
            )
        fresh = session.plan(step)
        record = fresh.record
        if isinstance(planned, Ready) or isinstance(record, Waiting):
            _hold(planned, fresh)
        elif moved := list(approval.moved_inputs(planned.inputs, record.inputs)):
            raise approval.refusal(moved)
        elif review and record.changes:
            changes = [(step.name, change) for change in record.changes]
            review(step, record, lambda: self._check_destructive(changes))
        if not record.changes:
            return session.with_outputs(step, StepResult(step.name, step.uses, "unchanged"))
        self.runtime.reporter.log(f"applying {step.name}")
        session.apply(step, fresh, planned if isinstance(planned, Ready) else None)
        result = StepResult(step.name, step.uses, "ran", changes=record.changes)
        return self._with_overview(step, fresh, session.with_outputs(step, result))

    def _with_overview(self, step: Step, fresh: Fresh, result: StepResult) -> StepResult:
        if fresh.ctx is None or not hasattr(self.runtime.plugin(step), "overview"):
            return result
        try:
            found = self._session.overview(step, fresh.ctx, result)
        except (LelyError, signals.Stopped) as error:
            # The step did its work, and must not be run again for the sake of a listing.
            return replace(result, notes=(valid(f"could not list what exists: {error}"),))
        return found if isinstance(found, StepResult) else result

    def _check_destructive(self, changes: Sequence[tuple[str, Change]]) -> None:
        if refused := approval.not_allowed(changes, self.permission.destructive):
            names = [approval.names_of(step, change)[0] for step, change in refused]
            raise Refused(
                f"destructive changes are not allowed: {listed(names, 20)}. Pass "
                "--allow-destructive for all of them, or --allow-destructive=STEP:KEY for each",
                cause="destructive",
            )

    def _resolve_for_destroy(self) -> None:
        """From the top, while everything is still there to be read."""
        self._readable = reading.resolve_all(self._session, self.steps)
        moved: list[str] = []
        for step in self.steps:
            planned, read = self._planned[step.name], self._readable[step.name]
            if isinstance(read, reading.Readable) and not isinstance(planned, Skipped):
                moved += approval.moved_inputs(planned.inputs, read.resolved.inputs)
        if moved:
            raise approval.refusal(moved)

    def _plan_destroy(self, step: Step) -> Fresh | Skipped:
        read = self._readable[step.name]
        return (
            read if isinstance(read, Skipped) else self._session.plan_destroy(step, read.resolved)
        )

    def _destroy(self, step: Step, planned: Ready | Waiting) -> StepResult:
        fresh = self._plan_destroy(step)
        if isinstance(fresh, Skipped):
            return _skipped(step, fresh)
        _hold(planned, fresh)
        if not fresh.record.changes:
            return StepResult(step.name, step.uses, "unchanged")
        self.runtime.reporter.log(f"destroying {step.name}")
        self._session.destroy(step, fresh)
        return StepResult(step.name, step.uses, "ran", changes=fresh.record.changes)


def _hold(approved: Ready | Waiting, fresh: Fresh) -> None:
    if isinstance(fresh.record, Waiting):
        raise Refused(
            f"it is {fresh.record.reason}, and no step of this run will give that", cause="waiting"
        )
    # A secret that was not set for the plan, and is now, is masked on one side only.
    if approval.differences(approved, fresh.record):
        approved = plain.masked(approved, "the plan")
        if found := approval.differences(approved, fresh.record):
            raise approval.refusal(found)


def _skipped(step: Step, skip: Skipped) -> StepResult:
    return StepResult(step.name, step.uses, "failed" if skip.broken else "skipped", skip.reason)
