"""Says what each statement does, and whether that is destructive. The differ has no say in it."""

import re
from collections import Counter
from collections.abc import Iterable

import msgspec

from lely.model import Action, Change
from lely.steps.lakebase import names


class Statement(msgspec.Struct, frozen=True):
    """`remarks` are approved with it. `early`: it must be committed before the rest can run.

    `guard` is a query for the number of values the statement would change; any stops the run.
    """

    sql: str
    remarks: tuple[str, ...] = ()
    early: bool = False
    guard: str | None = None


_PART = names.PART
_NAME = rf"({_PART}(?:\.{_PART})*)"
_TABLE = rf"alter table {_NAME} "
_COLUMN = rf"{_TABLE}alter column ({_PART}) "
_THING = (
    r"(?P<thing>schema|table|view|materialized view|index|sequence|type|extension|function"
    r"|procedure)"
)
_ON_TABLE = rf"(?P<thing>trigger|policy) (?:if exists )?(?P<last>{_PART})"

RETYPE = re.compile(rf"{_COLUMN}set data type .* using (?P<cast>\2::.*);", re.S)
DROP_COLUMN = re.compile(rf"{_TABLE}drop column ({_PART});")
ADD_COLUMN = re.compile(rf"{_TABLE}add column ({_PART}) ")
DROP_TABLE = re.compile(rf"drop table {_NAME};")
CREATE_TABLE = re.compile(rf"create (?:unlogged )?table {_NAME} ")

# A pattern, what it does, and whether that is destructive. The first that fits counts.
_RULES: tuple[tuple[str, Action, str, bool], ...] = (
    (
        rf"create (?:unique )?(?P<thing>index) (?P<last>{_PART}) on (?:only )?{_NAME}",
        "create",
        "create",
        False,
    ),
    (rf"create (?:unlogged )?{_THING} (?:if not exists )?{_NAME}", "create", "create", False),
    (rf"create or replace {_THING} {_NAME}", "update", "define", False),
    (rf"create (?:constraint )?{_ON_TABLE}\s.*?\bon {_NAME}", "create", "create", False),
    (rf"drop {_THING} (?:if exists )?{_NAME}", "delete", "drop", True),
    (rf"drop {_ON_TABLE} on {_NAME}", "delete", "drop", True),
    (rf"{_TABLE}add (?P<thing>column|constraint) ({_PART}) ", "create", "add", False),
    (rf"{_TABLE}drop (?P<thing>column|constraint) ({_PART});", "delete", "drop", True),
    (rf"{_TABLE}rename (?P<thing>column|constraint) ({_PART}) to ", "update", "rename", False),
    (rf"alter {_THING} {_NAME} rename to ", "update", "rename", False),
    (rf"{_COLUMN}set data type ", "update", "retype column", True),
    (rf"{_COLUMN}(?:set|drop) (?:default|not null)\b", "update", "alter column", False),
    (rf"{_COLUMN}set generated (?:always|by default);", "update", "alter column", False),
    (
        rf"{_TABLE}(?:(?:enable|force) row level security|set logged);",
        "update",
        "alter table",
        False,
    ),
    (rf"alter sequence {_NAME} (?:owned by|as) ", "update", "alter sequence", False),
    (rf"alter type {_NAME} add value ", "update", "extend type", False),
    (rf"alter {_THING} {_NAME} owner to ", "update", "keep owner of", False),
    (rf"(?:grant|revoke) \w+ (?:\({_PART}\) )?on {_NAME}", "update", "keep grants on", False),
    (rf"select setval\(pg_get_serial_sequence\('{_NAME}', ", "update", "count on in", False),
    (rf"comment on (?:column|{_THING}) {_NAME}", "update", "comment on", False),
)
_ANY = re.compile(rf"alter \w+ {_NAME}", re.I)


def changes(statements: Iterable[Statement]) -> list[Change]:
    found, seen = [], Counter[str]()
    for statement in statements:
        action, verb, name, destructive = judge(statement.sql)
        subject = names.shown(*name)
        key = f"{verb.replace(' ', '-')}.{subject}".rstrip(".")
        seen[key] += 1
        found.append(
            Change(
                key if seen[key] == 1 else f"{key}.{seen[key]}",
                action,
                f"{verb} {subject}".strip(),
                destructive,
                detail=(statement.sql, *(f"-- {remark}" for remark in statement.remarks)),
            )
        )
    return found


def subject(match: re.Match[str]) -> names.Name:
    """The full name of what a matched statement is about."""
    named = match.re.groupindex.values()
    parts = [part for n, part in enumerate(match.groups(), 1) if n not in named]
    return names.split(".".join([*parts, match.groupdict().get("last") or ""]))


def judge(sql: str) -> tuple[Action, str, names.Name, bool]:
    """The action, in words too, what it is done to, and whether that is destructive."""
    for pattern, action, verb, destructive in _RULES:
        if match := re.match(pattern, sql, re.I | re.S):
            thing = match.groupdict().get("thing") or ""
            return action, f"{verb} {thing.lower()}".strip(), subject(match), destructive
    match = _ANY.match(sql)
    return "update", "unrecognised change", subject(match) if match else (), True
