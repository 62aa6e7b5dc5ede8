"""Reads `information_schema`, once per catalog and view."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from lely.steps.tables import quoting
from lely.steps.tables.definition import type_of
from lely.steps.tables.warehouse import Failed, Row, Warehouse
from lely_ir.tables import (
    Binding,
    Constraint,
    Field,
    ForeignKey,
    Function,
    Labels,
    PrimaryKey,
    Table,
    schema_of,
)

_GRANT = "grantee, privilege_type, inherited_from"
_TAG = "tag_name, tag_value"
#: Per view: the column that holds the schema, the one that names the object, and the rest.
VIEWS = {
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
GRANT_VIEWS = frozenset(view for view in VIEWS if view.endswith("_privileges"))
#: With these skipped, a read only says what exists.
DETAIL_VIEWS = frozenset(VIEWS) - {"schemata", "tables", "routines", "volumes"}
_MISSING = ("TABLE_OR_VIEW_NOT_FOUND", "NO_SUCH_CATALOG", "CATALOG_NOT_FOUND")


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
        for row in in_order(rows):
            column = Field(row["column_name"], comment=row["comment"] or None)
            found[f"{schema}.{row['table_name']}".lower()].append(column)
    return found


class Catalog:
    """Rows of information_schema, by view and then by the full name of their object."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        self.rows: dict[str, dict[str, list[Row]]] = {view: defaultdict(list) for view in VIEWS}
        self.missing: set[str] = set()

    def load(self, schemas: Iterable[str], views: list[str]) -> None:
        by_catalog: dict[str, list[str]] = defaultdict(list)
        for name in sorted(schemas):
            by_catalog[name.split(".")[0]].append(name.split(".")[1])

        def ask(job: tuple[str, str]) -> list[Row] | Failed:
            catalog, view = job
            where = VIEWS[view][0]
            try:
                return self._warehouse.query(
                    f"SELECT {', '.join(filter(None, VIEWS[view]))} "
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
                    parts = (row[column] for column in VIEWS[view][:2] if column)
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
                for parameter in in_order(self.of("parameters", name))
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
        rows = in_order(self.of("key_column_usage", constraint))
        table = f"{schema_of(constraint)}.{rows[0]['table_name']}".lower() if rows else ""
        return table, tuple(row["column_name"] for row in rows)


def _referenced(row: Row) -> str:
    return ".".join(row[f"unique_constraint_{p}"] for p in ("catalog", "schema", "name")).lower()


def in_order(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: int(row["ordinal_position"]))


def _tags(rows: list[Row]) -> Labels:
    return dict(sorted((row["tag_name"], row["tag_value"] or "") for row in rows))


def _binding(function: str, columns: str | None) -> Binding:
    names = (quoting.unquoted(name.strip()) for name in (columns or "").split(","))
    return Binding(function.replace("`", "").lower(), tuple(filter(None, names)))
