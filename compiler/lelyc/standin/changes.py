"""Comparing what was last deployed, what is wanted and what the workspace holds, field by field."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from lelyc.standin.kinds import KINDS, MAPS, Kind
from lelyc.standin.tree import Object, get, quote

# Lists whose items are matched by a key rather than by position.
_KEYED = {
    "tasks": ("task_key",),
    "depends_on": ("task_key",),
    "job_clusters": ("job_cluster_key",),
    "environments": ("environment_key",),
    "parameters": ("name",),
    "__embed__": ("user_name", "service_principal_name", "group_name", "principal"),
}


def compare(kind: str, child: str, old: Object, new: Object, remote: Object | None) -> Object:
    """The `changes` of a plan entry."""
    rules = Kind("") if child else KINDS[kind]
    found = {path: (field, steps) for path, field, steps in _differences(old, new)}
    if remote is not None:
        found |= {path: (field, steps) for path, field, steps in _differences(remote, new)}
    changes = {}
    for path, (field, steps) in sorted(found.items()):
        values = [_follow(side, steps) for side in (old, new, remote)]
        action, reason = _judge(kind, rules, field, *values)
        row = zip(
            ("action", "reason", "old", "new", "remote"), (action, reason, *values), strict=True
        )
        changes[path] = {key: value for key, value in row if value is not None}
    return changes


def _by_key(field: str, items: Any) -> Object | None:
    """A keyed list as a map from each item's spelling in a path."""
    keys = _KEYED.get(field.rpartition(".")[2], ())
    if not isinstance(items, list) or not keys or not all(isinstance(i, dict) for i in items):
        return None
    return {f"[{key}={quote(item[key])}]": item for item in items for key in keys if key in item}


def _differences(
    a: Any, b: Any, path: str = "", field: str = "", steps: tuple[Any, ...] = ()
) -> Iterator[tuple[str, str, tuple[Any, ...]]]:
    """Each difference as its path in a plan, its field for the rules, and the way to reach it."""
    if a == b:
        return
    left, right = _by_key(field, a), _by_key(field, b)
    if left is not None and right is not None:
        for key in left | right:
            way = (*steps, (field, key))
            yield from _differences(left.get(key), right.get(key), path + key, field, way)
    elif isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        for index, (x, y) in enumerate(zip(a, b, strict=True)):
            yield from _differences(x, y, f"{path}[{index}]", field, (*steps, index))
    elif isinstance(a, dict) and isinstance(b, dict):
        is_map = bool(steps) and steps[-1] in MAPS
        for key in a | b:
            step = f"[{quote(key)}]" if is_map else "" if key == "__embed__" else f".{key}"
            inner = f"{field}.{key}".removeprefix(".")
            absent: Any = [] if key == "__embed__" else None
            pair = a.get(key, absent), b.get(key, absent)
            yield from _differences(*pair, path + step, inner, (*steps, key))
    else:
        yield path.removeprefix("."), field, steps


def _follow(value: Any, steps: tuple[Any, ...]) -> Any:
    for step in steps:
        if isinstance(step, tuple):
            value, step = _by_key(step[0], value), step[1]
        value = get(value, (step,))
    return value


def _rule(patterns: Iterable[str], field: str) -> str:
    return next((p for p in patterns if fnmatchcase(f"{field}.", f"{p}.*")), "")


def _judge(
    kind: str, rules: Kind, field: str, old: Any, new: Any, remote: Any
) -> tuple[str, str | None]:
    ignored = rules.not_drift.get(_rule(rules.not_drift, field))
    if (kind, field) == ("secrets", "value"):
        # The state never holds the value, so only the workspace can tell whether it changed.
        return ("skip", "custom") if new == remote else ("update", None)
    if kind == "job_runs" and field.startswith("lifecycle") and new is None:
        return "update", "trigger removed"
    if new == remote and not ignored:
        return "skip", "remote_already_set"
    if not (old or new or remote):
        return "skip", "empty"
    # An experiment's tags are set when it is created, and never again.
    if ignored and (old == new or kind == "experiments"):
        return "skip", ignored
    if rules.renames and field == "name":
        return "update_id", "id_changes"
    if old is None and new is None and _rule(rules.filled_in, field):
        return "skip", "backend_default"
    if pattern := _rule(rules.immutable, field):
        return "recreate", rules.immutable[pattern]
    return "update", None
