"""Nothing that changes a workspace runs unasked."""

from lely.engine.session import Runtime
from lely.errors import Refused
from lely.render.words import place
from lely.system.console import Console
from lely_ir.plan import Workspace


class Consent:
    """`given` is `--yes`. Every question names the workspace, who runs and who planned."""

    def __init__(
        self, console: Console, runtime: Runtime, *, given: bool, planner: Workspace | None = None
    ) -> None:
        self._console, self._given = console, given
        self._target = runtime.project.target
        self._connection, self._planner = runtime.connection, planner and planner.user

    @property
    def _where(self) -> str:
        planned = f"; planned by {self._planner}" if self._planner else ""
        return f"target {self._target} ({place(self._connection.workspace)}{planned})"

    def to_apply(self, what: str) -> None:
        self.to(f"Apply {what} to {self._where}?")

    def to_destroy(self) -> None:
        question = f"Destroy {self._where}? Type the target's name: "
        if not self._given and self._ask(question) != self._target:
            raise Refused("that is not the target's name, so nothing was destroyed")

    def to(self, question: str) -> None:
        if not self._given and self._ask(f"{question} [y/N] ").lower() not in ("y", "yes"):
            raise Refused("consent was not given")

    def _ask(self, question: str) -> str:
        if not self._console.interactive:
            raise Refused("there is no terminal to ask at; pass --yes to give consent")
        return self._console.ask(question)
