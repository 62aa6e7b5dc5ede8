"""Reads one spec file into one object."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from lely.steps.tables.keeping import principal
from lely.suggest import hint
from lely_grammar.nodes import Map, Node, ParseError, Scalar, Span, point
from lely_ir.tables import Field, Function, Manage, Object, Schema, Table, View, Volume, schema_of
from lelyc.config.files import Files
from lelyc.diagnostics import Source
from lelyc.tables import contracts, lint, seeds
from lelyc.tables.columns import ColumnReader
from lelyc.tables.reader import Reader
from lelyc.tables.variables import Variables

COMMON_KEYS = ("comment", "owner", "grants")
_SHAPE_KEYS = ("constraints", "cluster_by", "partitioned_by", "properties", "seed", "renamed_from")
KEYS = {
    "table": ("columns", *_SHAPE_KEYS, "tags", "row_filter", "from_contract", "port"),
    "view": ("query", "properties", "tags"),
    "function": ("returns", "body", "parameters"),
    "schema": ("tags",),
    "volume": ("tags",),
}
REQUIRED = {"view": ("query",), "function": ("returns", "body")}
_ON_ALL = ("ALL PRIVILEGES", "MANAGE")
_ON_RELATIONS = ("SELECT", "MODIFY", "APPLY TAG")
_ON_VOLUMES = ("READ VOLUME", "WRITE VOLUME")
_CREATE = [f"CREATE {k}" for k in ("TABLE", "FUNCTION", "VOLUME", "MODEL", "MATERIALIZED VIEW")]
PRIVILEGES = {
    "table": (*_ON_ALL, *_ON_RELATIONS),
    "view": (*_ON_ALL, *_ON_RELATIONS),
    "function": (*_ON_ALL, "EXECUTE"),
    "volume": (*_ON_ALL, *_ON_VOLUMES, "APPLY TAG"),
    "schema": (
        *_ON_ALL,
        *_ON_RELATIONS,
        *_ON_VOLUMES,
        "EXECUTE",
        "USE SCHEMA",
        "REFRESH",
        *_CREATE,
    ),
}


class Spec(msgspec.Struct, frozen=True):
    """An object, with its file and the place of its name there."""

    object: Object
    path: Path
    source: Source
    span: Span


class Setting(msgspec.Struct, frozen=True):
    """What every spec of one target is read with. `roles` is the project's `contract_roles`."""

    files: Files
    variables: Variables
    manage: Manage
    roles: Mapping[str, tuple[str, ...]] | None = None


def read(path: Path, setting: Setting) -> Spec | None:
    """None if the file has a mistake, which has then been reported."""
    files = setting.files
    before = files.report.errors_so_far
    source = files.source(path)
    respelled: dict[str, str] = {}
    root = _parsed(path, source, files, respelled) if files.report.errors_so_far == before else None
    kinds = [key for key in root.entries if key in KEYS] if isinstance(root, Map) else []
    if not isinstance(root, Map) or len(kinds) != 1:
        if root is not None or files.report.errors_so_far == before:
            _not_one_kind(source, root, kinds)
        return None
    reader = _SpecReader(path, Reader(source, setting.variables), setting)
    found = reader.object(kinds[0], root)
    if found is None or files.report.errors_so_far > before:
        return None
    if isinstance(found, Table) and respelled:
        filled = partial(Reader(source, setting.variables).filled, span=root.span)
        pairs = {filled(ours) or "": filled(its) or "" for ours, its in respelled.items()}
        found = replace(found, respelled=pairs)
    return Spec(found, path, source, root.entries[kinds[0]].span)


def _parsed(path: Path, source: Source, files: Files, respelled: dict[str, str]) -> Node | None:
    if path.suffix.lower() != ".sql":
        return files.parse(source)
    # Imported here: sqlglot is slow to load, and most projects have no SQL specs.
    from lelyc.tables import sql_specs

    try:
        return sql_specs.parse(source, respelled)
    except ParseError as error:
        source.error(error.span, str(error), error.help)
        return None


def _not_one_kind(source: Source, root: Node | None, kinds: list[str]) -> None:
    help = f"begin it with one of: {', '.join(f'{kind}:' for kind in KEYS)}"
    if isinstance(root, Map) and kinds:
        source.error(root.keys[kinds[1]], f"this file is a {kinds[0]} already", "give each a file")
    elif isinstance(root, Map) and "apiVersion" in root.entries:
        help = "keep it outside `specs`, and name it in a spec's `from_contract`"
        source.error(root.span, "this is a data contract, not a spec", help)
    else:
        source.error(root.span if root else point(1, 1), "this file describes no object", help)


class _SpecReader:
    def __init__(self, path: Path, reader: Reader, setting: Setting) -> None:
        self._path, self._reader, self._setting = path, reader, setting
        self._parts = ColumnReader(reader, setting.manage)

    def object(self, kind: str, root: Map) -> Object | None:
        reader, parts = self._reader, self._parts
        allowed = (kind, *KEYS[kind], *COMMON_KEYS)
        keys = reader.mapping(root, f"a {kind}", allowed, REQUIRED.get(kind, ()))
        keys = {key: node for key, node in keys.items() if key in allowed}
        parts.managed(root)
        parts.places |= {(key,): node.span for key, node in keys.items()}
        parts.places[()] = keys[kind].span
        name = reader.name(keys[kind], f"`{kind}`", 2 if kind == "schema" else 3)
        common: dict[str, Any] = {
            "name": name or "_._._",
            "comment": reader.text(keys.get("comment"), "`comment`") or None,
            "owner": reader.words(keys.get("owner"), "`owner`"),
            "grants": self._grants(kind, keys.get("grants")),
            "tags": parts.labels(keys.get("tags"), "tags"),
        }
        if kind in ("table", "view"):
            common["properties"] = parts.labels(keys.get("properties"), "properties")
        found: Object | None
        if kind == "table":
            found = self._table(Table(**common), keys)
        elif kind == "view":
            found = View(**common, query=parts.sql(keys.get("query"), "`query`", query=True) or "")
        elif kind == "function":
            found = self._function(Function(**common), keys)
        else:
            found = Schema(**common) if kind == "schema" else Volume(**common)
        if found is not None:
            lint.check(found, reader, parts.places)
        if isinstance(found, Table) and "seed" in keys:
            seed = seeds.read(keys["seed"], found, self._path.parent, reader, self._setting.files)
            found = replace(found, seed=seed)
        return found

    def _grants(self, kind: str, node: Node | None) -> dict[str, tuple[str, ...]]:
        reader, keys = self._reader, ("principal", "privileges")
        found: dict[str, tuple[str, ...]] = {}
        for item in reader.items(node, "`grants`"):
            grant = reader.mapping(item, "a grant", keys, keys)
            privileges = set()
            for written in reader.items(grant.get("privileges"), "`privileges`"):
                text = reader.text(written, "a privilege")
                privilege = re.sub(r"[\s_]+", " ", text or "").strip().upper()
                if text is not None and privilege not in PRIVILEGES[kind]:
                    near = hint(privilege, PRIVILEGES[kind], "privileges")
                    reader.error(written, f'"{text}" is not a privilege on a {kind}', near)
                privileges.add(privilege)
            if who := reader.words(grant.get("principal"), "`principal`"):
                if principal(who) in found:
                    reader.error(grant["principal"], f'"{who}" has two grants', "join them")
                found[principal(who)] = tuple(sorted(privileges))
        return found

    def _function(self, function: Function, keys: dict[str, Node]) -> Function:
        reader, parts, parameters = self._reader, self._parts, []
        for item in reader.items(keys.get("parameters"), "`parameters`"):
            one = reader.mapping(item, "a parameter", ("name", "type"), ("name", "type"))
            if name := reader.words(one.get("name"), "`name`"):
                parts.places["columns", name] = one["name"].span
                parameters.append(Field(name, parts.type(one.get("type"), (name,))))
        return replace(
            function,
            parameters=tuple(parameters),
            returns=parts.type(keys.get("returns"), ("returns",)),
            body=parts.sql(keys.get("body"), "`body`", query=True) or "",
        )

    def _table(self, table: Table, keys: dict[str, Node]) -> Table | None:
        reader, parts = self._reader, self._parts
        constraints, removed = parts.constraints(keys.get("constraints"))
        clustering, partitions = keys.get("cluster_by"), keys.get("partitioned_by")
        auto = isinstance(clustering, Scalar) and clustering.text.lower() == "auto"
        table = replace(
            table,
            columns=parts.columns(keys.get("columns")),
            constraints=constraints,
            removed_constraints=removed,
            cluster_by=() if auto else reader.texts(clustering, "`cluster_by`"),
            cluster_auto=auto,
            partitioned_by=partitions and reader.texts(partitions, "`partitioned_by`"),
            row_filter=parts.binding(keys.get("row_filter"), "row_filter", "columns"),
            renamed_from=reader.name(
                keys.get("renamed_from"), "`renamed_from`", within=schema_of(table.name)
            ),
        )
        typed = [column for column in table.columns if column.type]
        if "from_contract" in keys:
            for column in typed:
                at = parts.places["columns", column.name]
                reader.error(at, "the contract gives the columns their types", "remove `type`")
            self._without(keys, ("constraints", "seed", "renamed_from"), "a contract's spec")
            return self._from_contract(table, keys)
        self._without(keys, ("port",), "a spec without `from_contract`")
        if not typed:
            self._without(keys, _SHAPE_KEYS, "a spec without column types only governs, and")
            return replace(table, governed=True)
        for column in table.columns:
            if not column.type:
                reader.error(
                    parts.places["columns", column.name], f'column "{column.name}" needs `type`'
                )
        return table

    def _without(self, keys: dict[str, Node], forbidden: tuple[str, ...], what: str) -> None:
        for key in forbidden:
            if key in keys:
                self._reader.error(keys.pop(key), f"{what} cannot have `{key}`")

    def _from_contract(self, table: Table, keys: dict[str, Node]) -> Table | None:
        reader, setting = self._reader, self._setting
        if (written := reader.words(keys["from_contract"], "`from_contract`")) is None:
            return None
        if not (path := self._path.parent / written).is_file():
            help = "the path starts at this spec"
            reader.error(keys["from_contract"], f'there is no file "{written}"', help)
            return None
        return contracts.shaped(
            table,
            path=path,
            port=reader.words(keys.get("port"), "`port`"),
            roles=setting.roles,
            manage=setting.manage,
            files=setting.files,
            spec=reader,
            nodes=keys,
        )
