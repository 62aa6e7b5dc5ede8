"""The step contract: what a step is given, and what it must have."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import CompletedProcess
from typing import TYPE_CHECKING, Any, Generic, Literal, NoReturn, Protocol, TypeAlias, TypeVar

import msgspec

from lely import program
from lely.errors import LelyError, Refused
from lely.model import Change, Outputs, Secret, StepPlan
from lely.secret_names import secret_name
from lely.secrets import vault
from lely.system import process

if TYPE_CHECKING:
    from databricks.sdk import WorkspaceClient

__all__ = ["Cli", "Context", "Log", "NullLog", "Plugin", "Program", "Purpose", "Step"]

Purpose: TypeAlias = Literal["apply", "destroy", "status"]
_Options = TypeVar("_Options", covariant=True)


class Log(Protocol):
    def info(self, message: str) -> None:
        """Shows a line of progress, or several."""


class NullLog:
    def info(self, message: str) -> None:
        """Shows nothing."""


class Cli(Protocol):
    """The Databricks CLI, signed in to this run's workspace and no other."""

    def run(
        self,
        args: Sequence[str],
        cwd: Path,
        *,
        env: Mapping[str, str] | None = None,
        log: Log | None = None,
        stdin: bytes | None = None,
    ) -> CompletedProcess[str]:
        """Runs to the end; a non-zero exit does not raise.

        `env` is added to the run's. With `log`, output is shown as it comes, and only its end
        is kept.
        """


@dataclass(frozen=True, slots=True)
class Context(Generic[_Options]):
    """Everything a step is given.

    `approved` is the step's plan as it was reviewed, in `apply` only. `compiled` is what the
    plugin's compile-time half returned. `memo` lasts from a step's last `plan` to the end of
    its `apply`; it is a cache, and a step must work when it is empty.
    """

    target: str
    name: str
    options: _Options
    root: Path
    host: str
    env: Mapping[str, str] = field(repr=False)
    databricks: Cli
    connect: Callable[[], Any]
    log: Log = field(default_factory=NullLog)
    purpose: Purpose = "apply"
    approved: StepPlan | None = None
    compiled: Any = None
    memo: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def workspace(self) -> WorkspaceClient:
        """The workspace, through the Databricks SDK. It is loaded and connected on first use."""
        client: WorkspaceClient = self.connect()
        return client


class Plugin(Protocol):
    """What lely needs of a step's class. docs/steps.md lists the optional members."""

    @property
    def Options(self) -> type: ...

    def plan(self, ctx: Context[Any]) -> StepPlan: ...

    def apply(self, ctx: Context[Any], plan: StepPlan) -> Outputs: ...


@dataclass(frozen=True, slots=True)
class _NoOptions:
    pass


class Step:
    """A base class for steps. It takes no options and gives no outputs until it says so."""

    Options: Any = _NoOptions
    outputs: Any = ()

    @classmethod
    def main(cls, argv: Sequence[str] | None = None) -> NoReturn:
        """Runs the step as a command of its own, with its options as flags."""
        from lely.cli import own_the_process

        if argv is None and cls.__module__ == "__main__":
            own_the_process()
        from lely.standalone import main

        sys.exit(main(cls, sys.argv[1:] if argv is None else argv))


class Program(Step):
    """A step that runs one program on every apply.

    `command` and `env` are values, or methods that take `ctx`. A secret goes in `env`.
    Declared outputs are read from the last line the program prints, as a JSON object.
    """

    command: Any = None
    env: Any = None
    destructive: bool = False
    nothing_to_destroy = "a run leaves nothing to destroy"
    nothing_to_list = "a run has nothing to list"

    def programs(self, written: Mapping[str, Any]) -> list[Sequence[str]]:
        return [] if callable(self.command) else [self._argv(self.command)]

    def plan(self, ctx: Context[Any]) -> StepPlan:
        argv, env = self._resolved(ctx)
        # Code can read a value from anywhere, so it may be a secret that nothing marks as one.
        detail = [f"with {name} set" for name in sorted(env)]
        return StepPlan(
            [Change(ctx.name, "run", f"runs {shlex.join(argv)}", self.destructive, detail)]
        )

    def apply(self, ctx: Context[Any], plan: StepPlan) -> Outputs:
        argv, env = self._resolved(ctx)
        # A `command` method can answer differently each time, and only the planned one may run.
        shown = vault.scrub(f"runs {shlex.join(argv)}")
        if type(self).plan is Program.plan and shown not in (c.summary for c in plan.changes):
            raise Refused(
                f"{type(self).__name__}.command has changed since it was planned", cause="unusable"
            )
        last = program.LastLine()
        program.run_program(ctx, argv, env, "the program", tap=last.feed if self.outputs else None)
        if not self.outputs:
            return {}
        try:
            return msgspec.json.decode(last.text, type=dict[str, Any])
        except (msgspec.DecodeError, ValueError, RecursionError):
            raise LelyError(
                f"{type(self).__name__} declares outputs, so the last line that {argv[0]} prints "
                "must be a JSON object"
            ) from None

    def _resolved(self, ctx: Context[Any]) -> tuple[list[str], dict[str, str | Secret]]:
        argv = self._argv(self.command(ctx) if callable(self.command) else self.command)
        env = (self.env(ctx) if callable(self.env) else self.env) or {}
        if not isinstance(env, Mapping):
            raise LelyError(f"{type(self).__name__}.env must be a mapping of names to values")
        values = {k: v if isinstance(v, Secret) else str(v) for k, v in env.items()}
        vault.add_tokens(v for k, v in values.items() if isinstance(v, str) and secret_name(k))
        return argv, values

    def _argv(self, command: object) -> list[str]:
        if isinstance(command, str) or not isinstance(command, Sequence) or not command:
            raise LelyError(
                f"{type(self).__name__}.command must be a list: the program, then its arguments"
            )
        process.check_arguments(command)
        return [str(word) for word in command]
