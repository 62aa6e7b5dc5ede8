"""The text of a new spec, in YAML or in SQL."""

import re
from collections.abc import Mapping
from typing import Any

import yaml
from msgspec.structs import replace

from lely.steps.tables import ddl, quoting
from lely_ir.tables import ForeignKey, Function, Object, Schema, Table, View
from lelyc.tables.api.writing import Writer


def as_sql(spec: Object, writer: Writer) -> str:
    spec = replace(spec, name=writer.name(spec.name))
    match spec:
        case View():
            spec = replace(spec, query=writer.sql(spec.query))
        case Function():
            spec = replace(spec, body=writer.sql(spec.body))
        case Table():
            rules = (
                replace(c, references=writer.name(c.references)) if isinstance(c, ForeignKey) else c
                for c in spec.constraints
            )
            spec = replace(spec, constraints=tuple(rules))
    named = ddl.named(spec)
    statements = [ddl.create(spec)]
    if spec.tags and not isinstance(spec, Schema):
        statements.append(f"ALTER {named} SET TAGS ({quoting.pairs(spec.tags)})")
    for who, held in spec.grants.items():
        statements.append(f"GRANT {', '.join(held)} ON {named} TO {quoting.word(who)}")
    return "\n".join(f"{quoting.expression(statement)};\n" for statement in statements)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    # In any other style, YAML reads each of these back as a plain line end.
    style = '"' if re.search("[\r\x85\u2028\u2029]", text) else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _sequence(dumper: _Dumper, items: list[Any]) -> yaml.Node:
    flat = all(isinstance(item, str) for item in items)
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flat)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _sequence)


def as_yaml(data: Mapping[str, Any]) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30)
