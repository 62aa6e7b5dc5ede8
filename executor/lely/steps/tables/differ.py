"""Compares an object as it is to be with the live one. No I/O."""

from collections.abc import Iterable, Iterator

from lely.steps.tables import changes as c
from lely.steps.tables import constraints, datatypes, properties, seeds, tokens
from lely.steps.tables.changes import Change
from lely.steps.tables.datatypes import Path, lower
from lely.steps.tables.expressions import same_expression
from lely.steps.tables.keeping import principal
from lely_ir.tables import Binding, Field, Function, Labels, Object, Table, View


def diff(
    want: Object, live: Object | None, *, check_order: bool = False, shallow: bool = False
) -> list[Change]:
    """`want` is whole, as `keeping.completed` gives it, and `live` is `renamed`.

    `shallow`: only the names, types, NOT NULL and comments of top-level columns are known.
    """
    if live is None:
        return [c.Create()]
    found: list[Change] = []
    if isinstance(want, Table) and isinstance(live, Table):
        found += _table(want, live, check_order, shallow)
    elif isinstance(want, View) and isinstance(live, View):
        if not tokens.same_query(want.query, live.query) or want.comment != live.comment:
            found.append(c.Redefine(live.query))
        found += _properties(want, live)
        present = datatypes.by_name(live.columns)
        for column in want.columns:
            found += _described((column.name,), column, present.get(column.name, Field("")))
    elif isinstance(want, Function) and isinstance(live, Function):
        reshaped = _signature(want) != _signature(live)
        if reshaped or not tokens.same_query(want.body, live.body):
            found.append(c.Redefine(live.body))
    if want.comment != live.comment and not isinstance(want, View | Function):
        found.append(c.SetComment((), live.comment, want.comment))
    found += (c.SetTags((), *pair) for pair in _labels(want.tags, live.tags))
    return [*found, *_access(want, live)]


def _signature(function: Function) -> object:
    parameters = [(p.name.lower(), datatypes.shown(p.type).lower()) for p in function.parameters]
    return parameters, datatypes.shown(function.returns).lower(), function.comment


def _access(want: Object, live: Object) -> Iterator[Change]:
    held = {principal(who): set(privileges) for who, privileges in live.grants.items()}
    for who, privileges in sorted(want.grants.items()):
        has = held.get(principal(who), set())
        if extra := has.difference(privileges):
            yield c.Revoke(who, tuple(sorted(extra)))
        # Revoking ALL PRIVILEGES takes the named ones with it.
        if missing := set(privileges) - (set() if "ALL PRIVILEGES" in extra else has):
            yield c.Grant(who, tuple(sorted(missing)))
    if want.owner and principal(want.owner) != principal(live.owner or ""):
        yield c.SetOwner(want.owner)


def _labels(want: Labels, live: Labels) -> Iterator[tuple[Labels, Labels]]:
    differing = {key: want[key] for key in sorted(want) if want[key] != live.get(key)}
    for removed in (False, True):
        if now := {key: value for key, value in differing.items() if (value is None) == removed}:
            yield {key: live.get(key) for key in now}, now


def _properties(want: Table | View, live: Table | View) -> Iterator[Change]:
    if not properties.is_managed(live.properties):
        yield c.Claim()
    declared = {k: v for k, v in want.properties.items() if k != properties.MARKER}
    for key in sorted(filter(properties.is_switch, declared)):
        yield from (c.SetProperties(*p) for p in _labels({key: declared.pop(key)}, live.properties))
    yield from (c.SetProperties(*pair) for pair in _labels(declared, live.properties))


def _table(want: Table, live: Table, check_order: bool, shallow: bool) -> Iterator[Change]:
    if not _same_binding(want.row_filter, live.row_filter):
        yield c.SetRowFilter(_binding(live.row_filter), _binding(want.row_filter))
    if want.governed:
        present = datatypes.by_name(live.columns)
        for column in want.columns:
            if have := present.get(column.name.lower()):
                yield from _described((column.name,), column, have)
        return
    if live.name != want.name:
        yield c.RenameTable(live.name)
    yield from _properties(want, live)
    yield from _fields((), want.columns, live.columns, shallow)
    if check_order:
        yield from _moves(want.columns, live.columns)
    yield from _layout(want, live)
    for old in live.constraints:
        if not any(constraints.same_constraint(new, old) for new in want.constraints):
            yield c.DropConstraint(old)
    for new in want.constraints:
        if not any(constraints.same_constraint(new, old) for old in live.constraints):
            yield c.AddConstraint(new)
    if want.seed and (digest := seeds.digest(want.seed)) != live.properties.get(properties.SEED):
        yield c.LoadSeed(digest)


def partitioning(want: Table, live: Table) -> tuple[str, ...]:
    if want.partitioned_by is not None:
        return want.partitioned_by
    return () if want.cluster_by or want.cluster_auto else live.partitioned_by or ()


def _layout(want: Table, live: Table) -> Iterator[Change]:
    if lower(partitioning(want, live)) != lower(live.partitioned_by or ()):
        yield c.SetPartitioning(live.partitioned_by or (), partitioning(want, live))
    if want.cluster_auto != live.cluster_auto or (
        not want.cluster_auto and lower(want.cluster_by) != lower(live.cluster_by)
    ):
        yield c.SetClustering(
            "auto" if live.cluster_auto else live.cluster_by,
            "auto" if want.cluster_auto else want.cluster_by,
        )


def _fields(
    above: Path, wanted: Iterable[Field], live: Iterable[Field], shallow: bool
) -> Iterator[Change]:
    present = datatypes.by_name(live)
    left = dict(present)
    for want in wanted:
        path = (*above, want.name)
        have = datatypes.source_of(want, present)
        if have is None:
            yield c.AddColumn(path, want)
            have = as_added(want)
        elif left.pop(have.name.lower()).name.lower() != want.name.lower():
            yield c.RenameColumn(path, have.name)
        if want == have:
            continue
        if not isinstance(want.type, str) and type(want.type) is type(have.type):
            inner = datatypes.parts(want.type), datatypes.parts(have.type)
            yield from _fields(path, *inner, shallow)
        elif want.type != have.type:
            yield c.ChangeType(path, have.type, want.type)
        if shallow and above:
            continue
        if want.nullable != have.nullable and not (have.identity and want.identity):
            yield c.SetNullable(path, want.nullable)
        yield from _described(path, want, have)
        if not shallow:
            yield from _computed(path, want, have)
    yield from (c.DropColumn((*above, field.name)) for field in left.values())


def as_added(field: Field) -> Field:
    """A field just after ADD COLUMNS: it has its type and its comments, and nothing else."""
    inner = map(as_added, datatypes.parts(field.type))
    return Field(field.name, datatypes.with_parts(field.type, inner), comment=field.comment)


def _described(path: Path, want: Field, have: Field) -> Iterator[Change]:
    if want.comment != have.comment:
        yield c.SetComment(path, have.comment, want.comment)
    yield from (c.SetTags(path, *pair) for pair in _labels(want.tags, have.tags))
    if not _same_binding(want.mask, have.mask):
        yield c.SetMask(path, _binding(have.mask), _binding(want.mask))


def _computed(path: Path, want: Field, have: Field) -> Iterator[Change]:
    if want.identity != have.identity:
        yield c.SetGeneration(path, "identity")
    if not same_expression(want.generated, have.generated):
        yield c.SetGeneration(path, "generated")
    if not same_expression(want.default, have.default):
        yield c.SetDefault(path, have.default, want.default)


def _moves(wanted: tuple[Field, ...], live: tuple[Field, ...]) -> Iterator[Change]:
    """From the left, so that the moves still to make are the same after any one of them."""
    present = datatypes.by_name(live)
    place = {name: number for number, name in enumerate(present)}

    def position(field: Field) -> int:
        source = datatypes.source_of(field, present)
        return place[source.name.lower()] if source else len(place)

    order = [field.name for field in sorted(wanted, key=position)]
    for number, field in enumerate(wanted):
        if order[number] != field.name:
            order.remove(field.name)
            order.insert(number, field.name)
            yield c.MoveColumn(field.name, order[number - 1] if number else None)


def _binding(value: Binding | str | None) -> Binding | None:
    return value if isinstance(value, Binding) else None


def _same_binding(want: Binding | str | None, have: Binding | str | None) -> bool:
    left, right = _binding(want), _binding(have)
    if left is None or right is None:
        return left is right
    return left.function == right.function and lower(left.columns) == lower(right.columns)
