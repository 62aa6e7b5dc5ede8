"""Reads the text of a type, such as `array<struct<city:string not null>>`."""

import re
from functools import cache, lru_cache
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lely_ir.tables import TYPE_ALIASES, Array, DataType, Field, Map, Struct

if TYPE_CHECKING:
    from lark import Lark

MAX_DEPTH = 32
PLAIN = frozenset(
    {"boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "string", "binary"}
    | {"date", "timestamp", "timestamp_ntz", "variant", "void"}
)
SIZED = frozenset({"decimal", "char", "varchar"})
INTERVALS = frozenset(
    f"interval {' to '.join(span)}"
    for units in (("year", "month"), ("day", "hour", "minute", "second"))
    for size in (1, 2)
    for span in combinations(units, size)
)
_MOST_DIGITS = 38
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class MalformedType(Exception):
    """`offset` is where in the text the mistake begins."""

    def __init__(self, message: str, offset: int = 0) -> None:
        super().__init__(message)
        self.offset = offset


@lru_cache(maxsize=4096)
def parse(text: str) -> DataType:
    """A name that is not a known type is kept, in lower case."""
    if text in PLAIN:
        return text
    from lark import UnexpectedInput

    try:
        return _type(_parser().parse(text), 0)
    except UnexpectedInput as error:
        if getattr(getattr(error, "token", None), "type", "") == "$END":
            raise MalformedType("the type ends too early", len(text.rstrip()) - 1) from None
        at = error.pos_in_stream or 0
        raise MalformedType(f'a type cannot go on with "{text[at : at + 20]}"', at) from None


@cache
def _parser() -> "Lark":
    # Imported here: plain types never need it.
    from lark import Lark

    return Lark(Path(__file__).with_suffix(".lark").read_text("utf-8"), parser="lalr")


def _type(tree: Any, depth: int) -> DataType:
    if depth > MAX_DEPTH:
        raise MalformedType(f"the type is nested more than {MAX_DEPTH} deep")
    match tree.data:
        case "array":
            return Array(_type(tree.children[0], depth + 1))
        case "map":
            return Map(*(_type(child, depth + 1) for child in tree.children))
        case "struct":
            return Struct(tuple(_field(child, depth + 1) for child in tree.children))
        case "interval":
            if (kind := f"interval {' to '.join(tree.children).lower()}") not in INTERVALS:
                problem = "an interval is YEAR TO MONTH, DAY TO SECOND, or a part of one of those"
                raise MalformedType(problem, tree.children[0].start_pos)
            return kind
        case "spatial":
            if (name := tree.children[0].lower()) not in ("geography", "geometry"):
                raise MalformedType(f"{name} does not take ANY", tree.children[0].start_pos)
            return f"{name}(any)"
    return _scalar(*tree.children)


def _field(tree: Any, depth: int) -> Field:
    name, kind, not_null, comment = tree.children
    if comment is not None:
        inner = comment[1:-1]
        pattern = r"\\(.)|'(')" if comment[0] == "'" else r"\\(.)()"
        comment = re.sub(pattern, lambda m: m[2] or _ESCAPES.get(m[1], m[1]), inner, flags=re.S)
    text = name[1:-1].replace("``", "`") if name.type == "QUOTED" else str(name)
    return Field(text, _type(kind, depth), not_null is None, comment or None)


def _scalar(word: Any, *numbers: Any) -> str:
    name = TYPE_ALIASES.get(word.lower(), word.lower())
    sizes = [int(number) for number in numbers]
    problem = None
    if name == "decimal":
        digits, scale = [*sizes, 0][:2] if sizes else (10, 0)
        sizes = [digits, scale]
        if not 1 <= digits <= _MOST_DIGITS:
            problem = f"a decimal has 1 to {_MOST_DIGITS} digits"
        elif scale > digits:
            problem = "a decimal's scale cannot be larger than its precision"
    elif name in SIZED and (len(sizes) != 1 or not sizes[0]):
        problem = f"{name} takes one length, as in {name}(20)"
    elif name in PLAIN and sizes:
        problem = f"{name} takes no length"
    elif name in ("array", "map", "struct"):
        problem = f"{name} needs what it holds, between < and >"
    if problem:
        raise MalformedType(problem, word.start_pos)
    return f"{name}({','.join(map(str, sizes))})" if sizes else str(name)
