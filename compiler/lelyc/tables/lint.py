"""Checks that the parts of one object agree with each other and with what Delta allows."""

from collections.abc import Iterable

from lely.steps.tables import constraints, datatypes, properties, rewriting, tokens
from lely.steps.tables.datatypes import Path
from lely.suggest import hint
from lely_ir.tables import (
    Binding,
    Check,
    Field,
    ForeignKey,
    Function,
    Object,
    PrimaryKey,
    Struct,
    Table,
    View,
    schema_of,
)
from lelyc.tables.columns import Places
from lelyc.tables.reader import Reader

MAX_CLUSTERING = 4


def check(thing: Object, reader: Reader, places: Places) -> None:
    lint = _Lint(reader, places)
    if isinstance(thing, Table | View):
        lint.properties(thing)
    if isinstance(thing, Function):
        lint.fields(thing.parameters, (), collected=False)
    if isinstance(thing, Table):
        lint.fields(thing.columns, (), collected=False)
        if not thing.governed:
            lint.table(thing)


class _Lint:
    def __init__(self, reader: Reader, places: Places) -> None:
        self._reader, self._places = reader, places

    def _error(self, place: tuple[str, ...], message: str, help: str | None = None) -> None:
        while place not in self._places:
            place = place[:-1]
        self._reader.error(self._places[place], message, help)

    def properties(self, relation: Table | View) -> None:
        for key, value in relation.properties.items():
            problem = None
            if key in properties.RESERVED:
                problem = "Delta sets it by itself"
            elif key.startswith(properties.CHECK):
                problem = "write it as a `check` under `constraints`"
            elif key == properties.MARKER and value != "true":
                problem = "it marks what the specs manage"
            elif key == properties.SEED or key.startswith((properties.PENDING, "lely.staging.")):
                problem = "lely keeps its own notes in it"
            elif value is None and properties.is_switch(key):
                problem = "a table feature cannot be turned off by removing its property"
            if problem:
                span = self._reader.source.within(self._places["properties",], key)
                self._reader.error(span, f"a spec cannot set or remove {key}", problem)

    def fields(self, fields: Iterable[Field], above: Path, *, collected: bool) -> None:
        """`collected`: these fields are somewhere inside an array or a map."""
        names: set[str] = set()
        former: set[str] = set()
        for field in fields:
            place = ("columns", *above, field.name)
            if field.name.lower() in names:
                self._error(place, f'"{field.name}" is there twice', "letter case does not count")
            names.add(field.name.lower())
            if collected and not field.nullable:
                self._error(
                    place, f'"{field.name}" is inside an array or map: it cannot be NOT NULL'
                )
            if not isinstance(field.type, str):
                inside = collected or not isinstance(field.type, Struct)
                self.fields(datatypes.parts(field.type), place[1:], collected=inside)
        for field in fields:
            if old := (field.renamed_from or "").lower():
                if old in names or old in former:
                    self._error(
                        ("columns", *above, field.name),
                        f'"{field.name}" is renamed from "{field.renamed_from}", a name in use',
                        "rename it in one apply, and use the old name again in the next",
                    )
                former.add(old)

    def table(self, table: Table) -> None:
        for column in table.columns:
            self._column(table, column)
        self._layout(table)
        self._constraints(table)
        if isinstance(table.row_filter, Binding):
            self._known(table, table.row_filter.columns, ("row_filter",))
        if table.name.endswith(rewriting.STAGING):
            self._error((), f"names that end in {rewriting.STAGING} are kept for rewrites")
        if old := table.renamed_from:
            if old == table.name:
                self._error(("renamed_from",), "this is the table's own name")
            elif schema_of(old) != schema_of(table.name):
                self._error(("renamed_from",), "a table can only be renamed within its schema")

    def _column(self, table: Table, column: Field) -> None:
        place = ("columns", column.name)
        if sum(map(bool, (column.identity, column.generated, column.default))) > 1:
            self._error(place, "a column has at most one of `identity`, `generated` and `default`")
        if column.identity and column.type != "bigint":
            self._error(place, "an identity column must be bigint")
        if isinstance(column.mask, Binding):
            self._known(table, column.mask.columns, place)

    def _known(
        self, table: Table, names: tuple[str, ...], place: tuple[str, ...], *, nested: bool = False
    ) -> None:
        if not names:
            return
        known = [".".join(p) for p, _ in datatypes.walk(table.columns) if nested or len(p) == 1]
        lowered = datatypes.lower(names)
        for number, name in enumerate(names):
            if name.lower() not in datatypes.lower(known):
                self._error(place, f'there is no column "{name}"', hint(name, known, "columns"))
            elif name.lower() in lowered[:number] and place[0] not in ("row_filter", "columns"):
                self._error(place, f'"{name}" is listed twice')

    def _layout(self, table: Table) -> None:
        partitions = table.partitioned_by or ()
        self._known(table, table.cluster_by, ("cluster_by",), nested=True)
        self._known(table, partitions, ("partitioned_by",))
        if len(table.cluster_by) > MAX_CLUSTERING:
            self._error(
                ("cluster_by",), f"a table is clustered by at most {MAX_CLUSTERING} columns"
            )
        if partitions and (table.cluster_by or table.cluster_auto):
            self._error(("partitioned_by",), "a table is clustered or partitioned, not both")
        for column in table.columns if partitions else ():
            if column.name.lower() in datatypes.lower(partitions) and not isinstance(
                column.type, str
            ):
                self._error(("partitioned_by",), f'"{column.name}" is nested: it cannot partition')
        if partitions and len(partitions) == len(table.columns):
            self._error(("partitioned_by",), "a table cannot be partitioned by all its columns")

    def _constraints(self, table: Table) -> None:
        columns = datatypes.by_name(table.columns)
        names, has_key = (
            set(datatypes.lower(table.removed_constraints)),
            "" in table.removed_constraints,
        )
        for number, rule in enumerate(table.constraints):
            place = ("constraints", str(number))
            name = constraints.constraint_name(table.name, rule)
            if isinstance(rule, PrimaryKey) and has_key:
                self._error(place, "a table has one primary key")
            elif name.lower() in names:
                self._error(place, f'there are two constraints called "{name}"')
            names.add(name.lower())
            if isinstance(rule, Check):
                self._former_names(table, rule, place)
                continue
            self._known(table, rule.columns, place)
            if not rule.columns:
                self._error(place, "a key needs at least one column")
            if isinstance(rule, ForeignKey):
                if len(rule.columns) != len(rule.referenced_columns):
                    self._error(place, "`columns` and `referenced_columns` differ in length")
                continue
            has_key = True
            for key in rule.columns:
                if key.lower() in columns and columns[key.lower()].nullable:
                    help = "give it `nullable: false`"
                    self._error(place, f'"{key}" is in the primary key, and is nullable', help)

    def _former_names(self, table: Table, rule: Check, place: tuple[str, ...]) -> None:
        for column in table.columns:
            if column.renamed_from and tokens.mentions(rule.expression, (column.renamed_from,)):
                self._reader.source.warning(
                    self._places.get(place, self._places[()]),
                    f'this check seems to read "{column.renamed_from}", now "{column.name}"',
                )
