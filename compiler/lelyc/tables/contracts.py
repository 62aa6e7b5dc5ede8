"""Takes a table's shape from an ODCS data contract."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import cast
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from lely.steps.tables import datatypes, keeping, quoting
from lely.suggest import hint
from lely_grammar import datatypes as syntax
from lely_grammar.nodes import Map, Node, Scalar, Seq, point
from lely_ir import tables as ir
from lely_ir.tables import DataType, Field, Labels, Manage, Table, schema_of
from lelyc.config.files import Files
from lelyc.config.model import is_null, noun
from lelyc.diagnostics import Source
from lelyc.tables.columns import COMMON_TYPES, scalars_in
from lelyc.tables.reader import Reader
from lelyc.tables.variables import Variables

_Keys = dict[str, Node]

_VERSION = re.compile(r"v?3\.[012](\.[0-9]+)?")
_LOGICAL = {"integer": "bigint", "number": "double"}
_LOGICAL |= {name: name for name in ("string", "date", "timestamp", "boolean")}
_VECTORS = {"float64": "double", "int8": "tinyint", "uint8": "smallint"}
_VECTORS |= dict.fromkeys(("float32", "float16", "bfloat16"), "float")
_ACCESS = {"read": ("SELECT",), "write": ("MODIFY", "SELECT")}
_KEY = ("primaryKey", "primaryKeyPosition")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_NUMERIC = {*datatypes.INTEGERS, "decimal", "float", "double"}

#: One contract often shapes every table of a schema. None stands for one with a mistake.
_read: "WeakKeyDictionary[Files, dict[object, _Contract | None]]" = WeakKeyDictionary()


def shaped(
    table: Table,
    *,
    path: Path,
    port: str | None,
    roles: Mapping[str, tuple[str, ...]] | None,
    manage: Manage,
    files: Files,
    spec: Reader,
    nodes: Mapping[str, Node],
) -> Table | None:
    """`table` with the contract's shape, or None once a mistake has been reported.

    `table` is what the spec itself says; its columns have no types. `path` is the contract, which
    exists. `roles` is the project's `contract_roles`. `nodes` are the spec's top-level values,
    for `spec.error`. The result is checked like any other table.
    """
    before = files.report.errors_so_far
    known, key = _read.setdefault(files, {}), (path.resolve(), manage)
    if key not in known:
        source = files.source(path)
        read = _Contract(source, files.parse(source), manage)
        known[key] = read if files.report.errors_so_far == before else None
    if (contract := known[key]) is None:
        spec.error(nodes["from_contract"], "this contract has a mistake")
        return None
    wanted = port or table.name.rpartition(".")[2]
    chosen = contract.object(wanted, "physicalName", "name", "id")
    if chosen is None and port is None and len(contract.objects) == 1:
        chosen = contract.objects[0]
    if chosen is None:
        near = hint(wanted, map(contract.name, contract.objects), "objects in its `schema`")
        help = near if port else f"choose one with `port`; {near}"
        spec.error(
            nodes.get("port", nodes["from_contract"]), f'the contract has no "{wanted}"', help
        )
        return None
    shape = contract.table(chosen, table.name)
    if roles is not None:
        shape = replace(shape, grants=contract.grants(roles))
    if files.report.errors_so_far > before:
        return None
    names = [column.name for column in shape.columns]
    for column in table.columns:
        if column.name.lower() not in datatypes.lower(names):
            at = spec.source.within(nodes["columns"].span, column.name)
            near = hint(column.name, names, "columns")
            spec.error(at, f'the contract has no column "{column.name}"', near)
    return _joined(table, shape, has_layout="cluster_by" in nodes or "partitioned_by" in nodes)


def _joined(table: Table, shape: Table, *, has_layout: bool) -> Table:
    """The spec wins, except that a principal gets what either gives it."""
    added = datatypes.by_name(table.columns)
    columns = []
    for column in shape.columns:
        more = added.get(column.name.lower(), column)
        comment, tags = more.comment or column.comment, column.tags | more.tags
        columns.append(replace(column, comment=comment, tags=tags, mask=more.mask))
    grants = {
        who: tuple(sorted({*shape.grants.get(who, ()), *table.grants.get(who, ())}))
        for who in shape.grants | table.grants
    }
    return replace(
        table,
        columns=tuple(columns),
        constraints=shape.constraints,
        comment=table.comment or shape.comment,
        tags=shape.tags | table.tags,
        grants=grants,
        partitioned_by=table.partitioned_by if has_layout else shape.partitioned_by,
    )


class _Contract:
    """A contract is shared with other tools, so keys that mean nothing to a table are passed over.

    Its text is taken as written: `${…}` there is not a variable of this project.
    """

    def __init__(self, source: Source, root: Node | None, manage: Manage) -> None:
        self._reader, self._manage = Reader(source, Variables({})), manage
        self._top = self._keys(root, "a data contract")
        version = self._text(self._top, "apiVersion")
        if not _VERSION.fullmatch(version):
            at = self._top.get("apiVersion") or point(1, 1)
            self._reader.error(at, "this is not an ODCS contract of `apiVersion` v3.0 to v3.2")
        elif (kind := self._text(self._top, "kind")) not in ("", "DataContract"):
            self._reader.error(self._top["kind"], f"this is a {kind}, not a DataContract")
        self.objects = self._each(self._top, "schema", "name")
        self._index = {
            (key, self._text(one, key).lower()): one
            for one in reversed(self.objects)
            for key in ("physicalName", "name", "id")
        }

    def _keys(self, node: Node | None, what: str, *required: str) -> _Keys:
        found = self._reader.mapping(node, what, None, required)
        for key in required:
            if key in found and isinstance(found[key], Scalar) and not self._text(found, key):
                self._reader.error(found[key], f"`{key}` is empty")
        return {key: value for key, value in found.items() if not is_null(value)}

    def _each(self, keys: _Keys, key: str, *required: str) -> list[_Keys]:
        items = self._reader.items(keys.get(key), f"`{key}`")
        found = (self._keys(item, f"each of `{key}`", *required) for item in items)
        return [one for one in found if one.keys() >= set(required)]

    def _text(self, keys: _Keys, key: str) -> str:
        node = keys.get(key)
        if isinstance(node, Seq | Map):
            self._reader.error(node, f"`{key}` must be text, not {noun(node)}")
        return node.text.strip() if isinstance(node, Scalar) and not is_null(node) else ""

    def _flag(self, keys: _Keys, key: str) -> bool:
        return self._reader.flag(keys.get(key), f"`{key}`", False)

    def name(self, keys: _Keys) -> str:
        return self._text(keys, "name")

    def _find(self, among: list[_Keys], wanted: str, *by: str) -> _Keys | None:
        fitting = (k for key in by for k in among if self._text(k, key).lower() == wanted.lower())
        return next(fitting, None)

    def object(self, wanted: str, *by: str) -> _Keys | None:
        return next(filter(None, (self._index.get((key, wanted.lower())) for key in by)), None)

    def table(self, keys: _Keys, name: str) -> Table:
        listed = self._each(keys, "properties", "name")
        if not listed:
            self._reader.error(keys["name"], f'"{self.name(keys)}" has no `properties`')
        columns = tuple(self._field(one, 0) for one in listed)
        rules: list[ir.Constraint] = []
        if key := self._marked(listed, *_KEY):
            rules.append(ir.PrimaryKey(key))
        for one, column in zip(listed, columns, strict=True):
            if "enum" in one:
                rules.append(self._enum(one["enum"], column))
        rules += dict.fromkeys(self._foreign_keys(keys, listed, name))
        return Table(
            name,
            comment=self._comment(keys),
            tags=self._tags(keys),
            columns=columns,
            constraints=tuple(rules),
            partitioned_by=self._marked(listed, "partitioned", "partitionKeyPosition") or None,
        )

    def _marked(self, listed: list[_Keys], flag: str, position: str) -> tuple[str, ...]:
        def place(keys: _Keys) -> tuple[bool, int]:
            number = self._reader.whole(keys.get(position), f"`{position}`", -1)
            return number < 0, number

        marked = (keys for keys in listed if self._flag(keys, flag))
        return tuple(map(self.name, sorted(marked, key=place)))

    def _comment(self, keys: _Keys) -> str | None:
        return (self._manage.comments and self._text(keys, "description")) or None

    def _tags(self, keys: _Keys) -> Labels:
        tags: Labels = {}
        for item in self._reader.items(keys.get("tags"), "`tags`"):
            key, _, value = map(str.strip, self._text({"tags": item}, "tags").partition(":"))
            if not key or tags.setdefault(key, value) != value:
                self._reader.error(item, "a tag needs a key, and has one value")
        if level := self._text(keys, "classification"):
            tags["classification"] = level
        return tags if self._manage.tags else {}

    def _field(self, keys: _Keys, depth: int) -> Field:
        required = self._flag(keys, "required") or (not depth and self._flag(keys, "primaryKey"))
        kind = self._type(keys, keys["name"], depth)
        tags = {} if depth else self._tags(keys)
        return Field(self.name(keys), kind, not required, self._comment(keys), tags)

    def _type(self, keys: _Keys, at: Node, depth: int) -> DataType:
        logical = self._text(keys, "logicalType").lower()
        if depth > syntax.MAX_DEPTH:
            problem = f"is nested more than {syntax.MAX_DEPTH} deep"
        elif logical in ("", "object") and (inner := self._each(keys, "properties", "name")):
            return ir.Struct(tuple(self._field(one, depth + 1) for one in inner))
        elif physical := _databricks_type(self._text(keys, "physicalType")):
            return physical
        elif logical in _LOGICAL:
            return _LOGICAL[logical]
        elif logical == "array" and "items" in keys:
            return ir.Array(self._inner(keys, "items", depth))
        elif logical == "map" and "map" in keys:
            pair = self._keys(keys["map"], "`map`", "key", "value")
            return ir.Map(self._inner(pair, "key", depth), self._inner(pair, "value", depth))
        elif logical == "vector":
            options = self._keys(keys.get("logicalTypeOptions"), "`logicalTypeOptions`")
            element = self._text(options, "elementType").lower() or "float32"
            if element in _VECTORS:
                return ir.Array(_VECTORS[element])
            if element == "binary":
                return "binary"
            problem = f'is a vector of "{element}", which Delta has no type for'
        elif needs := {"object": "properties", "array": "items", "map": "map"}.get(logical):
            problem = f"needs `{needs}`"
        else:
            problem = f'is a "{logical}", which Delta has no type for' if logical else "has no type"
        what = f'"{self.name(keys)}"' if "name" in keys else "this"
        self._reader.error(at, f"{what} {problem}", "or give a Databricks type as `physicalType`")
        return "string"

    def _inner(self, keys: _Keys, key: str, depth: int) -> DataType:
        if key not in keys:
            return "string"
        kind = self._type(self._keys(keys[key], f"`{key}`"), keys[key], depth + 1)
        if (loose := _nullable(kind)) != kind:
            message = "Delta cannot enforce `required` inside an array or a map"
            self._reader.source.warning(keys[key].span, message)
        return loose

    def _enum(self, node: Node, column: Field) -> ir.Check:
        kind = datatypes.sized(column.type)[0] if isinstance(column.type, str) else None
        values = []
        for item in self._reader.items(node, "`enum`"):
            value = _value(item)
            if not isinstance(value, Scalar) or kind is None:
                self._reader.error(item, "an `enum` lists one `value` each, for a scalar column")
            elif is_null(value):
                continue
            elif kind == "boolean":
                values.append(str(self._reader.flag(value, "this value", False)).upper())
            elif kind in _NUMERIC and not _NUMBER.fullmatch(value.text):
                self._reader.error(value, f'"{value.text}" is not a number')
            else:
                values.append(value.text if kind in _NUMERIC else quoting.text(value.text))
        if isinstance(node, Seq) and all(is_null(_value(item)) for item in node.items):
            self._reader.error(node, "this `enum` allows no value")
        name = quoting.word(column.name)
        rule = f"{name} IS NULL OR " * column.nullable + f"{name} IN ({', '.join(values)})"
        return ir.Check(f"{column.name}_enum", rule)

    def _foreign_keys(self, own: _Keys, listed: list[_Keys], name: str) -> Iterator[ir.ForeignKey]:
        links = [(link, one) for one in listed for link in self._each(one, "relationships", "to")]
        links += [(link, {}) for link in self._each(own, "relationships", "from", "to")]
        for link, column in links:
            if self._text(link, "type") not in ("", "foreignKey"):
                continue
            start = (own, (self.name(column),)) if column else self._end(link["from"])
            end = self._end(link["to"])
            if start and start[0] is not own:
                self._reader.error(link["from"], f'`from` must be in "{self.name(own)}"')
            elif start and end and self._is_key(*end, link["to"]):
                other = self._text(end[0], "physicalName") or self.name(end[0])
                target: str | None = name
                if end[0] is not own:
                    short = quoting.word(other.rpartition(".")[2])
                    target = self._reader.named(short, link["to"].span, 3, schema_of(name))
                yield ir.ForeignKey(start[1], target or name, end[1])

    def _is_key(self, owner: _Keys, columns: tuple[str, ...], at: Node) -> bool:
        """Databricks refuses a foreign key to anything but a whole primary key."""
        key = self._marked(self._each(owner, "properties", "name"), *_KEY)
        if key and set(key) != set(columns):
            message = f"this is not the key of {self.name(owner)}, so it gets no foreign key"
            self._reader.source.warning(at.span, message)
            return False
        return True

    def _end(self, node: Node) -> tuple[_Keys, tuple[str, ...]] | None:
        """One side of a relationship: an object of this contract, and columns of it."""
        found = []
        for item in node.items if isinstance(node, Seq) else [node]:
            text = self._text({"to": item}, "to")
            parts = text.strip("/").split("/")[1::2] if "/" in text else text.split(".")
            if "#" in text or len(parts) > 2:
                why = "is in another file" if "#" in text else "is a nested field"
                self._reader.source.warning(item.span, f"{text} {why}, so it gets no foreign key")
                return None
            by = ("id", "name") if "/" in text else ("name", "physicalName")
            owner = self.object(parts[0], *by) if len(parts) == 2 else None
            column = owner and self._find(self._each(owner, "properties", "name"), parts[1], *by)
            if not column:
                message = f"the contract has no {text}, so it gets no foreign key"
                self._reader.source.warning(item.span, message)
                return None
            found.append((cast(_Keys, owner), self.name(column)))
        if not found or any(owner is not found[0][0] for owner, _ in found):
            self._reader.error(node, "one side of a relationship lists columns of one object")
            return None
        return found[0][0], tuple(name for _, name in found)

    def grants(self, roles: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        found: dict[str, tuple[str, ...]] = {}
        for keys in self._each(self._top, "roles", "role"):
            role, access = self._text(keys, "role"), self._text(keys, "access").lower()
            if role not in roles:
                help = "give it a principal there, or [] for nobody"
                self._reader.error(keys["role"], f'"{role}" is not in `contract_roles`', help)
            elif roles[role] and access not in _ACCESS:
                at = keys.get("access", keys["role"])
                self._reader.error(at, f'the `access` of "{role}" must be read or write')
            for who in map(keeping.principal, roles.get(role, ())):
                found[who] = (*found.get(who, ()), *_ACCESS.get(access, ()))
        return found


def _databricks_type(text: str) -> DataType | None:
    """An interval is not taken for one: other databases spell theirs alike."""
    with suppress(syntax.MalformedType):
        if text and scalars_in(kind := syntax.parse(text)) <= COMMON_TYPES:
            return kind
    return None


def _value(item: Node) -> Node:
    """An `enum` lists mappings with a `value`, or the values alone."""
    return item.entries.get("value", item) if isinstance(item, Map) else item


def _nullable(kind: DataType) -> DataType:
    inner = (replace(f, nullable=True, type=_nullable(f.type)) for f in datatypes.parts(kind))
    return datatypes.with_parts(kind, inner)
