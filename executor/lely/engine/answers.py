"""Holds what a plugin returns to the contract, and makes it plain and secret-free."""

import dataclasses
import math
import re
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar, cast

import msgspec

from lely import model
from lely.errors import LelyError
from lely.model import Secret, Withheld
from lely.secrets import vault
from lely.suggest import hint
from lely_ir import plan as ir
from lely_ir.project import Declared
from lely_ir.result import Item

MAX_DEPTH = 100
_T = TypeVar("_T")
# Fields that hold lely's own words or names from the config, which masking would break.
_OUR_WORDS = {"action", "state", "option", "source", "later", "secret_outputs"}


class _HoldsSecret(Exception):
    pass


@cache
def _pattern(name: str) -> re.Pattern[str]:
    parts = ["[^.]+" if part.startswith("<") else re.escape(part) for part in name.split(".")]
    return re.compile(r"\.".join(parts))


def declared_as(name: str, gives: Sequence[Declared]) -> Declared | None:
    """The declaration that an output's name fits. The most literal one wins."""
    fitting = [declared for declared in gives if _pattern(declared.name).fullmatch(name)]
    return min(fitting, key=lambda declared: declared.name.count("<"), default=None)


def expect(answer: object, kinds: tuple[type, ...], what: str) -> None:
    if not isinstance(answer, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise LelyError(f"{what} must be a {wanted}, not {type(answer).__name__}")


def plain(value: Any, where: str, depth: int = 0) -> Any:
    """The value as JSON would keep it, so that a plan is the same with or without a file."""
    kind = type(value)
    if kind is str or kind is bool or value is None:
        return value
    if isinstance(value, Secret):
        raise _HoldsSecret
    if depth > MAX_DEPTH:
        raise LelyError(f"{where} is nested more than {MAX_DEPTH} deep")
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise LelyError(f"{where} has a key that is not text")
        return {str.__str__(key): plain(item, where, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, where, depth + 1) for item in value]
    if isinstance(value, str):  # a StrEnum, say
        return str.__str__(value)
    if isinstance(value, int) and -(2**63) <= value < 2**64:
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    found = "a number out of range" if isinstance(value, int | float) else f"a {kind.__name__}"
    raise LelyError(f"{where} holds {found}, which is not plain JSON")


def _json(value: Any, where: str) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:
        raise LelyError(f"{where} holds text that is not valid Unicode") from None


def has_secret(value: Any, where: str) -> bool:
    # One search of the whole is fast, but can also match across the JSON's own punctuation.
    return vault.holds(_json(value, where)) and vault.scrub_data(value) != value


def output(value: Any, where: str) -> Any:
    """An output that holds a secret anywhere becomes one secret, as a whole."""
    if isinstance(value, Secret | Withheld):
        return value
    try:
        value = plain(value, where)
    except _HoldsSecret:
        return Secret(msgspec.json.encode(value, enc_hook=Secret.reveal).decode())
    if has_secret(value, where):
        return Secret(value if isinstance(value, str) else _json(value, where))
    return value


def check_names(outputs: object, gives: Sequence[Declared], who: str) -> None:
    expect(outputs, (Mapping,), f"the outputs of {who}")
    assert isinstance(outputs, Mapping)
    any_declared = re.compile("|".join(f"(?:{_pattern(d.name).pattern})" for d in gives) or "(?!)")
    for name in outputs:
        if not (isinstance(name, str) and any_declared.fullmatch(name)):
            names = [declared.name for declared in gives]
            raise LelyError(
                f'{who} gives "{name}", which it does not declare; '
                + hint(str(name), names, "declared outputs")
            )


def check_plan(plan: model.StepPlan, gives: Sequence[Declared], who: str, purpose: str) -> None:
    """For a destroy or a status, a step may give what its last run left."""
    expect(plan.later, (tuple,), f"`later` from {who}")
    check_names(plan.outputs, gives, who)
    check_names(dict.fromkeys(plan.later), gives, who)
    for declared in gives:
        given = declared.name in plan.outputs
        if declared.known == "run" and given and purpose == "apply":
            raise LelyError(
                f'{who} gives "{declared.name}", which is declared as known after a run'
            )
        if declared.known == "plan" and not (given or "<" in declared.name or plan.waiting):
            raise LelyError(f'{who} does not give "{declared.name}", declared as known at plan')


def after_apply(
    plan: model.StepPlan, returned: Any, gives: Sequence[Declared], taken: Iterable[str], who: str
) -> Mapping[str, Any]:
    """All that a step gives once it has run. `taken` are outputs that another step needs."""
    returned = {} if returned is None else returned
    check_names(returned, gives, who)
    outputs = ChainMap(returned, cast(dict[str, Any], plan.outputs))
    promised = [declared.name for declared in gives if "<" not in declared.name]
    for name in (*promised, *sorted(set(taken).intersection(plan.later))):
        if name not in outputs:
            raise LelyError(f'{who} did not give the output "{name}"')
    return outputs


def as_step_plan(record: ir.Ready) -> model.StepPlan:
    changes = [model.Change(**msgspec.structs.asdict(change)) for change in record.changes]
    return model.StepPlan(
        changes, record.outputs, record.later, None, record.notes, record.payload, record.view
    )


def recorded(plan: model.StepPlan, who: str, *, destroys: bool = False) -> ir.Ready:
    """The parts of a plan that a plan file keeps, but for its outputs."""
    expect(plan.changes, (tuple,), f"`changes` from {who}")
    expect(plan.waiting, (str, type(None)), f"`waiting` from {who}")
    try:
        payload = plain(plan.payload, f"the payload from {who}")
        if has_secret(payload, f"the payload from {who}"):
            raise _HoldsSecret
    except _HoldsSecret:
        raise LelyError(
            f"the payload from {who} holds a secret, and a plan file may not; "
            "take the secret from the step's options again in apply"
        ) from None
    changes, keys = [], set()
    for change in plan.changes:
        expect(change, (model.Change,), f"each change from {who}")
        shown = {name: getattr(change, name) for name in ir.Change.__struct_fields__}
        shown["destructive"] = destroys or change.destructive
        changes.append(_convert(shown, ir.Change, f"a change from {who}"))
        if change.key in keys:
            raise LelyError(f'{who} gives two changes with the key "{change.key}"')
        keys.add(change.key)
    rest = {"name": "", "notes": plan.notes, "view": plan.view}
    ready = _convert(rest, ir.Ready, f"the plan from {who}")
    return masked(msgspec.structs.replace(ready, changes=tuple(changes), payload=payload), who)


def listed_items(overview: model.Overview, who: str) -> tuple[tuple[Item, ...], tuple[str, ...]]:
    expect(overview.items, (tuple,), f"`items` from {who}")
    for item in overview.items:
        expect(item, (model.Item,), f"each item from {who}")
    # An id is often a number where it comes from.
    rows = [
        {**dataclasses.asdict(item), "id": None if item.id is None else str(item.id)}
        for item in overview.items
    ]
    items = tuple(masked(_convert(row, Item, f"an item from {who}"), who) for row in rows)
    notes = _convert(overview.notes, tuple[str, ...], f"the notes from {who}")
    return items, tuple(map(vault.scrub, notes))


def _convert(value: object, kind: type[_T], what: str) -> _T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise LelyError(f"{what} is not valid: {error}") from None


def masked(node: _T, who: str) -> _T:
    """The struct as a file would give it back, with every secret in it masked."""
    try:
        text = msgspec.json.encode(node, enc_hook=_mask).decode()
        node = msgspec.json.decode(text, type=type(node))
        msgspec.msgpack.encode(node)
    except (TypeError, ValueError, OverflowError, RecursionError, msgspec.MsgspecError) as error:
        raise LelyError(f"what {who} returned is not plain JSON: {error}") from None
    return _scrubbed(node) if vault.holds(text) else node


def _mask(value: object) -> str:
    if isinstance(value, Secret):
        return str(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def _scrubbed(value: Any) -> Any:
    if isinstance(value, msgspec.Struct):
        names = set(value.__struct_fields__) - _OUR_WORDS
        names -= set() if isinstance(value, Item) else {"name"}
        return msgspec.structs.replace(value, **{n: _scrubbed(getattr(value, n)) for n in names})
    return tuple(map(_scrubbed, value)) if isinstance(value, tuple) else vault.scrub_data(value)
