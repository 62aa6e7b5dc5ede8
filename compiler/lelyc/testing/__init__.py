"""Compiles or plans a project from a test, with none of the developer's credentials in reach."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

import msgspec
from msgspec.structs import replace

from lely import registry
from lely.cli import setup
from lely.engine.planning import make_plan
from lely.engine.session import Runtime
from lely.errors import LelyError
from lely.model import Outputs, StepPlan
from lely.render.text import paint
from lely.secrets import vault
from lely.shapes import text_of
from lely.step import Context
from lely.suggest import hint
from lely.workspace.connection import Connection
from lely.workspace.signin import sign_in
from lely_ir.plan import Plan
from lely_ir.project import Declared, EnvRef, Project
from lelyc import loading, standin
from lelyc.check.project import Compiler

__all__ = ["Lely"]

_KEPT = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TMPDIR", "PYTHONPATH", "VIRTUAL_ENV")


class Lely:
    """`start` is where the search for the config begins; `scratch` is an empty folder."""

    def __init__(self, start: Path, scratch: Path) -> None:
        self._start, self._scratch = start, scratch

    def compile(
        self,
        target: str,
        *,
        vars: Mapping[str, object] | None = None,
        config: Path | str | None = None,
    ) -> Project:
        """Offline. `config` is a file or folder, from the test's own folder."""
        return self._compile(target, vars, config)[0]

    def plan(
        self,
        target: str,
        *,
        vars: Mapping[str, object] | None = None,
        config: Path | str | None = None,
        given: Mapping[str, Outputs] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Plan:
        """The plan of a first deploy, on an empty stand-in workspace.

        `given` names steps that are not to be asked, with the outputs each gives instead.
        Every `$<env.NAME>` has a made-up value, unless `env` has one.
        """
        project, root = self._compile(target, vars, config)
        refs = (ref for step in project.steps for _, ref in step.references())
        whole = {name: os.environ[name] for name in _KEPT if name in os.environ}
        whole |= {ref.name: f"made-up-secret-{ref.name}" for ref in refs if isinstance(ref, EnvRef)}
        whole |= standin.install(self._scratch) | {"HOME": str(self._scratch)}
        whole |= {"DATABRICKS_HOST": project.host or _bundle_host(project) or standin.HOST}
        whole |= env or {}
        with (
            _failing(),
            mock.patch.dict(os.environ, whole, clear=True),
            mock.patch.dict(registry.provided),
        ):
            setup.guard_secrets(project)
            connection = _Simulated(sign_in(os.environ, None, None))
            runtime = Runtime(
                _with_given(project, root, given or {}), root, connection, _Printing()
            )
            plan = replace(make_plan(runtime, "apply"), project=project)
        names = {Path(sys.executable): "<python>", Path(sys.prefix): "<environment>"}
        return _without_paths(plan, names | {root: "<project>", self._scratch.resolve(): "<home>"})

    def _compile(
        self, target: str, variables: Mapping[str, object] | None, config: Path | str | None
    ) -> tuple[Project, Path]:
        overrides = {name: text_of(value) for name, value in sorted((variables or {}).items())}
        with _failing():
            compiler = Compiler(loading.config_path(self._start / (config or "")), overrides)
            project = compiler.compile(target)
        if compiler.report.errors:
            raise AssertionError("the config has mistakes:\n" + paint(compiler.report.lines()))
        return project, compiler.root


class _Simulated(Connection):
    def sdk(self) -> Any:
        # The host may be the target's real one, and a test must never reach that.
        raise LelyError("the stand-in has no SDK; pass this step's outputs in `given`")

    def reach(self) -> None:
        """The stand-in is a folder."""


class _Printing:
    def log(self, text: str, prefix: str = "") -> None:
        print(prefix + vault.scrub(text))

    def working(self, what: str) -> AbstractContextManager[None]:
        return nullcontext()

    def reclaim(self) -> None:
        """pytest has the streams."""


@contextmanager
def _failing() -> Iterator[None]:
    try:
        yield
    except LelyError as error:
        raise AssertionError(vault.scrub(str(error))) from None


def _bundle_host(project: Project) -> str | None:
    """A step that is tied to a host is refused on any other."""
    hosts = (step.compiled.get("host") for step in project.steps if isinstance(step.compiled, dict))
    return next((host for host in hosts if isinstance(host, str)), None)


def _with_given(project: Project, root: Path, given: Mapping[str, Outputs]) -> Project:
    steps = {step.name: step for step in project.steps}
    for name, outputs in given.items():
        if name not in steps:
            raise LelyError(f'`given` names no step "{name}"; {hint(name, steps, "steps")}')
        registry.provided[root / "(given)", name] = _giving(
            registry.load(steps[name].uses, root), outputs
        )
        gives = tuple(Declared(output) for output in outputs)
        steps[name] = replace(steps[name], uses=f"(given):{name}", gives=gives)
    return replace(project, steps=tuple(steps.values()))


def _giving(plugin: type[Any], outputs: Outputs) -> type[Any]:
    class Given:
        # The same options, so that a step linked to it finds what it expects.
        Options = plugin.Options

        def plan(self, ctx: Context[Any]) -> StepPlan:
            return StepPlan(outputs=outputs, notes="given by the test")

        apply = plan

    return Given


def _without_paths(plan: Plan, names: Mapping[Path, str]) -> Plan:
    data = msgspec.json.encode(plan)
    for path, name in names.items():
        data = data.replace(msgspec.json.encode(str(path))[1:-1], name.encode())
    return msgspec.json.decode(data, type=Plan)
