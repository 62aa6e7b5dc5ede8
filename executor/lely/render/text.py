"""Styled lines, and the rules that keep other people's text from acting on a terminal or log."""

import codecs
import json
import re
from collections.abc import Sequence
from enum import Enum
from typing import Any, TypeAlias

from lely.secrets import vault


class Style(Enum):
    BOLD = "1"
    DIM = "2"
    BAD = "1;31"
    GOOD = "32"
    WARN = "33"
    RUN = "36"


Line: TypeAlias = Sequence[str | tuple[Style, str]]
_Span: TypeAlias = tuple[Style | None, str]

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[mK]")
# Controls, the marks that reorder or hide text, and the bytes of a name that is not UTF-8.
_HIDDEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    r"\U000e0000-\U000e007f\ud800-\udfff]"
)
# GitHub obeys `::` at the start of a line; it and Azure DevOps obey the other two anywhere.
_LEADING_COMMAND = re.compile(r"^([^\S\n]*):(?=:)", re.MULTILINE)
_INLINE_COMMAND = re.compile(r"##(?=(?:vso)?\[)", re.IGNORECASE)
_INLINE_COMMAND_IN_JSON = re.compile(_INLINE_COMMAND.pattern.encode(), re.IGNORECASE)
_PLAIN = {
    "→": "->", "←": "<-", "·": "-", "–": "-", "±": "-/+", "▶": ">", "⏸": "||",
    "✓": "ok", "✗": "x", "…": "...", "│": "|", "’": "'",
}  # fmt: skip


def _plain(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    letters = error.object[error.start : error.end]
    return "".join(_PLAIN.get(c) or ascii(c)[1:-1] for c in letters), error.end


codecs.register_error("lely-plain", _plain)


def visible(text: str) -> str:
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)


def inert(text: str) -> str:
    """A program's output, safe for a terminal and for a CI log."""
    if "\x1b" in text:
        # Taking the codes out can join the halves of a secret.
        text = vault.scrub(_COLOUR_CODE.sub("", text))
    return no_commands(visible(text))


def no_commands(text: str) -> str:
    if "::" in text:
        text = _LEADING_COMMAND.sub(r"\1: ", text)
    return _INLINE_COMMAND.sub("## ", text) if "##" in text else text


def inert_json(data: bytes) -> bytes:
    """A command can only stand inside a string, where an escape means the same."""
    return _INLINE_COMMAND_IN_JSON.sub(rb"#\\u0023", data)


def valid(text: str) -> str:
    """Masked, and fit for JSON: a file's name or an environment value need not be UTF-8."""
    return vault.scrub(text).encode(errors="backslashreplace").decode()


def value(data: Any) -> str:
    """A value as JSON, so that `1` and `"1"` read differently."""
    return json.dumps(data, ensure_ascii=False)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def paint(lines: list[Line], *, colour: bool = False, width: int | None = None) -> str:
    """The lines as text. Nothing in a line can start another, so none can be forged."""
    rows = []
    for line in lines:
        spans: list[_Span] = [(None, span) if isinstance(span, str) else span for span in line]
        plain = "".join(text for _, text in spans)
        clean = one_line(plain)
        if clean != plain:
            spans = [(None, clean)]
        for row in _wrapped(spans, width) if width and len(clean) > width else (spans,):
            rows.append(
                "".join(f"\x1b[{s.value}m{t}\x1b[0m" if s and t and colour else t for s, t in row)
            )
    return "".join(row.rstrip() + "\n" for row in rows)


def one_line(text: str) -> str:
    """Masked, with nothing hidden, and unable to start a line or a log command."""
    return no_commands(visible(vault.scrub(text)).replace("\n", "\\n"))


def _wrapped(spans: list[_Span], width: int) -> list[list[_Span]]:
    """Breaks at spaces, under the line's own indent. A longer word is left to the terminal."""
    first = spans[0][1]
    indent = " " * min(len(first) - len(first.lstrip()) + 2, width // 2)
    rows: list[list[_Span]] = [[]]
    used = 0
    for style, text in spans:
        for word in re.findall(r"\S+ *| +", text):
            if used + len(word.rstrip()) > width and used > len(indent) and word[:2] != "::":
                rows.append([(None, indent)])
                used = len(indent)
            rows[-1].append((style, word))
            used += len(word)
    return rows
