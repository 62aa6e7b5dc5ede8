"""From a command line's config flags to a compiled project."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lely.cli.boundary import Reported
from lely.errors import LelyError
from lely.system.console import Console
from lely_ir.project import Project
from lelyc.check.project import Compiler
from lelyc.check.variables import parse_overrides
from lelyc.config import files

if TYPE_CHECKING:
    from lely.engine.session import Runtime


def config_path(given: Path | None) -> Path:
    if given is None or given.is_dir():
        return files.find((given or Path()).resolve())
    if not given.is_file():
        raise LelyError(f"there is no file {given}")
    return given.parent.resolve() / given.name


def compiler_for(config: Path | None, variables: Sequence[str] | None) -> Compiler:
    return Compiler(config_path(config), parse_overrides(variables or ()))


def compiled(console: Console, compiler: Compiler, target: str) -> Project:
    """Shows the diagnostics, and stops if any is an error."""
    project = compiler.compile(target)
    console.show(compiler.report.lines(), stderr=True)
    if compiler.report.errors:
        raise Reported(compiler.report.summary())
    return project


def runtime(
    console: Console, compiler: Compiler, target: str, profile: str | None, jobs: int | None
) -> "Runtime":
    # Imported here: it loads the engine, which a check does not need.
    from lely.cli import setup

    project = compiled(console, compiler, target)
    return setup.runtime_for(project, compiler.root, console, profile, jobs)
