"""One pass over a project's steps: resolves each, calls its plugin, and keeps what it gives."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from lely import registry
from lely.engine import answers, inputs, plain
from lely.engine.inputs import Given, Resolved
from lely.engine.watch import Watch
from lely.errors import LelyError, Refused
from lely.faults import guarded
from lely.model import Overview, Secret, Skip, StepPlan, Withheld
from lely.render.text import valid
from lely.step import Context, Purpose
from lely.step.program import call
from lely.system import signals
from lely.workspace.connection import Connection
from lely_ir.plan import Planned, Ready, Skipped, Waiting
from lely_ir.project import Project, Step
from lely_ir.result import StepResult

DEFAULT_JOBS = 16


class Reporter(Protocol):
    """Where the engine says what it is doing."""

    def log(self, text: str, prefix: str = "") -> None: ...

    def working(self, what: str) -> AbstractContextManager[None]: ...

    def reclaim(self) -> None: ...


class Runtime(msgspec.Struct, frozen=True):
    """A project, and everything outside it that a run reaches."""

    project: Project
    root: Path
    connection: Connection
    reporter: Reporter
    jobs: int = DEFAULT_JOBS
    #: Set when the run is of a saved plan.
    watch: Watch | None = None
    _plugins: dict[str, type[Any]] = {}

    def plugin(self, step: Step) -> type[Any]:
        if step.uses not in self._plugins:
            self._plugins[step.uses] = registry.load(step.uses, self.root)
        return self._plugins[step.uses]


class Fresh(msgspec.Struct, frozen=True):
    """A step just planned. `plan` is the plugin's own; `record` is what may be shown and kept."""

    record: Ready | Waiting
    plan: StepPlan | None = None
    ctx: Context[Any] | None = None


class _StepLog(msgspec.Struct, frozen=True):
    reporter: Reporter
    name: str

    def info(self, message: str) -> None:
        self.reporter.log(str(message), f"  {self.name} │ ")


@contextmanager
def about(step: Step) -> Iterator[None]:
    """Names the step in an error that ends the whole command."""
    try:
        yield
    except Refused as error:
        raise Refused(f'step "{step.name}": {error}', cause=error.cause) from error
    except LelyError as error:
        raise LelyError(f'step "{step.name}": {error}') from error
    except signals.Stopped as error:
        raise signals.Stopped(f'step "{step.name}": {error}', error.signum) from error


class Session:
    def __init__(self, runtime: Runtime, purpose: Purpose) -> None:
        self.runtime = runtime
        self.purpose = purpose
        self.given: dict[str, Given] = {}
        self._taken = runtime.project.taken()

    def resolve(self, step: Step) -> Resolved:
        plugin = self.runtime.plugin(step)
        with guarded(self.runtime.root):
            return inputs.resolve(step, plugin, self.given, self.runtime.connection.signin.env)

    def context(self, step: Step, options: Any) -> Context[Any]:
        runtime, connection = self.runtime, self.runtime.connection
        return Context(
            target=runtime.project.target,
            name=step.name,
            options=options,
            root=runtime.root,
            host=connection.signin.host or "",
            env=dict(connection.signin.env),
            databricks=connection.cli,
            connect=connection.sdk,
            log=_StepLog(runtime.reporter, step.name),
            purpose=self.purpose,
            compiled=step.compiled,
        )

    def plan(self, step: Step, resolved: Resolved | None = None) -> Fresh:
        resolved = resolved or self.resolve(step)
        if resolved.missing:
            every = resolved.every_deploy
            self.given[step.name] = Given(step, waiting=True, every_deploy=every)
            reason = "waiting for " + ", ".join(resolved.missing)
            return Fresh(Waiting(step.name, resolved.inputs, reason=reason, every_deploy=every))
        ctx = self.context(step, resolved.options)
        who, plan = self._call(step, "plan", ctx, doing="planning")
        answers.expect(plan, (StepPlan,), f"the answer of {who}")
        answers.check_plan(plan, step.gives, who, self.purpose)
        record = answers.recorded(plan, who)
        waiting = bool(plan.waiting)
        self.given[step.name] = Given(
            step, ctx.options, plan.outputs, frozenset(plan.later), waiting
        )
        outputs, secret = self._kept(step, plan.outputs)
        record = replace(
            record,
            name=step.name,
            inputs=resolved.inputs,
            outputs=outputs,
            secret_outputs=secret,
            later=tuple(sorted(self._shown(step).intersection(plan.later))),
        )
        if plan.waiting:
            parts = {name: getattr(record, name) for name in Planned.__struct_fields__}
            return Fresh(Waiting(**parts, reason=f"waiting: {valid(plan.waiting)}"), plan, ctx)
        return Fresh(record, plan, ctx)

    def apply(self, step: Step, fresh: Fresh, approved: Ready | None) -> None:
        assert fresh.ctx and fresh.plan
        ctx = dataclasses.replace(
            fresh.ctx, approved=answers.as_step_plan(approved) if approved else None
        )
        # The payload goes as a plan file would give it, so that a step cannot rely on more.
        plan = dataclasses.replace(fresh.plan, payload=fresh.record.payload)
        who, returned = self._call(step, "apply", ctx, plan)
        outputs = answers.after_apply(plan, returned, step.gives, self._shown(step), who)
        self.given[step.name] = Given(step, ctx.options, outputs)

    def plan_destroy(self, step: Step, resolved: Resolved) -> Fresh | Skipped:
        ctx = self.context(step, resolved.options)
        who, plan = self._call(step, "plan_destroy", ctx, doing="planning")
        answers.expect(plan, (StepPlan, Skip), f"the answer of {who}")
        if isinstance(plan, Skip) or plan.waiting:
            reason = plan.reason if isinstance(plan, Skip) else plan.waiting
            return Skipped(step.name, valid(str(reason)))
        record = answers.recorded(plan, who, destroys=True)
        return Fresh(replace(record, name=step.name, inputs=resolved.inputs), plan, ctx)

    def destroy(self, step: Step, fresh: Fresh) -> None:
        self._call(step, "destroy", fresh.ctx, fresh.plan)

    def overview(self, step: Step, ctx: Context[Any], result: StepResult) -> StepResult | Skip:
        """`result` with what exists because of the step."""
        who, found = self._call(step, "overview", ctx, doing="listing")
        answers.expect(found, (Overview, Skip), f"the answer of {who}")
        if isinstance(found, Skip):
            return Skip(valid(str(found.reason)))
        items, notes = answers.listed_items(found, who)
        return replace(result, items=items, notes=notes)

    def with_outputs(self, step: Step, result: StepResult) -> StepResult:
        outputs, secret = self._kept(step, self.given[step.name].outputs)
        return replace(result, outputs=outputs, secret_outputs=secret)

    def _shown(self, step: Step) -> set[str]:
        named = {declared.name for declared in step.gives if "<" not in declared.name}
        return named | self._taken.get(step.name, set())

    def _kept(
        self, step: Step, outputs: Mapping[str, Any]
    ) -> tuple[dict[str, Any], tuple[str, ...]]:
        names = sorted(name for name in self._shown(step) if name in outputs)
        values = {n: plain.output(outputs[n], f"the output {step.name}.{n}") for n in names}
        return (
            {n: v for n, v in values.items() if not isinstance(v, Secret | Withheld)},
            tuple(n for n, v in values.items() if isinstance(v, Secret)),
        )

    def _call(self, step: Step, method: str, *args: Any, doing: str = "") -> tuple[str, Any]:
        """Each call is made on a new instance: nothing but the plan passes between them."""
        runtime = self.runtime
        plugin = runtime.plugin(step)
        signals.check()
        try:
            with (
                runtime.reporter.working(f"{doing or 'running'} {step.name}"),
                signals.time_limit(step.timeout),
                guarded(runtime.root),
            ):
                return f"{plugin.__name__}.{method}", call(plugin(), method, *args)
        finally:
            runtime.reporter.reclaim()
