"""Finds, before the first step runs, whatever would otherwise stop a run halfway."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import Any

from lely.engine import approval, inputs, schedule
from lely.engine.inputs import Resolved
from lely.engine.session import Runtime, Session
from lely.errors import LelyError, Refused
from lely.faults import guarded, not_installed
from lely.system import process
from lely_ir.plan import Input, Plan, Ready, Skipped
from lely_ir.project import EnvRef, Ref, Step


def check_tools(runtime: Runtime, steps: Sequence[Step]) -> None:
    problems = [f'step "{s.name}": {problem}' for s in steps for problem in missing(runtime, s)]
    if problems:
        raise Refused("\n".join(["this machine cannot run the plan:", *problems]))


def missing(runtime: Runtime, step: Step) -> Iterator[str]:
    """What the step needs and this machine lacks."""
    env = runtime.connection.signin.env
    try:
        plugin = runtime.plugin(step)
    except LelyError as error:
        yield str(error)
        return
    for need in getattr(plugin, "requires", ()):
        if need == "databricks":
            yield from filter(None, [runtime.connection.cli.problem()])
        elif not _importable(need):
            yield not_installed(need)
    for program in dict.fromkeys(argv[0] for argv in step.programs if argv):
        if "$<" not in program and not process.find(program, runtime.root, env):
            yield f"the program {program} is not there, or is not executable"
    for name in dict.fromkeys(ref.name for _, ref in step.references() if isinstance(ref, EnvRef)):
        if not env.get(name):
            yield f"the environment variable {name} is empty or not set"


def _importable(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError:
        return False


def check_lookups(runtime: Runtime, plan: Plan, steps: Sequence[Step]) -> None:
    """Plans again the steps that had nothing to do, with the inputs the plan recorded.

    If what one gives has moved, a step below would be refused after those above it had run.
    """
    session = Session(runtime, "apply")
    planned = {step.name: step for step in plan.steps}

    def idle(step: Step) -> bool:
        then = planned[step.name]
        return isinstance(then, Ready) and not then.changes

    if all(map(idle, steps)):
        return
    lookups = [step for step in steps if idle(step) and _replayable(step, planned[step.name])]

    def replan(step: Step) -> list[str]:
        then = planned[step.name]
        assert isinstance(then, Ready)
        options = _options_from(runtime, step, then.inputs)
        fresh = session.plan(step, Resolved(then.inputs, options))
        return approval.differences(then, fresh.record)

    found = [line for lines in schedule.each(runtime, lookups, replan).values() for line in lines]
    for step in steps:
        then = planned[step.name]
        if not isinstance(then, Skipped) and step.needs() & session.given.keys():
            found += approval.moved_inputs(then.inputs, inputs.taken(step, session.given))
    if found:
        raise approval.refusal(list(dict.fromkeys(found)))


def _replayable(step: Step, planned: object) -> bool:
    """A plan keeps no secret output and nothing of a linked step."""
    assert isinstance(planned, Ready)
    of_steps = {ref.source for _, ref in step.references() if not isinstance(ref, EnvRef)}
    return all(taken.state == "known" for taken in planned.inputs if taken.source in of_steps)


def _options_from(runtime: Runtime, step: Step, recorded: Sequence[Input]) -> Any:
    env = runtime.connection.signin.env
    known = {taken.source: taken.value for taken in recorded}
    values: dict[Ref, Any] = {
        ref: inputs.from_env(ref, env) if isinstance(ref, EnvRef) else known.get(ref.source)
        for _, ref in step.references()
    }
    with guarded(runtime.root):
        return inputs.build(step, runtime.plugin(step), values)
