"""Whether a step, planned again, does only what was reviewed. No I/O."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import UNSET

from lely.errors import Refused, stale
from lely.render.text import value as shown
from lely.secrets import MASK
from lely_ir.base import same
from lely_ir.plan import Change, FieldChange, Input, Planned

_MOST_SHOWN = 20


def differences(approved: Planned, fresh: Planned) -> list[str]:
    """Everything in `fresh` that `approved` does not cover. Fewer changes is fine."""
    found = list(moved_inputs(approved.inputs, fresh.inputs))
    reviewed = {change.key: change for change in approved.changes}
    for change in fresh.changes:
        if change.key in reviewed:
            found += _unreviewed(reviewed[change.key], change)
        else:
            found.append(f"{change.key}: a new change ({change.action}: {change.summary})")
            found += (_unseen(change.key, field) for field in change.fields[:5])
    return found


def refusal(found: Sequence[str]) -> Refused:
    more = [f"… and {len(found) - _MOST_SHOWN} more"] if len(found) > _MOST_SHOWN else []
    lines = ["this is not what was reviewed:", *found[:_MOST_SHOWN], *more]
    return stale("\n".join(lines))


def moved_inputs(approved: Sequence[Input], fresh: Sequence[Input]) -> Iterator[str]:
    reviewed = {(taken.option, taken.source): taken for taken in approved}
    for now in fresh:
        then = reviewed.get((now.option, now.source))
        if then is None or "pending" in (then.state, now.state):
            continue
        if then.state != now.state:
            # Neither side is printed: one of them is a secret, and may equal the other.
            yield f"{now.source}: it was {then.state} in the plan and is {now.state} now"
        else:
            yield from _moved(now.source, then.value, now.value)


def not_allowed(
    changes: Iterable[tuple[str, Change]], allowed: bool | Sequence[str]
) -> list[tuple[str, Change]]:
    """The destructive changes that `--allow-destructive` does not name."""
    if allowed is True:
        return []
    names = set(allowed or ())
    return [(s, c) for s, c in changes if c.destructive and names.isdisjoint(names_of(s, c))]


def names_of(step: str, change: Change) -> tuple[str, str]:
    return f"{step}:{change.key}", change.key


def _moved(where: str, then: Any, now: Any) -> Iterator[str]:
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then | now:
            yield from _moved(f"{where}.{key}", then.get(key, UNSET), now.get(key, UNSET))
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from _moved(f"{where}.{index}", *pair)
    elif not same(then, now):
        yield f"{where}: reviewed as {_value(then)}, now {_value(now)}"


def _unreviewed(approved: Change, fresh: Change) -> Iterator[str]:
    key = fresh.key
    finishing = _finishes(approved, fresh)
    if fresh.action != approved.action and not finishing:
        yield f"{key}: reviewed as {approved.action}, now {fresh.action}"
        return
    if fresh.destructive and not approved.destructive:
        yield f"{key}: it has become destructive"
    if fresh.summary != approved.summary:
        yield f"{key}: reviewed as {shown(approved.summary)}, now {shown(fresh.summary)}"
    if fresh.detail != approved.detail and not (
        finishing and {*fresh.detail} <= {*approved.detail}
    ):
        then, now = _only_in(approved.detail, fresh.detail), _only_in(fresh.detail, approved.detail)
        yield f"{key}: reviewed with {then}, now with {now}"
    if not same(fresh.fields, approved.fields):
        yield from _unreviewed_fields(approved, fresh, finishing)


def _only_in(lines: Sequence[str], others: Sequence[str]) -> str:
    shared = set(others)
    only = [line for line in lines if line not in shared] or lines
    return shown(list(only[:5])) + (f" and {len(only) - 5} more lines" if len(only) > 5 else "")


def _finishes(approved: Change, fresh: Change) -> bool:
    """An earlier run made or removed the thing, and what is left only adds reviewed values."""
    return (
        approved.action in ("create", "replace")
        and fresh.action in ("create", "update")
        and fresh.action != approved.action
        and bool(fresh.fields)
        and all(field.old is UNSET or field.by_identity for field in fresh.fields)
    )


def _unreviewed_fields(approved: Change, fresh: Change, finishing: bool) -> Iterator[str]:
    reviewed = {field.path: field for field in approved.fields}
    planner = {field.path for field in approved.fields if field.by_identity}
    for now in fresh.fields:
        where, then = f"{fresh.key} {now.path}", reviewed.get(now.path)
        if planner and (now.by_identity or now.path in planner):
            continue
        if then is None:
            yield _unseen(fresh.key, now)
        elif not (
            same(then.new, now.new) or (now.origin and then.new == then.origin == now.origin)
        ):
            yield f"{where}: reviewed as {_value(then.new)}, now {_value(now.new)}"
        elif not (finishing or same(then.old, now.old) or MASK in (then.old, now.old)):
            yield (
                f"{where}: it was {_value(then.old)} at the review, "
                f"and has since been set to {_value(now.old)}"
            )
    if fresh.action != "update":
        # An update may have less left to do. Anything else would be made without the field.
        present = {field.path for field in fresh.fields}
        for path, then in reviewed.items():
            if path not in present and then.new is not UNSET and not then.by_identity:
                yield f"{fresh.key} {path}: reviewed as {_value(then.new)}, now not set"


def _unseen(key: str, field: FieldChange) -> str:
    return f"{key} {field.path}: reviewed as {_value(field.old)}, now {_value(field.new)}"


def _value(data: Any) -> str:
    return "not set" if data is UNSET else shown(data)
