"""SQL that converts a value to another type, and that finds the values a conversion would alter."""

from collections.abc import Iterable, Iterator

from lely.steps.tables import datatypes
from lely.steps.tables.quoting import text, word
from lely_ir.tables import Array, DataType, Field, Map, Struct

_TEXTS = ("string", "char", "varchar")


def cast(value: str, kind: DataType) -> str:
    # A cast to varchar may cut without a word. Storing the text in such a column is checked.
    return f"CAST({value} AS {datatypes.written(_unsized(kind))})"


def _unsized(kind: DataType) -> DataType:
    if isinstance(kind, str):
        return "string" if datatypes.sized(kind)[0] in _TEXTS else kind
    inner = (Field(part.name, _unsized(part.type)) for part in datatypes.parts(kind))
    return datatypes.with_parts(kind, inner)


def _sources(value: str, old: Struct, new: Struct) -> Iterator[tuple[Field, str, Field | None]]:
    present = datatypes.by_name(old.fields)
    for field in new.fields:
        source = datatypes.source_of(field, present)
        yield field, f"{value}.{word(source.name)}" if source else "NULL", source


def converted(value: str, old: DataType, new: DataType, depth: int = 0) -> str:
    """Structs are rebuilt field by field: a cast would pair their fields by position."""
    if datatypes.written(old) == datatypes.written(new):
        return value
    k, v = f"lely_k{depth}", f"lely_v{depth}"
    match old, new:
        case Struct() as was, Struct() as now:
            fields = (
                f"{text(field.name)}, "
                + (
                    converted(inner, source.type, field.type, depth)
                    if source
                    else cast("NULL", field.type)
                )
                for field, inner, source in _sources(value, was, now)
            )
            return f"IF({value} IS NULL, NULL, named_struct({', '.join(fields)}))"
        case Array(element), Array(wanted):
            return f"transform({value}, {v} -> {converted(v, element, wanted, depth + 1)})"
        case Map(key, held), Map(new_key, new_held):
            for verb, name, pair in (("keys", k, (key, new_key)), ("values", v, (held, new_held))):
                if (inner := converted(name, *pair, depth + 1)) != name:
                    value = f"transform_{verb}({value}, ({k}, {v}) -> {inner})"
            return value
    return cast(value, new)


def altered(value: str, old: DataType, new: DataType, depth: int = 0) -> str | None:
    """A condition that holds where a cast would quietly give another value."""
    item = f"lely_v{depth}"

    def among(items: str, was: DataType, now: DataType) -> str | None:
        inner = altered(item, was, now, depth + 1)
        return inner and f"exists({items}, {item} -> {inner})"

    found: Iterable[str | None] = ()
    match old, new:
        case Struct() as was, Struct() as now:
            pairs = _sources(value, was, now)
            found = (altered(v, s.type, f.type, depth) for f, v, s in pairs if s)
        case Array(element), Array(wanted):
            found = [among(value, element, wanted)]
        case Map(key, held), Map(new_key, new_held):
            keys, values = f"map_keys({value})", f"map_values({value})"
            found = [among(keys, key, new_key), among(values, held, new_held)]
        case str(was), str(now) if was != now and not datatypes.keeps_values(was, now):
            return _round_trip(value, was, now)
    return " OR ".join(filter(None, found)) or None


def _round_trip(value: str, old: str, new: str) -> str | None:
    (was, _), (now, size) = datatypes.sized(old), datatypes.sized(new)
    if now in ("char", "varchar"):
        return f"length(CAST({value} AS STRING)) > {size[0]}"
    if was not in _TEXTS:
        return f"NOT (try_cast({cast(value, new)} AS {old.upper()}) <=> {value})"
    # Text has many spellings of one value, so it is compared as the widest type of its kind.
    wide = {"date": "TIMESTAMP", "float": "DOUBLE"}.get(now)
    if now == "decimal":
        wide = f"DECIMAL(38,{38 - size[0] + size[1]})"
    return wide and f"CAST({cast(value, new)} AS {wide}) <> try_cast({value} AS {wide})"
