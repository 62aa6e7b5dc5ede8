"""Splits text into its literal parts and its references."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

if TYPE_CHECKING:
    from lark import Lark


class Reference(msgspec.Struct, frozen=True):
    """`written` is the reference with its brackets, which begins at `offset` in the text."""

    path: tuple[str, ...]
    written: str
    offset: int


class MalformedReference(Exception):
    def __init__(self, written: str, offset: int) -> None:
        super().__init__(written)
        self.written, self.offset = written, offset


def parse(text: str) -> list[str | Reference]:
    """Neighbouring literal parts are joined."""
    if "$<" not in text and "${" not in text:
        return [text]
    from lark import Token, UnexpectedInput

    try:
        children = _parser().parse(text).children
    except UnexpectedInput as error:
        raise _malformed(text, error) from None
    parts: list[str | Reference] = []
    literal: list[str] = []
    for child in children:
        if isinstance(child, Token):
            literal.append(child[1:] if child.type == "ESCAPE" else str(child))
            continue
        if literal:
            parts.append("".join(literal))
            literal = []
        tokens: Any = child.children
        start, end = tokens[0].start_pos, tokens[-1].end_pos
        parts.append(Reference(tuple(map(str, tokens[1:-1])), text[start:end], start))
    return [*parts, "".join(literal)] if literal else parts


@cache
def _parser() -> "Lark":
    # Imported here: a config without references never needs it.
    from lark import Lark

    return Lark(Path(__file__).with_suffix(".lark").read_text("utf-8"), parser="lalr")


def _malformed(text: str, error: Any) -> MalformedReference:
    at_end = getattr(getattr(error, "token", None), "type", "") == "$END"
    stop = len(text) if at_end else error.pos_in_stream
    start = max(text.rfind("$<", 0, stop), text.rfind("${", 0, stop), 0)
    line = text[start : start + 80].partition("\n")[0]
    close = line.find(">" if line.startswith("$<") else "}")
    return MalformedReference(
        line[: close + 1] if close > 0 else line[: max(stop - start, 2)], start
    )
