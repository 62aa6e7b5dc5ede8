"""The rules every step follows, each as a check that raises AssertionError."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from typing import Any, TypeAlias

import msgspec

from lely import declarations
from lely.engine import answers, plain
from lely.errors import LelyError
from lely.model import Linked, Outputs, Overview, Secret, Skip, StepPlan, Withheld
from lely.secrets import TOKEN_VARIABLES, Vault
from lely.step import Context, Purpose
from lely.step.program import call
from lely.testing.guards import READS, ReadOnly, reading

Written: TypeAlias = Mapping[str, Any] | None
Reads: TypeAlias = Sequence[Sequence[str]]


def check_plan(
    plugin: Any, ctx: Context[Any], *, written: Written = None, reads: Reads = READS
) -> StepPlan:
    """`plan` only reads, gives what it declares, and fits a plan file with no secret in it.

    `plugin` is an instance, or a class to make a new one of for each call, as lely does.
    `written` is the step's `with:`, for outputs that depend on it; by default, `ctx.options`.
    """
    return _Subject(plugin, ctx, written, reads).plan()


def check_apply(
    plugin: Any, ctx: Context[Any], *, written: Written = None, reads: Reads = READS
) -> Outputs:
    """After `apply`, every declared output is there, and a new plan has nothing left but runs."""
    return _Subject(plugin, ctx, written, reads).converge()


def check_no_state(
    plugin: Any, ctx: Context[Any], *, written: Written = None, reads: Reads = READS
) -> Outputs:
    """`check_apply` on a new instance for each call, so that only the plan passes between them."""
    subject = _Subject(plugin if isinstance(plugin, type) else type(plugin), ctx, written, reads)
    try:
        return subject.converge()
    except AttributeError as error:
        if not isinstance(error.obj, subject.plugin):
            raise
        raise AssertionError(f"{error}: a step keeps no state between its calls") from error


def check_destroy(
    plugin: Any, ctx: Context[Any], *, written: Written = None, reads: Reads = READS
) -> StepPlan | Skip:
    """Applies, then destroys. What the apply made must then be gone."""
    subject = _Subject(plugin, ctx, written, reads)
    made = {change.key for change in subject.plan().changes if change.action == "create"}
    subject.converge()
    plan = subject.destroy()
    # With a Skip, a step says that it leaves its things in place.
    if made and isinstance(plan, StepPlan):
        left = made - {change.key for change in subject.plan().changes}
        if left:
            raise AssertionError(
                f"after {subject.name}.destroy, these are still there: {sorted(left)}"
            )
    return plan


def check_taken_down(plugin: Any, ctx: Context[Any], *, written: Written = None) -> None:
    """The second half of `check_destroy`, for a step that has been applied."""
    _Subject(plugin, ctx, written, READS).destroy()


def check_overview(
    plugin: Any, ctx: Context[Any], *, written: Written = None, reads: Reads = READS
) -> Overview | Skip:
    """`overview` only reads, and shows no secret."""
    return _Subject(plugin, ctx, written, reads).overview()


def check_only_its_own(
    plugin: Any,
    ctx: Context[Any],
    other: Context[Any],
    *,
    written: Written = None,
    other_written: Written = None,
    reads: Reads = READS,
    untouched: Callable[[], object] | None = None,
) -> None:
    """Applying and destroying one step changes nothing for `other`, nor what `untouched` gives."""
    first, second = (
        _Subject(plugin, ctx, written, reads),
        _Subject(plugin, other, other_written, reads),
    )
    destroys = hasattr(plugin, "destroy")

    def seen(watched: _Subject) -> dict[str, object]:
        return {
            "the other step's plan": watched.plan().changes,
            "the other step's overview": hasattr(plugin, "overview") and watched.overview(),
            "`untouched`": deepcopy(untouched()) if untouched else None,
        }

    def leaves_alone(watched: _Subject, doing: str, act: Callable[[], object]) -> None:
        before = seen(watched)
        act()
        for what, now in seen(watched).items():
            if now != before[what]:
                raise AssertionError(f"{doing} changed {what}, from {before[what]!r} to {now!r}")

    # Before the other step's things exist, and again once they do.
    leaves_alone(second, "applying the step", first.converge)
    if not destroys:
        leaves_alone(first, "applying the second step", second.converge)
        return
    leaves_alone(second, "destroying the step", first.destroy)
    second.converge()
    leaves_alone(second, "applying the step", first.converge)
    leaves_alone(second, "destroying the step", first.destroy)


class _Subject:
    def __init__(self, plugin: Any, ctx: Context[Any], written: Written, reads: Reads) -> None:
        self.plugin, self._ctx, self._reads = plugin, ctx, reads
        self.name = declarations.name_of(plugin)
        with _as_failure():
            options = _as_written(ctx.options) if written is None else written
            self._gives = declarations.gives(plugin, options)

    def plan(self) -> StepPlan:
        who = f"{self.name}.plan"
        plan: StepPlan = self._read("plan", self._ctx.purpose)
        with _as_failure():
            answers.expect(plan, (StepPlan,), f"the answer of {who}")
            answers.check_plan(plan, self._gives, who, self._ctx.purpose)
            self._check_values(plan.outputs, who)
        self._filed(plan, who)
        return plan

    def converge(self) -> Outputs:
        who, plan = f"{self.name}.apply", self.plan()
        if plan.empty or plan.waiting:
            return plan.outputs
        filed = self._filed(plan, who)
        ctx = self._fresh(approved=self._ctx.approved or filed)
        returned = self._instance().apply(ctx, filed)
        with _as_failure():
            outputs = answers.after_apply(plan, returned, self._gives, (), who)
            self._check_values(outputs, who)
        _nothing_left(self.plan(), f"after {who}, the plan")
        return dict(outputs)

    def destroy(self) -> StepPlan | Skip:
        plan = self._plan_destroy()
        if isinstance(plan, StepPlan) and not plan.empty:
            filed = self._filed(plan, f"{self.name}.plan_destroy")
            self._instance().destroy(self._fresh(purpose="destroy"), filed)
            _nothing_left(self._plan_destroy(), f"after {self.name}.destroy, the destroy plan")
        return plan

    def overview(self) -> Overview | Skip:
        who = f"{self.name}.overview"
        found: Overview | Skip = self._read("overview", "status")
        with _as_failure():
            answers.expect(found, (Overview, Skip), f"the answer of {who}")
            if isinstance(found, Overview):
                answers.listed_items(found, who)
        self._no_secret(found, {}, who)
        return found

    def _plan_destroy(self) -> StepPlan | Skip:
        who = f"{self.name}.plan_destroy"
        if not hasattr(self.plugin, "plan_destroy") and hasattr(self.plugin, "nothing_to_destroy"):
            return Skip(self.plugin.nothing_to_destroy)
        plan: StepPlan | Skip = self._read("plan_destroy", "destroy")
        with _as_failure():
            answers.expect(plan, (StepPlan, Skip), f"the answer of {who}")
        return plan

    def _read(self, method: str, purpose: Purpose) -> Any:
        if not hasattr(self.plugin, method):
            raise AssertionError(f"{self.name} has no {method} method")
        cli = ReadOnly(self._ctx.databricks, self._reads)
        with reading(self._ctx.connect, cli.refuse) as connect:
            ctx = self._fresh(databricks=cli, connect=connect, purpose=purpose, approved=None)
            try:
                return call(self._instance(), method, ctx)
            finally:
                if cli.refused:
                    raise AssertionError(f"{self.name}.{method}: {cli.refused[0]}")

    def _filed(self, plan: StepPlan, who: str) -> StepPlan:
        """The plan as `apply` is handed it, with its payload as a plan file gives it back."""
        if any(_secrets_in(plan.payload)):
            raise AssertionError(f"the payload from {who} holds a secret")
        with _as_failure():
            answers.recorded(dataclasses.replace(plan, payload=None), who)
            payload = plain.as_json(plan.payload, f"the payload from {who}")
        self._no_secret(
            (plan.changes, plan.notes, plan.view, plan.waiting, payload), plan.outputs, who
        )
        return dataclasses.replace(plan, payload=payload)

    def _no_secret(self, shown: object, outputs: Outputs, who: str) -> None:
        """lely would mask it. But a step that needs that is one encoding away from a leak."""
        # This step's own secrets only: another test's must not decide this one.
        own = Vault()
        own.add_tokens(self._ctx.env.get(name) for name in TOKEN_VARIABLES)
        for secret in (*_secrets_in(self._ctx.options), *_secrets_in(outputs)):
            with suppress(LelyError):
                own.add(secret.reveal())
        data = msgspec.to_builtins(shown, enc_hook=str)
        if own.scrub_data(data) != Vault().scrub_data(data):
            raise AssertionError(
                f"{who} shows a secret's text; keep it out of all but a Secret output"
            )

    def _check_values(self, outputs: Outputs, who: str) -> None:
        for name, value in outputs.items():
            if not isinstance(value, Withheld):
                plain.output(value, f'the output "{name}" of {who}')

    def _fresh(self, **changes: Any) -> Context[Any]:
        return dataclasses.replace(self._ctx, memo={}, **changes)

    def _instance(self) -> Any:
        return self.plugin() if isinstance(self.plugin, type) else self.plugin


@contextmanager
def _as_failure() -> Iterator[None]:
    try:
        yield
    except LelyError as error:
        raise AssertionError(str(error)) from None


def _nothing_left(plan: StepPlan | Skip, what: str) -> None:
    left = [c.key for c in plan.changes if c.action != "run"] if isinstance(plan, StepPlan) else []
    if left:
        raise AssertionError(f"{what} still shows: {left}")


def _secrets_in(value: Any) -> Iterator[Secret]:
    if isinstance(value, Secret):
        yield value
    elif dataclasses.is_dataclass(value):
        yield from _secrets_in([getattr(value, f.name) for f in dataclasses.fields(value)])
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _secrets_in(item)


def _as_written(value: Any) -> Any:
    match value:
        case Linked():
            return value.name
        case Secret():
            return "${env.SECRET}"
        case Mapping():
            return {key: _as_written(item) for key, item in value.items()}
        case list() | tuple():
            return [_as_written(item) for item in value]
    if dataclasses.is_dataclass(value):
        return {f.name: _as_written(getattr(value, f.name)) for f in dataclasses.fields(value)}
    return value
