"""Turns a live object into what a spec says."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from lely.errors import LelyError
from lely.secrets import vault
from lely.steps.tables import constraints, datatypes, properties, quoting, tokens
from lely_ir import tables as ir
from lely_ir.tables import Binding, DataType, Field, Manage, Object, kind_of
from lelyc.tables import columns, specs
from lelyc.tables.variables import DOLLAR, REFERENCE

Data = dict[str, Any]
_SCHEMA = re.compile(r"resources\.schemas\..*\.name\b")
_SECRET = re.compile(r"(?i)secret(?!ar)|password|token(?!i[sz])|(?:access|account|api)[._-]?key")
#: What Spark shows in place of a value that it hides.
_REDACTED = "*(redacted)"
_WORD = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class Unwritable(LelyError):
    """A spec cannot say this."""


class Writer(msgspec.Struct, frozen=True):
    """`references` stand for a catalog, or for the last part of a `catalog.schema`."""

    manage: Manage
    references: Mapping[str, str]

    def text(self, text: str | None) -> str | None:
        """What a variable gives is not searched again, so `${dollar}{x}` reads as `${x}`."""
        if text and vault.holds(text):
            raise Unwritable("it holds a secret, which must not be written to a file")
        return text and REFERENCE.sub(lambda match: DOLLAR + match[0][1:], text)

    def texts(self, texts: Iterable[str]) -> list[str | None]:
        return list(map(self.text, texts))

    def name(self, name: str) -> str:
        parts = name.split(".")
        return ".".join(
            self.references.get(".".join(parts[:size]))
            or str(self.text(quoting.word(part) if "`" in part else part))
            for size, part in enumerate(parts, 1)
        )

    def sql(self, sql: str | None) -> str | None:
        """A view that kept its catalog's name would read the same tables from every target."""
        if not sql:
            return None
        found, done, start = tokens.split(sql), [], 0
        keys = ["", *(token.key for token in found), *[""] * 3]
        for at in range(len(found)):
            if keys[at] == "." or not keys[at + 2] == keys[at + 4] == ".":
                continue
            place = []
            for token in (found[at], found[at + 2]):
                spelled = sql[token.start : token.end]
                place.append(spelled.strip("`").lower())
                if reference := self.references.get(".".join(place)):
                    quote = "`" * spelled.startswith("`")
                    done += [self.text(sql[start : token.start]) or "", quote + reference + quote]
                    start = token.end
        return ("".join(done) + (self.text(sql[start:]) or "")).strip()

    def labels(self, labels: ir.Labels) -> Data:
        return {key: self.text(value) for key, value in labels.items()}

    def type(self, kind: DataType) -> Any:
        inner = [field for _, field in datatypes.walk(datatypes.parts(kind))]
        if all(f.nullable and not f.comment and _WORD.fullmatch(f.name) for f in inner):
            return datatypes.shown(kind)
        if isinstance(kind, ir.Array):
            return {"array": self.type(kind.element)}
        if isinstance(kind, ir.Map):
            return {"map": {"key": self.type(kind.key), "value": self.type(kind.value)}}
        return {"struct": [self.field(field) for field in datatypes.parts(kind)]}

    def field(self, field: Field) -> Data:
        return self._said(
            name=self.text(field.name),
            type=self.type(field.type),
            nullable=None if field.nullable else False,
            comment=self.manage.comments and self.text(field.comment),
            identity=self.identity(field.identity),
            generated=self.sql(field.generated),
            default=self.sql(field.default),
            tags=self.manage.tags and self.labels(field.tags),
            mask=self.mask(field.mask),
        )

    def identity(self, identity: ir.Identity | None) -> Any:
        if identity is None:
            return None
        when = "always" if identity.always else "by_default"
        if identity.start == identity.increment == 1:
            return when
        return {"generated": when, "start": identity.start, "increment": identity.increment}

    def mask(self, mask: Binding | str | None) -> Any:
        if not isinstance(mask, Binding):
            return None
        function = self.name(mask.function)
        using = self.texts(mask.columns)
        return {"function": function, "using_columns": using} if using else function

    def row_filter(self, bound: Binding | str | None) -> Data | None:
        if not isinstance(bound, Binding):
            return None
        return {"function": self.name(bound.function), "columns": self.texts(bound.columns)}

    def constraint(self, table: str, rule: ir.Constraint) -> Data:
        if isinstance(rule, ir.Check):
            return {"check": {"name": rule.name, "expression": self.sql(rule.expression)}}
        usual = constraints.constraint_name(table, replace(rule, name=None))
        named = {"name": rule.name} if rule.name not in (None, usual.lower()) else {}
        keys = {"columns": self.texts(rule.columns), **named}
        if isinstance(rule, ir.PrimaryKey):
            return {"primary_key": keys if named else keys["columns"]}
        keys["references"] = self.name(rule.references)
        return {"foreign_key": keys | {"referenced_columns": self.texts(rule.referenced_columns)}}

    def parameters(self, function: ir.Function) -> list[Data]:
        return [{"name": p.name, "type": self.type(p.type)} for p in function.parameters]

    def object(self, thing: Object) -> Data:
        """The owner is left out: it differs from one workspace to the next."""
        own: Data = {}
        match thing:
            case ir.Table():
                own = {
                    "columns": [self.field(column) for column in thing.columns],
                    "constraints": [self.constraint(thing.name, c) for c in thing.constraints],
                    "cluster_by": "auto" if thing.cluster_auto else self.texts(thing.cluster_by),
                    "partitioned_by": self.texts(thing.partitioned_by or ()),
                    "row_filter": self.row_filter(thing.row_filter),
                }
            case ir.View():
                own = {"query": self.sql(thing.query)}
            case ir.Function():
                own = {"parameters": self.parameters(thing), "returns": self.type(thing.returns)}
                own["body"] = self.sql(thing.body)
        if isinstance(thing, ir.Table | ir.View) and self.manage.properties:
            chosen, secret = properties.visible(thing.properties), secret_properties(thing)
            own["properties"] = self.labels({k: v for k, v in chosen.items() if k not in secret})
        grants = nameable_grants(thing).items()
        return self._said(
            **{kind_of(thing): self.name(thing.name)},
            comment=self.manage.comments and self.text(thing.comment),
            **own,
            tags=self.manage.tags and self.labels(thing.tags),
            grants=[{"principal": self.text(who), "privileges": [*held]} for who, held in grants],
        )

    def _said(self, **keys: Any) -> Data:
        off = columns.switched_off(self.manage)
        return {k: v for k, v in keys.items() if k not in off and v not in (None, [], {})}


def secret_properties(thing: Object) -> list[str]:
    """The keys of properties that seem to hold a credential. Specs get committed."""
    return [
        key
        for key, value in properties.visible(getattr(thing, "properties", {})).items()
        if _SECRET.search(key) or (value or "").endswith(_REDACTED) or vault.holds(value or "")
    ]


def nameable_grants(thing: Object) -> dict[str, tuple[str, ...]]:
    """A principal that a spec names loses every privilege that the spec has no word for."""
    known = set(specs.PRIVILEGES[kind_of(thing)])
    return {who: held for who, held in thing.grants.items() if known.issuperset(held)}


def writer_for(manage: Manage, values: Mapping[str, str], catalog: str) -> Writer:
    """`values` maps references, such as `${catalog}`, to what they stand for."""
    fitting = [reference for reference, value in values.items() if value.lower() == catalog]
    fitting = [one for one in fitting if not _SCHEMA.search(one)]
    fitting.sort(key=lambda reference: "catalog" not in reference)
    # A bundle gives its schemas another name in each development target.
    references = {
        f"{catalog}.{value.lower()}": reference
        for reference, value in values.items()
        if _SCHEMA.search(reference)
    }
    return Writer(manage, references | ({catalog: fitting[0]} if fitting else {}))
