"""Reads the columns out of `SHOW CREATE TABLE`, the only place that shows all of them whole."""

from typing import Any

from lely.steps.tables import tokens
from lely.steps.tables.tokens import Token
from lely_ir.tables import TYPE_ALIASES, Array, DataType, Field, Identity, Map, Struct

_END = Token("sign", "", "", 0, 0)
_AFTER_DEFAULT = {",", ")", "comment", "mask", "generated", "constraint", ""}
_INTERVAL_WORDS = {"year", "month", "day", "hour", "minute", "second", "to"}


class Unreadable(Exception):
    pass


class Definition:
    """`collated` is set once a string with a collation of its own has been read."""

    def __init__(self, sql: str) -> None:
        self._sql, self._at, self.collated = sql, 0, False
        self._tokens = [*tokens.split(sql), _END, _END, _END]

    def columns(self) -> tuple[Field, ...]:
        while not self._take("("):
            self._next()
        found = []
        while True:
            if self._at_constraint():
                self._until({",", ")"})
            else:
                found.append(self._field())
            if not self._take(","):
                break
        self._expect(")")
        while self._peek().key:
            if self._take("default", "collation"):
                self._collation()
            else:
                self._next()
        return tuple(found)

    def type(self) -> DataType:
        name = self._next().key
        if name == "struct" and self._take("<>"):
            return Struct(())
        if name in ("array", "map", "struct") and self._take("<"):
            inner: list[Any] = []
            while not inner or self._take(","):
                inner.append(self._field() if name == "struct" else self.type())
            self._expect(">")
            if name == "struct":
                return Struct(tuple(inner))
            return Array(inner[0]) if name == "array" else Map(inner[0], inner[-1])
        name = TYPE_ALIASES.get(name, name)
        if self._peek().key == "(":
            name += f"({self._bracketed().replace(' ', '').lower()})"
        while name.startswith("interval") and self._peek().key in _INTERVAL_WORDS:
            name += " " + self._next().key
        if self._take("collate"):
            self._collation()
        return "decimal(10,0)" if name == "decimal" else name

    def _at_constraint(self) -> bool:
        # Reserved words come unquoted, so a column may well be called `constraint`.
        first, second, third = (self._tokens[self._at + n].key for n in range(3))
        named = first == "constraint" and third in ("primary", "foreign", "check", "unique")
        return named or (first in ("primary", "foreign") and second == "key")

    def _field(self) -> Field:
        name = self._next()
        if name.kind not in ("word", "quoted", "number"):
            raise Unreadable(f'a column cannot be called "{name.value}"')
        self._take(":")
        field: dict[str, Any] = {"name": name.value, "type": self.type()}
        while self._peek().key not in (",", ")", ">"):
            if self._take("not", "null"):
                field["nullable"] = False
            elif self._take("comment"):
                field["comment"] = self._text() or None
            elif self._take("collate"):
                self._collation()
            elif self._take("default"):
                field["default"] = self._until(_AFTER_DEFAULT)
            elif self._take("generated"):
                field |= self._generated()
            elif self._take("mask"):
                self._until({",", ")", "comment", "not", "default", "generated"})
            else:
                raise Unreadable(f'"{self._peek().value}" follows column {name.value}')
        return Field(**field)

    def _generated(self) -> dict[str, Any]:
        always = self._take("always")
        if not always:
            self._expect("by", "default")
        self._expect("as")
        if not self._take("identity"):
            return {"generated": self._bracketed()}
        start = step = 1
        if self._take("("):
            start = self._whole() if self._take("start", "with") else 1
            step = self._whole() if self._take("increment", "by") else 1
            self._expect(")")
        return {"identity": Identity(always, start, step)}

    def _whole(self) -> int:
        sign, digits = -1 if self._take("-") else 1, self._next().value
        if not digits.isdecimal():
            raise Unreadable(f'"{digits}" is not a whole number')
        return sign * int(digits)

    def _text(self) -> str:
        token = self._next()
        value = token.value
        while self._peek().kind == "text":
            joined, token = token.end == self._peek().start, self._next()
            value += "'" * joined + token.value
        return value

    def _collation(self) -> None:
        name = self._next()
        while self._take("."):
            name = self._next()
        self.collated |= name.value.lower() != "utf8_binary"

    def _bracketed(self) -> str:
        self._expect("(")
        inner = self._until({")"})
        self._expect(")")
        return inner

    def _until(self, stops: set[str]) -> str:
        """At least one token, and then up to a stop that is outside all brackets."""
        start, depth = self._peek().start, 0
        while True:
            token = self._next()
            depth += (token.key in ("(", "[")) - (token.key in (")", "]"))
            not_null = self._peek().key == "not" and token.key != "is" and "comment" in stops
            not_null = not_null and self._tokens[self._at + 1].key == "null"
            if depth <= 0 and (self._peek().key in stops or not_null):
                return self._sql[start : token.end]

    def _peek(self) -> Token:
        return self._tokens[self._at]

    def _next(self) -> Token:
        token = self._tokens[self._at]
        if token is _END or token.kind == "broken":
            raise Unreadable("it ends too early")
        self._at += 1
        return token

    def _take(self, *keys: str) -> bool:
        for offset, key in enumerate(keys):
            if self._tokens[self._at + offset].key != key:
                return False
        self._at += len(keys)
        return True

    def _expect(self, *keys: str) -> None:
        if not self._take(*keys):
            raise Unreadable(f'"{self._peek().value}" stands where "{" ".join(keys)}" belongs')


def type_of(text: str) -> DataType:
    """A type as information_schema spells it. One that cannot be read is kept as its text."""
    try:
        return Definition(text).type()
    except Unreadable:
        return text.lower()
