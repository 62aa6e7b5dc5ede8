"""Reads live objects: information_schema once per catalog, and each table's own Delta log.

The catalog's copy of a table's columns and properties can lag behind the log, so it would be
cheaper to read but could miss drift.
"""

import re
from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal, TypeAlias

import msgspec
from msgspec.structs import replace

from lely.errors import LelyError
from lely.steps.tables import properties, quoting
from lely.steps.tables.definition import Definition, Unreadable, type_of
from lely.steps.tables.information_schema import (
    DETAIL_VIEWS,
    VIEWS,
    Catalog,
    in_order,
    view_columns,
)
from lely.steps.tables.live import Facts, Live
from lely.steps.tables.warehouse import Failed, Row, Warehouse
from lely_ir.tables import Check, Field, Labels, Object, Schema, Table, View, Volume, schema_of

#: `full` is all of it. `marker` is enough to see whose it is. `name` costs no statement.
Depth: TypeAlias = Literal["full", "marker", "name"]

_PART = re.compile(r"`(?:[^`]|``)+`(?=\.|$)|[^.]+")


def read(
    warehouse: Warehouse,
    schemas: Iterable[str],
    depth: Callable[[str], Depth] = lambda name: "full",
    skip: Collection[str] = (),
) -> Live:
    """Everything in `schemas`. `skip` names information_schema views to leave unread."""
    catalog = Catalog(warehouse)
    catalog.load(schemas, [view for view in VIEWS if view not in skip])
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


def existing(warehouse: Warehouse, specs: Collection[Object]) -> set[str]:
    """The names of the specs that have an object of their kind under that very name."""
    schemas = {schema_of(spec.name) for spec in specs}
    live = read(warehouse, schemas, lambda name: "name", DETAIL_VIEWS)
    pairs = ((spec, live.find(spec)) for spec in specs)
    return {
        s.name for s, found in pairs if found and (type(found), found.name) == (type(s), s.name)
    }


def _other_kind(row: Row) -> str | None:
    kind, format = row["table_type"] or "", row["data_source_format"] or "unknown"
    if not kind.startswith(("MANAGED", "EXTERNAL")):
        return kind.lower().replace("_", " ")
    return None if format.upper() == "DELTA" else f"{format.lower()} table"


def _read_relations(
    warehouse: Warehouse, catalog: Catalog, live: Live, depth: Callable[[str], Depth]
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
            ".".join(map(quoting.unquoted, _PART.findall(k))) for k in cell("clusteringColumns")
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
    rows = warehouse.query(
        "SELECT column_name, ordinal_position, full_data_type, is_nullable, comment "
        + quoting.rows_about(name, "columns")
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
        for row in in_order(rows)
    )
    return columns, Facts(unreadable=str(problem).partition("\n")[0])
