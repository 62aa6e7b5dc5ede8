"""`check`: the rules of `lely.testing`, against a real workspace."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

from lely import testing
from lely.cli import boundary, gate
from lely.cli.consent import Consent
from lely.engine import locking
from lely.engine.session import Runtime, Session
from lely.errors import LelyError, Refused
from lely.faults import guarded
from lely.model import StepPlan
from lely.render.text import Style, valid
from lely.render.words import place
from lely.suggest import listed
from lely.system.console import Console
from lely.testing.checks import check_taken_down
from lely_ir import codec
from lely_ir.project import written


def check_step(console: Console, runtime: Runtime, args: Namespace) -> int:
    (step,) = runtime.project.steps
    plugin, session = runtime.plugin(step), Session(runtime, "apply")
    ctx = session.context(step, session.resolve(step).options)
    as_written = {name: written(expr) for name, expr in step.options.items()}
    found: list[dict[str, Any]] = []

    def holds(rule: str, check: Callable[..., object]) -> bool:
        problem = None
        try:
            with guarded(runtime.root):
                try:
                    check(plugin, ctx, written=as_written)
                except AssertionError as error:
                    raise LelyError(str(error)) from None
        except LelyError as error:
            problem = valid(str(error))
        found.append({"rule": rule, "problem": problem})
        mark = (Style.BAD, "✗") if problem else (Style.GOOD, "✓")
        why = [[f"    {line}"] for line in (problem or "").splitlines()]
        console.show([[mark, f" {rule}"], *why], stderr=args.format == "json")
        return problem is None

    sound = holds(
        "plan only reads, gives what it declares and fits a plan file", testing.check_plan
    )
    if hasattr(plugin, "overview"):
        sound &= holds("overview only reads", testing.check_overview)
    if args.live and sound:
        if gate.signers_files(args):
            raise Refused("a signature is demanded, so only a plan file can be run")
        _cycle(console, runtime, args, ctx, as_written, holds)
    ok = not any(row["problem"] for row in found)
    report = codec.pretty({"format": "lely-step-check", "ok": ok, "checks": found})
    if args.format == "json":
        console.data(report)
    if args.output:
        boundary.check_output(args.output, ())
        console.write_file(args.output, report)
    return int(not ok)


def _cycle(
    console: Console,
    runtime: Runtime,
    args: Namespace,
    ctx: Any,
    as_written: dict[str, Any],
    holds: Callable[[str, Callable[..., object]], bool],
) -> None:
    (step,) = runtime.project.steps
    plugin, session = runtime.plugin(step), Session(runtime, "destroy")
    destroys = hasattr(plugin, "destroy")
    # A check may remove only what it made itself.
    with guarded(runtime.root):
        changes = testing.check_plan(plugin, ctx, written=as_written).changes
    at_risk = [change.key for change in changes if change.destructive]
    if destroys:
        there = getattr(session.plan_destroy(step, session.resolve(step)), "plan", StepPlan())
        at_risk += [c.key for c in changes if c.action == "update"]
        at_risk += [c.key for c in there.changes if c.action != "run" or not changes]
    if at_risk:
        raise Refused(
            f"--live would destroy what is there already: {listed(at_risk)}. "
            "Give the step options that name something new"
        )
    end = "and then destroys what it made" if destroys else "and what it makes stays"
    where = f"target {runtime.project.target} ({place(runtime.connection.workspace)})"
    console.log(f"--live applies {step.name} to {where}, {end}.")
    if destroys and not there.empty:
        question = "Its destroy runs a program, which may remove what was there before. Go on?"
        Consent(console, runtime, given=args.yes).to(question)
    with locking.held(runtime):
        holds(
            "apply does what the plan says, and a new plan has nothing left", testing.check_no_state
        )
        if destroys:
            holds("destroy takes it down", check_taken_down)
