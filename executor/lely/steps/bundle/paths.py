"""The CLI's field paths: `a.b[0]`, `tags['x.y']` and `tasks[task_key='t']`."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import UNSET

_QUOTED = r"'((?:[^']|'')*)'"
_PART = re.compile(rf"\[(\d+)\]|\[{_QUOTED}\]|\[(\w+)={_QUOTED}\]|\.?([^.\[]+)")
_NAME = re.compile(r"\w+")
# Lists whose items are told apart by a field, so that reordering them changes no path.
_KEYED_LISTS = {"tasks": "task_key", "job_clusters": "job_cluster_key"}


def trail(data: Any, path: str) -> list[tuple[Any, str | int]]:
    """Each container on the way to `path`, with the key taken in it. Empty if it is not there."""
    steps: list[tuple[Any, str | int]] = []
    for index, quoted, field, wanted, name in _PART.findall(path):
        key: str | int | None = None
        if isinstance(data, list) and index:
            key = int(index) if int(index) < len(data) else None
        elif isinstance(data, list) and field:
            fits = (isinstance(i, dict) and i.get(field) == wanted.replace("''", "'") for i in data)
            key = next((number for number, fit in enumerate(fits) if fit), None)
        elif isinstance(data, dict) and not (index or field):
            key = name or quoted.replace("''", "'")
            key = key if key in data else None
        if key is None:
            return []
        steps.append((data, key))
        data = data[key]
    return steps


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every scalar and empty container under `value`, by path."""
    if value is UNSET:
        return
    if isinstance(value, dict) and value:
        for key, item in sorted(value.items()):
            plain = _NAME.fullmatch(key)
            step = f".{key}" if plain else f"[{_quote(key)}]"
            yield from leaves(item, path + step if path or not plain else key)
    elif isinstance(value, list) and value:
        field = _KEYED_LISTS.get(path, "")
        names = [item.get(field) if isinstance(item, dict) else None for item in value]
        keyed = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
        for number, (name, item) in enumerate(zip(names, value, strict=True)):
            yield from leaves(
                item, f"{path}[{field}={_quote(str(name))}]" if keyed else f"{path}[{number}]"
            )
    else:
        yield path, value


def _quote(key: str) -> str:
    return "'" + key.replace("'", "''") + "'"
