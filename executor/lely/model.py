"""What a step answers with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, Union

from lely.secrets import Secret
from lely_ir.plan import Action, FieldChange
from lely_ir.project import Known

__all__ = [
    "Action",
    "Change",
    "FieldChange",
    "Item",
    "Json",
    "Known",
    "Linked",
    "Output",
    "Outputs",
    "Overview",
    "Secret",
    "Skip",
    "StepPlan",
    "Value",
    "Withheld",
]

Json: TypeAlias = Union[bool, int, float, str, Sequence["Json"], Mapping[str, "Json"], None]  # noqa: UP007


@dataclass(frozen=True, slots=True)
class Withheld:
    """An output the step cannot give. A step that takes it fails, with this reason."""

    reason: str


Value: TypeAlias = Json | Secret | Withheld
Outputs: TypeAlias = Mapping[str, Value]


def _as_tuples(instance: object, *names: str) -> None:
    """Takes a list for a tuple, and a string for one line."""
    for name in names:
        value = getattr(instance, name)
        if isinstance(value, str):
            object.__setattr__(instance, name, (value,))
        elif isinstance(value, list):
            object.__setattr__(instance, name, tuple(value))


@dataclass(frozen=True, slots=True)
class Output:
    """Something a step gives, and when it is known. `<part>` in a name matches any one part."""

    name: str
    known: Known = "plan"
    doc: str = ""


@dataclass(frozen=True, slots=True)
class Change:
    """`key` is the change's identity across plans. A delete or a replace is always destructive.

    Everything but `notes` is what a reviewer approves, and must read the same when it runs.
    """

    key: str
    action: Action
    summary: str
    destructive: bool = False
    detail: Sequence[str] = ()
    fields: Sequence[FieldChange] = ()
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        _as_tuples(self, "detail", "fields", "notes")
        if self.action in ("delete", "replace"):
            object.__setattr__(self, "destructive", True)


@dataclass(frozen=True, slots=True)
class StepPlan:
    """`later` names outputs that exist only after apply; `waiting` says why there is no plan."""

    changes: Sequence[Change] = ()
    outputs: Outputs = field(default_factory=dict)
    later: Sequence[str] = ()
    waiting: str | None = None
    notes: Sequence[str] = ()
    payload: Any = None
    view: str | None = None

    def __post_init__(self) -> None:
        _as_tuples(self, "changes", "later", "notes")

    @property
    def empty(self) -> bool:
        return not self.changes

    @property
    def destructive(self) -> bool:
        return any(change.destructive for change in self.changes)


@dataclass(frozen=True, slots=True)
class Item:
    """One line of an overview."""

    kind: str
    key: str
    name: str
    deployed: bool
    id: str | None = None
    url: str | None = None


@dataclass(frozen=True, slots=True)
class Overview:
    """What exists because of a step."""

    items: Sequence[Item] = ()
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        _as_tuples(self, "items", "notes")


@dataclass(frozen=True, slots=True)
class Skip:
    """The answer of a step that has nothing to list or to destroy."""

    reason: str


@dataclass(frozen=True, slots=True)
class Linked:
    """A step above, named by an option of this type."""

    name: str
    uses: str
    options: Any
    outputs: Outputs = field(default_factory=dict)
    later: Sequence[str] = ()
    compiled: Any = None

    def __post_init__(self) -> None:
        _as_tuples(self, "later")
