"""`doctor`: what can be read off this machine and the workspace."""

import os
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypeAlias

from lely.cli import boundary
from lely.engine import preflight
from lely.engine.session import Runtime
from lely.errors import LelyError
from lely.render.text import Style, count
from lely.render.words import place
from lely.system import process
from lely.system.console import Console
from lely.workspace.cli import NO_WORKSPACE
from lely.workspace.connection import Connection
from lely.workspace.signin import sign_in
from lely_ir.project import Project, Step
from lelyc import loading
from lelyc.check.project import Compiler

Finding: TypeAlias = tuple[Literal["✓", "!", "✗"], str]
_STYLES = {"✓": Style.GOOD, "!": Style.WARN, "✗": Style.BAD}


def doctor(args: Namespace) -> int:
    def body(console: Console) -> int:
        sound = True
        for mark, text in _findings(console, args.target, args.config, args.profile):
            console.show([[(_STYLES[mark], mark), f" {text}"]])
            sound &= mark != "✗"
        return 0 if sound else 1

    return boundary.run("check", body)


def _findings(
    console: Console, target: str | None, config: Path | None, profile: str | None
) -> Iterator[Finding]:
    compiler: Compiler | None = None
    steps: list[Step] = []
    try:
        compiler = loading.compiler_for(config, ())
        steps = compiler.check(target)
    except LelyError as error:
        yield "✗" if compiler or config else "!", str(error)
    else:
        yield from (("✗", line) for line in compiler.report.summary().splitlines())
        if not compiler.report.errors:
            yield "✓", f"the config: {compiler.config.source.name}, {count(len(steps), 'step')}"
    if process.find("git", Path.cwd(), os.environ):
        yield "✓", process.run(["git", "--version"], cwd=Path.cwd(), env=os.environ).stdout.strip()
    else:
        yield "!", "git is not on PATH; a plan cannot be made or run in a checkout without it"
    declared = compiler.config.targets.get(target or "") if compiler else None
    try:
        connection = Connection(sign_in(os.environ, profile, declared.host if declared else None))
    except LelyError as error:
        yield "✗", str(error)
        return
    problem = connection.cli.problem()
    yield ("!", problem) if problem else ("✓", connection.cli.version or "")
    yield from _workspace(connection)
    if compiler:
        runtime = Runtime(Project("", target or "", ()), compiler.root, connection, console)
        for step in steps:
            problems = list(preflight.missing(runtime, step))
            yield from (("✗", f'step "{step.name}": {problem}') for problem in problems)
            if step.programs and not problems:
                names = ", ".join(dict.fromkeys(argv[0] for argv in step.programs if argv))
                yield "✓", f'step "{step.name}" runs {names}'
    yield (
        "!",
        "planning runs the project's own code. On a pull request, give `lelyc plan` credentials "
        "that can read and nothing more; lely cannot check that",
    )


def _workspace(connection: Connection) -> Iterator[Finding]:
    try:
        workspace = connection.workspace
        if workspace is None or workspace.user is None:
            yield "!", NO_WORKSPACE if workspace is None else f"the workspace: {place(workspace)}"
            return
        yield "✓", f"the workspace: {place(workspace)}"
        groups = connection.api("get", "/api/2.0/preview/scim/v2/Me").get("groups") or ()
    except LelyError as error:
        yield "✗", str(error)
        return
    if any(group.get("display") == "admins" for group in groups):
        yield "!", "this identity is a workspace admin, so anything a step does will be allowed"
    else:
        yield "✓", "this identity is not a workspace admin"
