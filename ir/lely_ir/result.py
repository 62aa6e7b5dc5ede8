"""What a run did, and what a status found."""

from typing import Literal, TypeAlias

from lely_ir.base import Json, Node
from lely_ir.plan import Change, Workspace

Command: TypeAlias = Literal["apply", "destroy", "status", "verify", "plan", "check"]
Outcome: TypeAlias = Literal["done", "failed", "refused"]
#: Why a run was refused, where a pipeline may act on that: it needs `--allow-destructive`, a
#: step is waiting, or the plan is stale, unreadable or cannot be carried out.
Cause: TypeAlias = Literal["destructive", "waiting", "unusable"]
State: TypeAlias = Literal[
    "ran", "unchanged", "listed", "skipped", "passed_over", "failed", "refused", "not_started"
]


class Item(Node, frozen=True):
    kind: str
    key: str
    name: str
    deployed: bool
    id: str | None = None
    url: str | None = None


class StepResult(Node, frozen=True):
    """`message` is why the step was skipped, failed or was refused."""

    name: str
    uses: str
    state: State
    message: str | None = None
    changes: tuple[Change, ...] = ()
    outputs: dict[str, Json] = {}
    secret_outputs: tuple[str, ...] = ()
    items: tuple[Item, ...] = ()
    notes: tuple[str, ...] = ()
    cause: Cause | None = None


class Result(Node, frozen=True, omit_defaults=False):
    """The record of one command. One that stopped early has an outcome and no steps.

    `plan` is the plan's digest, and `resume` the command that finishes a failed run.
    """

    kind: Command
    outcome: Outcome
    message: str | None = None
    target: str | None = None
    workspace: Workspace | None = None
    plan: str | None = None
    ran: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()
    not_started: tuple[str, ...] = ()
    steps: tuple[StepResult, ...] = ()
    resume: str | None = None
    cause: Cause | None = None
