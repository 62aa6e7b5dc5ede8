"""Plans a rewrite: copy the rows aside in their new shape, check them, and swap. No I/O."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from lely.steps.tables import (
    casts,
    constraints,
    datatypes,
    ddl,
    differ,
    keeping,
    properties,
    tokens,
)
from lely.steps.tables import changes as c
from lely.steps.tables.altering import Alter, counting, dotted
from lely.steps.tables.changes import Change
from lely.steps.tables.live import Facts
from lely.steps.tables.quoting import expression, full, rows_about, word
from lely.steps.tables.statements import (
    Guard,
    NoRows,
    NoteVersion,
    NothingSlipped,
    Statement,
    Unwritten,
)
from lely_ir.tables import Check, Field, Labels, PrimaryKey, Struct, Table

STAGING = "__deltaplan_rewrite"
BACKUP = "__deltaplan_backup_"


def converts(change: Change) -> bool:
    return isinstance(change, c.ChangeType) and not datatypes.widens(change.was, change.now)


def is_needed(changes: Iterable[Change], live: Table) -> bool:
    partitions = datatypes.lower(live.partitioned_by or ())
    return any(
        converts(change)
        or isinstance(change, c.SetPartitioning)
        # Delta neither widens nor drops a partition column in place.
        or (
            isinstance(change, c.ChangeType | c.DropColumn) and change.path[0].lower() in partitions
        )
        for change in changes
    )


def protection(live: Table, facts: Facts, but: Iterable[str] = ()) -> str | None:
    """Why whoever runs the plan may not see all of the table. `but` names masks to overlook."""
    if masked := [c.name for c in live.columns if c.mask and c.name.lower() not in but]:
        return f"its column {masked[0]} has a mask"
    if live.row_filter:
        return "it has a row filter"
    hiding = (f"policy {p.name} applies to it" for p in facts.policies or () if p.hides_data)
    return next(hiding, None)


def definition_digest(table: Table) -> str:
    """What the Delta log holds of a table, and replacing it would overwrite."""
    columns = [
        (f.name, datatypes.written(f.type, whole=True), f.nullable, f.comment, bool(f.default))
        for f in table.columns
    ]
    chosen = {key.lower(): value for key, value in properties.visible(table.properties).items()}
    checks = [rule.name for rule in table.constraints if isinstance(rule, Check)]
    return keeping.fingerprint([columns, chosen, checks])


def _unprotected(table: str) -> tuple[Guard, ...]:
    """Masks and filters are kept outside the Delta log, so its versions do not show them."""
    return tuple(
        NoRows(
            f"SELECT count(*) {rows_about(table, view)}",
            f"it has been given a {what} since the plan was made",
        )
        for view, what in (("column_masks", "mask"), ("row_filters", "row filter"))
    )


def drop_staging(table: Table) -> Statement:
    staging = table.name + STAGING
    return Alter(table).statement(
        "drop_staging",
        "drop the staging table",
        f"DROP TABLE IF EXISTS {full(staging)}",
        before=(NothingSlipped(table.name, staging),),
        undo=f"UNDROP TABLE {full(staging)}",
    )


class Rewrite(msgspec.Struct, frozen=True):
    want: Table
    live: Table
    changes: list[Change]

    def obstacles(self, facts: Facts) -> Iterator[str]:
        if hidden := protection(self.live, facts):
            yield f"{hidden}, so a copy could lose or expose data"
        for column in (*self.live.columns, *self.want.columns):
            if column.identity or column.generated:
                yield f"{column.name} is an identity or generated column, which a copy would lose"
        if facts.collated:
            yield "it has a collation, which a copy would lose"
        if facts.unreadable:
            yield f"its definition cannot be read ({facts.unreadable})"
        wanted = datatypes.by_name(self.want.columns)
        for change in filter(converts, self.changes):
            assert isinstance(change, c.ChangeType)
            scalars = isinstance(change.was, str) and isinstance(change.now, str)
            column = wanted[change.path[0].lower()]
            names = filter(None, (column.name, column.renamed_from))
            if not (scalars or column.using):
                yield f"{dotted(change.path)} changes its kind; give {column.name} a `using`"
            elif column.using and not any(tokens.mentions(column.using, (n,)) for n in names):
                yield (
                    f"the `using` of {column.name} does not read {column.name}, and would "
                    "overwrite its values: remove it if it is left from filling the column"
                )
        for rule in self.want.constraints:
            keys = rule.columns if isinstance(rule, PrimaryKey) else ()
            if any(wanted[key.lower()].nullable for key in keys):
                yield f"its primary key {rule.name} could not be put back on a nullable column"
        gone = [n for n in datatypes.by_name(self.live.columns) if n not in wanted]
        for column in self._held_back():
            if column.using and any(tokens.mentions(column.using, (name,)) for name in gone):
                yield f"masked column {column.name} is filled later, from a column that goes"
        for name in differ.partitioning(self.want, self.live):
            if name.lower() not in wanted:
                yield f"it is partitioned by {name}, which is dropped; set `partitioned_by`"

    def _held_back(self) -> list[Field]:
        """New masked columns are added afterwards: a copy would hold their values unmasked."""
        present = datatypes.by_name(self.live.columns)
        return [f for f in self.want.columns if f.mask and not datatypes.source_of(f, present)]

    def result(self, noted: Labels) -> Table:
        """The table just after the swap. `noted` are lely's notes of what is left to do."""
        want, live = self.want, self.live
        present, held_back = datatypes.by_name(live.columns), self._held_back()
        columns = tuple(
            replace(
                _bare(column),
                comment=column.comment,
                tags=present.get(column.name.lower(), Field("")).tags,
            )
            for column in want.columns
            if column not in held_back
        )
        carried = (properties.SEED, properties.MAPPING, properties.WIDENING)
        values = {
            key: value
            for key, value in live.properties.items()
            if key in carried
            or key.startswith(properties.PENDING)
            or not properties.is_bookkeeping(key)
        }
        if ddl.needs_mapping(columns):
            values.setdefault(properties.MAPPING, "name")
        kinds = [field.type for _, field in datatypes.walk(columns)]
        values |= properties.features_for(kinds, live.properties)
        values |= want.properties | {properties.MARKER: "true"} | noted
        return replace(
            live,
            name=want.name,
            comment=want.comment,
            columns=columns,
            constraints=(),
            cluster_by=want.cluster_by,
            cluster_auto=want.cluster_auto,
            partitioned_by=differ.partitioning(want, live),
            properties={key: value for key, value in values.items() if value is not None},
        )

    def statements(self, result: Table, facts: Facts) -> list[Statement]:
        name, alter = self.want.name, Alter(self.want)
        staging = name + STAGING
        wanted = datatypes.by_name(self.want.columns)
        columns = [replace(f, nullable=wanted[f.name.lower()].nullable) for f in result.columns]
        marks: Labels = {properties.MARKER: "false", properties.STAGING_OF: name}
        marks |= {properties.MAPPING: "name"} if ddl.needs_mapping(columns) else {}
        present = datatypes.by_name(self.live.columns)
        selected, losses = [], self._dropped()
        if facts.policies_refused:
            losses.append("its policies cannot be read, and rows that one hides would be lost")
        before: list[Guard] = [NoteVersion(name, staging, definition_digest(self.live))]
        before += _unprotected(name)
        after: list[Guard] = [
            NoRows(
                f"SELECT abs({_count(name, '*')} - {_count(staging, '*')})",
                "the copy and the table differ in their number of rows",
            )
        ]
        for column in (wanted[field.name.lower()] for field in columns):
            source = datatypes.source_of(column, present)
            conversions = [
                change
                for change in filter(converts, self.changes)
                if isinstance(change, c.ChangeType) and change.path[0] == column.name
            ]
            # A `using` that is left from an earlier change must never run over real values.
            if column.using and (source is None or conversions):
                value = casts.cast(f"({expression(column.using)})", column.type)
                losses += [f"`using` replaces the values of {column.name}"] * bool(source)
            elif source is None:
                value = casts.cast("NULL", column.type)
            else:
                old = word(source.name)
                value = casts.converted(old, source.type, column.type)
                losses += filter(None, map(_loss, conversions))
                if altered := casts.altered(old, source.type, column.type):
                    refusal = (
                        f"values of {column.name} would be rounded or cut; "
                        "if that is meant, say how with `using`"
                    )
                    before.append(counting(name, altered, refusal))
                after += _nested_intact(name, value, column)
                if conversions:
                    sql = f"SELECT abs({_count(name, old)} - {_count(staging, word(column.name))})"
                    after.append(NoRows(sql, f"values of {column.name} became NULL in the copy"))
            selected.append(
                value if value == word(column.name) else f"{value} AS {word(column.name)}"
            )
        after += self._rules_hold(staging)
        leaves = f"DROP TABLE {full(staging)}; the table itself is not touched"
        return [
            alter.statement(
                "create_staging",
                "create a staging table in the new shape",
                ddl.create(Table(staging, columns=tuple(columns), properties=marks), again=True),
                before=(NothingSlipped(name, staging),),
                undo=leaves,
            ),
            alter.statement(
                "stage",
                "copy every row to the staging table",
                f"INSERT OVERWRITE {full(staging)}\nSELECT\n  "
                + ",\n  ".join(selected)
                + f"\nFROM {full(name)}",
                risk="rewrite",
                before=tuple(before),
                after=tuple(after),
                undo=leaves,
            ),
            alter.statement(
                "rewrite",
                "rewrite it from the staging table: " + "; ".join(self._reasons()),
                "\n".join(
                    [
                        f"CREATE OR REPLACE TABLE {full(name)}",
                        *ddl.table_clauses(result),
                        f"AS SELECT * FROM {full(staging)}",
                    ]
                ),
                *self.changes,
                risk="destructive" if losses else "rewrite",
                before=(*_unprotected(name), Unwritten(name, staging)),
                warnings=(*losses, "streams that read this table have to start again"),
                restorable=True,
            ),
            drop_staging(self.want),
        ]

    def _dropped(self) -> list[str]:
        drops = (change for change in self.changes if isinstance(change, c.DropColumn))
        return [f"column {dotted(change.path)} is dropped, with its values" for change in drops]

    def _reasons(self) -> Iterator[str]:
        for change in self.changes:
            match change:
                case c.ChangeType():
                    was, now = datatypes.shown(change.was), datatypes.shown(change.now)
                    yield f"{dotted(change.path)} from {was} to {now}"
                case c.SetPartitioning():
                    was, now = (", ".join(keys) or "nothing" for keys in (change.was, change.now))
                    yield f"partitioned by {now}, not by {was}"
                case c.RenameColumn():
                    yield f"{change.was} renamed to {dotted(change.path)}"
                case c.AddColumn() if change.field not in self._held_back():
                    yield f"{dotted(change.path)} added"

    def _rules_hold(self, staging: str) -> Iterator[Guard]:
        """What is put back after the swap must be known to fit before it."""
        later = [(field.name,) for field in self._held_back()]
        for rule in self.want.constraints:
            if isinstance(rule, Check) and not any(constraints.uses(rule, path) for path in later):
                wrong = f"({expression(rule.expression)}) IS NOT TRUE"
                yield counting(staging, wrong, f"rows of the copy break constraint {rule.name}")
        for path, field in datatypes.walk(self.want.columns):
            if len(path) > 1 and not field.nullable and path[:1] not in later:
                wrong = f"{'.'.join(map(word, path))} IS NULL"
                yield counting(staging, wrong, f"{dotted(path)} holds NULL in the copy")


def _nested_intact(table: str, value: str, column: Field) -> list[Guard]:
    """Some Delta releases store a NULL struct as a struct of NULLs when they have to cast it."""
    kinds = [field.type for _, field in datatypes.walk([column])]
    padded = any(isinstance(kind, str) and kind.startswith("char") for kind in kinds)
    if padded or not any(isinstance(kind, Struct) for kind in kinds):
        return []
    old, new = (
        f"(SELECT coalesce(sum(hash(to_json({what}))), 0) FROM {full(name)})"
        for name, what in ((table, value), (table + STAGING, word(column.name)))
    )
    return [
        NoRows(f"SELECT abs(CAST({old} <> {new} AS INT))", f"{column.name} differs in the copy")
    ]


def _count(table: str, what: str) -> str:
    return f"(SELECT count({what}) FROM {full(table)})"


def _bare(field: Field) -> Field:
    inner = map(_bare, datatypes.parts(field.type))
    return Field(field.name, datatypes.with_parts(field.type, inner))


def _loss(change: c.ChangeType) -> str | None:
    if datatypes.keeps_values(str(change.was), str(change.now)):
        return None
    return f"{dotted(change.path)} can lose precision or length as {change.now}"
