"""Reads columns, their types and constraints from a spec."""

from typing import Any, TypeAlias

from lely.steps.tables import datatypes, tokens
from lely.suggest import closest
from lely_grammar import datatypes as syntax
from lely_grammar.nodes import Map, Node, Scalar, Span
from lely_ir import tables as ir
from lely_ir.tables import REMOVED, Binding, DataType, Field, Labels, Manage, Removed
from lelyc.config.model import is_null
from lelyc.tables.reader import Reader

#: Where the parts of a spec were written, by a path such as ("columns", "id") or ("cluster_by",).
Places: TypeAlias = dict[tuple[str, ...], Span]

FIELD_KEYS = ("name", "type", "nullable", "comment", "renamed_from")
COLUMN_KEYS = (*FIELD_KEYS, "using", "tags", "mask", "identity", "generated", "default")
GOVERNED_KEYS = ("name", "comment", "tags", "mask")
CONSTRAINT_KEYS = ("primary_key", "check", "foreign_key")
COMMON_TYPES = syntax.PLAIN | syntax.SIZED
#: The `manage` switch that each key falls under.
_SWITCHES = {
    "grants": "grants",
    "tags": "tags",
    "owner": "owner",
    "properties": "properties",
    "comment": "comments",
    "mask": "masks",
    "row_filter": "row_filters",
}


def switched_off(manage: Manage) -> dict[str, str]:
    """The keys that specs may not have, each with its switch."""
    return {key: switch for key, switch in _SWITCHES.items() if not getattr(manage, switch)}


class ColumnReader:
    def __init__(self, reader: Reader, manage: Manage) -> None:
        self.reader = reader
        self.places: Places = {}
        self._forbidden = switched_off(manage)

    def managed(self, node: Node) -> None:
        for key, switch in self._forbidden.items():
            if isinstance(node, Map) and key in node.keys:
                help = f"remove it, or set `manage.{switch}` to true"
                self.reader.error(node.keys[key], f"this project does not manage {switch}", help)

    def labels(self, node: Node | None, what: str) -> Labels:
        found: Labels = {}
        for key, value in self.reader.mapping(node, f"`{what}`").items():
            if not key.strip():
                self.reader.error(value, f"a key of `{what}` is empty")
            elif isinstance(value, Scalar) and value.bare and not value.text:
                help = 'write null to remove it, or "" for the empty text'
                self.reader.error(value, f'"{key}" has no value', help)
            elif is_null(value):
                found[key] = None
            elif (text := self.reader.text(value, f'the value of "{key}"')) is not None:
                found[key] = text
        return found

    def is_removal(self, node: Node | None) -> bool:
        """A key with nothing after it is a slip, and must not take a protection away."""
        return isinstance(node, Scalar) and bool(node.text) and is_null(node)

    def sql(self, node: Node | None, what: str, *, query: bool = False) -> str | None:
        """SQL that is put inside a statement of ours, and so must not be able to end it."""
        text = self.reader.words(node, what)
        if node is None or text is None:
            return None
        found, depth, problem = tokens.split(text), 0, None
        while query and found and found[-1].key == ";":
            text = text[: found.pop().start]
        for token in found:
            depth += (token.key == "(") - (token.key == ")")
            if token.kind == "broken":
                problem = "a quote or a comment in it is not closed"
            elif token.key == ";":
                problem = 'it holds a ";"'
            elif depth < 0:
                problem = "it closes a bracket that is not open"
            elif token.key == "," and not depth and not query and not _in_angles(found, token):
                problem = "it holds more than one expression"
        problem = problem or ("a bracket in it is not closed" if depth else None)
        if problem or not found:
            self.reader.error(node, f"{what} is not valid SQL: {problem or 'it is empty'}")
        return text.strip()

    def columns(self, node: Node | None, above: tuple[str, ...] = ()) -> tuple[Field, ...]:
        items = self.reader.items(node, "a struct's fields" if above else "`columns`")
        if node is not None and not isinstance(node, Scalar | Map) and not items:
            self.reader.error(node, "this list is empty")
        return tuple(filter(None, (self._column(item, above) for item in items)))

    def _column(self, node: Node, above: tuple[str, ...]) -> Field | None:
        reader, what = self.reader, "a nested field" if above else "a column"
        required = ("name", "type") if above else ("name",)
        keys = reader.mapping(node, what, FIELD_KEYS if above else COLUMN_KEYS, required)
        self.managed(node)
        if (name := reader.words(keys.get("name"), "`name`")) is None:
            return None
        path = (*above, name)
        self.places["columns", *path] = keys["name"].span
        found: dict[str, Any] = {}
        for key, value in keys.items():
            if key == "type":
                found[key] = self.type(value, path)
            elif key == "nullable":
                found[key] = reader.flag(value, "`nullable`", True)
            elif key == "comment":
                found[key] = reader.text(value, "`comment`") or None
            elif key == "renamed_from":
                found[key] = reader.words(value, "`renamed_from`")
            elif key in ("using", "generated", "default"):
                found[key] = self.sql(value, f"`{key}`")
            elif key == "tags":
                found[key] = self.labels(value, "tags")
            elif key == "mask":
                found[key] = self.binding(value, "mask", "using_columns")
            elif key == "identity":
                found[key] = self._identity(value)
        if "type" not in keys and not above and found.keys() - GOVERNED_KEYS:
            reader.error(keys["name"], f'column "{name}" needs `type`')
        return Field(name, **found)

    def type(self, node: Node | None, path: tuple[str, ...]) -> DataType:
        """A type that was reported comes back as `string`, so that checking can go on."""
        reader = self.reader
        if not isinstance(node, Map):
            text = reader.words(node, "a type")
            return "string" if node is None or text is None else self._parsed(text, node.span)
        keys = reader.mapping(node, "a type", ("struct", "array", "map"))
        if len(keys) != 1 or len(path) > syntax.MAX_DEPTH:
            problem = "is nested too deep" if len(keys) == 1 else "is one of struct, array and map"
            reader.error(node, f"a type {problem}")
        elif "struct" in keys:
            return ir.Struct(self.columns(keys["struct"], path))
        elif "map" in keys:
            pair = reader.mapping(keys["map"], "`map`", ("key", "value"), ("key", "value"))
            return ir.Map(*(self.type(pair.get(k), (*path, k)) for k in ("key", "value")))
        elif (inner := keys.get("array")) is not None:
            if isinstance(inner, Map) and inner.entries.keys() & {"element", "contains_null"}:
                long = reader.mapping(inner, "`array`", ("element", "contains_null"), ("element",))
                reader.flag(long.get("contains_null"), "`contains_null`", True)
                inner = long.get("element")
            return ir.Array(self.type(inner, (*path, "element")))
        return "string"

    def _parsed(self, text: str, span: Span) -> DataType:
        source = self.reader.source
        try:
            kind = syntax.parse(text)
        except syntax.MalformedType as error:
            at = source.within(span, text[error.offset :].partition("\n")[0])
            cut = "(" in text and ")" not in text
            help = "inside { } or [ ], quote a type that holds a comma" if cut else None
            self.reader.error(at, f'"{text[:80]}" is not a type: {error}', help)
            return "string"
        for name in sorted(scalars_in(kind) - COMMON_TYPES - syntax.INTERVALS):
            near = closest(name, COMMON_TYPES)
            help = f'did you mean "{near}"?' if near else "it is sent as it is written"
            source.warning(span, f'"{name}" is not a type that lely knows', help)
        return kind

    def binding(self, node: Node | None, what: str, more: str) -> Binding | Removed | None:
        if node is None or self.is_removal(node):
            return REMOVED if node else None
        keys: dict[str, Node] = {"function": node}
        if what != "mask" or not isinstance(node, Scalar):
            required = ("function",) if what == "mask" else ("function", more)
            keys = self.reader.mapping(node, f"`{what}`", ("function", more), required)
        function = self.reader.name(keys.get("function"), f"the function of `{what}`")
        columns = self.reader.texts(keys.get(more), f"`{more}`")
        return Binding(function, columns) if function else None

    def _identity(self, node: Node) -> ir.Identity:
        reader = self.reader
        keys: dict[str, Node] = {"generated": node}
        if not isinstance(node, Scalar):
            keys = reader.mapping(node, "`identity`", ("generated", "start", "increment"))
        when = reader.choice(keys.get("generated"), "`identity`", ("always", "by_default"))
        increment = reader.whole(keys.get("increment"), "`increment`", 1)
        if not increment:
            reader.error(keys["increment"], "`increment` cannot be 0")
        start = reader.whole(keys.get("start"), "`start`", 1)
        return ir.Identity(when != "by_default", start, increment)

    def constraints(self, node: Node | None) -> tuple[tuple[ir.Constraint, ...], tuple[str, ...]]:
        """Those to have, and the names of those to remove."""
        found: list[ir.Constraint] = []
        removed = []
        for item in self.reader.items(node, "`constraints`"):
            keys = self.reader.mapping(item, "a constraint", CONSTRAINT_KEYS)
            if len(keys) != 1:
                if isinstance(item, Map):
                    self.reader.error(item, f"a constraint is one of {', '.join(CONSTRAINT_KEYS)}")
                continue
            ((kind, body),) = keys.items()
            read = self._constraint(kind, body) if kind in CONSTRAINT_KEYS else None
            if isinstance(read, str):
                removed.append(read)
            elif read:
                self.places["constraints", str(len(found))] = body.span
                found.append(read)
        return tuple(found), tuple(removed)

    def _constraint(self, kind: str, node: Node) -> ir.Constraint | str | None:
        reader = self.reader
        if kind == "primary_key" and self.is_removal(node):
            return ""
        required = {
            "primary_key": ("columns",),
            "check": ("name", "expression"),
            "foreign_key": ("columns", "references", "referenced_columns"),
        }[kind]
        keys: dict[str, Node] = {"columns": node}
        if isinstance(node, Map) or kind != "primary_key":
            defining = "expression" if kind == "check" else "references"
            if isinstance(node, Map) and self.is_removal(node.entries.get(defining)):
                keys = reader.mapping(node, f"`{kind}`", (*required, "name"), ("name",))
                return reader.words(keys.get("name"), "`name`")
            keys = reader.mapping(node, f"`{kind}`", (*required, "name"), required)
        name = reader.words(keys.get("name"), "`name`")
        columns = reader.texts(keys.get("columns"), "`columns`")
        if kind == "primary_key":
            return ir.PrimaryKey(columns, name)
        if kind == "check":
            expression = self.sql(keys.get("expression"), "`expression`")
            return ir.Check(name, expression) if name and expression else None
        table = reader.name(keys.get("references"), "`references`")
        targets = reader.texts(keys.get("referenced_columns"), "`referenced_columns`")
        return ir.ForeignKey(columns, table, targets, name) if table else None


def scalars_in(kind: DataType) -> set[str]:
    """The names of the scalar types that a type is or holds, without their sizes."""
    if isinstance(kind, str):
        return {kind.partition("(")[0]}
    return {name for part in datatypes.parts(kind) for name in scalars_in(part.type)}


def _in_angles(found: list[tokens.Token], comma: tokens.Token) -> bool:
    """Whether a comma may belong to a type, as in `x::map<string, int>`."""
    return any(token.key == "::" for token in found if token.start < comma.start)
