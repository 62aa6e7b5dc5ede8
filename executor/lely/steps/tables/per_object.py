"""Turns one object's changes into ordered statements. No I/O.

Whatever statement a run stops after, planning again gives the ones that were left, word for
word. What could not be told from the object itself is noted on it first, in a property.
"""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from lely.steps.tables import changes as c
from lely.steps.tables import (
    constraints,
    datatypes,
    ddl,
    differ,
    keeping,
    properties,
    rewriting,
    tokens,
)
from lely.steps.tables.altering import Alter, dotted, function_exists
from lely.steps.tables.changes import Change, only
from lely.steps.tables.in_place import InPlace
from lely.steps.tables.keeping import Kept
from lely.steps.tables.live import Facts
from lely.steps.tables.properties import with_value
from lely.steps.tables.statements import Guard, Phase, Statement, blocked
from lely.steps.tables.surroundings import Setting, Surroundings
from lely_ir.tables import (
    Check,
    ForeignKey,
    Function,
    Labels,
    Object,
    PrimaryKey,
    Table,
    View,
    kind_of,
)


def statements(
    want: Object, live: Object | None, changes: list[Change], setting: Setting
) -> list[Statement]:
    planner = _Planner(want, setting)
    found = planner.created() if live is None else planner.changed(live, changes)
    return [s for s in found if s.sql is None] or found


class _Planner:
    def __init__(self, want: Object, setting: Setting) -> None:
        self._want, self._setting, self._alter = want, setting, Alter(want)
        self._around = Surroundings(want, setting)

    def created(self) -> list[Statement]:
        want = self._want
        made = self._as_made({})
        guards: tuple[Guard, ...] = ()
        if isinstance(made, Table):
            guards = function_exists(made.row_filter, *(column.mask for column in made.columns))
        first = self._alter.statement(
            "create",
            f"create the {kind_of(want)}",
            ddl.create(made),
            c.Create(),
            action="create",
            before=guards,
            undo=f"DROP {ddl.named(want)}",
        )
        return [first, *self._from(made)]

    def _as_made(self, noted: Labels) -> Object:
        """The object just after the statement that creates or replaces it."""
        want = self._want
        made: dict[str, Any] = {"owner": None, "grants": {}, "tags": {}}
        if isinstance(want, Table | View):
            made["properties"] = with_value(want.properties) | {properties.MARKER: "true"} | noted
        if isinstance(want, View):
            made["columns"] = ()
        if isinstance(want, Table):
            made["columns"] = tuple(replace(column, tags={}) for column in want.columns)
            made["constraints"] = tuple(k for k in want.constraints if isinstance(k, PrimaryKey))
            made["partitioned_by"] = want.partitioned_by or ()
            if ddl.needs_mapping(want.columns):
                made["properties"].setdefault(properties.MAPPING, "name")
            if any(column.default for column in want.columns):
                made["properties"][properties.DEFAULTS] = "supported"
            if want.seed:
                made["properties"][properties.TO_SEED] = "true"
        return replace(want, **made)

    def _from(self, state: Object) -> list[Statement]:
        """What is left to do once the object is in a state that the plan itself brings about."""
        changes = differ.diff(self._want, state, check_order=self._setting.check_order)
        setting = replace(
            self._setting,
            facts=Facts(),
            staging=None,
            unlinked=frozenset(),
            clone=False,
            noted=True,
        )
        return _Planner(self._want, setting).changed(state, changes)

    def changed(self, live: Object, changes: list[Change]) -> list[Statement]:
        want = self._want
        if isinstance(want, Table) and isinstance(live, Table):
            return self._table(want, live, changes)
        if redefined := only(c.Redefine, changes):
            return self._replaced(live, redefined[0], changes)
        first = [ch for ch in changes if not isinstance(ch, c.Grant | c.Revoke | c.SetOwner)]
        noted = bool(self._setting.host and self._setting.noted)
        noted = noted or keeping.pending(live) is not None
        return [*map(self._around.setting, first), *self._around.access(live, changes, noted)]

    def _replaced(self, live: Object, change: c.Redefine, changes: list[Change]) -> list[Statement]:
        want, kept = self._want, self._setting.kept
        to_restore = replace(kept, comment=None, properties={})
        made = self._as_made({properties.TO_RESTORE: to_restore.text()})
        widens = None
        if isinstance(want, Function) and not tokens.same_query(want.body, change.was):
            widens = "the masks and filters that call it may hide less"
        elif isinstance(want, View) and not tokens.same_query(want.query, change.was):
            widens = "its readers may see more rows or columns"
        warnings = ["it was not managed before, and is claimed"] * bool(only(c.Claim, changes))
        before = live
        if isinstance(live, View):
            marker = {k: v for k, v in live.properties.items() if k == properties.MARKER}
            before = replace(live, properties=properties.visible(live.properties) | marker)
        first = self._alter.statement(
            "replace",
            f"replace the {kind_of(want)}; its grants, tags and owner are put back",
            ddl.create(made, again=True),
            change,
            warnings=(*warnings, f"it is now: {change.was.strip()}"),
            widens_access=widens,
            undo=ddl.create(before, again=True),
        )
        # Putting back what the object had widens nothing.
        new = {ch.principal for ch in only(c.Grant, changes)}
        rest = [
            s
            if any(
                (isinstance(cause, c.Grant) and cause.principal in new)
                or (isinstance(cause, c.SetOwner) and cause in changes)
                for cause in s.causes
            )
            else replace(s, widens_access=None)
            for s in self._from(made)
        ]
        noting = self._setting.host and not self._setting.noted
        return [*[self._around.note_to_restore(to_restore)] * bool(noting), first, *rest]

    def _table(self, want: Table, live: Table, changes: list[Change]) -> list[Statement]:
        if stops := list(self._obstacles(want, live, changes)):
            return stops
        alter, staging = self._alter, self._setting.staging
        found = [alter.of(ch) for ch in changes if isinstance(ch, c.RenameTable)]
        if rewriting.is_needed(changes, live):
            return found + self._rewritten(want, live, changes)
        if staging and staging.properties.get(properties.STAGING_OF) == want.name:
            found.append(rewriting.drop_staging(want))
        return found + InPlace(want, live, changes, self._setting).statements()

    def _obstacles(self, want: Table, live: Table, changes: list[Change]) -> Iterator[Statement]:
        name, present = want.name, datatypes.by_name(live.columns)
        for column in want.columns if want.governed else ():
            if column.name.lower() not in present:
                yield blocked(name, column.name, f"it has no column {column.name}")
        for generation in only(c.SetGeneration, changes):
            at = dotted(generation.path)
            reason = f"`{generation.what}` of {at} can only be set when a table is created"
            yield blocked(name, f"{generation.what}/{at}", reason, generation)
        for change, path in c.changed_paths(changes):
            key = f"{type(change).__name__}/{dotted(path)}"
            readers = [c.name for c in live.columns if tokens.mentions(c.generated or "", path)]
            checks = [
                rule.name
                for rule in self._setting.kept.constraints
                if isinstance(rule, Check) and constraints.uses(rule, path)
            ]
            if readers:
                reason = f"{dotted(path)} cannot change: column {readers[0]} is generated from it"
                yield blocked(name, key, reason, change)
            elif checks and not isinstance(change, c.ChangeType):
                reason = (
                    f"constraint {checks[0]} reads {dotted(path)} and is not in the spec; "
                    "declare it as it is to be, or remove it with `expression: null`"
                )
                yield blocked(name, key, reason, change)

    def _rewritten(self, want: Table, live: Table, changes: list[Change]) -> list[Statement]:
        setting, alter = self._setting, self._alter
        rewrite = rewriting.Rewrite(want, live, changes)
        reasons = list(dict.fromkeys(rewrite.obstacles(setting.facts)))
        if setting.staging and setting.staging.properties.get(properties.STAGING_OF) != want.name:
            reasons.append(f"{setting.staging.name} is in the way; look at it, then drop it")
        if reasons:
            reason = "it needs a rewrite, and cannot have one: " + "; ".join(reasons)
            return [blocked(want.name, "rewrite", reason, *changes)]
        kept = setting.kept
        lost = Kept(
            constraints=kept.constraints, column_tags=kept.column_tags, comments=kept.comments
        )
        result = rewrite.result({properties.TO_RESTORE: replace(lost, swapped=True).text()})
        first = self._around.backup(live)
        for change in only(c.SetClustering, changes):
            if result.partitioned_by:
                first.append(alter.of(change))
        # A key that points at the table would keep it, or another one, from being replaced.
        first += [
            alter.of(c.DropConstraint(rule))
            for rule in live.constraints
            if isinstance(rule, ForeignKey) and rule.references in setting.unlinked
        ]
        noting = any(s.phase == Phase.UNLINK for s in first) and lost.constraints
        if noting and replace(keeping.pending(live) or Kept(), swapped=False) != lost:
            first.insert(0, self._around.note_to_restore(lost))
        features = {k: v for k, v in live.properties.items() if k.startswith(properties.FEATURE)}
        rest = self._from(replace(result, properties=result.properties | features))
        return first + rewrite.statements(result, setting.facts) + rest
