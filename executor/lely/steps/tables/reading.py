"""Reads live objects: information_schema once per catalog, and each table's own Delta log.

The catalog's copy of a table's columns and properties can lag behind the log, so it would be
cheaper to read but could miss drift.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal, TypeAlias

import msgspec
from msgspec.structs import replace

from lely.errors import LelyError
from lely.steps.tables import properties, quoting
from lely.steps.tables.definition import Definition, Unreadable, type_of
from lely.steps.tables.live import Facts, Live, Policy
from lely.steps.tables.warehouse import Failed, Row, Warehouse
from lely_ir.tables import (
    Binding,
    Check,
    Constraint,
    Field,
    ForeignKey,
    Function,
    Labels,
    PrimaryKey,
    Schema,
    Table,
    View,
    Volume,
    schema_of,
)

#: `full` is all of it. `marker` is enough to see whose it is. `name` costs no statement.
Depth: TypeAlias = Literal["full", "marker", "name"]

_GRANT = "grantee, privilege_type, inherited_from"
_TAG = "tag_name, tag_value"
#: Per view: the column that holds the schema, the one that names the object, and the rest.
_VIEWS = {
    "schemata": ("schema_name", None, "comment, schema_owner"),
    "tables": (
        "table_schema",
        "table_name",
        "comment, table_type, data_source_format, table_owner",
    ),
    "views": ("table_schema", "table_name", "view_definition"),
    "schema_tags": ("schema_name", None, _TAG),
    "table_tags": ("schema_name", "table_name", _TAG),
    "column_tags": ("schema_name", "table_name", f"column_name, {_TAG}"),
    "volume_tags": ("schema_name", "volume_name", _TAG),
    "schema_privileges": ("schema_name", None, _GRANT),
    "table_privileges": ("table_schema", "table_name", _GRANT),
    "routine_privileges": ("routine_schema", "routine_name", _GRANT),
    "volume_privileges": ("volume_schema", "volume_name", _GRANT),
    "column_masks": ("table_schema", "table_name", "column_name, mask_name, using_columns"),
    "row_filters": ("table_schema", "table_name", "filter_name, target_columns"),
    "table_constraints": ("table_schema", "table_name", "constraint_name, constraint_type"),
    "key_column_usage": (
        "table_schema",
        "constraint_name",
        "table_name, column_name, ordinal_position",
    ),
    "referential_constraints": (
        "constraint_schema",
        "constraint_name",
        "unique_constraint_catalog, unique_constraint_schema, unique_constraint_name",
    ),
    "routines": (
        "routine_schema",
        "routine_name",
        "routine_type, routine_body, routine_definition, full_data_type, comment, routine_owner",
    ),
    "parameters": (
        "specific_schema",
        "specific_name",
        "parameter_name, ordinal_position, full_data_type",
    ),
    "volumes": ("volume_schema", "volume_name", "volume_type, comment, volume_owner"),
}
GRANT_VIEWS = frozenset(view for view in _VIEWS if view.endswith("_privileges"))
#: With these skipped, a read only says what exists.
DETAIL_VIEWS = frozenset(_VIEWS) - {"schemata", "tables", "routines", "volumes"}
_PART = re.compile(r"`(?:[^`]|``)+`(?=\.|$)|[^.]+")
_MISSING = ("TABLE_OR_VIEW_NOT_FOUND", "NO_SUCH_CATALOG", "CATALOG_NOT_FOUND")


def read(
    warehouse: Warehouse,
    schemas: Iterable[str],
    depth: Callable[[str], Depth] = lambda name: "full",
    skip: Collection[str] = (),
) -> Live:
    """Everything in `schemas`. `skip` names information_schema views to leave unread."""
    catalog = _Catalog(warehouse)
    catalog.load(schemas, [view for view in _VIEWS if view not in skip])
    catalog.load(catalog.referenced_schemas() - set(schemas), ["key_column_usage"])
    live = Live(missing_catalogs=catalog.missing)
    for name, (row, *_) in catalog.rows["schemata"].items():
        live.schemas[name] = Schema(**catalog.common("schema", name, row))
    for name, (row, *_) in catalog.rows["volumes"].items():
        live.volumes[name] = Volume(**catalog.common("volume", name, row))
    for name, (row, *_) in catalog.rows["routines"].items():
        if row["routine_type"] == "FUNCTION" and row["routine_body"] == "SQL":
            live.functions[name] = catalog.function(name, row)
    for name, (row, *_) in sorted(catalog.rows["tables"].items()):
        if name.split(".")[2].startswith("__materialization_"):
            continue
        if row["table_type"] == "VIEW":
            query = "".join(r["view_definition"] or "" for r in catalog.of("views", name))
            live.relations[name] = View(**catalog.common("table", name, row), query=query)
        elif other := _other_kind(row):
            live.others[name] = other
        else:
            live.relations[name] = catalog.table(name, row)
    _read_relations(warehouse, catalog, live, depth)
    return live


def _other_kind(row: Row) -> str | None:
    kind, format = row["table_type"] or "", row["data_source_format"] or "unknown"
    if not kind.startswith(("MANAGED", "EXTERNAL")):
        return kind.lower().replace("_", " ")
    return None if format.upper() == "DELTA" else f"{format.lower()} table"


def _read_relations(
    warehouse: Warehouse, catalog: "_Catalog", live: Live, depth: Callable[[str], Depth]
) -> None:
    depths = {name: depth(name) for name in live.relations}
    asked = []
    for name, relation in live.relations.items():
        if depths[name] != "name":
            is_view = isinstance(relation, View)
            asked.append((name, "SHOW TBLPROPERTIES" if is_view else "DESCRIBE DETAIL"))
            if depths[name] == "full" and not is_view:
                asked.append((name, "SHOW CREATE TABLE"))

    def ask(job: tuple[str, str]) -> list[Row] | Failed:
        name, verb = job
        try:
            return warehouse.query(f"{verb} {quoting.full(name)}")
        except Failed as error:
            # One that is read only for its marker may be closed to us, and is then not ours.
            if depths[name] == "full" and verb != "SHOW CREATE TABLE":
                raise LelyError(f"cannot read {name}: {error}") from None
            return error

    for (name, verb), rows in zip(asked, warehouse.each(ask, asked, "reading"), strict=True):
        relation = live.relations[name]
        if isinstance(relation, Table) and verb == "SHOW CREATE TABLE":
            columns, facts = _columns(warehouse, name, rows)
            live.relations[name] = replace(relation, columns=catalog.governed(name, columns))
            live.facts[name] = replace(facts, size=live.facts[name].size)
        elif isinstance(rows, Failed):
            continue
        elif isinstance(relation, View):
            live.relations[name] = replace(
                relation, properties={r["key"]: r["value"] for r in rows}
            )
        else:
            live.relations[name] = with_detail(relation, rows[0])
            size = rows[0].get("sizeInBytes")
            live.facts[name] = Facts(size=None if size is None else int(size))
    views = [v for v in live.relations.values() if isinstance(v, View) and depths[v.name] == "full"]
    columns_of = view_columns(warehouse, [view.name for view in views])
    for view in views:
        governed = catalog.governed(view.name, tuple(columns_of[view.name]))
        live.relations[view.name] = replace(view, columns=governed)


def view_columns(warehouse: Warehouse, views: Iterable[str]) -> dict[str, list[Field]]:
    """Names and comments. Unlike DESCRIBE, this works for a view whose query no longer runs."""
    by_schema: dict[str, list[str]] = defaultdict(list)
    for name in views:
        by_schema[schema_of(name)].append(name.rpartition(".")[2])

    def ask(schema: str) -> list[Row]:
        catalog, short = schema.split(".")
        return warehouse.query(
            "SELECT table_name, column_name, ordinal_position, comment "
            f"FROM {quoting.word(catalog)}.information_schema.columns WHERE table_schema = "
            f"{quoting.text(short)} AND table_name IN ({quoting.texts(by_schema[schema])})"
        )

    found: dict[str, list[Field]] = defaultdict(list)
    for schema, rows in zip(by_schema, warehouse.each(ask, by_schema), strict=True):
        for row in _in_order(rows):
            column = Field(row["column_name"], comment=row["comment"] or None)
            found[f"{schema}.{row['table_name']}".lower()].append(column)
    return found


def with_detail(table: Table, detail: Row) -> Table:
    """The table with what its row of `DESCRIBE DETAIL` says."""

    def cell(name: str) -> Any:
        return msgspec.json.decode(detail.get(name) or "null") or ()

    found: Labels = dict(cell("properties"))
    checks = tuple(
        Check(key.removeprefix(properties.CHECK), found.pop(key) or "")
        for key in sorted(found)
        if key.startswith(properties.CHECK)
    )
    found |= {properties.FEATURE + name: "supported" for name in cell("tableFeatures")}
    return replace(
        table,
        properties=found,
        constraints=table.constraints + checks,
        cluster_by=tuple(
            ".".join(map(_unquoted, _PART.findall(k))) for k in cell("clusteringColumns")
        ),
        cluster_auto=str(detail.get("clusterByAuto")).lower() == "true",
        partitioned_by=tuple(cell("partitionColumns")),
    )


def read_columns(warehouse: Warehouse, name: str) -> tuple[Field, ...]:
    return _columns(warehouse, name, warehouse.query(f"SHOW CREATE TABLE {quoting.full(name)}"))[0]


def _columns(
    warehouse: Warehouse, name: str, shown: list[Row] | Failed
) -> tuple[tuple[Field, ...], Facts]:
    problem: Exception
    if isinstance(shown, Failed):
        problem = shown
    else:
        definition = Definition(shown[0]["createtab_stmt"])
        try:
            return definition.columns(), Facts(collated=definition.collated)
        except Unreadable as error:
            problem = error
    catalog, schema, table = name.split(".")
    rows = warehouse.query(
        "SELECT column_name, ordinal_position, full_data_type, is_nullable, comment "
        f"FROM {quoting.word(catalog)}.information_schema.columns "
        f"WHERE table_schema = {quoting.text(schema)} AND table_name = {quoting.text(table)}"
    )
    if not rows:
        raise LelyError(f"cannot read the columns of {name}: {problem}")
    columns = tuple(
        Field(
            row["column_name"],
            type_of(row["full_data_type"]),
            row["is_nullable"] != "NO",
            row["comment"] or None,
        )
        for row in _in_order(rows)
    )
    return columns, Facts(unreadable=str(problem).partition("\n")[0])


def read_policies(warehouse: Warehouse, live: Live, tables: Iterable[str]) -> None:
    """Adds the ABAC policies in scope of each table to its facts."""

    def one(name: str) -> Facts:
        facts = live.facts.get(name, Facts())
        try:
            rows = warehouse.query(f"SHOW EFFECTIVE POLICIES ON TABLE {quoting.full(name)}")
        except Failed as error:
            return replace(facts, policies_refused=str(error).partition("\n")[0])
        found = (
            Policy(
                row["Policy Name"],
                row["Policy Type"] or "",
                row.get("on_securable_type") or "",
                row.get("on_securable_fullname") or "",
                row.get("Comment") or None,
            )
            for row in rows
        )
        return replace(facts, policies=tuple(sorted(found, key=lambda p: (p.name, p.on_name))))

    names = list(tables)
    live.facts.update(zip(names, warehouse.each(one, names, "reading policies"), strict=True))


class _Catalog:
    """Rows of information_schema, by view and then by the full name of their object."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        self.rows: dict[str, dict[str, list[Row]]] = {view: defaultdict(list) for view in _VIEWS}
        self.missing: set[str] = set()

    def load(self, schemas: Iterable[str], views: list[str]) -> None:
        by_catalog: dict[str, list[str]] = defaultdict(list)
        for name in sorted(schemas):
            by_catalog[name.split(".")[0]].append(name.split(".")[1])

        def ask(job: tuple[str, str]) -> list[Row] | Failed:
            catalog, view = job
            where = _VIEWS[view][0]
            try:
                return self._warehouse.query(
                    f"SELECT {', '.join(filter(None, _VIEWS[view]))} "
                    f"FROM {quoting.word(catalog)}.information_schema.{view} "
                    f"WHERE {where} IN ({quoting.texts(by_catalog[catalog])})"
                )
            except Failed as error:
                if not any(code in str(error) for code in _MISSING):
                    raise
                return error

        jobs = [(catalog, view) for catalog in by_catalog for view in views]
        for (catalog, view), rows in zip(jobs, self._warehouse.each(ask, jobs), strict=True):
            if not isinstance(rows, Failed):
                for row in rows:
                    parts = (row[column] for column in _VIEWS[view][:2] if column)
                    self.rows[view][".".join((catalog, *parts)).lower()].append(row)
            elif view == "schemata":
                self.missing.add(catalog)
            elif catalog not in self.missing:
                raise rows

    def of(self, view: str, name: str) -> list[Row]:
        return self.rows.get(view, {}).get(name, [])

    def referenced_schemas(self) -> set[str]:
        rows = (row for rows in self.rows["referential_constraints"].values() for row in rows)
        return {schema_of(_referenced(row)) for row in rows}

    def common(self, kind: str, name: str, row: Row) -> dict[str, Any]:
        grants: dict[str, set[str]] = defaultdict(set)
        for grant in self.of(f"{kind}_privileges", name):
            if (grant["inherited_from"] or "NONE") == "NONE":
                grants[grant["grantee"]].add(grant["privilege_type"].replace("_", " ").upper())
        return {
            "name": name,
            "comment": row["comment"] or None,
            "owner": row[f"{kind}_owner"],
            "grants": {who: tuple(sorted(grants[who])) for who in sorted(grants)},
            "tags": _tags(self.of(f"{kind}_tags", name)),
        }

    def function(self, name: str, row: Row) -> Function:
        return Function(
            **self.common("routine", name, row),
            parameters=tuple(
                Field(parameter["parameter_name"], type_of(parameter["full_data_type"]))
                for parameter in _in_order(self.of("parameters", name))
            ),
            returns=type_of(row["full_data_type"] or ""),
            body=row["routine_definition"] or "",
        )

    def table(self, name: str, row: Row) -> Table:
        keys: list[Constraint] = []
        for key in sorted(self.of("table_constraints", name), key=lambda r: r["constraint_name"]):
            label = key["constraint_name"]
            full = f"{schema_of(name)}.{label}".lower()
            columns = self._key(full)[1]
            if key["constraint_type"] == "PRIMARY KEY":
                keys.append(PrimaryKey(columns, label))
            elif key["constraint_type"] == "FOREIGN KEY":
                for link in self.of("referential_constraints", full):
                    keys.append(ForeignKey(columns, *self._key(_referenced(link)), label))
        filters = [
            _binding(found["filter_name"], found["target_columns"])
            for found in self.of("row_filters", name)
        ]
        return Table(
            **self.common("table", name, row),
            constraints=tuple(keys),
            row_filter=filters[0] if filters else None,
            partitioned_by=(),
        )

    def governed(self, name: str, columns: tuple[Field, ...]) -> tuple[Field, ...]:
        """The columns with their tags and masks."""
        tags: dict[str, list[Row]] = defaultdict(list)
        for row in self.of("column_tags", name):
            tags[row["column_name"].lower()].append(row)
        masks = {
            row["column_name"].lower(): _binding(row["mask_name"], row["using_columns"])
            for row in self.of("column_masks", name)
        }
        if not (tags or masks):
            return columns
        return tuple(
            replace(c, tags=_tags(tags[c.name.lower()]), mask=masks.get(c.name.lower()))
            for c in columns
        )

    def _key(self, constraint: str) -> tuple[str, tuple[str, ...]]:
        rows = _in_order(self.of("key_column_usage", constraint))
        table = f"{schema_of(constraint)}.{rows[0]['table_name']}".lower() if rows else ""
        return table, tuple(row["column_name"] for row in rows)


def _unquoted(part: str) -> str:
    quoted = len(part) > 1 and part[0] == part[-1] == "`"
    return part[1:-1].replace("``", "`") if quoted else part


def _referenced(row: Row) -> str:
    return ".".join(row[f"unique_constraint_{p}"] for p in ("catalog", "schema", "name")).lower()


def _in_order(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: int(row["ordinal_position"]))


def _tags(rows: list[Row]) -> Labels:
    return dict(sorted((row["tag_name"], row["tag_value"] or "") for row in rows))


def _binding(function: str, columns: str | None) -> Binding:
    names = (_unquoted(name.strip()) for name in (columns or "").split(","))
    return Binding(function.replace("`", "").lower(), tuple(filter(None, names)))
