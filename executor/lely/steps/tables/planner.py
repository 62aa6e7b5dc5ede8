"""Turns one object's changes into ordered statements. No I/O.

Whatever statement a run stops after, planning again gives the ones that were left, word for
word. What could not be told from the object itself is noted on it first, in a property.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from lely.render.text import count
from lely.steps.tables import changes as c
from lely.steps.tables import datatypes, ddl, differ, keeping, properties, rewriting, seeds, tokens
from lely.steps.tables.altering import Alter, counting, dotted, function_exists
from lely.steps.tables.changes import Change
from lely.steps.tables.keeping import Kept
from lely.steps.tables.live import Facts
from lely.steps.tables.quoting import expression, full, word, words
from lely.steps.tables.statements import Guard, NoRows, Phase, Statement, blocked
from lely_ir.tables import (
    Binding,
    Check,
    Constraint,
    Field,
    ForeignKey,
    Function,
    Labels,
    Object,
    PrimaryKey,
    Table,
    View,
    kind_of,
)

_Change = TypeVar("_Change")
_PROTECTED = "it cannot be {}: {}, so whoever runs the plan may not see all of it"


@dataclass(frozen=True)
class Setting:
    """What the planner has to know beside the two objects.

    `staging` is the live table that has the name of this one's staging table.
    `unlinked` are the tables whose primary key goes for a while, or for good.
    `host` is the table or view that keeps a function's note, and `noted` says that it holds one.
    """

    kept: Kept = field(default_factory=Kept)
    facts: Facts = field(default_factory=Facts)
    staging: Table | View | None = None
    unlinked: frozenset[str] = frozenset()
    check_order: bool = False
    clone: bool = False
    backups: frozenset[str] = frozenset()
    host: str | None = None
    noted: bool = False


def statements(
    want: Object, live: Object | None, changes: list[Change], setting: Setting
) -> list[Statement]:
    planner = _Planner(want, setting)
    found = planner.created() if live is None else planner.changed(live, changes)
    return [s for s in found if s.sql is None] or found


def _only(kind: type[_Change], changes: Sequence[Change]) -> list[_Change]:
    return [change for change in changes if isinstance(change, kind)]


def _set(values: Labels) -> Labels:
    return {key: value for key, value in values.items() if value is not None}


class _Planner:
    def __init__(self, want: Object, setting: Setting) -> None:
        self._want, self._setting, self._alter = want, setting, Alter(want)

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
            made["properties"] = _set(want.properties) | {properties.MARKER: "true"} | noted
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
        setting = dataclasses.replace(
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
        if redefined := _only(c.Redefine, changes):
            return self._replaced(live, redefined[0], changes)
        first = [ch for ch in changes if not isinstance(ch, c.Grant | c.Revoke | c.SetOwner)]
        noted = bool(self._setting.host and self._setting.noted)
        noted = noted or keeping.pending(live) is not None
        return [*map(self._alter.of, first), *self.access(live, changes, noted)]

    def _replaced(self, live: Object, change: c.Redefine, changes: list[Change]) -> list[Statement]:
        want, kept = self._want, self._setting.kept
        to_restore = replace(kept, comment=None, properties={})
        made = self._as_made({properties.TO_RESTORE: to_restore.text()})
        widens = None
        if isinstance(want, Function) and not tokens.same_query(want.body, change.was):
            widens = "the masks and filters that call it may hide less"
        elif isinstance(want, View) and not tokens.same_query(want.query, change.was):
            widens = "its readers may see more rows or columns"
        warnings = ["it was not managed before, and is claimed"] * bool(_only(c.Claim, changes))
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
        new = {ch.principal for ch in _only(c.Grant, changes)}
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
        return [*[self.note_to_restore(to_restore)] * bool(noting), first, *rest]

    def access(self, live: Object, changes: list[Change], noted: bool) -> Iterator[Statement]:
        """The last statements: grants wait for the masks, and the owner for everything."""
        alter, kept = self._alter, self._setting.kept
        revokes = _only(c.Revoke, changes)
        yield from map(alter.of, revokes)
        had_all = {ch.principal for ch in revokes if "ALL PRIVILEGES" in ch.privileges}
        for grant in _only(c.Grant, changes):
            gains = f"{grant.principal} gains {', '.join(grant.privileges)}"
            statement = replace(alter.of(grant), widens_access=gains)
            # A schema's grants reach its tables, so they wait for the masks of all of those.
            waits = statement.phase == Phase.SCHEMAS and grant.principal not in had_all
            yield replace(statement, phase=Phase.HAND_OVER) if waits else statement
        owners = [
            replace(
                alter.of(change),
                widens_access=f"{change.now} gains full control",
                undo=f"ALTER {ddl.named(self._want)} OWNER TO "
                + (word(live.owner) if live.owner else "<the owner before>"),
            )
            for change in _only(c.SetOwner, changes)
        ]
        done = self.note_to_restore(None)
        if self._setting.host and kept.owner:
            owners = [replace(statement, phase=done.phase) for statement in owners]
        # The note holds the old owner, so it goes last, unless a new owner would lock us out.
        yield from [*owners, *[done] * noted] if kept.owner else [*[done] * noted, *owners]

    def _table(self, want: Table, live: Table, changes: list[Change]) -> list[Statement]:
        if stops := list(self._obstacles(want, live, changes)):
            return stops
        alter, staging = self._alter, self._setting.staging
        found = [alter.of(ch) for ch in changes if isinstance(ch, c.RenameTable)]
        if rewriting.is_needed(changes, live):
            return found + self._rewritten(want, live, changes)
        if staging and staging.properties.get(properties.STAGING_OF) == want.name:
            found.append(rewriting.drop_staging(want))
        return found + _InPlace(want, live, changes, self._setting).statements(self)

    def _obstacles(self, want: Table, live: Table, changes: list[Change]) -> Iterator[Statement]:
        name, present = want.name, datatypes.by_name(live.columns)
        for column in want.columns if want.governed else ():
            if column.name.lower() not in present:
                yield blocked(name, column.name, f"it has no column {column.name}")
        for generation in _only(c.SetGeneration, changes):
            at = dotted(generation.path)
            reason = f"`{generation.what}` of {at} can only be set when a table is created"
            yield blocked(name, f"{generation.what}/{at}", reason, generation)
        for change, path in rewriting.changed_paths(changes):
            key = f"{type(change).__name__}/{dotted(path)}"
            readers = [c.name for c in live.columns if tokens.mentions(c.generated or "", path)]
            checks = [
                rule.name
                for rule in self._setting.kept.constraints
                if isinstance(rule, Check) and keeping.uses(rule, path)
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
        first = self.backup(live)
        for change in _only(c.SetClustering, changes):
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
            first.insert(0, self.note_to_restore(lost))
        features = {k: v for k, v in live.properties.items() if k.startswith(properties.FEATURE)}
        rest = self._from(replace(result, properties=result.properties | features))
        return first + rewrite.statements(result, setting.facts) + rest

    def note_to_restore(self, lost: Kept | None) -> Statement:
        """With None, removes the note."""
        title = "note what has to be put back" if lost else "note that all is put back"
        text, name = lost.text() if lost else None, self._want.name
        host = self._setting.host
        if host == name + properties.NOTE_VIEW:
            view = View(host, query="SELECT 1 AS note", properties={properties.TO_RESTORE: text})
            sql = ddl.create(view) if lost else f"DROP VIEW IF EXISTS {full(host)}"
            return self._alter.statement("note" if lost else "drop_note", title, sql)
        if host:
            lent = Alter(Table(host)).note(properties.FOR_FUNCTION + name, text, title)
            return replace(lent, object=name, borrows=True)
        phase = Phase.UNLINK if lost else Phase.FINISH
        return self._alter.note(properties.TO_RESTORE, text, title, phase=phase)

    def backup(self, live: Table) -> list[Statement]:
        want, setting = self._want, self._setting
        name = want.name + rewriting.BACKUP + keeping.fingerprint(want)[:8]
        if not setting.clone or name in setting.backups:
            return []
        if hidden := rewriting.protection(live, setting.facts):
            return [blocked(want.name, "clone", _PROTECTED.format("cloned", hidden))]
        # A clone inherits the marker, and would be dropped as an orphan.
        sql = (
            f"CREATE TABLE {full(name)} SHALLOW CLONE {full(want.name)} "
            f"TBLPROPERTIES ('{properties.MARKER}' = 'false')"
        )
        title, undo = f"keep a shallow clone as {name}", f"DROP TABLE {full(name)}"
        return [self._alter.statement("clone", title, sql, action="create", undo=undo)]


class _InPlace:
    """The statements for a table that keeps its files."""

    def __init__(self, want: Table, live: Table, changes: list[Change], setting: Setting) -> None:
        self._want, self._live, self._changes, self._setting = want, live, changes, setting
        self._alter = Alter(want)
        self._added = _only(c.AddColumn, changes)
        self._noted = _noted_backfills(live)
        new = {change.path[0].lower() for change in self._added if len(change.path) == 1}
        self._filled = [f for f in want.columns if f.using and f.name.lower() in new | self._noted]

    def statements(self, planner: _Planner) -> list[Statement]:
        want, live, changes, alter = self._want, self._live, self._changes, self._alter
        filled = keeping.lower(column.name for column in self._filled)
        if filled and (hidden := rewriting.protection(live, self._setting.facts, but=filled)):
            return [blocked(want.name, "backfill", _PROTECTED.format("backfilled", hidden))]
        lifted = self._lifted()
        dropped = [ch.constraint for ch in _only(c.DropConstraint, changes)] + lifted
        added = [rule for rule in want.constraints if self._is_added(rule, lifted)]
        found = []
        kept = self._setting.kept
        noted = keeping.pending(live)
        if any(rule in kept.constraints for rule in added) or noted is not None:
            lost = replace(noted or Kept(), constraints=kept.constraints)
            if lost != noted and any(rule in kept.constraints for rule in lifted):
                found.append(planner.note_to_restore(lost))
            noted = lost
        seeded = _only(c.LoadSeed, changes) and properties.TO_SEED not in live.properties
        if _only(c.DropColumn, changes) or seeded:
            found += planner.backup(live)
        found += map(alter.of, _only(c.Claim, changes))
        found += (alter.of(c.DropConstraint(rule)) for rule in dropped)
        found += self._switches()
        found += self._columns()
        settings: list[Change] = [
            *_only(c.SetDefault, changes),
            *_only(c.SetComment, changes),
            *(ch for ch in _only(c.SetClustering, changes) if ch.was or not self._reclusters()),
            *(ch for ch in _only(c.SetProperties, changes) if not _turns_on(ch)),
            *(ch for ch in _only(c.SetMask, changes) if ch.path[0].lower() not in filled),
            *_only(c.SetRowFilter, changes),
            *(ch for ch in _only(c.SetTags, changes) if dotted(ch.path).lower() not in filled),
            # Late, so that a backfill can read them and nothing else still refers to them.
            *_only(c.DropColumn, changes),
            *_only(c.MoveColumn, changes),
        ]
        found += map(self._setting_statement, settings)
        found += self._seed()
        found += (alter.of(ch) for ch in _only(c.SetNullable, changes) if not ch.nullable)
        found += (alter.of(c.AddConstraint(rule)) for rule in added)
        return [*found, *planner.access(live, changes, noted is not None)]

    def _setting_statement(self, change: Change) -> Statement:
        """Policies pick tables and columns by their tags, so a tag that goes can unmask."""
        statement = self._alter.of(change)
        hiding = [policy.name for policy in self._setting.facts.policies or () if policy.hides_data]
        if hiding and isinstance(change, c.SetTags) and _set(change.was):
            widens = f"policy {', '.join(hiding)} may no longer hide what the old tag marked"
            return replace(statement, risk="destructive", widens_access=widens, notes=())
        return statement

    def _lifted(self) -> list[Constraint]:
        """Constraints that stay, but are in the way for a while."""
        paths = [path for _, path in rewriting.changed_paths(self._changes)]
        return [
            rule
            for rule in self._live.constraints
            if c.DropConstraint(rule) not in self._changes
            and (
                (isinstance(rule, Check) and any(keeping.uses(rule, path) for path in paths))
                or (isinstance(rule, ForeignKey) and rule.references in self._setting.unlinked)
            )
        ]

    def _is_added(self, rule: Constraint, lifted: list[Constraint]) -> bool:
        missing = c.AddConstraint(rule) in self._changes
        return missing or any(keeping.same_constraint(rule, other) for other in lifted)

    def _switches(self) -> Iterator[Statement]:
        changes, live = self._changes, self._live.properties
        new = [change.field for change in self._added]
        kinds = [f.type for _, f in datatypes.walk(new)]
        kinds += (change.now for change in _only(c.ChangeType, changes))
        needed: dict[str, str] = {}
        mapped = any(isinstance(change, c.RenameColumn | c.DropColumn) for change in changes)
        if (mapped or ddl.needs_mapping(new)) and live.get(properties.MAPPING) != "id":
            needed[properties.MAPPING] = "name"
        if _only(c.ChangeType, changes):
            needed[properties.WIDENING] = "true"
        needed |= properties.features_for(kinds, live)
        if any(change.now for change in _only(c.SetDefault, changes)):
            needed[properties.DEFAULTS] = "supported"
        for change in filter(_turns_on, _only(c.SetProperties, changes)):
            needed |= {key: value or "" for key, value in change.now.items()}
        for key, value in needed.items():
            if (declared := self._want.properties.get(key, value)) not in (value, "id"):
                reason = f"this change needs {key} to be {value}, and the spec says {declared}"
                yield blocked(self._want.name, key, reason)
            elif live.get(key) != value:
                yield self._alter.switch(key, value)

    def _columns(self) -> Iterator[Statement]:
        alter, changes = self._alter, self._changes
        renames = _only(c.RenameColumn, changes)
        reshaping: list[Change] = [*renames, *_only(c.ChangeType, changes)]
        # `using` may call a column by its old name, and then has to run before the rename.
        early = any(
            tokens.mentions(column.using or "", (*rename.path[:-1], rename.was))
            for column in self._filled
            for rename in renames
        )
        # Nested fields have a statement of their own, since their parents may be renamed first.
        top = [change for change in self._added if len(change.path) == 1]
        nested = [change for change in self._added if len(change.path) > 1]
        yield from map(alter.of, [] if early else reshaping)
        names = keeping.lower(column.name for column in self._filled)
        if not self._noted.issuperset(names):
            value = msgspec.json.encode(names).decode()
            yield alter.note(properties.TO_BACKFILL, value, "note which columns are to be filled")
        if top:
            yield alter.add_columns(top, warnings=tuple(self._unfilled(top)))
        for change in changes:
            if isinstance(change, c.SetMask | c.SetTags) and dotted(change.path).lower() in names:
                yield alter.of(change)
        yield from map(self._backfill, self._filled)
        if names or properties.TO_BACKFILL in self._live.properties:
            yield alter.note(properties.TO_BACKFILL, None, "note that the columns are filled")
        yield from map(alter.of, reshaping if early else [])
        if nested:
            yield replace(alter.add_columns(nested), key="add_fields")
        yield from (alter.of(ch) for ch in _only(c.SetNullable, changes) if ch.nullable)

    def _unfilled(self, added: list[c.AddColumn]) -> Iterator[str]:
        for change in added:
            if not (change.field.nullable or change.field.using or self._want.seed):
                yield f"{change.field.name} is NOT NULL without `using`: the table must be empty"

    def _backfill(self, column: Field) -> Statement:
        table, name = self._want.name, word(column.name)
        value = expression(column.using or "")
        guards: tuple[Guard, ...] = ()
        if isinstance(mask := column.mask, Binding):
            # Behind a mask, `IS NULL` could pick no rows, or rows that hold values.
            kind, more = (
                datatypes.written(column.type),
                "".join(f", {word(n)}" for n in mask.columns),
            )
            hidden = " OR ".join(
                f"NOT ({full(mask.function)}({probe}{more}) <=> {probe})"
                for probe in (f"CAST(NULL AS {kind})", f"CAST(({value}) AS {kind})")
            )
            refusal = f"the mask hides {column.name} from this identity, which so cannot fill it"
            guards = (counting(table, hidden, refusal),)
        return self._alter.statement(
            f"backfill/{column.name}",
            f"fill {column.name} where it is NULL",
            f"UPDATE {full(table)} SET {name} = {value} WHERE {name} IS NULL",
            risk="rewrite",
            before=guards,
            restorable=True,
        )

    def _reclusters(self) -> bool:
        """INSERT OVERWRITE clears the clustering keys in Delta 4.0, so they follow a seed."""
        clustered = self._want.cluster_by or self._want.cluster_auto
        return bool(clustered and _only(c.LoadSeed, self._changes))

    def _seed(self) -> Iterator[Statement]:
        want, alter, seed = self._want, self._alter, self._want.seed
        is_new = properties.TO_SEED in self._live.properties
        for change in _only(c.LoadSeed, self._changes):
            assert seed
            verb = "load" if is_new else "replace every row with"
            rows, columns = seeds.values(want, seed), words(seed.columns)
            others = f"SELECT {columns} FROM {full(want.name)} EXCEPT ALL SELECT * FROM ({rows})"
            refusal = (
                "the new table holds rows that are not the seed's; to overwrite them, unset its "
                f"property {properties.TO_SEED} and plan again"
            )
            yield alter.statement(
                "seed",
                f"{verb} the seed's {count(len(seed.rows), 'row')}",
                f"INSERT OVERWRITE {full(want.name)} ({columns}) {rows}",
                change,
                risk="rewrite" if is_new else "destructive",
                before=(NoRows(f"SELECT count(*) FROM ({others})", refusal),) * is_new,
                restorable=True,
            )
            if self._reclusters():
                keys = c.SetClustering((), "auto" if want.cluster_auto else want.cluster_by)
                yield replace(alter.of(keys), key="recluster")
            yield alter.note(properties.SEED, change.digest, "note which seed it holds")
        if is_new:
            yield alter.note(properties.TO_SEED, None, "note that the first seed is loaded")


def _turns_on(change: c.SetProperties) -> bool:
    return all(
        properties.is_switch(key) and value not in (None, "false", "none")
        for key, value in change.now.items()
    )


def _noted_backfills(live: Table) -> set[str]:
    try:
        return msgspec.json.decode(
            live.properties.get(properties.TO_BACKFILL) or "[]", type=set[str]
        )
    except msgspec.DecodeError:
        return set()
