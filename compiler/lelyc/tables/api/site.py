"""A stevin project as a lely project of one step, signed in to its workspace."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from lely import declarations
from lely.cli import setup
from lely.cli.flags import check_target
from lely.engine.session import Runtime, Session
from lely.errors import LelyError
from lely.step import Context
from lely.steps.tables.step import Tables, TablesOptions, desired_of, warehouse_of
from lely.steps.tables.warehouse import PARALLEL, Warehouse
from lely.system.console import Console
from lely.workspace.signin import normal_host
from lely_ir import project as ir
from lely_ir.tables import Desired, Schema
from lelyc.config.files import Files
from lelyc.diagnostics import Report, Source
from lelyc.halves import Compiled
from lelyc.tables import loading
from lelyc.tables import project as project_file
from lelyc.tables.loading import Loaded
from lelyc.tables.project import Project
from lelyc.tables.variables import DOLLAR, REFERENCE

STEP = "tables"
_AT = ir.Position(1, 1)


@dataclass(frozen=True)
class Options:
    """What every command can be told. `config` is the project file, or a folder to look up from.

    Progress goes to `console`; without one, a call opens its own on the process's streams.
    """

    config: Path | None = None
    target: str | None = None
    profile: str | None = None
    warehouse_id: str | None = None
    parallel: int = PARALLEL
    console: Console | None = None


DEFAULTS = Options()


class Invalid(LelyError):
    """The project has mistakes. `report` has each with its place."""

    def __init__(self, report: Report) -> None:
        super().__init__(report.summary())
        self.report = report


def read_project(options: Options, *, optional: bool = False) -> Project:
    """Where an `optional` project is missing, an empty one stands in, whose file does not exist."""
    check_target(options.target)
    try:
        path = project_file.find(options.config or Path())
    except LelyError:
        if not optional or options.config or options.target:
            raise
        report = Report()
        path = Path.cwd() / project_file.NAMES[0]
        return Project(path, Files(path.parent, report), Source(path.name, "", report))
    path = Path(os.path.abspath(path))
    # The first import is what makes the folder of specs.
    return project_file.read(path, Files(path.parent, Report()), needs_specs=not optional)


def target_of(project: Project, options: Options) -> str:
    if not (project.targets or options.target):
        return "default"
    return project_file.target_name(project, options.target)


def load(options: Options, *, optional: bool = False, specs: bool = True) -> Loaded:
    """Without `specs` none is read, so that a broken one stops no command that does not need it."""
    project = read_project(options, optional=optional)
    if not project.files.report.errors:
        project.specs = project.specs if specs else []
        loaded = loading.compile_target(project, target_of(project, options))
    if project.files.report.errors:
        raise Invalid(project.files.report)
    return loaded


class Site:
    """`chosen` are further options of the step. Nothing is contacted until it is asked for."""

    def __init__(self, loaded: Loaded, options: Options, console: Console, **chosen: Any) -> None:
        self.loaded, self.console = loaded, console
        console.show(loaded.report.lines(), stderr=True)
        if options.warehouse_id == "":
            raise LelyError("--warehouse-id is empty")
        chosen |= {"warehouse_id": options.warehouse_id, "parallel": options.parallel}
        self._options = TablesOptions(**chosen)
        desired, files = loaded.desired, loaded.project.files
        self._compiled = replace(desired, profile=None) if options.profile else desired
        written = {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in chosen.items()
            if value != getattr(TablesOptions(), name)
        }
        step = ir.Step(
            STEP,
            "stevin",
            _AT,
            options={name: ir.Constant(value, _AT) for name, value in written.items()},
            gives=declarations.gives(Tables, written),
            programs=declarations.programs(Tables, written),
            compiled=Compiled(self._compiled).data(),
        )
        project = ir.Project(
            loaded.project.path.name,
            desired.target,
            (step,),
            host=desired.host and normal_host(desired.host),
            files=dict(sorted(files.digests.items())),
            patterns=tuple(sorted(files.patterns)),
        )
        profile = desired.profile if options.profile is None else options.profile
        self.runtime: Runtime = setup.runtime_for(project, files.root, console, profile, None)

    def _context(self, step: ir.Step) -> Context[TablesOptions]:
        return Session(self.runtime, "status").context(step, self._options)

    @cached_property
    def _own(self) -> Context[TablesOptions]:
        return self._context(self.runtime.project.steps[0])

    @property
    def desired(self) -> Desired:
        return desired_of(self._own)

    @property
    def warehouse(self) -> Warehouse:
        return warehouse_of(self._own)

    def filled(self, texts: Sequence[str]) -> list[str]:
        """The texts with the target's variables in them, asking the bundle where it has to."""
        variables = self.loaded.variables
        texts = [REFERENCE.sub(lambda match: variables.get(match[1]), t) for t in texts]
        link = self._compiled.bundle
        if not (link and any(variables.restored(text) != text for text in texts)):
            return list(texts)
        carriers = tuple(Schema(str(number), text) for number, text in enumerate(texts))
        asking = replace(
            self._compiled, objects=carriers, late=variables.late, bundle=replace(link, asked=True)
        )
        step = replace(self.runtime.project.steps[0], compiled=Compiled(asking).data())
        return [carrier.comment or "" for carrier in desired_of(self._context(step)).objects]

    def values(self, references: Iterable[str]) -> dict[str, str]:
        """What these references stand for, and those that any spec of this target may use."""
        target = self.loaded.project.targets.get(self.desired.target, project_file.Target())
        own = (f"${{{name}}}" for name in target.vars)
        every = list(dict.fromkeys((*own, *references, DOLLAR)))
        return dict(zip(every, self.filled(every), strict=True))

    def name(self, written: str, size: int) -> str:
        """A name from the command line, which may hold variables."""
        (text,) = self.filled([written])
        parts = [part.strip("`") for part in text.strip().lower().split(".")]
        if len(parts) != size or not all(parts):
            shape = ".".join(("catalog", "schema", "table")[:size])
            raise LelyError(f'"{text}" is not a name of {size} parts; write it as {shape}')
        return ".".join(parts)


@contextmanager
def own_environment() -> Iterator[None]:
    """Signing in rewrites the environment, and one call's profile must not reach the next."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def opened(loaded: Loaded, options: Options, **chosen: Any) -> Iterator[Site]:
    held = nullcontext(options.console) if options.console else Console()
    with held as console, own_environment():
        yield Site(loaded, options, console, **chosen)
