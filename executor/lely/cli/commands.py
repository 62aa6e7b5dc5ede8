"""The commands that run a plan. Each reads its flags, calls the engine and returns a result."""

from argparse import Namespace
from collections.abc import Callable

from msgspec.structs import replace

from lely.cli import boundary, gate
from lely.cli.consent import Consent
from lely.cli.flags import check_target, required_target
from lely.cli.parsing import EVERYTHING
from lely.cli.resuming import resume_command
from lely.engine import locking, running
from lely.engine.planning import check_named, make_plan
from lely.engine.session import Runtime
from lely.engine.status import status
from lely.errors import Refused
from lely.render.terminal import plan_lines, step_lines
from lely.system.console import Console
from lely_ir import codec
from lely_ir.plan import Plan, Ready
from lely_ir.project import Step
from lely_ir.result import Command, Result


def run_saved(
    args: Namespace,
    view: boundary.View | None = None,
    *,
    first: Callable[[Console], None] | None = None,
) -> int:
    """A command on a plan file. `first` may refuse it, or settle `args` by what the plan holds."""

    def body(console: Console) -> Result | int:
        check_target(args.target)
        if first:
            first(console)
        plan, runtime = gate.admit(args, console)
        check_named(plan.project, args.start, "--from")
        if args.verb in ("status", "unlock"):
            return _without_plan(args, console, runtime)
        return replace(_execute(args, console, runtime, plan, saved=True), plan=codec.digest(plan))

    return _command(args, body, view)


def run_unsaved(
    args: Namespace, load: Callable[[Console, str], Runtime], view: boundary.View | None = None
) -> int:
    """A command on a project that `load` compiles for the target: it plans, shows and runs."""

    def body(console: Console) -> Result | int:
        target = required_target(args.target)
        if args.expect is not None or (gate.signers_files(args) and args.verb != "status"):
            raise Refused("a digest or a signature is demanded, so only a plan file can be run")
        runtime = load(console, target)
        check_named(runtime.project, args.start, "--from")
        if args.verb in ("status", "unlock"):
            return _without_plan(args, console, runtime)
        plan = make_plan(runtime, args.verb, only=args.only)
        return _execute(args, console, runtime, plan, saved=False)

    return _command(args, body, view)


def _command(
    args: Namespace, body: Callable[[Console], Result | int], view: boundary.View | None
) -> int:
    kind: Command = "status" if args.verb == "unlock" else args.verb
    as_json = args.format == "json"
    return boundary.run(
        kind, body, as_json=as_json, output=args.output, inputs=[args.plan], view=view
    )


def _without_plan(args: Namespace, console: Console, runtime: Runtime) -> Result | int:
    if args.verb == "status":
        return status(runtime)
    lock = locking.workspace_lock(runtime)
    holder = lock and lock.holder()
    if lock and holder:
        consent = Consent(console, runtime, given=args.yes)
        consent.to(f"The lock is held by {holder}. Free it, though that run may still be going?")
        if (now := lock.holder()) and now.id != holder.id:
            raise Refused(f"the lock has just been taken by {now}")
        lock.remove()
    console.log(f"Freed the lock held by {holder}." if holder else "There is no lock to free.")
    return 0


def _execute(
    args: Namespace, console: Console, runtime: Runtime, plan: Plan, *, saved: bool
) -> Result:
    aside = args.format not in ("text", "rich")
    consent = Consent(console, runtime, given=args.yes, planner=plan.workspace)

    def review(step: Step, planned: Ready, check: Callable[[], None]) -> None:
        console.show([[], *step_lines(step, planned, set()), []], stderr=aside)
        check()
        consent.to_apply(f'step "{step.name}"')

    names = [
        name.strip() for value in args.allow_destructive for name in (value, *value.split(","))
    ]
    permission = running.Permission(
        EVERYTHING in names or names, args.start, None if saved else review
    )
    run = running.Run(runtime, plan, permission)
    if args.verb == "verify":
        return run.verify()
    console.show([*plan_lines(plan, saved=saved), []], stderr=aside)
    run.check()
    if run.empty:
        # Nothing is approved, so nothing can run: the steps are only checked.
        return run.go()
    if plan.kind == "apply":
        consent.to_apply("this")
    else:
        consent.to_destroy()
    with locking.held(runtime):
        if saved:
            run.check_lookups()
        result = run.go()
    return replace(result, resume=resume_command(args.command_line, plan, result, args.start))
