"""Seeded random pairs of table shapes, each with rows and with what must become of them."""

import json
import random
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal

from lely.steps.tables.datatypes import written
from lely.steps.tables.quoting import word

#: Per type: a literal, its value, and the types it may become with the value it then has.
SCALARS = {
    "int": ("7", 7, {"bigint": 7, "double": 7.0, "string": "7", "smallint": 7}),
    "bigint": ("12L", 12, {"decimal(22,2)": Decimal("12.00"), "int": 12}),
    "string": ("'42'", "42", {"int": 42, "varchar(5)": "42"}),
    "varchar(3)": ("'abc'", "abc", {"varchar(9)": "abc", "string": "abc"}),
    "decimal(5,2)": ("1.50", Decimal("1.5"), {"decimal(9,3)": 1.5, "decimal(4,1)": 1.5}),
    "date": ("DATE'2026-01-31'", date(2026, 1, 31), {"timestamp_ntz": datetime(2026, 1, 31)}),
}
NAMES = ["a", "Order", "select", "two words", "prénom", "x-y", "it's", "constraint", "key", "b`t"]


@dataclass
class Part:
    """A column or field. `kind` is a scalar type, or struct, array or map around `parts`."""

    name: str
    kind: str
    value: object = None
    parts: list = field(default_factory=list)
    keys: dict = field(default_factory=dict)

    def spec(self):
        struct = {"struct": [part.spec() for part in self.parts]}
        nested = {"struct": struct, "array": {"array": struct}}
        nested["map"] = {"map": {"key": "string", "value": struct}}
        return {"name": self.name, "type": nested.get(self.kind, self.kind), **self.keys}

    def literal(self):
        if not self.parts:
            return SCALARS[self.kind][0]
        struct = f"struct({', '.join(part.literal() for part in self.parts)})"
        return {"struct": struct, "array": f"array({struct})", "map": f"map('k', {struct})"}[
            self.kind
        ]

    def expected(self, order):
        """`order` is the live type's fields, which need not be in the spec's order."""
        if not self.parts or self.value is None:
            return self.value
        inner = getattr(order, "element", None) or getattr(order, "value", order)
        parts = {part.name: part for part in self.parts}
        struct = tuple(parts[f.name].expected(f.type) for f in inner.fields)
        return {"struct": struct, "array": [struct], "map": {"k": struct}}[self.kind]


class Pair:
    def __init__(self, seed):
        self._random, self._made = random.Random(seed), 0
        key = Part("id", "int", keys={"nullable": False})
        self.old = [key, *self._parts(0, 4)]
        self.new = [key, *self._changed(self.old[1:], 0)]
        self.before, self.after = self._table(self.old), self._table(self.new)

    def _chance(self, of):
        return self._random.random() < of

    def _scalar(self, kinds, depth):
        # Spark cannot read a struct that has both a varchar and a name that needs quoting.
        return self._random.choice([kind for kind in kinds if not (depth and "char" in kind)])

    def _name(self):
        self._made += 1
        return (
            NAMES[self._made] if self._made < len(NAMES) and self._chance(0.5) else f"c{self._made}"
        )

    def _parts(self, depth, count):
        parts = []
        for _ in range(count):
            if depth < 2 and self._chance(0.3):
                kind = self._random.choice(["struct", "array", "map"])
                parts.append(Part(self._name(), kind, True, self._parts(depth + 1, 2)))
            else:
                kind = self._scalar(SCALARS, depth)
                parts.append(Part(self._name(), kind, SCALARS[kind][1]))
            parts[-1].keys = self._keys(parts[-1], depth)
        return parts

    def _keys(self, part, depth):
        keys = {"comment": self._random.choice(["one", "it's \\ two"])} if self._chance(0.3) else {}
        if not depth and self._chance(0.2):
            keys["tags"] = {"class": self._random.choice(["low", "high"])}
        if not depth and part.kind in ("int", "bigint") and self._chance(0.3):
            keys["default"] = self._random.choice(["0", "1"])
        return keys

    def _changed(self, parts, depth):
        changed = []
        for number, old in enumerate(parts):
            if number and self._chance(0.15):
                continue
            new = replace(old, parts=old.parts and self._changed(old.parts, depth + 1))
            if not old.parts and self._chance(0.25):
                new.kind = self._scalar(SCALARS[old.kind][2], depth)
                new.value = SCALARS[old.kind][2][new.kind]
            new.keys = self._keys(new, depth)
            if self._chance(0.2):
                new.name, new.keys["renamed_from"] = self._name(), old.name
            changed.append(new)
        if self._chance(0.5):
            (added,) = self._parts(depth, 1)
            added.value = None
            if not depth and added.kind == "int":
                added.value, added.keys = 5, {"using": "5", "nullable": False}
            changed.insert(self._random.randrange(len(changed) + 1), added)
        return changed

    def _table(self, parts):
        table = {"columns": [part.spec() for part in parts], "constraints": []}
        if self._chance(0.4):
            check = {"name": "positive", "expression": self._random.choice(["id > 0", "(id>=1)"])}
            table["constraints"].append({"check": check})
        if self._chance(0.3):
            table["constraints"].append({"primary_key": ["id"]})
        if self._chance(0.4):
            table |= self._random.choice([{"cluster_by": ["id"]}, {"partitioned_by": ["id"]}])
        if self._chance(0.3):
            table |= {"comment": "a table", "properties": {"team": self._random.choice("ab")}}
        return table

    def write(self, lab, table):
        lab.write("tables/t.yml", json.dumps({"table": "$S.t", **table}, ensure_ascii=False))

    def insert(self, live_columns):
        """A row of values and a row of NULLs, in the very types, so that Delta casts nothing."""
        values = ", ".join(
            f"CAST({part.literal()} AS {written(column.type)}) AS {word(column.name)}"
            for part, column in zip(self.old[1:], live_columns[1:], strict=True)
        )
        nulls = ", NULL" * (len(self.old) - 1)
        return f"INSERT INTO $S.t SELECT 1 AS id, {values} UNION ALL SELECT 2{nulls}"

    def rows(self, live_columns):
        parts = {part.name: part for part in self.new}
        ordered = [(parts[column.name], column.type) for column in live_columns][1:]
        return [
            (1, *(part.expected(kind) for part, kind in ordered)),
            (2, *(5 if "using" in part.keys else None for part, _ in ordered)),
        ]
