"""What every rendering of a plan or a result says in the same words."""

import shlex
from collections.abc import Sequence

from msgspec import UNSET

from lely.render.text import count, value
from lely.secrets import MASK
from lely.suggest import listed
from lely_ir.base import same
from lely_ir.plan import (
    Change,
    FieldChange,
    Input,
    Plan,
    Planned,
    PlannedStep,
    Removed,
    Skipped,
    Waiting,
    Workspace,
)
from lely_ir.project import TOML_NAME, YAML_NAME, Project, Step
from lely_ir.result import Result, StepResult

NOTHING_TO_DO = "nothing to do"
TO_FINISH = "To finish the job: "
MARKS = {"create": "+", "update": "~", "delete": "-", "replace": "±", "run": "▶"}
STATE_MARKS = {"ran": "✓", "failed": "✗", "refused": "✗"}
STATES = {
    "ran": "ran",
    "unchanged": NOTHING_TO_DO,
    "listed": "",
    "skipped": "skipped",
    "passed_over": "passed over",
    "failed": "failed",
    "refused": "refused",
    "not_started": "never started",
}


def place(workspace: Workspace | None) -> str:
    if workspace is None:
        return "no workspace"
    return f"{workspace.host} as {workspace.user or 'an identity lely could not ask for'}"


def title(plan: Plan) -> str:
    return "lely plan" if plan.kind == "apply" else "lely destroy plan"


def in_order(plan: Plan) -> list[tuple[Step, PlannedStep]]:
    """The steps as they would run."""
    pairs = list(zip(plan.project.steps, plan.steps, strict=True))
    return pairs if plan.kind == "apply" else pairs[::-1]


def destructive(plan: Plan) -> list[tuple[str, Change]]:
    """Each with its step's name. A waiting step's count too: they are shown, if not approved."""
    steps = (planned for _, planned in in_order(plan) if not isinstance(planned, Skipped))
    return [(step.name, change) for step in steps for change in step.changes if change.destructive]


def totals(plan: Plan) -> str:
    changes, runs, destructive = _tally(plan.steps)
    waiting = sum(isinstance(step, Waiting) for step in plan.steps)
    if not (changes or runs or waiting):
        return NOTHING_TO_DO
    parts = [count(changes, "change"), count(runs, "run")]
    parts += [f"{destructive} destructive"] * bool(destructive)
    return " · ".join(parts + [f"{waiting} waiting"] * bool(waiting))


def summary(planned: PlannedStep) -> str:
    """One step's share of the totals."""
    if isinstance(planned, Skipped):
        return "skipped"
    changes, runs, destructive = _tally([planned])
    parts = [
        changes and count(changes, "change"),
        runs and count(runs, "run"),
        destructive and f"{destructive} destructive",
        isinstance(planned, Waiting) and "waiting",
    ]
    return " · ".join(part for part in parts if isinstance(part, str)) or NOTHING_TO_DO


def _tally(steps: Sequence[PlannedStep]) -> tuple[int, int, int]:
    """The number of changes that are not runs, of runs, and of either that are destructive."""
    changes = [c for s in steps if not isinstance(s, Skipped) for c in s.changes]
    runs = sum(change.action == "run" for change in changes)
    return len(changes) - runs, runs, sum(change.destructive for change in changes)


def overrides(project: Project) -> list[str]:
    return [f"--var {name} = {value(given)}" for name, given in project.overrides.items()]


def warnings(plan: Plan, *, saved: bool) -> list[str]:
    """`saved`: the plan is in a file, so it matters what it can be held to."""
    found = removals(plan.project, plan.removed)
    for step in [step for step in plan.steps if isinstance(step, Waiting)][:1]:
        found.append(
            f'Applied from a file, this stops before "{step.name}": '
            + (
                "it waits on every deploy, so apply without a file."
                if step.every_deploy
                else "a waiting step is planned once what it waits for exists."
            )
        )
    if broken := [step.name for step in plan.steps if isinstance(step, Skipped) and step.broken]:
        found.append(f"This leaves behind {listed(broken)}, and then exits with 1.")
    if saved and plan.checkout is None:
        found.append("Made outside git: only the files the compiler read are held to this plan.")
    if plan.checkout and plan.checkout.dirty:
        found.append(
            f"Made with uncommitted changes ({listed(plan.checkout.dirty, 5)}), "
            "so it cannot be run from a file."
        )
    if plan.checkout and plan.checkout.untracked:
        paths = sorted({path for held in plan.checkout.untracked.values() for path in held})
        found.append(f"Uploads files that are not in git: {listed(paths, 5)}.")
    return found


def removals(project: Project, removed: Sequence[Removed]) -> list[str]:
    found = [_removal(step, project.target) for step in removed]
    # Destroying a renamed step would take down what it goes on deploying under its new name.
    if only := [f"--only={step.name}" for step in removed if step.how != "renamed"]:
        flags = ["-c", project.config] * (project.config not in (YAML_NAME, TOML_NAME))
        flags += (f"--var={name}={text}" for name, text in project.overrides.items())
        found.append(
            f"Unless another step now deploys the same things, destroy that first. In the "
            f"project's folder, check out {removed[0].since[:12]} and run: "
            + shlex.join(["lely", "destroy", "-t", project.target, *flags, *only])
        )
    return found


def _removal(step: Removed, target: str) -> str:
    what = {
        "removed": "was removed",
        "renamed": f'was renamed to "{step.now}"',
        "replaced": f"now uses {step.now}",
        "untargeted": f"was taken out of target {target}",
    }[step.how]
    # Under its new name, a step finds again whatever it knows by its options.
    left = "whatever it keeps under the old name" if step.how == "renamed" else "what it deployed"
    return f'Step "{step.name}" ({step.uses}) {what}, so {left} would be left behind.'


def outputs(step: Planned | StepResult) -> dict[str, str]:
    shown = {name: value(data) for name, data in step.outputs.items()}
    return shown | dict.fromkeys(step.secret_outputs, MASK)


def gives(planned: Planned, taken: set[str]) -> list[str]:
    """Only what another step takes. The rest is in the plan file."""
    shown = outputs(planned)
    return [f"{name} = {shown[name]}" for name in sorted(shown) if name in taken]


def state(step: StepResult) -> str:
    if step.state == "listed":
        return ""
    return f"{STATE_MARKS.get(step.state, '–')} {STATES[step.state]}"


def takes(taken: Input) -> str:
    """The left side of `model_version = 14 ← model.version`."""
    option = taken.option.partition(".")[2] or taken.option
    if taken.state in ("linked", "pending"):
        return option
    return f"{option} = {MASK if taken.state == 'secret' else value(taken.value)}"


def programs(step: Step, planned: Planned | None) -> list[str]:
    """The command lines the step can start, but for those that a change spells out."""
    shown = {change.summary for change in planned.changes} if planned else set()
    lines = (shlex.join(argv) for argv in step.programs)
    return [line for line in lines if f"runs {line}" not in shown]


def shown_fields(change: Change) -> list[FieldChange]:
    """A replacement also records the values that stay as they are."""
    if change.action != "replace":
        return list(change.fields)
    return [f for f in change.fields if f.new == MASK or not same(f.old, f.new)]


def field_values(change: Change, field: FieldChange) -> str:
    old, new = (_side(side) for side in (field.old, field.new))
    if field.old is UNSET and change.action in ("create", "run"):
        return new
    if field.new is UNSET and change.action == "delete":
        return old
    return f"{old} → {new}"


def field_remark(field: FieldChange) -> str:
    if field.drift:
        return "drift: changed outside this project"
    if field.by_identity:
        return "whoever deploys"
    return "known after apply" if field.origin and field.new == field.origin else ""


def made(step: StepResult) -> list[str]:
    """The outputs of a step that has nothing to list."""
    if step.items:
        return []
    return [f"{name} = {text}" for name, text in outputs(step).items()]


def verdict(result: Result) -> str:
    if result.outcome != "done" and not result.steps:
        return result.outcome.capitalize()
    if result.kind == "status":
        items = [item for step in result.steps for item in step.items]
        deployed = f"{sum(item.deployed for item in items)} of {len(items)} deployed"
        return deployed + f" · failed: {listed(result.failed)}" * bool(result.failed)
    return f"{result.outcome.capitalize()} · {outcome(result)}"


def aftermath(result: Result) -> list[str]:
    return ["Nothing was rolled back."] if result.outcome != "done" and result.ran else []


def outcome(result: Result) -> str:
    lists = {
        "ran": result.ran,
        "failed": result.failed,
        "refused": result.refused,
        "never started": result.not_started,
    }
    parts = [f"{label}: {listed(names)}" for label, names in lists.items() if names]
    if result.kind == "verify" and not parts:
        return "the plan still holds"
    return " · ".join(parts) or NOTHING_TO_DO


def _side(side: object) -> str:
    return "(not set)" if side is UNSET else MASK if side == MASK else value(side)
