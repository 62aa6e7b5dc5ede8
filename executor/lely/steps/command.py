"""The `command` step: programs of the project's own, never run through a shell."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from subprocess import CompletedProcess
from typing import Any

import msgspec

from lely.errors import LelyError
from lely.model import Action, Change, Output, Outputs, Secret, Skip, StepPlan
from lely.program import run_program
from lely.secrets import vault
from lely.shapes import text_of
from lely.step import Context
from lely.suggest import hint
from lely.system.files import PrivateFolder


class _PrintedChange(msgspec.Struct, forbid_unknown_fields=True):
    key: str
    action: Action
    summary: str | None = None
    destructive: bool = False
    detail: str | list[str] = []


class _PrintedPlan(msgspec.Struct, forbid_unknown_fields=True):
    """What a plan command prints, and what `LELY_PLAN` holds."""

    changes: list[_PrintedChange] = []
    outputs: dict[str, Any] = {}
    later: list[str] = []
    waiting: str | None = None
    notes: str | list[str] = []
    payload: Any = None
    view: str | None = None


class Command:
    """Runs programs of the project's own."""

    @dataclass(frozen=True, slots=True)
    class Options:
        #: The program that does the work, and its arguments.
        apply: tuple[str, ...]
        #: A program that prints the step's plan as JSON. Without one, the step always runs.
        plan: tuple[str, ...] | None = None
        #: The program that takes the work down again.
        destroy: tuple[str, ...] | None = None
        #: The names of what the step gives.
        outputs: tuple[str, ...] = ()
        #: Added to the programs' environment. This is where a secret goes.
        env: Mapping[str, str | Secret] = field(default_factory=dict)

    plans_concurrently = True
    nothing_to_list = "a command has nothing to list"

    @staticmethod
    def outputs(written: Mapping[str, Any]) -> tuple[Output, ...]:
        # Which outputs a plan command prints cannot be known before it has run.
        names = written.get("outputs") or ()
        return tuple(Output(name, "exists" if written.get("plan") else "run") for name in names)

    @staticmethod
    def programs(written: Mapping[str, Any]) -> list[Sequence[str]]:
        commands = (written.get(verb) for verb in ("plan", "apply", "destroy"))
        return [[argv] if isinstance(argv, str) else argv for argv in commands if argv]

    def plan(self, ctx: Context[Options]) -> StepPlan:
        options = ctx.options
        run = Change(
            ctx.name, "run", f"runs {shlex.join(options.apply)}", detail=_env_lines(ctx.options.env)
        )
        if options.plan is None:
            return StepPlan((run,), later=options.outputs)
        printed = _read_plan(_run(ctx, "plan", options.plan, {}), options.outputs)
        changes = [
            Change(c.key, c.action, c.summary or c.key, c.destructive, c.detail)
            for c in printed.changes
        ]
        later = [name for name in options.outputs if name not in printed.outputs]
        if later and not changes and not printed.waiting:
            changes.append(run)
        notes = [printed.notes] if isinstance(printed.notes, str) else printed.notes
        if run not in changes:
            notes = [*notes, *(f"runs {line}" for line in run.detail)]
        return StepPlan(
            changes, printed.outputs, later, printed.waiting, notes, printed.payload,
            printed.view,
        )  # fmt: skip

    def apply(self, ctx: Context[Options], plan: StepPlan) -> Outputs:
        folder = PrivateFolder()
        outputs_file = folder.path / "outputs"
        outputs_file.touch()
        extra = {"LELY_OUTPUTS": str(outputs_file), **_plan_file(plan, folder)}
        _run(ctx, "apply", ctx.options.apply, extra)
        written = outputs_file.read_text("utf-8-sig", "replace") if outputs_file.is_file() else ""
        outputs = dict(plan.outputs)
        for name, text in _read_outputs(written, ctx.options.outputs).items():
            if name not in outputs or text_of(outputs[name]) != text:
                outputs[name] = text
        for name in ctx.options.outputs:
            if name not in outputs:
                raise LelyError(
                    f'the command gave no "{name}"; it must write a line {name}=VALUE '
                    "to the file named by $LELY_OUTPUTS"
                )
        return outputs

    def plan_destroy(self, ctx: Context[Options]) -> StepPlan | Skip:
        if ctx.options.destroy is None:
            return Skip("it has no destroy command")
        summary = f"runs {shlex.join(ctx.options.destroy)}"
        return StepPlan((Change(ctx.name, "run", summary, True, _env_lines(ctx.options.env)),))

    def destroy(self, ctx: Context[Options], plan: StepPlan) -> None:
        _run(ctx, "destroy", ctx.options.destroy or (), {})


def _env_lines(env: Mapping[str, str | Secret]) -> list[str]:
    """For the plan: the environment can change what a program does as much as its arguments."""
    return [f"with {k}={shlex.quote(v)}" for k, v in sorted(env.items()) if isinstance(v, str)]


def _run(
    ctx: Context[Command.Options], verb: str, argv: Sequence[str], extra: Mapping[str, str]
) -> CompletedProcess[str]:
    return run_program(
        ctx, argv, {**ctx.options.env, **extra}, f"the {verb} command", verb == "plan"
    )


def _read_plan(done: CompletedProcess[str], names: Sequence[str]) -> _PrintedPlan:
    try:
        printed = msgspec.json.decode(done.stdout.removeprefix("\ufeff"), type=_PrintedPlan)
    except (msgspec.DecodeError, RecursionError) as error:
        raise LelyError(
            f"the plan command did not print a plan: {error}. Its whole stdout must be one JSON "
            "object; send anything else to stderr"
        ) from None
    for name in (*printed.outputs, *printed.later):
        _check_listed(name, names)
    return printed


def _plan_file(plan: StepPlan, folder: PrivateFolder) -> dict[str, str]:
    changes = [
        _PrintedChange(c.key, c.action, c.summary, c.destructive, list(c.detail))
        for c in plan.changes
    ]
    printed = _PrintedPlan(
        changes,
        dict(plan.outputs),
        list(plan.later),
        None,
        list(plan.notes),
        plan.payload,
        plan.view,
    )
    file = folder.path / "plan.json"
    file.write_bytes(msgspec.json.encode(vault.scrub_data(msgspec.to_builtins(printed))))
    return {"LELY_PLAN": str(file)}


def _read_outputs(written: str, names: Sequence[str]) -> dict[str, str]:
    outputs = {}
    for number, line in enumerate(written.split("\n"), 1):
        name, equals, text = line.partition("=")
        if equals:
            _check_listed(name.strip(), names)
            outputs[name.strip()] = text.strip()
        elif line.strip():
            raise LelyError(f"line {number} of $LELY_OUTPUTS is not name=value")
    return outputs


def _check_listed(name: str, names: Sequence[str]) -> None:
    if name not in names:
        raise LelyError(
            f'the command gives "{name}", which `outputs:` does not list; '
            + hint(name, names, "listed outputs")
        )
