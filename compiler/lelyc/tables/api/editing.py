"""Edits one spec's document to say what is live, one difference at a time."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import Any

from lely.steps.tables import changes as c
from lely.steps.tables import constraints, datatypes, keeping, tokens
from lely.steps.tables.datatypes import Path
from lely.steps.tables.migration import Diff
from lely_ir.tables import Constraint, Field, Function, Labels, PrimaryKey, Table, View
from lelyc.tables.api.round_trip import node
from lelyc.tables.api.writing import Unwritable, Writer, nameable_grants, secret_properties
from lelyc.tables.variables import REFERENCE

#: Work that the spec asks for on purpose. It is no edit of anybody's.
INTENDED = (c.Create, c.Claim, c.RenameTable, c.RenameColumn, c.LoadSeed)
#: Keys whose text means the same with a line end after it.
_SQL = ("query", "body", "expression", "default", "generated")
_OF_CONTRACT = "the contract says this; change it there"


class Editor:
    """`values` maps the references in the document to what they stand for."""

    def __init__(self, root: Any, diff: Diff, writer: Writer, values: Mapping[str, str]) -> None:
        assert diff.live
        self._root, self._spec, self._live = root, diff.spec, diff.live
        self._writer, self._values = writer, values
        #: Fields that were removed, and those in which nothing is left to adopt.
        self._gone: set[Path] = set()
        self._settled: set[Path] = set()
        self._rules = list(zip(root.get("constraints", ()), self._declared(), strict=True))

    def _declared(self) -> list[Constraint | None]:
        """Per item of `constraints`, what it declares. None for one that removes."""
        declared = iter(getattr(self._spec, "constraints", ()))
        items = self._root.get("constraints", ())
        return [None if _removes(item) is not None else next(declared) for item in items]

    def adopt(self, change: c.Change) -> None:
        """Raises Unwritable for what this spec cannot say."""
        root, live, writer = self._root, self._live, self._writer
        if path := getattr(change, "path", ()):
            return self._column(change, path)
        match change:
            case c.Redefine():
                self._definition()
            case c.SetComment():
                self._set(root, "comment", writer.text(change.was))
            case c.SetOwner():
                self._set(root, "owner", live.owner)
            case c.SetTags():
                self._labels(root, "tags", change.was)
            case c.SetProperties():
                self._labels(root, "properties", change.was)
            case c.SetRowFilter():
                self._set(root, "row_filter", writer.row_filter(change.was))
            case c.SetClustering():
                keys = change.was if isinstance(change.was, str) else writer.texts(change.was)
                self._set(root, "cluster_by", keys or None)
            case c.SetPartitioning():
                self._set(root, "partitioned_by", writer.texts(change.was))
            case c.Grant() | c.Revoke():
                self._grant(change.principal)
            case c.AddConstraint() | c.DropConstraint():
                self._constraints()
        return None

    def _filled(self, text: Any) -> str:
        return REFERENCE.sub(lambda match: self._values.get(match[0], match[0]), str(text))

    def _folded(self, text: Any) -> str:
        return self._filled(text).lower()

    def _set(self, holder: Any, key: Any, data: Any) -> None:
        old = holder.get(key)
        if isinstance(old, str) and isinstance(data, str):
            data += "\n" * (key in _SQL and old.endswith("\n"))
            if self._filled(old) == self._filled(data):
                return
        _refuse_variable(old)
        if data is None:
            holder.pop(key, None)
        elif isinstance(old, dict) and isinstance(data, dict):
            for name in {**old, **data}:
                self._set(old, name, data.get(name))
        elif _are_names(old) and _are_names(data):
            self._set_names(old, data)
        elif old != data:
            holder[key] = node(self._with_references(data, str(old)), old)

    def _set_names(self, items: Any, names: list[str]) -> None:
        """In place, so that the names that stay keep their spelling, variable and comment."""
        matcher = SequenceMatcher(None, [*map(self._folded, items)], [*map(self._folded, names)])
        edits = [edit for edit in matcher.get_opcodes() if edit[0] != "equal"]
        for _, start, end, _, _ in edits:
            for at in range(start, end):
                _refuse_variable(items[at])
        for _, start, end, low, high in reversed(edits):
            for at, name in enumerate(names[low:high], end):
                items.insert(at, node(name))
            for _ in range(start, end):
                del items[start]

    def _with_references(self, data: Any, old: str) -> Any:
        """The variables that the old value used stay where their values still stand."""
        if isinstance(data, dict):
            return {key: self._with_references(value, old) for key, value in data.items()}
        if isinstance(data, list):
            return [self._with_references(item, old) for item in data]
        used = {self._values[m[0]]: m[0] for m in REFERENCE.finditer(old)}
        words = sorted((word for word in used if word.strip("$ ")), key=len, reverse=True)
        if not (words and isinstance(data, str)):
            return data
        pattern = rf"{REFERENCE.pattern}|(?<!\w)(?:{'|'.join(map(re.escape, words))})(?!\w)"
        return re.sub(pattern, lambda match: used.get(match[0], match[0]), data)

    def _labels(self, holder: Any, key: str, live: Labels) -> None:
        # ruamel reads the key in `2024: x` as a number.
        keys = {str(k).lower() if isinstance(k, bool) else str(k): k for k in holder.get(key, ())}
        if key not in holder or not live.keys() <= keys.keys():
            raise Unwritable(_OF_CONTRACT)
        secret = secret_properties(self._live) if key == "properties" else ()
        for name, value in live.items():
            if name not in secret:
                self._set(holder[key], keys[name], self._writer.text(value))
        if not holder[key]:
            del holder[key]
        if hidden := live.keys() & secret:
            raise Unwritable(f"{min(hidden)} may hold a secret")

    def _definition(self) -> None:
        root, spec, live, writer = self._root, self._spec, self._live, self._writer
        if isinstance(spec, View) and isinstance(live, View):
            if not tokens.same_query(spec.query, live.query):
                self._set(root, "query", writer.sql(live.query))
        elif isinstance(spec, Function) and isinstance(live, Function):
            if not tokens.same_query(spec.body, live.body):
                self._set(root, "body", writer.sql(live.body))
            if spec.returns != live.returns:
                self._set(root, "returns", writer.type(live.returns))
            if spec.parameters != live.parameters:
                self._set(root, "parameters", writer.parameters(live) or None)
        if writer.manage.comments and spec.comment != live.comment:
            self._set(root, "comment", writer.text(live.comment))

    def _grant(self, who: str) -> None:
        if who in self._live.grants and who not in nameable_grants(self._live):
            raise Unwritable("it holds a privilege that specs cannot name")
        for grant in self._root.get("grants", ()):
            if keeping.principal(self._filled(grant["principal"])) == who:
                held = list(self._live.grants.get(who, ()))
                said = {self._folded(p).upper().replace("_", " "): p for p in grant["privileges"]}
                kept = [written for privilege, written in said.items() if privilege in held]
                return self._set(grant, "privileges", kept + [p for p in held if p not in said])
        raise Unwritable(_OF_CONTRACT)

    def _constraints(self) -> None:
        live, items = self._live, self._root.get("constraints")
        assert isinstance(live, Table)
        if "from_contract" in self._root:
            raise Unwritable(_OF_CONTRACT)
        rules, self._rules = self._rules, []
        for at, (item, rule) in reversed(list(enumerate(rules))):
            if rule and any(constraints.same_constraint(rule, have) for have in live.constraints):
                continue
            name = constraints.constraint_name(live.name, rule) if rule else _removes(item) or ""
            is_key = "primary_key" in item
            fitting = (
                have
                for have in live.constraints
                if (isinstance(have, PrimaryKey) if is_key else have.name == name.lower())
            )
            have = next(fitting, None)
            if rule and have:
                now = self._writer.constraint(live.name, have)
                for kind in {**item, **now}:
                    self._set(item, kind, now.get(kind))
            elif rule or have:
                del items[at]
        if rules and not items:
            del self._root["constraints"]

    def _column(self, change: c.Change, path: Path) -> None:
        if path in self._gone or any(path[:size] in self._settled for size in range(len(path))):
            return None
        if "from_contract" in self._root and not isinstance(change, c.SetTags | c.SetMask):
            raise Unwritable(_OF_CONTRACT)
        assert isinstance(self._spec, Table) and isinstance(self._live, Table)
        wanted, present = self._spec.columns, self._live.columns
        items, holder, key = self._root.get("columns", []), None, ""
        for depth, name in enumerate(path, 1):
            want = datatypes.by_name(wanted).get(name.lower(), Field(name))
            have = datatypes.source_of(want, datatypes.by_name(present))
            entry = None
            if items is not None:
                entry = self._entry(items, name)
                if depth == len(path) and isinstance(change, c.AddColumn | c.DropColumn):
                    return self._add_or_remove(items, entry, path, have, present)
                if entry is None:
                    raise Unwritable(_OF_CONTRACT)
                holder, key = entry, "type"
            else:
                holder, key = _inner(holder, key, name)
            assert have and holder is not None
            if depth == len(path) and entry is not None and not isinstance(change, c.ChangeType):
                return self._attribute(entry, change, have)
            if depth == len(path) or isinstance(holder[key], str):
                # A type written as text has no place for one of its fields alone.
                self._set(holder, key, self._writer.type(have.type))
                return self._settled.add(path[:depth])
            items = holder[key].get("struct")
            wanted, present = datatypes.parts(want.type), datatypes.parts(have.type)
        return None

    def _entry(self, items: Any, name: str) -> Any:
        return next((i for i in items if self._folded(i["name"]) == name.lower()), None)

    def _add_or_remove(
        self, items: Any, entry: Any, path: Path, have: Field | None, present: tuple[Field, ...]
    ) -> None:
        if have is None:
            del items[next(at for at, item in enumerate(items) if item is entry)]
            self._gone.add(path)
            self._settled.add(path)
            return
        earlier = datatypes.lower(field.name for field in present[: present.index(have)])
        places = [
            at
            for at, item in enumerate(items, 1)
            if {self._folded(item.get(k, "")) for k in ("name", "renamed_from")} & {*earlier}
        ]
        made = node(self._writer.field(have), items[-1] if items else None)
        items.insert(max(places, default=0), made)

    def _attribute(self, entry: Any, change: c.Change, have: Field) -> None:
        writer = self._writer
        match change:
            case c.SetNullable():
                self._set(entry, "nullable", None if have.nullable else False)
            case c.SetComment():
                self._set(entry, "comment", writer.text(change.was))
            case c.SetDefault():
                self._set(entry, "default", writer.sql(change.was))
            case c.SetGeneration(what="identity"):
                self._set(entry, "identity", writer.identity(have.identity))
            case c.SetGeneration():
                self._set(entry, "generated", writer.sql(have.generated))
            case c.SetTags():
                self._labels(entry, "tags", change.was)
            case c.SetMask():
                self._set(entry, "mask", writer.mask(change.was))


def _refuse_variable(old: Any) -> None:
    if isinstance(old, str) and REFERENCE.fullmatch(old):
        raise Unwritable(f"it is {old}, which other targets set too; change the variable")


def _are_names(data: Any) -> bool:
    return isinstance(data, list) and bool(data) and all(isinstance(item, str) for item in data)


def _inner(holder: Any, key: str, part: str) -> tuple[Any, str]:
    """Where the type of an array's element, or of a map's key or value, is written."""
    kind = holder[key]
    if "map" in kind:
        return kind["map"], part
    is_long = isinstance(kind["array"], dict) and "element" in kind["array"]
    return (kind["array"], "element") if is_long else (kind, "array")


def _removes(item: Any) -> str | None:
    """The name of the constraint that an item removes; empty for the primary key."""
    (body,) = item.values()
    if isinstance(body, dict) and None in (body.get("expression", ""), body.get("references", "")):
        return str(body["name"])
    return "" if body is None else None
