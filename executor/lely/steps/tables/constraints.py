"""What a constraint is called, when two are the same, and which columns one uses."""

from lely.steps.tables import tokens
from lely.steps.tables.datatypes import lower
from lely.steps.tables.expressions import same_expression
from lely_ir.tables import Check, Constraint, ForeignKey, PrimaryKey


def constraint_name(table: str, constraint: Constraint) -> str:
    short = table.rpartition(".")[2]
    if isinstance(constraint, ForeignKey):
        return constraint.name or f"{short}_{'_'.join(constraint.columns)}_fk"
    return constraint.name or f"{short}_pk"


def same_constraint(want: Constraint, have: Constraint) -> bool:
    if want.name and want.name.lower() != (have.name or "").lower():
        return False
    match want, have:
        case Check() as ours, Check() as theirs:
            return same_expression(ours.expression, theirs.expression)
        case PrimaryKey(columns), PrimaryKey(others):
            return lower(columns) == lower(others)
        case ForeignKey(columns, table, targets), ForeignKey(others, other, their_targets):
            return table == other and lower(columns + targets) == lower(others + their_targets)
    return False


def uses(constraint: Constraint, path: tuple[str, ...]) -> bool:
    if isinstance(constraint, Check):
        return tokens.mentions(constraint.expression, path)
    return len(path) == 1 and path[0].lower() in lower(constraint.columns)
