"""Splits SQL into tokens, so that text is compared and searched by what it means."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias, cast

from lely.steps import sql_comments

Kind: TypeAlias = Literal["text", "quoted", "number", "word", "sign", "broken"]
_TOKEN = re.compile(
    r"""\s+ | --[^\r\n]*
    | (?P<comment> /\*(?!\+))
    | (?P<text> [rR]'[^']*' | [rR]"[^"]*" | '(?:[^'\\]|\\.)*+' | "(?:[^"\\]|\\.)*+")
    | (?P<quoted> `(?:[^`]|``)*+`)
    | (?P<number> (?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+)(?:[eE][-+]?[0-9]+)?(?i:bd|[lsydf])?(?!\w))
    | (?P<word> \w+)
    | (?P<broken> ['"`].*)
    | (?P<sign> <=> | <= | >= | <> | != | == | \|\| | :: | -> | .)""",
    re.VERBOSE | re.DOTALL,
)
# `/*+` begins a hint, which is part of the query.
_COMMENT_MARKS = re.compile(r"/\*(?!\+)|\*/")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "0": "\0", "Z": "\x1a"}
_ESCAPES |= {"%": "\\%", "_": "\\_"}


class Token(NamedTuple):
    """`value` has no quotes or escapes. `key` is the same for every spelling of the token."""

    kind: Kind
    value: str
    key: str
    start: int
    end: int


def split(sql: str) -> list[Token]:
    found: list[Token] = []
    at = 0
    while match := _TOKEN.match(sql, at):
        kind, at = match.lastgroup, match.end()
        if kind == "comment":
            if (end := sql_comments.end_of(sql, match.start(), _COMMENT_MARKS)) is None:
                return [*found, Token("broken", match[0], match[0], match.start(), len(sql))]
            at = end
        elif kind:
            value = match[0]
            if kind == "text":
                value = value[2:-1] if value[0] in "rR" else _unescaped(value[1:-1])
                key = "'" + value
            elif kind == "quoted":
                value = value[1:-1].replace("``", "`")
                key = "`" + value.lower()
            else:
                key = value.lower()
            found.append(Token(cast(Kind, kind), value, key, *match.span()))
    return found


def _unescaped(inner: str) -> str:
    def one(match: re.Match[str]) -> str:
        return chr(int(match[1], 16)) if match[1] else _ESCAPES.get(match[2], match[2])

    return re.sub(r"\\(?:u([0-9a-fA-F]{4})|(.))", one, inner, flags=re.DOTALL)


def same_query(left: str, right: str) -> bool:
    """Equal but for layout and comments. Letter case counts: it names a view's columns."""
    return left == right or _spelling(left) == _spelling(right)


def _spelling(sql: str) -> list[str]:
    return [sql[token.start : token.end] for token in split(sql.strip().rstrip(";"))]


def names_in(sql: str, *, called: bool = True) -> Iterator[tuple[str, ...]]:
    """Every dotted name, in lower case, keywords too. Without `called`, no function's."""
    parts: list[str] = []
    dotted = False
    for token in split(sql):
        named = token.kind in ("word", "quoted")
        if parts and not (dotted if named else token.key == "."):
            if called or token.key != "(":
                yield tuple(parts)
            parts = []
        if named:
            parts.append(token.value.lower())
        dotted = token.key == "."
    if parts:
        yield tuple(parts)


def mentions(sql: str, path: tuple[str, ...]) -> bool:
    """Whether an expression may read a column or field, a part of it, or what holds it."""
    wanted = tuple(part.lower() for part in path)
    names = names_in(sql, called=False)
    return any(name[: len(wanted)] == wanted[: len(name)] for name in names)
