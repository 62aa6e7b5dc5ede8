"""A plan for the tables, as values."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from lely.steps.tables import keeping
from lely.steps.tables.changes import Change
from lely.steps.tables.keeping import Kept
from lely.steps.tables.live import Facts, Live
from lely.steps.tables.statements import Statement
from lely_ir.tables import (
    Desired,
    Object,
    View,
)


@dataclass(frozen=True)
class Choices:
    select: Sequence[str] = ()
    clone: bool = False
    check_order: bool = False


@dataclass(frozen=True)
class Diff:
    """One spec against its object. `want` is the spec with all that it leaves alone, `kept`."""

    spec: Object
    want: Object
    live: Object | None
    kept: Kept
    changes: list[Change]


@dataclass
class Migration:
    """A plan for the tables. `statements` are in the order in which they run.

    `waiting` names what another tool has yet to create; there is no plan until it has.
    `levels` gives each object's depth among those it needs: one level's objects are independent.
    """

    desired: Desired
    live: Live
    diffs: list[Diff] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    levels: dict[str, int] = field(default_factory=dict)
    waiting: list[str] = field(default_factory=list)
    unmanaged: list[str] = field(default_factory=list)
    orphaned: list[str] = field(default_factory=list)
    owned: dict[str, str] = field(default_factory=dict)

    def fingerprints(self) -> dict[str, str]:
        """Per live object, a digest of all that no statement accounts for."""
        found = {}
        for diff in self.diffs:
            if diff.live is not None:
                # Replacing a view can bring comments of its sources, by nobody else's doing.
                kept = replace(diff.kept, comments={}) if isinstance(diff.live, View) else diff.kept
                found[diff.spec.name] = keeping.fingerprint(kept)
                policies = self.live.facts.get(diff.live.name, Facts()).policies
                if policies is not None:
                    found[f"the policies of {diff.spec.name}"] = keeping.fingerprint(
                        [(p.name, p.type) for p in policies]
                    )
        return found
