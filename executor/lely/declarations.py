"""What a plugin's class says about itself: its outputs, programs and descriptions."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, get_args

from lely.errors import LelyError
from lely.model import Output
from lely_ir.project import Declared, Known

_OUTPUT_NAME = re.compile(r"(?:[\w-]+|<\w+>)(?:\.(?:[\w-]+|<\w+>))*")
_REFERENCE = re.compile(r"\$\{((?:steps|env)\.[\w.-]+|\?)\}")
_FIELD = re.compile(r"(\w+)\s*:.*?(?:\s#:\s*(.*))?")


def gives(plugin: Any, written: Mapping[str, Any]) -> tuple[Declared, ...]:
    """`written` is the step's `with:` as plain data, with each reference as text."""
    name, outputs = name_of(plugin), _member(plugin, "outputs", written)
    if not isinstance(outputs, tuple | list) or not all(isinstance(o, Output) for o in outputs):
        raise LelyError(f'{name}.outputs must be a tuple of Output, such as (Output("id"),)')
    seen = set()
    for output in outputs:
        if not (isinstance(output.name, str) and _OUTPUT_NAME.fullmatch(output.name)):
            raise LelyError(f'{name}.outputs: "{output.name}" cannot be the name of an output')
        if output.known not in get_args(Known):
            raise LelyError(
                f'{name}.outputs: "{output.name}" is known at "plan", "exists" or "run", '
                f'not "{output.known}"'
            )
        if output.name in seen:
            raise LelyError(f'{name}.outputs: "{output.name}" is declared twice')
        seen.add(output.name)
    return tuple(Declared(output.name, output.known) for output in outputs)


def programs(plugin: Any, written: Mapping[str, Any]) -> tuple[tuple[str, ...], ...]:
    """The command lines a step can start, as a plan shows them."""
    found = _member(plugin, "programs", written)
    if not isinstance(found, tuple | list):
        raise LelyError(f"{name_of(plugin)}.programs must be a list of programs or command lines")
    commands = ([command] if isinstance(command, str) else command for command in found)
    return tuple(tuple(angled(str(word)) for word in argv) for argv in commands)


def angled(text: str) -> str:
    """Plugins are given references as `${…}`; people are shown them as `$<…>`."""
    return _REFERENCE.sub(r"$<\1>", text)


def name_of(plugin: Any) -> str:
    return (plugin if isinstance(plugin, type) else type(plugin)).__name__


def summary(plugin: type) -> str:
    return (plugin.__doc__ or "").strip().partition("\n")[0]


def option_docs(options: type) -> dict[str, str]:
    """The `#:` comments above or beside each field."""
    import inspect

    docs: dict[str, str] = {}
    for cls in reversed(options.__mro__):
        try:
            lines = inspect.getsource(cls).splitlines()
        except (OSError, TypeError):  # `object`, or a class without a source file
            continue
        above: list[str] = []
        for line in map(str.strip, lines):
            if line.startswith("#:"):
                above.append(line[2:].strip())
                continue
            if (field := _FIELD.fullmatch(line)) and (above or field[2]):
                docs[field[1]] = " ".join(filter(None, [*above, field[2]]))
            above = []
    return docs


def _member(plugin: Any, name: str, written: Mapping[str, Any]) -> Any:
    """A member that is either a value or a function of the options as written."""
    member = getattr(plugin, name, ())
    if not callable(member):
        return member
    return getattr(plugin() if isinstance(plugin, type) else plugin, name)(written)


@cache
def pattern_of(name: str) -> re.Pattern[str]:
    parts = ["[^.]+" if part.startswith("<") else re.escape(part) for part in name.split(".")]
    return re.compile(r"\.".join(parts))


def declared_as(name: str, gives: Sequence[Declared]) -> Declared | None:
    """The declaration that an output's name fits. The most literal one wins."""
    fitting = [declared for declared in gives if pattern_of(declared.name).fullmatch(name)]
    return min(fitting, key=lambda declared: declared.name.count("<"), default=None)
