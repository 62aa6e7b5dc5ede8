"""The statement for each change that one statement makes in place. No I/O."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from lely.steps.tables import changes as c
from lely.steps.tables import constraints, datatypes, ddl, properties, quoting
from lely.steps.tables.changes import Change
from lely.steps.tables.datatypes import Path
from lely.steps.tables.differ import as_added
from lely.steps.tables.quoting import expression, full, text, word
from lely.steps.tables.statements import Guard, NoRows, Phase, Statement
from lely_ir.tables import Binding, Check, ForeignKey, Labels, Object, Schema, View

_SWITCH_WARNINGS = {
    properties.MAPPING: "streams that read this table may have to be restarted, and readers "
    "without column mapping can no longer open it",
    properties.WIDENING: "readers without type widening can no longer open this table",
    properties.TIMESTAMP_NTZ: "readers without timestamp_ntz can no longer open this table",
    properties.VARIANT: "readers without variant can no longer open this table",
}


def dotted(path: Path) -> str:
    return ".".join(path)


def counting(table: str, wrong: str, refusal: str) -> NoRows:
    return NoRows(f"SELECT count(*) FROM {full(table)} WHERE {wrong}", refusal)


def function_exists(*bindings: object) -> tuple[Guard, ...]:
    guards = []
    for name in sorted({b.function for b in bindings if isinstance(b, Binding)}):
        catalog, schema, routine = name.split(".")
        sql = (
            f"SELECT 1 - count(*) FROM {word(catalog)}.information_schema.routines "
            f"WHERE routine_schema = {text(schema)} AND routine_name = {text(routine)}"
        )
        guards.append(NoRows(sql, f"there is no function {name}"))
    return tuple(guards)


class Alter:
    """Writes the statements of one object."""

    def __init__(self, thing: Object) -> None:
        self._thing, self._target = thing, ddl.named(thing)
        self._alter = f"ALTER {self._target}"

    def statement(self, key: str, title: str, sql: str, *causes: Change, **more: Any) -> Statement:
        more.setdefault(
            "phase", Phase.SCHEMAS if isinstance(self._thing, Schema) else Phase.OBJECTS
        )
        return Statement(self._thing.name, key, title, sql, causes=causes, **more)

    def note(self, key: str, value: str | None, title: str, **more: Any) -> Statement:
        """Sets or removes one of lely's own properties."""
        verb = "unset" if value is None else "set"
        sql = ddl.set_properties(self._target, {key: value})
        return self.statement(f"{verb}/{key}", title, sql, **more)

    def switch(self, key: str, value: str) -> Statement:
        values: Labels = (ddl.MAPPING_ON if key == properties.MAPPING else {}) | {key: value}
        return self.statement(
            f"enable/{key}",
            f"turn on {key.removeprefix(properties.FEATURE).removeprefix('delta.')}",
            ddl.set_properties(self._target, values),
            risk="feature",
            warnings=(_SWITCH_WARNINGS[key],) if key in _SWITCH_WARNINGS else (),
            undo="none in one statement: a table feature stays until ALTER TABLE … DROP FEATURE",
        )

    def add_columns(self, added: Iterable[c.AddColumn], **more: Any) -> Statement:
        added = list(added)
        columns = [ddl.column(as_added(change.field), change.path[:-1]) for change in added]
        names = ", ".join(dotted(change.path) for change in added)
        paths = ", ".join(quoting.path(change.path) for change in added)
        inner = f"({columns[0]})" if len(columns) == 1 else ddl.listed(columns)
        return self.statement(
            "add_columns",
            f"add column{'s' * (len(added) > 1)} {names}",
            f"{self._alter} ADD COLUMNS {inner}",
            *added,
            undo=f"{self._alter} DROP COLUMNS ({paths})",
            **more,
        )

    def of(self, change: Change) -> Statement:
        key, title, sql, more = self._written(change)
        if isinstance(self._thing, View) and (path := getattr(change, "path", ())):
            more["if_column"] = path[0]
        if (opposite := _opposite(change)) is not None:
            more.setdefault("undo", self._written(opposite)[2])
        return self.statement(key, title, sql, change, **more)

    def _column(self, path: Path) -> str:
        # For a view's column too: ALTER VIEW has no such clause.
        table = f"ALTER TABLE {full(self._thing.name)}"
        return f"{table} ALTER COLUMN {quoting.path(path)}" if path else self._alter

    def _written(self, change: Change) -> tuple[str, str, str, dict[str, Any]]:
        name, alter = self._thing.name, self._alter
        path: Path = getattr(change, "path", ())
        at, column, on = dotted(path), self._column(path), f" of {dotted(path)}" * bool(path)
        more: dict[str, Any] = {}
        match change:
            case c.Claim():
                key, title = "claim", "claim it: from now on its spec manages it"
                sql = ddl.set_properties(self._target, {properties.MARKER: "true"})
                more["undo"] = ddl.set_properties(self._target, {properties.MARKER: None})
            case c.RenameTable():
                key, title = "rename", f"rename it from {change.was}"
                sql = f"ALTER TABLE {full(change.was)} RENAME TO {full(name)}"
                more = {"phase": Phase.RENAME, "undo": f"{alter} RENAME TO {full(change.was)}"}
            case c.RenameColumn():
                key, title = f"rename_column/{at}", f"rename column {change.was} to {at}"
                old = quoting.path((*path[:-1], change.was))
                sql = f"{alter} RENAME COLUMN {old} TO {word(path[-1])}"
            case c.DropColumn():
                key, title = f"drop_column/{at}", f"drop column {at}, with its values"
                sql = f"{alter} DROP COLUMN {quoting.path(path)}"
                more = {"risk": "destructive", "action": "delete", "restorable": True}
            case c.ChangeType():
                was, now = datatypes.shown(change.was), datatypes.shown(change.now)
                key, title = f"widen/{at}", f"widen {at} from {was} to {now}"
                sql = f"{column} TYPE {datatypes.written(change.now)}"
                more["undo"] = "put the old type back in the spec, which rewrites the table"
            case c.SetNullable(nullable=True):
                key, title, sql = f"nullable/{at}", f"allow NULL in {at}", f"{column} DROP NOT NULL"
            case c.SetNullable():
                key, title, sql = f"not_null/{at}", f"forbid NULL in {at}", f"{column} SET NOT NULL"
                refusal = f"{at} holds NULL; fill those rows, or leave it nullable"
                guard = counting(name, f"{quoting.path(path)} IS NULL", refusal)
                more = {"before": (guard,), "scans": True}
            case c.SetComment():
                key, title = f"comment/{at}", _setting(f"the comment{on}", change.was, change.now)
                # The empty text reads back as no comment; NULL is not in ALTER COLUMN's grammar.
                sql = f"{column} COMMENT {text(change.now or '')}"
                if not path:
                    sql = f"COMMENT ON {self._target} IS {text(change.now)}"
                elif isinstance(self._thing, View):
                    title = f"put back the comment{on}"
                    sql = f"COMMENT ON COLUMN {full(name)}.{word(at)} IS {text(change.now)}"
            case c.SetDefault():
                key, title = f"default/{at}", _setting(f"the default{on}", change.was, change.now)
                sql = f"SET DEFAULT {expression(change.now)}" if change.now else "DROP DEFAULT"
                sql, more["notes"] = f"{column} {sql}", ("rows that exist keep their values",)
            case c.MoveColumn():
                where = f"after {change.after}" if change.after else "first"
                key, title = f"move/{change.name}", f"put column {change.name} {where}"
                sql = self._column((change.name,))
                sql += f" AFTER {word(change.after)}" if change.after else " FIRST"
                more["undo"] = "put the old order back in the spec"
            case c.SetClustering():
                keys = (
                    "AUTO"
                    if change.now == "auto"
                    else f"({ddl.layout_keys(self._thing, change.now)})"
                )
                key, sql = "cluster", f"{alter} CLUSTER BY {keys if change.now else 'NONE'}"
                title = _setting("clustering", _keys(change.was), _keys(change.now))
            case c.SetProperties():
                key, title = _labelled("properties", "", change.was, change.now)
                sql = ddl.set_properties(self._target, change.now)
                key += "".join(f"/{k}" for k in change.now if properties.is_switch(k))
                more["undo"] = "; ".join(
                    ddl.set_properties(self._target, v) for v in _split(change)
                )
            case c.SetTags():
                key, title = _labelled("tags", on, change.was, change.now)
                key, sql = f"{key}/{at}", _tags(column, change.now)
                more["undo"] = "; ".join(_tags(column, values) for values in _split(change))
                if c.replaces_a_tag(change):
                    more["notes"] = ("a policy that matches the old tag no longer applies",)
            case c.AddConstraint(rule):
                label = constraints.constraint_name(name, rule)
                key, title = f"add_constraint/{label.lower()}", f"add constraint {label}"
                sql = f"{alter} ADD {ddl.constraint(name, rule)}"
                more["scans"] = isinstance(rule, Check)
                if isinstance(rule, ForeignKey):
                    more["phase"] = Phase.LINK
            case c.DropConstraint(rule):
                label = constraints.constraint_name(name, rule)
                key, title = f"drop_constraint/{label.lower()}", f"drop constraint {label}"
                title += f", which is CHECK ({rule.expression})" if isinstance(rule, Check) else ""
                sql = f"{alter} DROP CONSTRAINT {word(label)}"
                if isinstance(rule, ForeignKey):
                    more["phase"] = Phase.UNLINK
            case c.SetMask():
                key, sql = (
                    f"mask/{at}",
                    f"SET {ddl.mask(change.now)}" if change.now else "DROP MASK",
                )
                sql = f"{column} {sql}"
                title, more = _protection(f"the mask{on}", change.was, change.now)
            case c.SetRowFilter():
                sql = f"SET {ddl.row_filter(change.now)}" if change.now else "DROP ROW FILTER"
                key, sql = "row_filter", f"{alter} {sql}"
                title, more = _protection("the row filter", change.was, change.now)
            case c.Grant() | c.Revoke():
                who, what = change.principal, ", ".join(change.privileges)
                verb, to = ("grant", "to") if isinstance(change, c.Grant) else ("revoke", "from")
                key, title = f"{verb}/{who}", f"{verb} {what} {to} {who}"
                target = f"TABLE {full(name)}" if isinstance(self._thing, View) else self._target
                sql = f"{verb.upper()} {what} ON {target} {to.upper()} {word(who)}"
            case c.SetOwner():
                key, title = "owner", f"make {change.now} the owner"
                sql = f"{alter} OWNER TO {word(change.now)}"
                more["phase"] = Phase.HAND_OVER if isinstance(self._thing, Schema) else Phase.FINISH
            case _:
                raise AssertionError(f"{change} takes more than one statement")
        return key.rstrip("/"), title, sql, more


def _opposite(change: Change) -> Change | None:
    match change:
        case c.SetComment() | c.SetDefault() | c.SetClustering() | c.SetMask() | c.SetRowFilter():
            return replace(change, was=change.now, now=change.was)
        case c.RenameColumn():
            return c.RenameColumn((*change.path[:-1], change.was), change.path[-1])
        case c.SetNullable():
            return c.SetNullable(change.path, not change.nullable)
        case c.AddConstraint():
            return c.DropConstraint(change.constraint)
        case c.DropConstraint():
            return c.AddConstraint(change.constraint)
        case c.Grant():
            return c.Revoke(change.principal, change.privileges)
        case c.Revoke():
            return c.Grant(change.principal, change.privileges)
    return None


def _setting(what: str, was: str | None, now: str | None) -> str:
    return f"{'set' if now else 'remove'} {what}" + (f", which is: {was}" if was else "")


def _keys(keys: Iterable[str]) -> str:
    return keys if isinstance(keys, str) else ", ".join(keys)


def _labelled(noun: str, on: str, was: Labels, now: Labels) -> tuple[str, str]:
    verb = "remove" if None in now.values() else "set"
    names = (key if was[key] is None else f"{key} (now {was[key]})" for key in now)
    return f"{verb}_{noun}", f"{verb} {noun}{on}: {', '.join(names)}"


def _split(change: c.SetTags | c.SetProperties) -> list[Labels]:
    """The old values that were set, and those that were not."""
    groups = (
        {key: value for key, value in change.was.items() if (value is None) == unset}
        for unset in (False, True)
    )
    return [group for group in groups if group]


def _tags(head: str, values: Labels) -> str:
    if None in values.values():
        return f"{head} UNSET TAGS ({quoting.texts(values)})"
    return f"{head} SET TAGS ({quoting.pairs(values)})"


def _protection(what: str, was: Binding | None, now: Binding | None) -> tuple[str, dict[str, Any]]:
    more: dict[str, Any] = {"before": function_exists(now)}
    if now is None:
        more |= {"risk": "destructive", "action": "delete"}
        more["widens_access"] = f"without {what}, every reader sees what it hid"
    elif was:
        more["widens_access"] = f"{what} changes, and may hide less"
    return _setting(what, was.function if was else None, now.function if now else None), more
