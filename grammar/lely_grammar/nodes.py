"""A config as it was written, whether in YAML or TOML.

A scalar stays text. Only the type of the option that takes it says what it means.
"""

from typing import TypeAlias

import msgspec

MAX_DEPTH = 64


class Span(msgspec.Struct, frozen=True, order=True, gc=False):
    """Counted from 1. The end column is one past the last character."""

    line: int
    column: int
    end_line: int
    end_column: int


class Scalar(msgspec.Struct, gc=False):
    """`bare` means written without quotes. `literal` text is never searched for references."""

    span: Span
    text: str
    bare: bool
    literal: bool = False


class Seq(msgspec.Struct):
    span: Span
    items: "list[Node]"


class Map(msgspec.Struct):
    span: Span
    entries: "dict[str, Node]"
    keys: dict[str, Span]


Node: TypeAlias = Scalar | Seq | Map


class ParseError(Exception):
    def __init__(self, message: str, span: Span, help: str | None = None) -> None:
        super().__init__(message)
        self.span, self.help = span, help


def point(line: int, column: int) -> Span:
    return Span(line, column, line, column + 1)
