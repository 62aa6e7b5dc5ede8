"""`plan`, `drift` and `apply`."""

import os
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from lely.cli import boundary, commands, flags
from lely.cli.parsing import EVERYTHING
from lely.cli.saving import plan_and_save
from lely.engine.session import Runtime
from lely.errors import LelyError, Refused
from lely.steps.tables import resolving
from lely.system.console import Console
from lely_ir.plan import Plan, Waiting
from lely_ir.project import written
from lely_ir.result import Result
from lely_ir.tables import Desired
from lelyc.tables import project as project_file
from lelyc.tables.api import site
from lelyc.tables.api.exits import Ending, Exit, read_plan
from lelyc.tables.api.site import DEFAULTS, Invalid, Options, Site


@dataclass(frozen=True)
class Drift:
    """`objects` are those that `apply` would act on. There are none while the plan is `waiting`."""

    plan: Plan
    objects: tuple[str, ...]
    waiting: bool


@dataclass(frozen=True)
class Applied:
    result: Result
    code: Exit


def plan(
    options: Options = DEFAULTS,
    *,
    select: Sequence[str] = (),
    clone: bool = False,
    check_order: bool = False,
    output: Path | None = None,
    runnable: bool = False,
) -> Plan:
    """Reads the workspace and plans. A plan that is `runnable`, or saved, records the checkout."""
    chosen = {"select": tuple(select), "clone": clone, "check_order": check_order}
    with site.opened(site.load(options), options, **chosen) as at:
        return plan_and_save(at.console, at.runtime, "apply", output, printed=runnable)


def is_waiting(made: Plan) -> bool:
    return any(isinstance(step, Waiting) for step in made.steps)


def drift(
    options: Options = DEFAULTS,
    *,
    select: Sequence[str] = (),
    output: Path | None = None,
    runnable: bool = False,
) -> Drift:
    """What `apply` would do. Objects that no spec claims are not drift."""
    made = plan(options, select=select, output=output, runnable=runnable)
    names = dict.fromkeys(change.key.partition("/")[0] for _, change in made.changes())
    return Drift(made, tuple(names), is_waiting(made))


def apply(
    plan_file: Path | None = None,
    options: Options = DEFAULTS,
    *,
    yes: bool = False,
    allow_destructive: bool | Sequence[str] = False,
    select: Sequence[str] = (),
    command_line: Sequence[str] = ("lely", "stevin", "apply"),
) -> Applied:
    """Runs a saved plan, or plans now. It shows the plan and, without `yes`, asks.

    A failure is in the result, and is not raised: some statements may have run.
    """
    args, ending = Namespace(**flags.DEFAULTS, verb="apply", command_line=command_line), Ending()
    args.plan, args.yes = plan_file, yes
    args.target, args.profile = options.target, options.profile
    if isinstance(allow_destructive, bool):
        allow_destructive = [EVERYTHING] * allow_destructive
    args.allow_destructive = list(allow_destructive)

    def load(console: Console, target: str) -> Runtime:
        try:
            return Site(site.load(options), options, console, select=tuple(select)).runtime
        except Invalid as error:
            raise shown(console, error) from None

    def settle(console: Console) -> None:
        assert plan_file
        if select:
            raise LelyError("a plan file has settled --select; it goes with `plan`")
        if options.config:
            args.project = project_file.find(options.config).parent
        profile = _adjust_to(read_plan(plan_file), options.warehouse_id)
        args.profile = profile if args.profile is None else args.profile

    with site.own_environment():
        if plan_file is None:
            # `load` finds the default target; the engine only asks that there be one.
            args.target = "default" if args.target is None else args.target
            commands.run_unsaved(args, load, ending)
        else:
            commands.run_saved(args, ending, first=settle)
    assert ending.result
    return Applied(ending.result, ending.code)


def shown(console: Console, error: Invalid) -> LelyError:
    console.show(error.report.lines(), stderr=True)
    return boundary.Reported(str(error))


def _adjust_to(saved: Plan, warehouse: str | None) -> str | None:
    """Hands the warehouse to a plan that names none, and gives its target's profile."""
    steps = saved.project.steps
    if [step.uses for step in steps] != ["stevin"]:
        raise Refused("this plan holds other steps than the tables; `lely apply` runs those")
    try:
        desired = msgspec.convert(steps[0].compiled, Desired)
    except msgspec.ValidationError as error:
        raise Refused(f"cannot use this plan: {error}", cause="unusable") from None
    if warehouse:
        os.environ["DATABRICKS_WAREHOUSE_ID"] = warehouse
        given = steps[0].options.get("warehouse_id")
        used = resolving.warehouse_id(desired, os.environ, str(written(given)) if given else None)
        if used != warehouse:
            raise Refused(
                f"the plan runs on warehouse {used}; to use {warehouse}, name it to `plan`"
            )
    return desired.profile
