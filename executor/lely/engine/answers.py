"""Holds what a plugin returns to the contract."""

import dataclasses
import re
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

import msgspec

from lely import model
from lely.declarations import pattern_of
from lely.engine import plain
from lely.errors import LelyError
from lely.secrets import vault
from lely.suggest import hint
from lely_ir import plan as ir
from lely_ir.project import Declared
from lely_ir.result import Item

_T = TypeVar("_T")


def expect(answer: object, kinds: tuple[type, ...], what: str) -> None:
    if not isinstance(answer, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise LelyError(f"{what} must be a {wanted}, not {type(answer).__name__}")


def check_names(outputs: object, gives: Sequence[Declared], who: str) -> None:
    expect(outputs, (Mapping,), f"the outputs of {who}")
    assert isinstance(outputs, Mapping)
    any_declared = re.compile(
        "|".join(f"(?:{pattern_of(d.name).pattern})" for d in gives) or "(?!)"
    )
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
    payload = plain.payload(plan.payload, who)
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
    return plain.masked(
        msgspec.structs.replace(ready, changes=tuple(changes), payload=payload), who
    )


def listed_items(overview: model.Overview, who: str) -> tuple[tuple[Item, ...], tuple[str, ...]]:
    expect(overview.items, (tuple,), f"`items` from {who}")
    for item in overview.items:
        expect(item, (model.Item,), f"each item from {who}")
    # An id is often a number where it comes from.
    rows = [
        {**dataclasses.asdict(item), "id": None if item.id is None else str(item.id)}
        for item in overview.items
    ]
    items = tuple(plain.masked(_convert(row, Item, f"an item from {who}"), who) for row in rows)
    notes = _convert(overview.notes, tuple[str, ...], f"the notes from {who}")
    return items, tuple(map(vault.scrub, notes))


def _convert(value: object, kind: type[_T], what: str) -> _T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise LelyError(f"{what} is not valid: {error}") from None
