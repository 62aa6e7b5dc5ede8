"""The SQL that creates objects, and the clauses that other statements share with it."""

from collections.abc import Iterable

from lely.steps.tables import constraints, datatypes, properties, quoting
from lely.steps.tables.quoting import expression, full, text, word, words
from lely_ir.tables import (
    Binding,
    Check,
    Constraint,
    Field,
    Function,
    Labels,
    Object,
    PrimaryKey,
    Table,
    View,
    kind_of,
)

MAPPING_ON: Labels = {properties.MAPPING: "name", properties.READER: "2", properties.WRITER: "5"}


def named(thing: Object) -> str:
    return f"{kind_of(thing).upper()} {full(thing.name)}"


def set_properties(target: str, values: Labels) -> str:
    """`target` is a kind and a quoted name. Values of None are removed."""
    if None in values.values():
        return f"ALTER {target} UNSET TBLPROPERTIES IF EXISTS ({quoting.texts(sorted(values))})"
    return f"ALTER {target} SET TBLPROPERTIES ({quoting.pairs(values)})"


def mask(binding: Binding) -> str:
    more = f" USING COLUMNS ({words(binding.columns)})" if binding.columns else ""
    return f"MASK {full(binding.function)}{more}"


def row_filter(binding: Binding) -> str:
    return f"ROW FILTER {full(binding.function)} ON ({words(binding.columns)})"


def constraint(table: str, rule: Constraint) -> str:
    head = f"CONSTRAINT {word(constraints.constraint_name(table, rule))}"
    if isinstance(rule, Check):
        return f"{head} CHECK ({expression(rule.expression)})"
    if isinstance(rule, PrimaryKey):
        return f"{head} PRIMARY KEY ({words(rule.columns)})"
    target = f"{full(rule.references)} ({words(rule.referenced_columns)})"
    return f"{head} FOREIGN KEY ({words(rule.columns)}) REFERENCES {target}"


def column(field: Field, above: datatypes.Path = ()) -> str:
    parts = [quoting.path((*above, field.name)), datatypes.written(field.type, whole=True)]
    if not field.nullable:
        parts.append("NOT NULL")
    if identity := field.identity:
        parts.append(
            f"GENERATED {'ALWAYS' if identity.always else 'BY DEFAULT'} AS IDENTITY "
            f"(START WITH {identity.start} INCREMENT BY {identity.increment})"
        )
    if field.generated:
        parts.append(f"GENERATED ALWAYS AS ({expression(field.generated)})")
    if field.default:
        parts.append(f"DEFAULT {expression(field.default)}")
    if field.comment:
        parts.append(f"COMMENT {text(field.comment)}")
    if isinstance(field.mask, Binding):
        parts.append(mask(field.mask))
    return " ".join(parts)


def listed(items: Iterable[str]) -> str:
    return "(\n  " + ",\n  ".join(items) + "\n)"


def needs_mapping(fields: Iterable[Field]) -> bool:
    return any(properties.needs_mapping(field.name) for _, field in datatypes.walk(fields))


def layout_keys(table: Object, keys: Iterable[str]) -> str:
    """Spelled as the columns are, since Spark looks these up by case. A dot may be in a name."""
    paths = sorted((path for path, _ in datatypes.walk(getattr(table, "columns", ()))), key=len)
    known = {".".join(path).lower(): path for path in reversed(paths)}
    return ", ".join(quoting.path(known.get(key.lower(), key.split("."))) for key in keys)


def table_clauses(table: Table) -> list[str]:
    clauses = ["USING DELTA"]
    if table.cluster_auto:
        clauses.append("CLUSTER BY AUTO")
    elif table.cluster_by:
        clauses.append(f"CLUSTER BY ({layout_keys(table, table.cluster_by)})")
    elif table.partitioned_by:
        clauses.append(f"PARTITIONED BY ({layout_keys(table, table.partitioned_by)})")
    return clauses + _described(table)


def _described(relation: Table | View) -> list[str]:
    comment = [f"COMMENT {text(relation.comment)}"] if relation.comment else []
    pairs = quoting.pairs(relation.properties)
    return comment + [f"TBLPROPERTIES ({pairs})"] * bool(pairs)


def create(thing: Object, *, again: bool = False) -> str:
    """Never IF NOT EXISTS for a table or view: one made by someone else must not pass for ours."""
    head = f"CREATE {'OR REPLACE ' * again}{named(thing)}"
    comment = [f"COMMENT {text(thing.comment)}"] if thing.comment else []
    match thing:
        case Table():
            keys = (constraint(thing.name, rule) for rule in thing.constraints)
            lines = [f"{head} {listed([*map(column, thing.columns), *keys])}"]
            lines += table_clauses(thing)
            if isinstance(thing.row_filter, Binding):
                lines.append(f"WITH {row_filter(thing.row_filter)}")
        case View():
            lines = [head, *_described(thing), f"AS {thing.query.strip()}"]
        case Function():
            taken = (f"{word(p.name)} {datatypes.written(p.type)}" for p in thing.parameters)
            returns = f"RETURNS {datatypes.written(thing.returns)}"
            lines = [f"{head}({', '.join(taken)})", returns, *comment]
            lines.append(f"RETURN {thing.body.strip()}")
        case _:
            kind = kind_of(thing).upper()
            return " ".join([f"CREATE {kind} IF NOT EXISTS {full(thing.name)}", *comment])
    return "\n".join(lines)
