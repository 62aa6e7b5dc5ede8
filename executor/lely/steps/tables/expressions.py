"""Compares SQL expressions by their structure, whatever their spelling."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TypeAlias

from lely.steps.tables import tokens
from lely_ir.tables import TYPE_ALIASES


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
    for token in tokens.split(sql):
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
