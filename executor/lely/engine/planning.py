"""Makes a plan. It only reads."""

from collections.abc import Sequence

from lely.engine import plain, reading, schedule
from lely.engine.checkout import WorkTree
from lely.engine.session import Fresh, Runtime, Session
from lely.errors import LelyError, Refused
from lely.suggest import hint, listed
from lely_ir import __version__
from lely_ir.plan import Kind, Plan, PlannedStep, Skipped
from lely_ir.project import OutputRef, Project, Step


def make_plan(
    runtime: Runtime, kind: Kind, tree: WorkTree | None = None, only: Sequence[str] = ()
) -> Plan:
    """With `tree`, the plan records the checkout, as one that is saved must.

    `only` narrows a destroy to the steps it names.
    """
    project = runtime.project
    if only and kind != "destroy":
        raise Refused("--only goes with a destroy; an apply can start later with --from")
    for name in only:
        check_named(project, name, "--only")
    require_steps(runtime)
    workspace = runtime.connection.workspace
    before = tree.before_planning(project.steps if kind == "apply" else ()) if tree else None
    found = _apply_steps(runtime) if kind == "apply" else _destroy_steps(runtime, only)
    steps = tuple(found[step.name] for step in project.steps)
    # A secret that a later step brought to light may stand in what an earlier one showed.
    steps = tuple(plain.masked(step, f'step "{step.name}"') for step in steps)
    checkout = tree.record(before) if tree and before else None
    return Plan(kind, __version__, project, steps, workspace, checkout)


def check_named(project: Project, name: str | None, flag: str) -> None:
    names = [step.name for step in project.steps]
    if name is not None and name not in names:
        raise Refused(f'{flag} names no step "{name}"; {hint(name, names, "steps")}')


def require_steps(runtime: Runtime) -> None:
    steps = [step for step in runtime.project.steps if step.in_target]
    if not steps:
        raise Refused(f'no step runs for target "{runtime.project.target}"')
    # Said first: without a CLI, finding out who is signed in goes the slow way, through the SDK.
    if any(_needs_cli(runtime, s) for s in steps) and (problem := runtime.connection.cli.problem()):
        raise LelyError(problem)


def _needs_cli(runtime: Runtime, step: Step) -> bool:
    try:
        return "databricks" in getattr(runtime.plugin(step), "requires", ())
    except LelyError:
        return False  # reported when its turn comes


def _apply_steps(runtime: Runtime) -> dict[str, PlannedStep]:
    session, project = Session(runtime, "apply"), runtime.project
    found: dict[str, PlannedStep] = {
        step.name: reading.not_for_target(runtime, step) for step in project.steps
    }
    steps = [step for step in project.steps if step.in_target]
    return found | schedule.each(runtime, steps, lambda step: session.plan(step).record)


def _destroy_steps(runtime: Runtime, only: Sequence[str]) -> dict[str, PlannedStep]:
    session = Session(runtime, "destroy")
    found: dict[str, PlannedStep] = {}
    asked = []
    for step in runtime.project.steps:
        skip = reading.unasked(
            runtime, step, "plan_destroy", "nothing_to_destroy", "it has nothing to destroy"
        )
        if only and step.name not in only:
            stranded = "" if skip else _stranded(step, only)
            found[step.name] = Skipped(step.name, "--only does not name it" + stranded)
        elif skip:
            found[step.name] = skip
        else:
            asked.append(step)
    readable = reading.resolve_all(session, asked)

    def plan(step: Step) -> PlannedStep:
        read = readable[step.name]
        planned = read if isinstance(read, Skipped) else session.plan_destroy(step, read.resolved)
        return planned.record if isinstance(planned, Fresh) else planned

    return found | schedule.each(runtime, asked, plan)


def _stranded(step: Step, going: Sequence[str]) -> str:
    """Not refused: a newer config may no longer have the reference, as after a step's removal."""
    lost = dict.fromkeys(
        ref.source
        for _, ref in step.references()
        if isinstance(ref, OutputRef) and ref.step in going and ref.known == "exists"
    )
    said = f"\nWARNING: without {listed(lost)}, which it takes, it can no longer be destroyed"
    return said if lost else ""
