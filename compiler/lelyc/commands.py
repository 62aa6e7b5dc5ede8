"""The command line of `lelyc`, which never changes a workspace. The work is in `lelyc.actions`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer

from lely.cli import flags
from lely_ir import __version__
from lelyc import config_flags, review

Format = Literal["text", "rich", "json"]

Target = Annotated[str, typer.Option("--target", "-t", help=flags.HELP["target"])]
AnyTarget = Annotated[str | None, typer.Option("--target", "-t", help="Only this target.")]
Config = Annotated[Path | None, typer.Option("--config", "-c", help=config_flags.HELP["config"])]
Vars = Annotated[list[str] | None, typer.Option("--var", help=config_flags.HELP["var"])]
Profile = Annotated[str | None, typer.Option("--profile", "-p", help=flags.HELP["profile"])]
Shown = Annotated[Format, typer.Option("--format", "-f", help=flags.HELP["format"])]
Rendered = Annotated[
    Literal["text", "rich", "json", "md"], typer.Option("--format", "-f", help=flags.HELP["format"])
]
GitHub = Annotated[bool, typer.Option("--github", help=review.HELP["github"])]
Ci = Annotated[bool, typer.Option("--ci", help=review.HELP["ci"])]
Saved = Annotated[Path, typer.Argument(metavar="FILE", help="A plan or a result, from -o.")]
PlanFile = Annotated[Path, typer.Argument(metavar="PLAN", help="A file from `plan -o`.")]


def check(
    target: AnyTarget = None,
    config: Config = None,
    var: Vars = None,
    format: Shown = "text",
    github: GitHub = False,
    ci: Ci = False,
) -> None:
    """Check the config offline, and print what each step takes and gives."""
    from lelyc.actions import checking

    sys.exit(checking.check(target, config, var, format, github=github, ci=ci))


def compile(target: Target, config: Config = None, var: Vars = None) -> None:
    """Print the project as compiled for a target, as JSON. Offline."""
    from lelyc.actions import checking

    sys.exit(checking.print_compiled(target, config, var))


def plan(
    target: Target,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Save the plan: MessagePack, or JSON for *.json."),
    ] = None,
    destroy: Annotated[bool, typer.Option("--destroy", help="Plan to take it down.")] = False,
    config: Config = None,
    var: Vars = None,
    profile: Profile = None,
    format: Rendered = "text",
    jobs: Annotated[int | None, typer.Option("--jobs", "-j", help=flags.HELP["jobs"])] = None,
    sign: Annotated[
        Path | None, typer.Option(metavar="KEY", help="Sign the saved plan with this SSH key.")
    ] = None,
    detailed_exitcode: Annotated[
        bool, typer.Option("--detailed-exitcode", help="Exit with 3 if there are changes.")
    ] = False,
    since: Annotated[str | None, typer.Option(metavar="REF", help=review.HELP["since"])] = None,
    github: GitHub = False,
    ci: Ci = False,
    only: Annotated[list[str] | None, typer.Option(metavar="STEP", help=flags.HELP["only"])] = None,
) -> None:
    """Plan every step and show what would change. Changes nothing."""
    from lelyc.actions import planning

    request = planning.Request(
        target,
        config,
        var,
        profile,
        jobs,
        destroy,
        output,
        sign,
        format,
        detailed_exitcode,
        since,
        github,
        ci,
        only or (),
    )
    sys.exit(planning.plan(request))


def show(file: Saved, format: Rendered = "text", github: GitHub = False, ci: Ci = False) -> None:
    """Show a saved plan or result. Offline; it runs none of the project's code."""
    from lelyc.actions import viewing

    sys.exit(viewing.show(file, format, github=github, ci=ci))


def ui(
    file: Saved,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Where to write it, or -. Beside FILE by default."),
    ] = None,
    browser: Annotated[
        bool | None,
        typer.Option("--open/--no-open", help="Open it in a browser. At a terminal by default."),
    ] = None,
) -> None:
    """Make a page of a saved plan or result. Offline; it runs none of the project's code."""
    from lelyc.actions import viewing

    sys.exit(viewing.ui(file, output, browser))


def verify(plan: PlanFile, config: Config = None, format: Shown = "text") -> None:
    """Prove that a plan is what this checkout compiles to. Offline."""
    from lelyc.actions import verifying

    sys.exit(verifying.verify(plan, config, format))


def doctor(target: AnyTarget = None, config: Config = None, profile: Profile = None) -> None:
    """Report whether the tools are there, and which workspace lely reaches."""
    from lelyc.actions import doctoring

    sys.exit(doctoring.doctor(target, config, profile))


def steps(config: Config = None) -> None:
    """List the installed plugins and the project's own: options, outputs, what each can do."""
    from lelyc.actions import authoring

    sys.exit(authoring.steps(config))


def schema(
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write it here.")] = None,
    config: Config = None,
) -> None:
    """Print a JSON Schema of the config, built from the plugins, for editors."""
    from lelyc.actions import authoring

    sys.exit(authoring.schema(output, config))


def init(folder: Annotated[Path, typer.Argument(help="The bundle's folder.")] = Path()) -> None:
    """Write a lely.yml beside a databricks.yml. Overwrites nothing."""
    from lelyc.actions import authoring

    sys.exit(authoring.init(folder))


def demo(
    folder: Annotated[Path, typer.Argument(help="Where to write the example.")] = Path("lely-demo"),
) -> None:
    """Take an example project through a whole deploy, on a simulated workspace."""
    from lelyc.demo import run

    sys.exit(run(folder))


COMMANDS: dict[str, Callable[..., None]] = {
    command.__name__: command
    for command in (check, compile, plan, show, ui, verify, doctor, steps, schema, init)
}


def run(name: str, about: str, commands: dict[str, Callable[..., None]]) -> None:
    app = typer.Typer(
        help=about,
        no_args_is_help=True,
        rich_markup_mode=None,
        # typer's own report of a fault prints local variables, past the mask.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )

    def print_version(asked: bool) -> None:
        if asked:
            print(name, __version__)
            raise typer.Exit

    @app.callback()
    def _top(
        version: Annotated[
            bool,
            typer.Option(
                "--version", callback=print_version, is_eager=True, help="Show the version."
            ),
        ] = False,
    ) -> None:
        pass

    # typer builds every command's parser at start-up, so give it only the one that was asked for.
    asked = [verb for verb in sys.argv[1:2] if verb in commands]
    for verb in asked or commands:
        app.command(verb)(commands[verb])
    app(prog_name=name)
