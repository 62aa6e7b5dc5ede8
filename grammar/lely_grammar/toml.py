"""Reads TOML into nodes. tomllib keeps no positions, and forgets how a number was written."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token

from lely_grammar.nodes import MAX_DEPTH, Map, Node, ParseError, Scalar, Seq, Span, point

_TOO_DEEP = f"this is nested more than {MAX_DEPTH} deep"


def parse(text: str) -> Map:
    try:
        tomllib.loads(text)
    except RecursionError:
        raise ParseError(_TOO_DEEP, point(1, 1)) from None
    except ValueError as error:
        found = re.fullmatch(r"(.*) \(at line (\d+), column (\d+)\)", str(error))
        if found:
            raise ParseError(found[1], point(int(found[2]), int(found[3]))) from None
        raise ParseError(str(error), point(text.rstrip().count("\n") + 1, 1)) from None
    root = table = Map(point(1, 1), {}, {})
    depth = 0
    statements: Any = _parser().parse(text + "\n").children
    for statement in statements:
        if statement.data == "pair":
            _put(table, statement, depth)
            continue
        *path, last = statement.children[0].children
        depth = 2 * len(path)
        parent, span = _descend(root, path, 0), _span(statement.children[0].meta)
        if statement.data == "array_table":
            tables = _child(parent, last, Seq(span, []))
            assert isinstance(tables, Seq)
            tables.items.append(Map(span, {}, {}))
        table = _descend(parent, [last], 0)
    return root


@cache
def _parser() -> Lark:
    grammar = Path(__file__).with_suffix(".lark").read_text("utf-8")
    return Lark(grammar, parser="lalr", propagate_positions=True)


def _put(table: Map, pair: Any, depth: int) -> None:
    key, value = pair.children
    *path, last = key.children
    _child(_descend(table, path, depth), last, _value(value, depth + len(path) + 1))


def _value(value: Any, depth: int) -> Node:
    if isinstance(value, Token):
        return Scalar(_span(value), _text(value), bare=value.type != "STRING")
    if depth > MAX_DEPTH:
        raise ParseError(_TOO_DEEP, _span(value.meta))
    if value.data == "array":
        return Seq(_span(value.meta), [_value(item, depth + 1) for item in value.children])
    table = Map(_span(value.meta), {}, {})
    for pair in value.children:
        _put(table, pair, depth)
    return table


def _descend(table: Map, path: list[Token], depth: int) -> Map:
    if depth + len(path) > MAX_DEPTH:
        raise ParseError(_TOO_DEEP, _span(path[-1]))
    for part in path:
        found = _child(table, part, Map(_span(part), {}, {}))
        # A header below [[steps]] continues the last of them.
        found = found.items[-1] if isinstance(found, Seq) else found
        assert isinstance(found, Map)
        table = found
    return table


def _child(table: Map, key: Token, default: Node) -> Node:
    name = _text(key)
    table.keys.setdefault(name, _span(key))
    return table.entries.setdefault(name, default)


def _text(token: Token) -> str:
    return tomllib.loads(f"x = {token}")["x"] if token.type == "STRING" else str(token)


def _span(place: Any) -> Span:
    return Span(place.line, place.column, place.end_line, place.end_column)
