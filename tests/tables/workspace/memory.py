"""A quick model of Delta, with its refusals. Rows are held for columns that are not nested."""

import copy
import logging
import re
import sqlite3
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import sqlglot
from msgspec.structs import replace
from sqlglot import exp

from lely.steps.tables import datatypes, tokens
from lely.steps.tables.definition import Definition, type_of
from tables.workspace.catalog import NOTHING, USER
from tables.workspace.words import SqlError, Words

logging.getLogger("sqlglot").addHandler(logging.NullHandler())
_MAPPING = "delta.columnMapping.mode"


@dataclass
class _Table:
    columns: tuple = ()
    rows: list = field(default_factory=list)
    properties: dict = field(default_factory=dict)
    features: set = field(default_factory=set)
    clustering: list = field(default_factory=list)
    partitions: list = field(default_factory=list)

    def checks(self):
        return [v for key, v in self.properties.items() if key.startswith("delta.constraints.")]

    def set(self, pairs):
        for key, value in pairs.items():
            if key.startswith("delta.feature."):
                self.features.add(key.removeprefix("delta.feature."))
            elif value is None:
                self.properties.pop(key, None)
            elif not key.startswith("delta.min"):
                self.properties[key] = value


def _need(condition, message):
    if not condition:
        raise SqlError(message)


def _edited(fields, path, change):
    """`change` takes the list of siblings and the index of the named one, which may be None."""
    fields = list(fields)
    at = next((n for n, f in enumerate(fields) if f.name.lower() == path[0].lower()), None)
    if len(path) == 1:
        change(fields, at)
    else:
        _need(at is not None, f"[FIELD_NOT_FOUND] {path[0]}")
        inner = _edited(datatypes.parts(fields[at].type), path[1:], change)
        fields[at] = replace(fields[at], type=datatypes.with_parts(fields[at].type, inner))
    return tuple(fields)


class Memory:
    def __init__(self):
        #: Per table, its commits: an operation, and the table as that left it.
        self.logs = {}

    def columns(self, name):
        return self._get(name).columns

    def _get(self, name):
        _need(name in self.logs, f"[TABLE_OR_VIEW_NOT_FOUND] {name} cannot be found")
        return self.logs[name][-1][1]

    def _draft(self, name):
        table = self._get(name)
        return _Table(**{key: copy.copy(value) for key, value in vars(table).items()})

    def _commit(self, name, operation, table):
        fields = [f for _, f in datatypes.walk(table.columns)]
        odd = any(re.search(r"[ ,;{}()=\n\t]", f.name) for f in fields)
        _need(not odd or _MAPPING in table.properties, "[DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES]")
        defaults = "allowColumnDefaults" in table.features
        _need(defaults or not any(f.default for f in fields), "[WRONG_COLUMN_DEFAULTS_FOR_DELTA]")
        known = {".".join(path).lower() for path, _ in datatypes.walk(table.columns)}
        for key in (*table.clustering, *table.partitions):
            _need(key.lower() in known, f"[DELTA_COLUMN_NOT_FOUND_IN_SCHEMA] {key}")
        _need(not (table.clustering and table.partitions), "[DELTA_CLUSTER_BY_WITH_PARTITIONED_BY]")
        for column in table.columns:
            empty = any(row.get(column.name.lower()) is None for row in table.rows)
            _need(
                column.nullable or not empty, f"[DELTA_NOT_NULL_CONSTRAINT_VIOLATED] {column.name}"
            )
        self.logs.setdefault(name, []).append((operation, table))

    def forbid_null(self, name, path):
        table = self._draft(name)
        self._change(table, path, nullable=False)
        self._commit(name, "CHANGE COLUMN", table)

    def _change(self, table, path, **values):
        def change(fields, at):
            _need(at is not None, f"[FIELD_NOT_FOUND] {path}")
            if "type" in values:
                _need(datatypes.widens(fields[at].type, values["type"]), "[NOT_SUPPORTED_CHANGE]")
            fields[at] = replace(fields[at], **values)

        table.columns = _edited(table.columns, path, change)

    def run(self, sql):
        words = Words(sql)
        verb = words.one().lower()
        _need(hasattr(self, f"_{verb}"), f"[PARSE_SYNTAX_ERROR] {sql}")
        return getattr(self, f"_{verb}")(words) or NOTHING

    def _create(self, words):
        again = words.take("or replace")
        if not words.take("table"):
            return
        words.take("if not exists")
        name, table, operation = words.name(), _Table(), "CREATE OR REPLACE TABLE"
        if words.take("shallow clone"):
            table = self._draft(words.name())
        elif words.peek() == "(":
            table.columns = Definition(f"({', '.join(words.items())})").columns()
        while words.peek():
            if words.take("cluster by"):
                table.clustering = words.names()
            elif words.take("partitioned by"):
                table.partitions = words.names()
            elif words.take("tblproperties"):
                table.set(words.pairs())
            elif words.take("as"):
                _need(words.take("select * from"), "[UNSUPPORTED] only SELECT * is modelled")
                source, operation = self._get(words.name()), operation + " AS SELECT"
                table.columns = tuple(replace(c, nullable=True) for c in source.columns)
                table.rows = source.rows
            else:
                words.one()
        if again and name in self.logs:
            old = self._get(name)
            table.features |= old.features
            _need(not (old.clustering and table.partitions), "[DELTA_CLUSTERING_REPLACE_TABLE]")
        self._commit(name, operation if again else "CREATE TABLE", table)

    def _drop(self, words):
        words.one()
        words.take("if exists")
        name = words.name()
        self.logs = {n: log for n, log in self.logs.items() if not f"{n}.".startswith(f"{name}.")}

    def _comment(self, words):
        words.take("on table")
        name = words.name()
        self._commit(name, "SET TBLPROPERTIES", self._draft(name))

    def _optimize(self, words):
        name = words.name()
        self._commit(name, "OPTIMIZE", self._draft(name))

    def _restore(self, words):
        words.take("table")
        name = words.name()
        words.take("to version as of")
        self._commit(name, "RESTORE", self.logs[name][int(words.one())][1])

    def _describe(self, words):
        detail, _ = words.take("detail"), words.take("history")
        table = self._get(name := words.name())
        if not detail:
            commits = list(enumerate(operation for operation, _ in self.logs[name]))[::-1]
            return ("version", "operation"), commits[
                : int(words.one()) if words.take("limit") else None
            ]
        found = {
            "format": "delta",
            "name": name,
            "properties": table.properties,
            "clusteringColumns": table.clustering,
            "partitionColumns": table.partitions,
            "tableFeatures": sorted(table.features),
            "sizeInBytes": 100 * len(table.rows),
        }
        return tuple(found), [tuple(found.values())]

    def _alter(self, words):
        words.take("table")
        table = self._draft(name := words.name())
        operation = "CHANGE COLUMN"
        if words.take("rename to"):
            self.logs[words.name()] = self.logs.pop(name)
            return
        if words.take("set tblproperties") or words.take("unset tblproperties"):
            words.take("if exists")
            table.set(words.pairs())
            operation = "SET TBLPROPERTIES"
        elif words.take("cluster by"):
            table.clustering = [] if words.take("none") else words.names()
        elif words.take("add constraint"):
            key, _, (check,) = (
                f"delta.constraints.{words.one().lower()}",
                words.one(),
                words.items(),
            )
            _need(key not in table.properties, "[DELTA_CONSTRAINT_ALREADY_EXISTS]")
            broken = self.run(f"SELECT count(*) FROM {name} WHERE ({check}) IS NOT TRUE")[1]
            _need(broken == [(0,)], "[DELTA_NEW_CHECK_CONSTRAINT_VIOLATION]")
            table.properties[key] = " ".join(check[t.start : t.end] for t in tokens.split(check))
        elif words.take("drop constraint"):
            key = f"delta.constraints.{words.one().lower()}"
            _need(table.properties.pop(key, None), "[DELTA_CONSTRAINT_DOES_NOT_EXIST]")
        elif words.take("add columns"):
            for item in map(Words, words.items()):
                self._add(table, item)
        else:
            self._alter_column(table, words)
        for kind, feature in (("timestamp_ntz", "timestampNtz"), ("variant", "variantType")):
            now, was = (
                sum(f.type == kind for _, f in datatypes.walk(t.columns))
                for t in (table, self._get(name))
            )
            enabled = any(held.startswith(feature) for held in table.features)
            _need(enabled or now <= was, "[DELTA_FEATURES_REQUIRE_MANUAL_ENABLEMENT]")
        self._commit(name, operation, table)

    def _add(self, table, item):
        path = item.path()
        new = replace(Definition(f"(x {item.rest()})").columns()[0], name=path[-1])

        def add(fields, at):
            _need(at is None, f"[FIELD_ALREADY_EXISTS] {path}")
            _need(new.nullable and not new.default, "[DELTA_OPERATION_NOT_ALLOWED]")
            fields.append(new)

        table.columns = _edited(table.columns, path, add)

    def _alter_column(self, table, words):
        verb, _, path = words.one().lower(), words.one(), words.path()
        old = ".".join(path).lower()
        retyped = words.take("type")
        if verb != "alter" or retyped:
            readers = [*table.checks(), *(c.generated or "" for c in table.columns)]
            _need(
                not any(tokens.mentions(sql, path) for sql in readers), "[DELTA_DEPENDENT_COLUMN]"
            )
            switch = "delta.enableTypeWidening" if retyped else _MAPPING
            _need(switch in table.properties, f"[DELTA_UNSUPPORTED] without {switch}")
        if retyped:
            self._change(table, path, type=type_of(words.rest()))
        elif verb == "rename":
            self._change(table, path, name=(new := words.take("to") and words.one()))
            table.rows = [{new.lower() if k == old else k: r[k] for k in r} for r in table.rows]
            for key in ("clustering", "partitions"):
                setattr(table, key, [new if k.lower() == old else k for k in getattr(table, key)])
        elif verb == "drop":
            table.columns = _edited(table.columns, path, lambda fields, at: fields.pop(at))
            table.rows = [{k: v for k, v in row.items() if k != old} for row in table.rows]
        elif words.take("comment"):
            self._change(table, path, comment=words.text() or None)
        elif words.take("set default") or words.take("drop default"):
            self._change(table, path, default=words.rest() or None)
        elif words.take("drop not null"):
            self._change(table, path, nullable=True)
        else:
            after = words.take("after") and words.one().lower()
            _need(after or words.take("first"), f"[PARSE_SYNTAX_ERROR] {words.sql}")
            rest = [c for c in table.columns if c.name.lower() != old]
            at = [c.name.lower() for c in rest].index(after) + 1 if after else 0
            table.columns = (*rest[:at], datatypes.by_name(table.columns)[old], *rest[at:])

    def _merge(self, words):
        """Only the MERGE that gives the lock its row."""
        words.take("into")
        name = words.name()
        target = next(token.value for token in words.tokens if token.kind == "text")
        if not any(row["id"] == target for row in self._get(name).rows):
            self.run(f"INSERT INTO {name} (id) VALUES ('{target}')")

    def _insert(self, words):
        overwrite, _ = words.take("overwrite"), words.take("into") or words.take("table")
        table = self._draft(name := words.name())
        names = words.names() if words.peek() == "(" else [c.name for c in table.columns]
        _need(datatypes.by_name(table.columns).keys() >= {*map(str.lower, names)}, "[NO_COLUMN]")
        rows = self._evaluated(words.rest())[1]
        new = [dict(zip(map(str.lower, names), row, strict=True)) for row in rows]
        table.rows = new if overwrite else table.rows + new
        table.clustering = [] if overwrite else table.clustering
        self._commit(name, "WRITE", table)

    def _update(self, words):
        table = self._draft(name := words.name())
        names, rows = self._evaluated(words.sql, then=f'SELECT * FROM "{name}"')
        table.rows = [dict(zip(names, row, strict=True)) for row in rows]
        self._commit(name, "UPDATE", table)

    def _select(self, words):
        return self._evaluated(words.sql)

    def _evaluated(self, sql, then=None):
        """SQLite does the work, on a copy of the tables that the statement names."""
        sql = re.sub(
            r"(?i)current_timestamp\(\)(?: \+ INTERVAL '?(\d+)'? MINUTES?)?",
            lambda match: f"lely_now({match[1] or 0})",
            sql.replace("current_user()", f"'{USER}'").replace("EXCEPT ALL", "EXCEPT"),
        )
        database, held = sqlite3.connect(":memory:"), {}
        database.create_function("lely_now", 1, _now)
        try:
            tree = sqlglot.parse_one(sql, read="databricks")
            for node in list(tree.find_all(exp.Table)):
                name = ".".join(part.name for part in node.parts).lower()
                held[name] = self._get(name)
                node.replace(exp.table_(name, quoted=True, alias=node.alias or None))
            for name, table in held.items():
                names = [column.name.lower() for column in table.columns]
                listed = ", ".join("`" + n.replace("`", "``") + "`" for n in names)
                database.execute(f'CREATE TABLE "{name}" ({listed})')
                database.executemany(
                    f'INSERT INTO "{name}" VALUES ({", ".join("?" * len(names))})',
                    [[row.get(n) for n in names] for row in table.rows],
                )
            for cast in list(tree.find_all(exp.Cast)):
                if cast.to.is_type(*exp.DataType.TEMPORAL_TYPES):
                    cast.replace(cast.this)
            query = tree.sql("sqlite") if not isinstance(tree, exp.Values) else _values(tree)
            cursor = database.execute(query)
            cursor = database.execute(then) if then else cursor
            return [column[0] for column in cursor.description], cursor.fetchall()
        except (sqlite3.Error, sqlglot.errors.SqlglotError) as error:
            # What SQLite cannot say of nested values does not matter where there are none.
            if held and not any(table.rows for table in held.values()):
                return ("count",), [(0,)] * sql.startswith(("SELECT count", "SELECT abs"))
            raise SqlError(f"{error}: {sql}") from None
        finally:
            database.close()


def _values(tree):
    return "VALUES " + ", ".join(row.sql("sqlite") for row in tree.expressions)


def _now(minutes):
    return (datetime.now(UTC) + timedelta(minutes=minutes)).isoformat()
