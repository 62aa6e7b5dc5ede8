"""Finds the class that a `uses:` names."""

import importlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lely import stepfiles
from lely.errors import LelyError
from lely.faults import guarded
from lely.shapes import options_of
from lely.steps import BUILT_IN
from lely.suggest import hint

GROUP = "lely.steps"


class UnknownPlugin(LelyError):
    def __init__(self, message: str, help: str) -> None:
        super().__init__(f"{message}; {help}")
        self.message, self.help = message, help


def installed(group: str = GROUP) -> dict[str, str]:
    # Imported here: it takes longer to load than the built-in steps take to plan.
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=group)}


def registered(name: str, built_in: Mapping[str, str], group: str) -> str | None:
    """Built-in names come first, so that no installed package can stand in for one."""
    return built_in.get(name) or installed(group).get(name)


def file_of(uses: str) -> str | None:
    """The path in a `./file.py:Class`."""
    path = uses.rpartition(":")[0]
    return path if path.endswith(".py") else None


#: Classes that are loaded already, by file and name: a step that runs on its own is `__main__`.
provided: dict[tuple[Path, str], type[Any]] = {}


def load(uses: str, root: Path) -> type[Any]:
    if ":" in uses:
        file, _, name = uses.rpartition(":")
        plugin = (provided and provided.get(((root / file).resolve(), name))) or find(uses, root)
    elif uses.endswith(".py"):
        raise UnknownPlugin(f'"{uses}" names no class', f"write {uses}:ClassName")
    elif where := registered(uses, BUILT_IN, GROUP):
        plugin = find(where, root)
    else:
        names = [*BUILT_IN, *installed()]
        raise UnknownPlugin(f'no plugin is named "{uses}"', hint(uses, names, "plugins"))
    if not isinstance(plugin, type):
        raise LelyError(f"{uses} is not a class")
    for method in ("plan", "apply"):
        if not callable(getattr(plugin, method, None)):
            raise LelyError(f"{plugin.__name__} has no {method} method")
    if hasattr(plugin, "plan_destroy") != hasattr(plugin, "destroy"):
        raise LelyError(f"{plugin.__name__} needs both plan_destroy and destroy, or neither")
    options_of(plugin)
    return plugin


def find(where: str, root: Path) -> Any:
    """The object at `package.module:name` or `./file.py:name`."""
    module_name, _, name = where.rpartition(":")
    if file_of(where):
        path = root / module_name
        if not path.is_file():
            beside = [file.name for file in path.parent.glob("*.py")]
            raise UnknownPlugin(
                f"there is no file {module_name}", hint(path.name, beside, "Python files there")
            )
        with guarded(root, f"loading {module_name}"):
            found = stepfiles.load(path)
    elif re.fullmatch(r"\w+(\.\w+)*", module_name):
        with guarded(root, f"importing {module_name}"):
            found = importlib.import_module(module_name)
    else:
        raise UnknownPlugin(
            f'"{where}" names no plugin', "write a name, package.module:Class or ./file.py:Class"
        )
    for part in name.split("."):
        if not hasattr(found, part):
            classes = [key for key, value in vars(found).items() if hasattr(value, "plan")]
            raise UnknownPlugin(f'{module_name} has no "{name}"', hint(part, classes, "steps"))
        found = getattr(found, part)
    return found
