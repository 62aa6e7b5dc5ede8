"""The step contract: what a step is given, and what it must have."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import CompletedProcess
from typing import TYPE_CHECKING, Any, Generic, Literal, Protocol, TypeAlias, TypeVar

from lely.model import Outputs, StepPlan

if TYPE_CHECKING:
    from databricks.sdk import WorkspaceClient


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
