"""Orders the statements for a table that keeps its files. No I/O."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from lely.render.text import count
from lely.steps.tables import changes as c
from lely.steps.tables import (
    constraints,
    datatypes,
    ddl,
    keeping,
    properties,
    rewriting,
    seeds,
    tokens,
)
from lely.steps.tables.altering import Alter, counting, dotted
from lely.steps.tables.changes import Change, only
from lely.steps.tables.keeping import Kept
from lely.steps.tables.quoting import expression, full, word, words
from lely.steps.tables.statements import Guard, NoRows, Statement, blocked
from lely.steps.tables.surroundings import PROTECTED, Setting, Surroundings
from lely_ir.tables import Binding, Check, Constraint, Field, ForeignKey, Table


class InPlace:
    def __init__(self, want: Table, live: Table, changes: list[Change], setting: Setting) -> None:
        self._want, self._live, self._changes, self._setting = want, live, changes, setting
        self._alter, self._around = Alter(want), Surroundings(want, setting)
        self._added = only(c.AddColumn, changes)
        self._noted = _noted_backfills(live)
        new = {change.path[0].lower() for change in self._added if len(change.path) == 1}
        self._filled = [f for f in want.columns if f.using and f.name.lower() in new | self._noted]

    def statements(self) -> list[Statement]:
        want, live, changes, alter = self._want, self._live, self._changes, self._alter
        filled = datatypes.lower(column.name for column in self._filled)
        if filled and (hidden := rewriting.protection(live, self._setting.facts, but=filled)):
            return [blocked(want.name, "backfill", PROTECTED.format("backfilled", hidden))]
        lifted = self._lifted()
        dropped = [ch.constraint for ch in only(c.DropConstraint, changes)] + lifted
        added = [rule for rule in want.constraints if self._is_added(rule, lifted)]
        found = []
        kept = self._setting.kept
        noted = keeping.pending(live)
        if any(rule in kept.constraints for rule in added) or noted is not None:
            lost = replace(noted or Kept(), constraints=kept.constraints)
            if lost != noted and any(rule in kept.constraints for rule in lifted):
                found.append(self._around.note_to_restore(lost))
            noted = lost
        seeded = only(c.LoadSeed, changes) and properties.TO_SEED not in live.properties
        if only(c.DropColumn, changes) or seeded:
            found += self._around.backup(live)
        found += map(alter.of, only(c.Claim, changes))
        found += (alter.of(c.DropConstraint(rule)) for rule in dropped)
        found += self._switches()
        found += self._columns()
        settings: list[Change] = [
            *only(c.SetDefault, changes),
            *only(c.SetComment, changes),
            *(ch for ch in only(c.SetClustering, changes) if ch.was or not self._reclusters()),
            *(ch for ch in only(c.SetProperties, changes) if not _turns_on(ch)),
            *(ch for ch in only(c.SetMask, changes) if ch.path[0].lower() not in filled),
            *only(c.SetRowFilter, changes),
            *(ch for ch in only(c.SetTags, changes) if dotted(ch.path).lower() not in filled),
            # Late, so that a backfill can read them and nothing else still refers to them.
            *only(c.DropColumn, changes),
            *only(c.MoveColumn, changes),
        ]
        found += map(self._around.setting, settings)
        found += self._seed()
        found += (alter.of(ch) for ch in only(c.SetNullable, changes) if not ch.nullable)
        found += (alter.of(c.AddConstraint(rule)) for rule in added)
        return [*found, *self._around.access(live, changes, noted is not None)]

    def _lifted(self) -> list[Constraint]:
        """Constraints that stay, but are in the way for a while."""
        paths = [path for _, path in c.changed_paths(self._changes)]
        return [
            rule
            for rule in self._live.constraints
            if c.DropConstraint(rule) not in self._changes
            and (
                (isinstance(rule, Check) and any(constraints.uses(rule, path) for path in paths))
                or (isinstance(rule, ForeignKey) and rule.references in self._setting.unlinked)
            )
        ]

    def _is_added(self, rule: Constraint, lifted: list[Constraint]) -> bool:
        missing = c.AddConstraint(rule) in self._changes
        return missing or any(constraints.same_constraint(rule, other) for other in lifted)

    def _switches(self) -> Iterator[Statement]:
        changes, live = self._changes, self._live.properties
        new = [change.field for change in self._added]
        kinds = [f.type for _, f in datatypes.walk(new)]
        kinds += (change.now for change in only(c.ChangeType, changes))
        needed: dict[str, str] = {}
        mapped = any(isinstance(change, c.RenameColumn | c.DropColumn) for change in changes)
        if (mapped or ddl.needs_mapping(new)) and live.get(properties.MAPPING) != "id":
            needed[properties.MAPPING] = "name"
        if only(c.ChangeType, changes):
            needed[properties.WIDENING] = "true"
        needed |= properties.features_for(kinds, live)
        if any(change.now for change in only(c.SetDefault, changes)):
            needed[properties.DEFAULTS] = "supported"
        for change in filter(_turns_on, only(c.SetProperties, changes)):
            needed |= {key: value or "" for key, value in change.now.items()}
        for key, value in needed.items():
            if (declared := self._want.properties.get(key, value)) not in (value, "id"):
                reason = f"this change needs {key} to be {value}, and the spec says {declared}"
                yield blocked(self._want.name, key, reason)
            elif live.get(key) != value:
                yield self._alter.switch(key, value)

    def _columns(self) -> Iterator[Statement]:
        alter, changes = self._alter, self._changes
        renames = only(c.RenameColumn, changes)
        reshaping: list[Change] = [*renames, *only(c.ChangeType, changes)]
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
        names = datatypes.lower(column.name for column in self._filled)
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
        yield from (alter.of(ch) for ch in only(c.SetNullable, changes) if ch.nullable)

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
        return bool(clustered and only(c.LoadSeed, self._changes))

    def _seed(self) -> Iterator[Statement]:
        want, alter, seed = self._want, self._alter, self._want.seed
        is_new = properties.TO_SEED in self._live.properties
        for change in only(c.LoadSeed, self._changes):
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
