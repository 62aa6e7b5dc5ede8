"""What can differ between a spec and a live object. A change does not say how to mend it.

A path names columns as the spec does, so it is the one that holds after the renames.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, TypeAlias, TypeVar

from lely.steps.tables.datatypes import Path
from lely_ir.base import Node
from lely_ir.tables import Binding, Constraint, DataType, Field, Labels


class Create(Node, frozen=True):
    pass


class Redefine(Node, frozen=True):
    """A view's query or a function's body, or anything else that only replacing it can set."""

    was: str


class Claim(Node, frozen=True):
    pass


class RenameTable(Node, frozen=True):
    was: str


class AddColumn(Node, frozen=True):
    path: Path
    field: Field


class RenameColumn(Node, frozen=True):
    path: Path
    was: str


class DropColumn(Node, frozen=True):
    path: Path


class ChangeType(Node, frozen=True):
    path: Path
    was: DataType
    now: DataType


class SetNullable(Node, frozen=True):
    path: Path
    nullable: bool


class SetComment(Node, frozen=True):
    """With an empty path, the object's own."""

    path: Path
    was: str | None
    now: str | None


class SetDefault(Node, frozen=True):
    path: Path
    was: str | None
    now: str | None


class SetGeneration(Node, frozen=True):
    path: Path
    what: Literal["identity", "generated"]


class MoveColumn(Node, frozen=True):
    name: str
    after: str | None


class SetClustering(Node, frozen=True):
    was: tuple[str, ...] | Literal["auto"]
    now: tuple[str, ...] | Literal["auto"]


class SetPartitioning(Node, frozen=True):
    was: tuple[str, ...]
    now: tuple[str, ...]


class SetProperties(Node, frozen=True):
    """Either all of `now` are set, or all are None and so removed. The same holds for tags."""

    was: Labels
    now: Labels


class SetTags(Node, frozen=True):
    path: Path
    was: Labels
    now: Labels


class AddConstraint(Node, frozen=True):
    constraint: Constraint


class DropConstraint(Node, frozen=True):
    constraint: Constraint


class SetMask(Node, frozen=True):
    path: Path
    was: Binding | None
    now: Binding | None


class SetRowFilter(Node, frozen=True):
    was: Binding | None
    now: Binding | None


class Grant(Node, frozen=True):
    principal: str
    privileges: tuple[str, ...]


class Revoke(Node, frozen=True):
    principal: str
    privileges: tuple[str, ...]


class SetOwner(Node, frozen=True):
    now: str


class LoadSeed(Node, frozen=True):
    digest: str


Change: TypeAlias = (
    Create
    | Redefine
    | Claim
    | RenameTable
    | AddColumn
    | RenameColumn
    | DropColumn
    | ChangeType
    | SetNullable
    | SetComment
    | SetDefault
    | SetGeneration
    | MoveColumn
    | SetClustering
    | SetPartitioning
    | SetProperties
    | SetTags
    | AddConstraint
    | DropConstraint
    | SetMask
    | SetRowFilter
    | Grant
    | Revoke
    | SetOwner
    | LoadSeed
)


def changed_paths(changes: Iterable[Change]) -> Iterator[tuple[Change, Path]]:
    """The columns that are renamed, retyped or dropped, each under the name it has now."""
    renames: dict[Path, str] = {}
    for change in changes:
        if isinstance(change, RenameColumn):
            renames[change.path] = change.was
        if isinstance(change, RenameColumn | ChangeType | DropColumn):
            path = change.path
            yield change, tuple(renames.get(path[: n + 1], part) for n, part in enumerate(path))


_Change = TypeVar("_Change")


def replaces_a_tag(change: Change) -> bool:
    """Whether a tag that is there goes, or gets another value."""
    return isinstance(change, SetTags) and any(was is not None for was in change.was.values())


def only(kind: type[_Change], changes: Sequence[Change]) -> list[_Change]:
    return [change for change in changes if isinstance(change, kind)]
