"""Walking, merging and interpolating JSON values."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

Object = dict[str, Any]
Steps = tuple[str | int, ...]

REFERENCE = re.compile(r"\$\{([A-Za-z_][\w-]*(?:\.[A-Za-z_][\w-]*|\[\d+\])*)\}")
_STEP = re.compile(r"\[(\d+)\]|\['((?:[^']|'')*)'\]|([^.\[]+)")


class Located(str):
    """Text that knows the folder of the file it was written in, which its paths start from."""

    folder = "."


def located(text: str, folder: str) -> str:
    result = Located(text)
    result.folder = folder
    return result


def folder_of(text: str) -> str:
    return text.folder if isinstance(text, Located) else "."


def mapped(value: Any, change: Callable[[Any], Any] = lambda leaf: leaf) -> Any:
    """A deep copy, with each leaf passed through `change`."""
    if isinstance(value, dict):
        return {str(key): mapped(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [mapped(item, change) for item in value]
    return change(value)


def merged(base: Any, over: Any) -> Any:
    """Maps merge, lists append, and anything else is replaced."""
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: merged(base.get(key), item) for key, item in over.items()}
    if isinstance(base, list) and isinstance(over, list):
        return base + over
    return base if over is None else over


def leaves(value: Any, steps: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    if isinstance(value, dict | list):
        for key, item in list(value.items() if isinstance(value, dict) else enumerate(value)):
            yield from leaves(item, (*steps, key))
    else:
        yield steps, value


def slots(value: Any, pattern: str) -> Iterator[tuple[Any, Any]]:
    """Each (container, key) at a dotted pattern, in which `*` is every item of a list."""
    head, _, rest = pattern.partition(".")
    keys: list[Any] = []
    if head == "*" and isinstance(value, list):
        keys = list(range(len(value)))
    elif isinstance(value, dict) and head in value:
        keys = [head]
    for key in keys:
        yield from slots(value[key], rest) if rest else [(value, key)]


def get(value: Any, path: str | Steps) -> Any:
    try:
        for step in parse(path) if isinstance(path, str) else path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def put(value: Any, steps: Steps, item: Any) -> None:
    get(value, steps[:-1])[steps[-1]] = item


def parse(path: str) -> Steps:
    return tuple(
        int(index) if index else name or quoted.replace("''", "'")
        for index, quoted, name in _STEP.findall(path)
    )


def quote(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def spell(steps: Steps) -> str:
    def one(step: str | int) -> str:
        if isinstance(step, int):
            return f"[{step}]"
        return f".{step}" if re.fullmatch(r"[^\s.,\[\]'\"`*]+", step) else f"[{quote(step)}]"

    return "".join(map(one, steps)).removeprefix(".")


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def substitute(text: Any, lookup: Callable[[str], Any]) -> Any:
    """Replace the references `lookup` has a value for. One that stands alone keeps its type."""
    if not isinstance(text, str) or "${" not in text:
        return text
    if alone := REFERENCE.fullmatch(text):
        result = text if (found := lookup(alone[1])) is None else found
    else:
        result = REFERENCE.sub(
            lambda match: match[0] if (found := lookup(match[1])) is None else as_text(found), text
        )
    return located(result, folder_of(text)) if isinstance(result, str) else result
