"""The verbs of a step that runs on its own."""

import os
import re
from argparse import Namespace
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from lely import registry
from lely.cli import boundary, commands, gate, setup
from lely.cli.flags import required_target
from lely.cli.saving import plan_and_save
from lely.engine.session import Runtime
from lely.errors import Refused
from lely.render import words
from lely.render.text import Line, Style, value
from lely.secrets import vault
from lely.standalone import flags, project
from lely.system.console import Console, is_stdout
from lely_ir import codec
from lely_ir.base import same
from lely_ir.plan import Kind, Plan, Planned, Skipped
from lely_ir.project import KNOWN_WORDS, Declared, Expr, written
from lely_ir.result import Result, StepResult


class _WithGives(boundary.View):
    """On its own a step has no other step to take its outputs, so they are printed."""

    def __init__(self, format: str) -> None:
        self._format, self._inner = format, boundary.View()
        self.aside = format in ("json", "md")

    def admit(self, console: Console) -> bool:
        if self._format == "md":
            where = registry.installed("lely.views").get("md")
            if where is None:
                raise Refused("-f md comes with lelyc, and only lely-exec is installed")
            self._inner = registry.find(where, Path())("md")
        return True

    def show_plan(self, console: Console, plan: Plan, *, saved: bool) -> None:
        if self._format == "json":
            console.data(codec.encode_plan(plan, as_json=True))
        else:
            self._inner.show_plan(console, plan, saved=saved)
        if plan.kind == "apply" and not isinstance(plan.steps[0], Skipped):
            console.show(_gives(plan.steps[0], plan.project.steps[0].gives), stderr=self.aside)

    def show(self, console: Console, result: Result) -> None:
        steps = tuple(replace(step, outputs={}, secret_outputs=()) for step in result.steps)
        self._inner.show(console, replace(result, steps=steps))

    def publish(self, console: Console, result: Result) -> None:
        if result.kind == "apply" and result.outcome == "done":
            console.show(_gives(result.steps[0], ()), stderr=self.aside)


def run(plugin: type[Any], args: Namespace) -> int:
    as_json, view = args.format == "json", _WithGives(args.format)

    def load(console: Console, target: str) -> Runtime:
        root = (args.project or Path()).resolve()
        one_step = project.project_of(plugin, _options(plugin, args), target, root)
        return setup.runtime_for(one_step, root, console, args.profile, args.jobs)

    def plan(console: Console) -> int:
        runtime = load(console, required_target(args.target))
        saved = bool(args.output) or as_json
        kind: Kind = "destroy" if args.destroy else "apply"
        made = plan_and_save(console, runtime, kind, args.output, printed=saved)
        if not is_stdout(args.output):
            view.show_plan(console, made, saved=saved)
        return 0

    def check(console: Console) -> int:
        from lely.standalone.checking import check_step

        return check_step(console, load(console, required_target(args.target)), args)

    if args.verb in ("plan", "check"):
        return boundary.run(
            args.verb, plan if args.verb == "plan" else check, as_json=as_json, view=view
        )
    if args.plan is None:
        return commands.run_unsaved(args, load, view)
    return commands.run_saved(args, view, first=lambda console: _check_plan_file(plugin, args))


def _options(plugin: type[Any], args: Namespace) -> dict[str, Expr]:
    options = flags.read(plugin, args.given)
    # A failed run prints this line as the way to go on, so it names each secret instead.
    for name in [
        name for name in os.environ if name.startswith("LELY_SECRET_") and os.environ[name]
    ]:
        given = re.compile(f"(?:^|(?<==)){re.escape(os.environ[name])}$")
        args.command_line = [given.sub(f"$<env.{name}>", word) for word in args.command_line]
    args.command_line = [vault.scrub(word) for word in args.command_line]
    return options


def _check_plan_file(plugin: type[Any], args: Namespace) -> None:
    """A plan holds its options. Flags given again must agree with it, and bring its secrets."""
    plan, _ = gate.read_plan(args.plan)
    root = gate.find_root(plan, (args.project or Path()).resolve())
    file, steps = project.provide(plugin), plan.project.steps
    named = registry.file_of(steps[0].uses) if len(steps) == 1 else None
    if (
        not named
        or os.path.realpath(root / named) != str(file)
        or not steps[0].uses.endswith(f":{plugin.__name__}")
    ):
        raise Refused(
            f"{args.plan} holds other steps than {plugin.__name__}; `lely-exec` runs those"
        )
    for name, expr in _options(plugin, args).items():
        planned = steps[0].options.get(name)
        if planned is None or not same(written(planned), written(expr)):
            then = "left out" if planned is None else value(written(planned))
            raise Refused(
                f"{flags.flag_of(name)} was {then} for the plan, and is {value(written(expr))} now"
            )


def _gives(step: Planned | StepResult, declared: tuple[Declared, ...]) -> list[Line]:
    shown = words.outputs(step)
    rows = [f"  {name} = {text}" for name, text in shown.items()]
    rows += [f"  {d.name}  ({KNOWN_WORDS[d.known]})" for d in declared if d.name not in shown]
    return [[], [(Style.BOLD, "Gives:")], *([row] for row in rows)] if rows else []
