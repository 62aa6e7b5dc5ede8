"""A plan for the tables, as values."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from lely.steps.tables import keeping
from lely.steps.tables.changes import Change
from lely.steps.tables.keeping import Kept
from lely.steps.tables.live import Facts, Live
from lely.steps.tables.statements import Statement
from lely_ir.tables import Desired, Object, View


class Choices(msgspec.Struct, frozen=True):
    select: Sequence[str] = ()
    clone: bool = False
    check_order: bool = False


class Diff(msgspec.Struct, frozen=True):
    """One spec against its object. `want` is the spec with all that it leaves alone, `kept`."""

    spec: Object
    want: Object
    live: Object | None
    kept: Kept
    changes: list[Change]


class Migration(msgspec.Struct):
    """A plan for the tables. `statements` are in the order in which they run.

    `waiting` names what another tool has yet to create; there is no plan until it has.
    `levels` gives each object's depth among those it needs: one level's objects are independent.
    """

    desired: Desired
    live: Live
    diffs: list[Diff] = []
    statements: list[Statement] = []
    levels: dict[str, int] = {}
    waiting: list[str] = []
    unmanaged: list[str] = []
    orphaned: list[str] = []
    owned: dict[str, str] = {}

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
