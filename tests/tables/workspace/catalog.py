"""What Unity Catalog adds to Delta: information_schema, governance, keys and SHOW CREATE TABLE.

Masks, filters and grants are recorded and not enforced. Everything else goes to `delta`.
"""

import re
import sqlite3
import threading
from dataclasses import dataclass, field

import sqlglot

from lely_ir.tables import Array, Map, Struct
from tables.workspace.words import SqlError, Words

USER = "deployer@example.com"
NOTHING = (), []
_VIEWS = {
    "schemata": "schema_name comment schema_owner",
    "tables": "table_schema table_name comment table_type data_source_format table_owner",
    "columns": "table_schema table_name column_name ordinal_position full_data_type is_nullable "
    "comment column_default is_identity identity_generation identity_start identity_increment "
    "is_generated generation_expression",
    "views": "table_schema table_name view_definition",
    "schema_tags": "schema_name tag_name tag_value",
    "table_tags": "schema_name table_name tag_name tag_value",
    "volume_tags": "schema_name volume_name tag_name tag_value",
    "column_tags": "schema_name table_name column_name tag_name tag_value",
    "schema_privileges": "schema_name grantee privilege_type inherited_from",
    **{
        f"{kind}_privileges": f"{kind}_schema {kind}_name grantee privilege_type inherited_from"
        for kind in ("table", "routine", "volume")
    },
    "column_masks": "table_schema table_name column_name mask_name using_columns",
    "row_filters": "table_schema table_name filter_name target_columns",
    "table_constraints": "table_schema table_name constraint_schema constraint_name "
    "constraint_type",
    "key_column_usage": "table_schema table_name constraint_schema constraint_name column_name "
    "ordinal_position",
    "referential_constraints": "constraint_schema constraint_name unique_constraint_catalog "
    "unique_constraint_schema unique_constraint_name",
    "routines": "routine_schema routine_name routine_type routine_body routine_definition "
    "full_data_type comment routine_owner",
    "parameters": "specific_schema specific_name parameter_name ordinal_position full_data_type",
    "volumes": "volume_schema volume_name volume_type comment volume_owner",
}
#: What `columns` says of defaults, identity and generation, whatever the truth is.
_NOT_COMPUTED = (None, "NO", None, None, None, "NEVER", None)
_GROUP = {"view": "table", "function": "routine"}
_POLICY = ("Policy Name", "Policy Type", "Catalog", "Schema", "Table", "Comment")


@dataclass
class Entry:
    """A securable. `keys` map a name to its columns and, for a foreign key, its table."""

    kind: str
    comment: str | None = None
    owner: str = USER
    type: str = "MANAGED"
    text: str = ""
    returns: str = ""
    parameters: list = field(default_factory=list)
    properties: dict = field(default_factory=dict)
    grants: set = field(default_factory=set)
    tags: dict = field(default_factory=dict)
    column_tags: dict = field(default_factory=dict)
    column_comments: dict = field(default_factory=dict)
    masks: dict = field(default_factory=dict)
    row_filter: tuple | None = None
    keys: dict = field(default_factory=dict)
    auto: bool = False
    policies: list = field(default_factory=list)


class Catalog:
    def __init__(self, delta, catalogs):
        self.delta, self.catalogs, self.entries = delta, set(catalogs), {}
        self._lock = threading.RLock()

    def run(self, sql):
        with self._lock:
            words = Words(sql)
            verb = words.one().lower()
            if verb == "select" and "information_schema" in sql:
                return self._information(sql)
            handler = getattr(self, f"_{verb}", None)
            return (handler(words) or NOTHING) if handler else self.delta.run(sql)

    def _find(self, name):
        if name not in self.entries:
            raise SqlError(f"[TABLE_OR_VIEW_NOT_FOUND] {name} cannot be found")
        return self.entries[name]

    def _create(self, words):
        again = words.take("or replace")
        kind, lenient = words.one().lower(), words.take("if not exists")
        name = words.name()
        if name.split(".")[0] not in self.catalogs:
            raise SqlError(f"[NO_SUCH_CATALOG_EXCEPTION] {name}")
        if kind != "schema" and name.rpartition(".")[0] not in self.entries:
            raise SqlError(f"[SCHEMA_NOT_FOUND] {name}")
        if name in self.entries and not again:
            if lenient:
                return
            raise SqlError(f"[TABLE_OR_VIEW_ALREADY_EXISTS] {name}")
        entry, sql = Entry(kind), words.sql
        if kind == "table":
            sql = self._table(entry, words, name)
        elif kind == "function":
            entry.parameters = [(w.one(), w.rest()) for w in map(Words, words.items())]
            words.take("returns")
            typed = Words(words.rest())
            entry.returns = (typed.seek("comment") or typed.seek("return")).strip()
        head, at = Words(sql), None
        if kind in ("view", "function", "table"):
            at = head.seek("return" if kind == "function" else "as")
            entry.text = head.rest() if kind != "table" else ""
        if (clauses := Words(at or sql)).seek("comment") is not None:
            entry.comment = clauses.text()
        if kind == "view" and (clauses := Words(at)).seek("tblproperties"):
            entry.properties = clauses.pairs()
        if kind != "volume":
            self.delta.run(sql)
        if kind == "table" and (old := self.entries.get(name)):
            present = {column.name.lower() for column in self.delta.columns(name)}
            entry.owner, entry.grants, entry.tags = old.owner, old.grants, old.tags
            entry.column_tags = {c: tags for c, tags in old.column_tags.items() if c in present}
        self.entries[name] = entry

    def _table(self, entry, words, name):
        """Takes out of a CREATE TABLE what Delta does not know."""
        sql = words.sql
        if name in self.entries:
            self._unreferenced(name)
        if words.peek() == "(":
            head, columns = sql[: words.tokens[words.at].start], []
            for item in map(Words, words.items()):
                if item.take("constraint"):
                    self._key(entry, name, item.one(), item)
                    continue
                column = item.one().lower()
                if plain := item.seek("mask"):
                    entry.masks[column] = self._bound(item, "using columns")
                columns.append(plain or item.sql)
            sql = f"{head}({', '.join(columns)}) {words.rest()}"
        if plain := (tail := Words(sql)).seek("with row filter"):
            entry.row_filter, sql = self._bound(tail, "on"), plain
        if plain := (tail := Words(sql)).seek("cluster by auto"):
            entry.auto, sql = True, plain + tail.rest()
        return sql

    def _bound(self, words, phrase):
        function = words.name()
        self._find(function)
        return function, words.names() if words.take(phrase) else []

    def _key(self, entry, table, label, words):
        if words.take("primary key"):
            if any(parent is None for _, parent in entry.keys.values()):
                raise SqlError(f"{table} has a primary key already")
            key = words.names(), None
        elif words.take("foreign key"):
            key = words.names(), words.take("references") and words.name()
            if not any(parent is None for _, parent in self._find(key[1]).keys.values()):
                raise SqlError(f"{key[1]} has no primary key")
        else:
            raise SqlError("Only PRIMARY KEY and FOREIGN KEY constraints are supported here")
        if label.lower() in entry.keys:
            raise SqlError(f"constraint {label} exists already")
        entry.keys[label.lower()] = key

    def _unreferenced(self, name):
        for other, entry in self.entries.items():
            if any(parent == name for _, parent in entry.keys.values()):
                raise SqlError(f"the primary key of {name} has a child foreign key in {other}")

    def _drop(self, words):
        kind, lenient = words.one().lower(), words.take("if exists")
        name = words.name()
        if name in self.entries or not lenient:
            self._find(name)
            if kind != "volume":
                self.delta.run(words.sql)
            self.entries = {
                n: e for n, e in self.entries.items() if not f"{n}.".startswith(f"{name}.")
            }

    def _comment(self, words):
        words.take("on")
        if words.one().lower() == "column":
            *view, column = words.path()
            entry = self._find(".".join(view).lower())
            entry.column_comments[_view_column(entry, column)] = words.take("is") and words.text()
            return
        entry = self._find(words.name())
        if entry.kind == "table":
            self.delta.run(words.sql)
        entry.comment = words.take("is") and words.text()

    def _grant(self, words, adding=True):
        listed = words.seek("on").split(None, 1)[1]
        privileges = {"_".join(p.upper().split()) for p in listed.split(",")}
        words.one()
        entry, _, who = self._find(words.name()), words.one(), words.one()
        named = {(who.lower() if "@" in who else who, privilege) for privilege in privileges}
        if not adding and "ALL_PRIVILEGES" in privileges:
            named |= {grant for grant in entry.grants if grant[0] == who}
        entry.grants = entry.grants | named if adding else entry.grants - named

    def _revoke(self, words):
        self._grant(words, adding=False)

    def _alter(self, words):
        words.one()
        entry = self._find(name := words.name())
        path = words.path() if words.take("alter column") else ()
        column = ".".join(path).lower()
        if path and entry.kind == "view":
            _view_column(entry, column)
        if words.take("set tags") or words.take("unset tags"):
            tags = entry.column_tags.setdefault(column, {}) if path else entry.tags
            _update(tags, words.pairs())
        elif words.take("owner to") or words.take("set owner to"):
            entry.owner = words.one()
        elif words.take("set mask"):
            entry.masks[column] = self._bound(words, "using columns")
        elif words.take("drop mask"):
            entry.masks.pop(column, None)
        elif words.take("set row filter"):
            entry.row_filter = self._bound(words, "on")
        elif words.take("drop row filter"):
            entry.row_filter = None
        elif words.take("set not null"):
            self.delta.forbid_null(name, path)
        elif entry.kind == "view":
            words.seek("tblproperties")
            words.take("if exists")
            _update(entry.properties, words.pairs())
        elif words.take("cluster by auto"):
            entry.auto = True
        else:
            self._alter_table(entry, name, words)

    def _alter_table(self, entry, name, words):
        if words.take("add constraint"):
            label = words.one()
            if words.peek() != "check":
                return self._key(entry, name, label, words)
        elif words.take("drop constraint"):
            words.take("if exists")
            if (label := words.one().lower()) in entry.keys:
                if entry.keys[label][1] is None:
                    self._unreferenced(name)
                del entry.keys[label]
                return None
        self.delta.run(words.sql)
        if words.take("cluster by"):
            entry.auto = False
        elif words.take("rename to"):
            self.entries[new := words.name()] = self.entries.pop(name)
            for other in self.entries.values():
                other.keys = {k: (c, new if p == name else p) for k, (c, p) in other.keys.items()}
        elif words.take("rename column") or words.take("drop column"):
            old, new = words.name(), words.take("to") and words.one()
            for held in (entry.column_tags, entry.masks):
                if (value := held.pop(old, None)) and new:
                    held[new.lower()] = value
            lists = [columns for columns, _ in entry.keys.values()]
            for columns in lists + [b[1] for b in (entry.row_filter, *entry.masks.values()) if b]:
                columns[:] = [
                    new or column if column.lower() == old else column for column in columns
                ]
        return None

    def _describe(self, words):
        names, rows = self.delta.run(words.sql)
        if words.take("detail"):
            return (*names, "clusterByAuto"), [(*rows[0], self._find(words.name()).auto)]
        return names, rows

    def _show(self, words):
        if words.take("tblproperties"):
            return ("key", "value"), list(self._find(words.name()).properties.items())
        if words.take("effective policies on table") or words.take("effective policies on schema"):
            entry = self._find(name := words.name())
            schema = ".".join(name.split(".")[:2])
            rows = [(*p, *schema.split("."), None, None, "SCHEMA", schema) for p in entry.policies]
            return (*_POLICY, "on_securable_type", "on_securable_fullname"), rows
        if not words.take("create table"):
            return self.delta.run(words.sql)
        entry = self._find(name := words.name())
        lines = [_column(c, entry.masks.get(c.name.lower())) for c in self.delta.columns(name)]
        for label, (columns, parent) in entry.keys.items():
            kind = "FOREIGN" if parent else "PRIMARY"
            lines.append(f"CONSTRAINT `{label}` {kind} KEY ({', '.join(map(_bare, columns))})")
            lines[-1] += f" REFERENCES {parent}" if parent else ""
        sql = f"CREATE TABLE {name} (\n  " + ",\n  ".join(lines) + ")\nUSING delta\n"
        if bound := entry.row_filter:
            sql += f"WITH ROW FILTER {bound[0]} ON ({', '.join(map(_bare, bound[1]))})\n"
        return ("createtab_stmt",), [(sql,)]

    def _information(self, sql):
        found = re.search(r"`?([\w-]+)`?\.`?information_schema`?\.`?(\w+)`?", sql)
        catalog, view = found.groups()
        if catalog not in self.catalogs or view not in _VIEWS:
            raise SqlError(f"[TABLE_OR_VIEW_NOT_FOUND] {found[0]} cannot be found")
        names = _VIEWS[view].split()
        rows = [
            row
            for name, entry in self.entries.items()
            if name.startswith(catalog + ".")
            for row in self._rows(view, name, entry)
        ]
        database = sqlite3.connect(":memory:")
        database.execute(f"CREATE TABLE {view} ({', '.join(names)})")
        database.executemany(f"INSERT INTO {view} VALUES ({', '.join('?' * len(names))})", rows)
        try:
            cursor = database.execute(sql.replace(found[0], view))
            return [column[0] for column in cursor.description], cursor.fetchall()
        except sqlite3.Error as error:
            raise SqlError(str(error)) from None
        finally:
            database.close()

    def _rows(self, view, name, entry):
        at, group = name.split(".")[1:], _GROUP.get(entry.kind, entry.kind)
        rows = []
        match view, entry.kind:
            case "schemata", "schema":
                rows = [(entry.comment, entry.owner)]
            case "tables", "table":
                rows = [(entry.comment, entry.type, "DELTA", entry.owner)]
            case "tables", "view":
                rows = [(entry.comment, "VIEW", None, entry.owner)]
            case "views", "view":
                rows = [(entry.text,)]
            case "volumes", "volume":
                rows = [("MANAGED", entry.comment, entry.owner)]
            case "routines", "function":
                rows = [("FUNCTION", "SQL", entry.text, entry.returns, entry.comment, entry.owner)]
            case "parameters", _:
                rows = [(p, n, kind.lower()) for n, (p, kind) in enumerate(entry.parameters)]
            case "columns", "table":
                rows = [
                    (
                        c.name,
                        n,
                        _type(c.type, False),
                        "YES" if c.nullable else "NO",
                        c.comment,
                        *_NOT_COMPUTED,
                    )
                    for n, c in enumerate(self.delta.columns(name))
                ]
            case "columns", "view":
                rows = [
                    (c, n, "string", "YES", entry.column_comments.get(c.lower()), *_NOT_COMPUTED)
                    for n, c in enumerate(_selected(entry))
                ]
            case "column_tags", _:
                rows = [(c, *tag) for c, tags in entry.column_tags.items() for tag in tags.items()]
            case "column_masks", _:
                rows = [(c, f, ",".join(more) or None) for c, (f, more) in entry.masks.items()]
            case "row_filters", _ if entry.row_filter:
                rows = [(entry.row_filter[0], ", ".join(entry.row_filter[1]))]
            case "table_constraints", _:
                kinds = ((k, "FOREIGN" if p else "PRIMARY") for k, (_, p) in entry.keys.items())
                rows = [(at[0], label, f"{kind} KEY") for label, kind in kinds]
            case "key_column_usage", _:
                keys = entry.keys.items()
                rows = [(at[0], k, c, n) for k, (cs, _) in keys for n, c in enumerate(cs, 1)]
            case "referential_constraints", _:
                return [
                    (at[0], label, *parent.split(".")[:2], key)
                    for label, (_, parent) in entry.keys.items()
                    if parent in self.entries
                    for key, (_, above) in self.entries[parent].keys.items()
                    if above is None
                ]
            case _ if view == f"{group}_tags":
                rows = entry.tags.items()
            case _ if view == f"{group}_privileges":
                rows = [(*grant, "NONE") for grant in sorted(entry.grants)]
                if group != "schema":
                    above = self.entries[name.rpartition(".")[0]].grants
                    rows += [(*grant, "SCHEMA") for grant in above if grant[1] == "SELECT"]
        return [(*at, *row) for row in rows]


def _selected(view):
    return sqlglot.parse_one(view.text, read="databricks").named_selects


def _view_column(view, name):
    if name.lower() not in map(str.lower, _selected(view)):
        raise SqlError(f"[UNRESOLVED_COLUMN] {name}")
    return name.lower()


def _update(held, pairs):
    for key, value in pairs.items():
        held.pop(key, None) if value is None else held.update({key: value})


def _bare(name):
    """Reserved words stay unquoted, as Databricks leaves them."""
    return name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else f"`{name.replace('`', '``')}`"


def _said(comment):
    return " COMMENT '" + comment.replace("\\", "\\\\").replace("'", "\\'") + "'" if comment else ""


def _type(kind, whole=True):
    if isinstance(kind, Array):
        return f"ARRAY<{_type(kind.element, whole)}>"
    if isinstance(kind, Map):
        return f"MAP<{_type(kind.key, whole)}, {_type(kind.value, whole)}>"
    if isinstance(kind, Struct):
        fields = (
            f"{_bare(f.name)}: {_type(f.type, whole)}"
            + (" NOT NULL" * (not f.nullable) + _said(f.comment)) * whole
            for f in kind.fields
        )
        return f"STRUCT<{', '.join(fields)}>"
    return kind.upper() + " COLLATE UTF8_BINARY" * (whole and kind == "string")


def _column(column, mask):
    text = f"{_bare(column.name)} {_type(column.type)}" + " NOT NULL" * (not column.nullable)
    if identity := column.identity:
        text += f" GENERATED {'ALWAYS' if identity.always else 'BY DEFAULT'} AS IDENTITY"
        text += f" (START WITH {identity.start} INCREMENT BY {identity.increment})"
    text += f" GENERATED ALWAYS AS ( ({column.generated}) )" if column.generated else ""
    text += f" DEFAULT {column.default}" if column.default else ""
    text += _said(column.comment)
    if mask:
        text += f" MASK {mask[0]}" + f" USING COLUMNS({', '.join(mask[1])})" * bool(mask[1])
    return text
