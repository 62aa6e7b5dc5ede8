"""The one place where names and values become SQL."""

from collections.abc import Iterable, Mapping

# A quote is escaped, never doubled: Databricks reads 'it''s' as two strings, and joins them.
# `$` is escaped so that no `${…}` in a value is taken for a variable.
_ESCAPES = str.maketrans(
    {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t", "\0": "\\u0000"}
)


def word(name: str) -> str:
    """One identifier: a column, a constraint, a principal."""
    return "`" + name.replace("`", "``") + "`"


def words(names: Iterable[str]) -> str:
    return ", ".join(map(word, names))


def path(parts: Iterable[str]) -> str:
    return ".".join(map(word, parts))


def full(name: str) -> str:
    """An object's dotted name. Unity Catalog allows no dot inside a part."""
    return path(name.split("."))


def text(value: str | None) -> str:
    if value is None:
        return "NULL"
    return "'" + value.translate(_ESCAPES).replace("${", "\\u0024{") + "'"


def texts(values: Iterable[str | None]) -> str:
    return ", ".join(map(text, values))


def pairs(values: Mapping[str, str | None]) -> str:
    return ", ".join(f"{text(key)} = {text(values[key])}" for key in sorted(values))


def rows_about(table: str, view: str) -> str:
    """The FROM and WHERE of a query for what an `information_schema` view says of one table."""
    catalog, schema, short = table.split(".")
    return (
        f"FROM {word(catalog)}.information_schema.{view} "
        f"WHERE table_schema = {text(schema)} AND table_name = {text(short)}"
    )


def expression(sql: str) -> str:
    """A spec's own SQL, made safe to follow: a comment at its end would swallow what is next."""
    sql = sql.strip()
    return sql + "\n" if "--" in sql.rpartition("\n")[2] else sql


def unquoted(part: str) -> str:
    quoted = len(part) > 1 and part[0] == part[-1] == "`"
    return part[1:-1].replace("``", "`") if quoted else part
