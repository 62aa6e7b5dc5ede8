"""A plan: the compiled project, where it was planned, and what each step would do."""

from typing import Literal, TypeAlias

from msgspec import UNSET

from lely_ir.base import Json, Node
from lely_ir.project import Project

Action: TypeAlias = Literal["create", "update", "delete", "replace", "run"]
Kind: TypeAlias = Literal["apply", "destroy"]


class FieldChange(Node, frozen=True):
    """One value a change sets. `old` or `new` is left out where the field is not set.

    `drift`: `old` was set outside this project.
    `origin`: the expression `new` comes from. Until that can be resolved, `new` equals it.
    `by_identity`: the value follows from who runs the step, not from the project.
    """

    path: str
    old: Json = UNSET
    new: Json = UNSET
    drift: bool = False
    origin: str | None = None
    by_identity: bool = False


class Change(Node, frozen=True):
    """`notes` are shown but not approved: they may move by themselves, as a table's size does."""

    key: str
    action: Action
    summary: str
    destructive: bool = False
    detail: tuple[str, ...] = ()
    fields: tuple[FieldChange, ...] = ()
    notes: tuple[str, ...] = ()


class Input(Node, frozen=True):
    """What an option takes from elsewhere. Only a `known` input has a value."""

    option: str
    source: str
    state: Literal["known", "secret", "pending", "linked"]
    value: Json = None


class Planned(Node, frozen=True):
    """`outputs` holds the named outputs and those another step takes; secrets by name only."""

    name: str
    inputs: tuple[Input, ...] = ()
    changes: tuple[Change, ...] = ()
    outputs: dict[str, Json] = {}
    secret_outputs: tuple[str, ...] = ()
    later: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    payload: Json = None
    view: str | None = None


class Ready(Planned, frozen=True, tag="ready"):
    pass


class Waiting(Planned, frozen=True, tag="waiting"):
    """`every_deploy`: it waits for something only a run produces, so it is never ready."""

    reason: str = ""
    every_deploy: bool = False


class Skipped(Node, frozen=True, tag="skipped"):
    """`broken`: a step it takes from could not be read, so a destroy leaves it behind."""

    name: str
    reason: str
    broken: bool = False


PlannedStep: TypeAlias = Ready | Waiting | Skipped


class Workspace(Node, frozen=True):
    """`id` tells apart workspaces that share one host, where the sign-in names one."""

    host: str
    user: str | None = None
    id: str | None = None


class Checkout(Node, frozen=True):
    """The git checkout a plan was made on. Paths start at the top of the repository.

    `content` is a digest of the checked-out files of `tree`, without lely's own outputs.
    `untracked` maps each step to the untracked files it would upload and their digests.
    `generated` are untracked files that planning itself writes, such as built wheels.
    """

    project: str
    tree: str
    content: str
    dirty: tuple[str, ...] = ()
    absent_submodules: tuple[str, ...] = ()
    untracked: dict[str, dict[str, str]] = {}
    generated: tuple[str, ...] = ()


class Removed(Node, frozen=True):
    """A step that ran for this target at the commit `since`, and that this plan cannot see.

    `now` is its new name if it was `renamed`, and its new plugin if it was `replaced`.
    """

    name: str
    uses: str
    how: Literal["removed", "renamed", "replaced", "untargeted"]
    since: str
    now: str | None = None


class Plan(Node, frozen=True):
    kind: Kind
    lely: str
    project: Project
    steps: tuple[PlannedStep, ...]
    workspace: Workspace | None = None
    checkout: Checkout | None = None
    removed: tuple[Removed, ...] = ()

    def changes(self) -> list[tuple[str, Change]]:
        """Every change that approving this plan approves, with its step's name."""
        return [(s.name, c) for s in self.steps if isinstance(s, Ready) for c in s.changes]
