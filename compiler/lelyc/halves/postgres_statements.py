"""Cuts a Postgres schema file into statements, and reports those that would not be deployed."""

import re
from collections.abc import Iterator

from lely.steps import sql_comments
from lely_ir.postgres import SqlStatement
from lelyc.diagnostics import Source

# Only what can hide a semicolon is told apart. Postgres itself parses the rest, at plan.
_TOKEN = re.compile(
    r"""(?=[-/'"$;\\beBEcC])(?:
      (?P<comment>--[^\r\n]*)
    | (?P<block>/\*)
    | (?P<text>(?<![\w$])[eE]'(?:[^'\\]|\\.|'')*+' | '[^']*' | "[^"]*"
        | (?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag))
    | (?P<unclosed>(?<![\w$])[eE]' | ['"] | (?<![\w$])\$(?:[^\W\d]\w*)?\$)
    | (?P<opens>(?i:\bbegin\s+atomic\b|\bcase\b))
    | (?P<closes>(?i:\bend\b))
    | (?P<psql>\\[^\n]*)
    | ;)""",
    re.S | re.X,
)
_NESTED = re.compile(r"/\*|\*/")
_DECLARES = re.compile(
    r"""create\s+(?:or\s+replace\s+)?(?:(?:unique|unlogged|materialized|recursive|constraint)\s+)?
        (?:schema|table|index|view|sequence|type|function|procedure|trigger|policy|extension)\b
      | alter\s+(?:table|sequence|index)\b | comment\s+on\b""",
    re.I | re.X,
)
_NOT_DEPLOYED = (
    (r"alter\b.*\brename\b", "a rename", "write the new name, and list it under `renames`"),
    (r"alter\b.*\bowner\s+to\b", "an owner", "set owners in a step of their own"),
    (r"create\s+schema\b.*\b(?:authorization|grant)\b", "an owner or grant", "take it out"),
    (r"create\s+schema\b.*\bcreate\b", "an object inside CREATE SCHEMA", "put a ; before it"),
    (
        r"create\s+policy\b[^(]*\b(?:current_user|current_role|session_user)\b",
        "a policy for whoever loads it",
        "name the role",
    ),
    (
        r"create\s+(?:unlogged\s+)?table\b(?:[^()]|\([^()]*\))*?\bas\b",
        "the rows of a query",
        "list the table's columns, or make it a materialized view",
    ),
)
# In an empty database these would only hide a second definition or a statement that came too
# early, or leave the transaction.
_IDLE_WORDS = re.compile(
    r"""(?:create\s+(?:(?:unique|unlogged|materialized)\s+)?(?:table|index|view|sequence)
        | alter\s+(?:table|sequence|index))
        ((?:\s+concurrently\b)?(?:\s+if\s+(?:not\s+)?exists\b)?)""",
    re.I | re.X,
)
# pg_dump writes these. They are not compared, and only an extension's owner may run them.
_ON_AN_EXTENSION = re.compile(r"comment\s+on\s+extension\b", re.I)
_UNFILLED = re.compile(r"create\s+materialized\b.*?(\bwith\s+(?:no\s+)?data)?\Z", re.I | re.S)


def statements_in(file: Source, path: str) -> Iterator[SqlStatement]:
    for start, end, bare in _split(file):
        text = file.text[start:end].rstrip()
        span = file.span(start, start + len(text.partition("\n")[0]))
        if not _DECLARES.match(bare):
            file.error(
                span,
                "a schema file cannot hold this statement",
                "it says what exists, with CREATE, ALTER TABLE and COMMENT ON; "
                "rows, grants, roles, domains and settings belong in a step of their own",
            )
        for pattern, what, help in _NOT_DEPLOYED:
            if re.match(pattern, bare, re.I | re.S):
                file.error(span, f"{what} in a schema file would not be deployed", help)
        if not _ON_AN_EXTENSION.match(bare):
            yield SqlStatement(path, span.line, span.column, _to_load(text, bare))


def _to_load(text: str, bare: str) -> str:
    """As the scratch database gets it. Words are blanked, so that errors keep their place."""
    if idle := _IDLE_WORDS.match(bare):
        text = _blanked(text, *idle.span(1))
    # Its query would run while planning.
    if view := _UNFILLED.match(bare):
        text = (_blanked(text, *view.span(1)) if view[1] else text) + "\nwith no data"
    return text


def _blanked(text: str, start: int, end: int) -> str:
    return text[:start] + re.sub(".", " ", text[start:end]) + text[end:]


def _split(file: Source) -> Iterator[tuple[int, int, str]]:
    """Where each statement starts and ends, and its text with comments and quotes blanked."""
    text = file.text
    if (nul := text.find("\0")) >= 0:
        file.error(file.span(nul), "the file is not UTF-8 text; save it with that encoding")
        return
    start, at, depth = 0, 0, 0
    pieces: list[str] = []
    while at <= len(text):
        token = _TOKEN.search(text, at)
        begin, end = token.span() if token else (len(text), len(text) + 1)
        kind = token.lastgroup if token else None
        if kind == "block":
            end = sql_comments.end_of(text, begin, _NESTED) or -1
        if kind == "unclosed" or end < 0:
            file.error(file.span(begin), "this is never closed")
            return
        if kind == "psql":
            file.error(file.span(begin), "only psql reads a line with a backslash", "take it out")
        pieces.append(text[at:begin])
        # A body written as BEGIN ATOMIC … END holds semicolons, and a CASE in it has an END too.
        if kind == "opens" and (depth or text[begin] in "bB"):
            depth += 1
        elif kind == "closes" and depth:
            depth -= 1
        if kind is None and not (depth and token):
            bare = "".join(pieces)
            if bare.strip():
                yield start + len(bare) - len(bare.lstrip()), begin, bare.strip()
            start, pieces = end, []
        else:
            pieces.append((" " if kind in ("comment", "block", "psql") else "?") * (end - begin))
        at = end
