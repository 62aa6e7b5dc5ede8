"""How types are written, and what changing one does to its values."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from lely.steps.tables import quoting
from lely_ir.tables import Array, DataType, Field, Map, Struct

#: From a column down. Inside an array or a map the parts are `element`, `key` and `value`.
Path: TypeAlias = tuple[str, ...]

#: The decimal digits that each integer type can need.
INTEGERS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 19}


def written(kind: DataType, *, whole: bool = False) -> str:
    """The type in SQL. `whole` adds the NOT NULL and the comments of nested fields."""
    return _spelled(kind, str.upper, quoting.word, whole)


def shown(kind: DataType) -> str:
    return _spelled(kind, str, lambda name: name, False)


def _spelled(
    kind: DataType, case: Callable[[str], str], name: Callable[[str], str], whole: bool
) -> str:
    def inner(of: DataType) -> str:
        return _spelled(of, case, name, whole)

    match kind:
        case Array():
            return f"{case('array')}<{inner(kind.element)}>"
        case Map():
            return f"{case('map')}<{inner(kind.key)}, {inner(kind.value)}>"
        case Struct():
            fields = (
                f"{name(f.name)}: {inner(f.type)}"
                + " NOT NULL" * (whole and not f.nullable)
                + (f" COMMENT {quoting.text(f.comment)}" if whole and f.comment else "")
                for f in kind.fields
            )
            return f"{case('struct')}<{', '.join(fields)}>"
    return case(kind)


def parts(kind: DataType) -> tuple[Field, ...]:
    """What a type holds, each under the name it has in a path."""
    match kind:
        case Array():
            return (Field("element", kind.element),)
        case Map():
            return Field("key", kind.key), Field("value", kind.value)
        case Struct():
            return kind.fields
    return ()


def with_parts(kind: DataType, fields: Iterable[Field]) -> DataType:
    match kind:
        case Array() | Map():
            return type(kind)(*(field.type for field in fields))
        case Struct():
            return Struct(tuple(fields))
    return kind


def walk(fields: Iterable[Field], above: Path = ()) -> Iterator[tuple[Path, Field]]:
    for field in fields:
        yield (*above, field.name), field
        if not isinstance(field.type, str):
            yield from walk(parts(field.type), (*above, field.name))


def by_name(fields: Iterable[Field]) -> dict[str, Field]:
    return {field.name.lower(): field for field in fields}


def source_of(field: Field, live: dict[str, Field]) -> Field | None:
    """The live field that holds this one's values. A rename counts only until it is done."""
    return live.get(field.name.lower()) or live.get((field.renamed_from or "").lower())


def sized(scalar: str) -> tuple[str, tuple[int, ...]]:
    name, _, rest = scalar.partition("(")
    return name, tuple(int(n) for n in rest.rstrip(")").split(",") if n.isdecimal())


def widens(old: DataType, new: DataType) -> bool:
    """Whether Delta changes this type in place."""
    if not (isinstance(old, str) and isinstance(new, str)):
        return False
    (was, before), (now, after) = sized(old), sized(new)
    if was in INTEGERS:
        if now == "decimal":
            return after[0] - after[1] >= (20 if was == "bigint" else 10)
        return INTEGERS.get(now, 0) > INTEGERS[was] or (now == "double" and was != "bigint")
    if was == now == "decimal":
        return after[1] >= before[1] and after[0] - after[1] >= before[0] - before[1]
    return (was, now) in {("float", "double"), ("date", "timestamp_ntz")}


def keeps_values(old: str, new: str) -> bool:
    """Whether a cast keeps every possible value. In doubt, it does not."""
    (was, before), (now, after) = sized(old), sized(new)
    if widens(old, new) or was == "void":
        return True
    if now == "string":
        # Bytes need not be UTF-8, and an hour that a clock repeats has one spelling.
        return was not in ("binary", "timestamp", "variant")
    if now == "varchar" or was == now == "char":
        return was in ("char", "varchar") and after >= before
    if now == "decimal":
        return was in INTEGERS and after[0] - after[1] >= INTEGERS[was]
    if now in INTEGERS:
        whole = was == "decimal" and before[1] == 0 and before[0] < INTEGERS[now]
        return whole or was == "boolean"
    return (was, now) in {
        ("tinyint", "float"),
        ("smallint", "float"),
        ("date", "timestamp"),
        ("string", "binary"),
    }


def lower(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(name.lower() for name in names)
