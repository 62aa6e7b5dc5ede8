"""A planned statement, and the guards that stand before and after it."""

from enum import IntEnum
from typing import Literal, TypeAlias

from lely.steps.tables.changes import Change
from lely_ir.base import Node
from lely_ir.plan import Action

Risk: TypeAlias = Literal["meta", "feature", "rewrite", "destructive"]


class Phase(IntEnum):
    """Every object's statements of one phase run before any of the next."""

    RENAME = 0
    UNLINK = 1
    SCHEMAS = 2
    OBJECTS = 3
    LINK = 4
    FINISH = 5
    DROP = 6
    HAND_OVER = 7


class NoRows(Node, frozen=True):
    """`sql` counts what is wrong, and must count nothing."""

    sql: str
    refusal: str


class Marked(Node, frozen=True):
    """The table or view still has this property, as it had when the plan was made."""

    name: str
    is_view: bool
    key: str
    value: str


class NoteVersion(Node, frozen=True):
    """Notes on `staging` which version of `table` it copies, if that is as it was planned from."""

    table: str
    staging: str
    digest: str


class Unwritten(Node, frozen=True):
    """Nobody has changed `table` since the version noted on `staging`."""

    table: str
    staging: str


class NothingSlipped(Node, frozen=True):
    """No write came between the noted version and the replacement. If one did, it is undone."""

    table: str
    staging: str


Guard: TypeAlias = NoRows | Marked | NoteVersion | Unwritten | NothingSlipped


class Statement(Node, frozen=True):
    """One statement on one object. Without `sql` it cannot be run, and `title` says why.

    `key` is the same in every plan that has the statement, so a run that stopped halfway plans
    again to a part of what was reviewed. `undo` and `notes` are no part of what is reviewed.
    `scans`: it reads every row, whatever its risk. `borrows`: it alters another object.
    `restorable`: the table's version is taken first, and RESTORE to that undoes it.
    `if_column`: it is skipped if the view lacks this column, which only its new query can tell.
    """

    object: str
    key: str
    title: str
    sql: str | None
    risk: Risk = "meta"
    action: Action = "update"
    phase: Phase = Phase.OBJECTS
    causes: tuple[Change, ...] = ()
    before: tuple[Guard, ...] = ()
    after: tuple[Guard, ...] = ()
    warnings: tuple[str, ...] = ()
    widens_access: str | None = None
    undo: str | None = None
    notes: tuple[str, ...] = ()
    scans: bool = False
    borrows: bool = False
    restorable: bool = False
    if_column: str | None = None

    @property
    def id(self) -> str:
        return f"{self.object}/{self.key}"

    @property
    def heavy(self) -> bool:
        return self.scans or self.risk in ("rewrite", "destructive")


def blocked(name: str, key: str, reason: str, *causes: Change) -> Statement:
    return Statement(name, f"blocked/{key}", reason, None, causes=causes)
