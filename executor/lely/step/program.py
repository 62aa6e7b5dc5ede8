"""A step that is one program."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from lely import program
from lely.errors import LelyError, stale
from lely.model import Change, Outputs, Secret, StepPlan
from lely.secret_names import secret_name
from lely.secrets import vault
from lely.step.base import Step
from lely.step.contract import Context
from lely.system import process

_ADDED = ".command"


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
        return StepPlan([self._run(ctx, ctx.name)])

    def apply(self, ctx: Context[Any], plan: StepPlan) -> Outputs:
        argv, env = self._resolved(ctx)
        # A `command` method can answer differently each time, and only the planned one may run.
        usual = type(self).plan is Program.plan
        planned = [c.summary for c in plan.changes if usual or c.key == ctx.name + _ADDED]
        if planned and vault.scrub(f"runs {shlex.join(argv)}") not in planned:
            raise stale(f"{type(self).__name__}.command has changed since it was planned.")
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

    def _run(self, ctx: Context[Any], key: str) -> Change:
        argv, env = self._resolved(ctx)
        # Code can read a value from anywhere, so it may be a secret that nothing marks as one.
        detail = [f"with {name} set" for name in sorted(env)]
        return Change(key, "run", f"runs {shlex.join(argv)}", self.destructive, detail)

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


def call(step: Any, method: str, ctx: Context[Any], *more: Any) -> Any:
    """Calls a step's method. A `Program`'s own plan gets the command that it computes added.

    No other part of a plan could show that command, and nothing may start unseen.
    """
    made = getattr(step, method)(ctx, *more)
    if not (method == "plan" and isinstance(step, Program) and isinstance(made, StepPlan)):
        return made
    will_run = made.changes and not made.waiting and ctx.purpose == "apply"
    if not (will_run and callable(step.command)) or type(step).plan is Program.plan:
        return made
    run = step._run(ctx, ctx.name + _ADDED)
    is_shown = replace(run, key=ctx.name) in made.changes
    return made if is_shown else replace(made, changes=(*made.changes, run))
