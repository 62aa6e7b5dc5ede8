"""Splits SQL into tokens, so that text is compared and searched by what it means."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias, cast

from lely_ir.tables import TYPE_ALIASES

Kind: TypeAlias = Literal["text", "quoted", "number", "word", "sign", "broken"]
_TOKEN = re.compile(
    r"""\s+ | --[^\r\n]* | /\*(?!\+).*?\*/
    | (?P<text> [rR]'[^']*' | [rR]"[^"]*" | '(?:[^'\\]|\\.)*+' | "(?:[^"\\]|\\.)*+")
    | (?P<quoted> `(?:[^`]|``)*+`)
    | (?P<number> (?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+)(?:[eE][-+]?[0-9]+)?(?i:bd|[lsydf])?(?!\w))
    | (?P<word> \w+)
    | (?P<broken> ['"`].* | /\*(?!\+).*)
    | (?P<sign> <=> | <= | >= | <> | != | == | \|\| | :: | -> | .)""",
    re.VERBOSE | re.DOTALL,
)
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
    found = []
    for match in _TOKEN.finditer(sql):
        if kind := match.lastgroup:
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


def same_expression(left: str | None, right: str | None) -> bool:
    """The catalog gives expressions back respelled, and with brackets of its own."""
    if left is None or right is None or left == right:
        return left == right
    try:
        return _meaning(left) == _meaning(right)
    except RecursionError:
        return False


_Tree: TypeAlias = "str | tuple[_Tree, ...]"
_SAME = {"==": "=", "!=": "<>", "!": "not", "now": "current_timestamp", **TYPE_ALIASES}
_BARE = {"current_timestamp", "current_date", "current_user"}
_LOOSEST_FIRST = (
    {",", "as", "when", "then", "else", "->"},
    {"or"},
    {"and"},
    {"not"},
    {"is", "in", "like", "ilike", "rlike", "between"},
    {"=", "<>", "<", ">", "<=", ">=", "<=>"},
    {"|"},
    {"^"},
    {"&"},
    {"+", "-", "||"},
    {"*", "/", "%", "div"},
)
_OPERATORS = frozenset[str]().union(*_LOOSEST_FIRST)


@lru_cache(maxsize=4096)
def _meaning(sql: str) -> _Tree:
    keys = []
    for token in split(sql):
        plain = token.kind == "quoted" and token.key[1:] not in {*_OPERATORS, "case", "end", "null"}
        key = token.key[1:] if plain and token.value.isidentifier() else token.key
        keys.append(key if token.kind == "quoted" else _SAME.get(key, key))
    return _tree(_group(iter(keys), None))


def _group(keys: Iterator[str], closer: str | None) -> list[_Tree]:
    """One level of an expression. What is in brackets has become a single item."""
    items: list[_Tree] = []
    between = False
    for key in keys:
        last = items[-1] if items else None
        if key == closer:
            break
        if key == "(":
            inner = _tree(_group(keys, ")"))
            if not isinstance(last, str) or last in _OPERATORS:
                items.append(inner if isinstance(inner, tuple) else ("", inner))
            elif inner or last not in _BARE:
                items[-1] = ("call", last, inner)
        elif key == "case":
            items.append(("case", _tree(_group(keys, "end"))))
        elif key == "and" and between:
            items.append("between")
            between = False
        elif key == "not" and last is not None and (last == "is" or last not in _OPERATORS):
            items.append("negated")
        else:
            between |= key == "between"
            items.append(key)
    return items


def _tree(items: list[_Tree]) -> _Tree:
    """Splits at the loosest operator, so that brackets which say nothing leave no trace."""
    items = [i[1] if isinstance(i, tuple) and i[:1] == ("",) else i for i in items]
    if len(items) == 1:
        return items[0]
    for operators in _LOOSEST_FIRST:
        for at in range(len(items) - 1, -1, -1):
            signed = items[at] in ("+", "-") and at and items[at - 1] in _OPERATORS
            if items[at] in operators and not signed:
                return items[at], _tree(items[:at]), _tree(items[at + 1 :])
    return tuple(items)
