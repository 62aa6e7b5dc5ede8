"""The one-step project of a step that runs on its own."""

import os
import sys
from pathlib import Path
from typing import Any

from lely import declarations, held, registry
from lely.cli.flags import check_target_name
from lely.errors import LelyError, Refused
from lely.faults import guarded
from lely.shapes import options_of
from lely.standalone.flags import AT, flag_of
from lely.system import files
from lely_ir.project import Expr, Project, Step, written


def provide(plugin: type[Any]) -> Path:
    """Makes the class itself what its `uses:` names, and gives its file."""
    file = getattr(sys.modules.get(plugin.__module__), "__file__", None)
    if file is None:
        raise LelyError(f"{plugin.__name__} must be defined in a file to run on its own")
    registry.provided[Path(file).resolve(), plugin.__name__] = plugin
    return Path(file).resolve()


def project_of(plugin: type[Any], options: dict[str, Expr], target: str, root: Path) -> Project:
    check_target_name(target)
    missing = [o.name for o in options_of(plugin).values() if o.required and o.name not in options]
    if missing:
        raise Refused(f"{plugin.__name__}.Options needs {', '.join(map(flag_of, missing))}")
    file = provide(plugin)
    name = Path(os.path.relpath(file, root)).as_posix()
    as_written = {option: written(expr) for option, expr in options.items()}
    with guarded(root):
        gives = declarations.gives(plugin, as_written)
        programs = declarations.programs(plugin, as_written)
    step = Step(
        plugin.__name__.lower(), f"./{name}:{plugin.__name__}", AT, True, options, gives, programs
    )
    code = {
        *held.with_neighbours(file),
        *(p for argv in programs for p in held.scripts_in(argv, root)),
    }
    digests = {
        Path(os.path.relpath(path, root)).as_posix(): files.digest(path) or "" for path in code
    }
    return Project(name, target, (step,), files=dict(sorted(digests.items())))
