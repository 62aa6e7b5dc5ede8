"""Puts each statement after those that make what it names.

The differ goes by kind and then by name: a function comes before the table it returns, and a
partition can come before its parent. With an empty search path every name is written in full.
"""

import heapq
import re
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from lely.steps.lakebase import judging, names
from lely.steps.lakebase.judging import Statement
from lely.steps.lakebase.names import Name

_FULL_NAME = re.compile(rf"(?<![\w$]){names.PART}\.{names.PART}")
_MAKES = re.compile(
    r"create (?:or replace |unlogged |materialized )?(table|view|type|function|procedure) ", re.I
)
# Postgres does not look into a quoted body until it is called.
_QUOTED_BODY = re.compile(r"\nAS \$(?:function|procedure).*", re.S)


def in_order(statements: Sequence[Statement]) -> list[Statement]:
    """The order stays wherever it can."""
    sorter = TopologicalSorter(_needs([statement.sql for statement in statements]))
    try:
        sorter.prepare()
    except CycleError:
        return list(statements)
    ordered, ready = [], list[int]()
    while sorter.is_active():
        for number in sorter.get_ready():
            heapq.heappush(ready, number)
        ordered.append(statements[ready[0]])
        sorter.done(heapq.heappop(ready))
    return ordered


def _needs(statements: list[str]) -> dict[int, set[int]]:
    named = [
        [names.split(name) for name in _FULL_NAME.findall(_QUOTED_BODY.sub("", sql))]
        for sql in statements
    ]
    makers: dict[Name, set[int]] = {}
    widening: dict[Name, set[int]] = {}
    for number, sql in enumerate(statements):
        if _MAKES.match(sql):
            makers.setdefault(named[number][0], set()).add(number)
        elif judging.ADD_COLUMN.match(sql):
            widening.setdefault(named[number][0], set()).add(number)
    needs: dict[int, set[int]] = {}
    #: The last statement so far about each thing.
    last: dict[Name, int] = {}
    for number, (sql, mentioned) in enumerate(zip(statements, named, strict=True)):
        needs[number] = {last[name] for name in mentioned if name in last}
        if makes := _MAKES.match(sql):
            for name in set(mentioned) - {mentioned[0]}:
                needs[number] |= makers.get(name, set())
                if makes[1].lower() in ("function", "procedure"):
                    needs[number] |= widening.get(name, set())
        if mentioned:
            last[mentioned[0]] = number
    return needs
