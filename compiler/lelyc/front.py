"""Where `lelyc` starts, and `lely`, which joins the compiler and the executor for a laptop."""

import sys
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from lely.cli import flags, own_the_process
from lely.system.console import Console

if TYPE_CHECKING:
    from lely.engine.session import Runtime

_RUN_VERBS = ("apply", "destroy", "status", "unlock")


def compiler_main() -> None:
    _begin(("check",))
    from lelyc import commands

    about = "Compiles a lely config, checks it offline and writes a plan."
    commands.run("lelyc", about, commands.COMMANDS)


def main() -> None:
    _begin(("check", "validate"))
    verb = sys.argv[1] if len(sys.argv) > 1 else ""
    if verb in _RUN_VERBS:
        sys.exit(_run(verb, sys.argv[2:]))
    if verb == "stevin":
        from lelyc.tables.commands import main as tables

        sys.exit(tables(sys.argv[2:]))
    from lelyc import commands

    verbs: dict[str, Callable[..., None]] = {"validate": commands.check, **commands.COMMANDS}
    verbs |= {verb: _listed(flags.VERBS[verb]) for verb in _RUN_VERBS} | {"demo": commands.demo}
    verbs["stevin"] = _listed("Tables on their own, with no lely.yml.")
    commands.run("lely", "One reviewed plan for a whole Databricks deploy.", verbs)


def _begin(checks: tuple[str, ...]) -> None:
    own_the_process()
    # Hooks and editors run this on every save. With no flag to parse, it need not wait for
    # typer, which takes longer to load than the check takes to run.
    if len(sys.argv) == 2 and sys.argv[1] in checks:
        from lelyc.actions import checking

        sys.exit(checking.check(None, None, None, "text"))


def _run(verb: str, argv: list[str]) -> int:
    """The executor's own parser and commands, with the compiler's flags added."""
    from lely.cli import commands
    from lelyc import config_flags, review
    from lelyc.review.view import Review

    parser = ArgumentParser(f"lely {verb}", description=flags.VERBS[verb], allow_abbrev=False)
    about = "A reviewed plan. Without one, the config is compiled and planned for -t."
    parser.add_argument("plan", type=Path, nargs="?", metavar="PLAN", help=about)
    if verb == "unlock":
        flags.add_flags(parser, verb)
    else:
        flags.add_flags(parser, verb, review.FORMATS)
        for name in ("github", "ci"):
            parser.add_argument(f"--{name}", action="store_true", help=review.HELP[name])
    flags.add_plan_flags(parser)
    parser.add_argument("-c", "--config", type=Path, help=config_flags.HELP["config"])
    parser.add_argument("--var", action="append", help=config_flags.HELP["var"])
    if verb == "destroy":
        parser.add_argument("--only", action="append", metavar="STEP", help=flags.HELP["only"])
    args = flags.parse(parser, argv, [verb])
    view = None if verb == "unlock" else Review(args.format, github=args.github, ci=args.ci)
    if args.plan is None:
        from lelyc import loading

        def load(console: Console, target: str) -> "Runtime":
            compiler = loading.compiler_for(args.config or args.project, args.var)
            return loading.runtime(console, compiler, target, args.profile, args.jobs)

        return commands.run_unsaved(args, load, view)
    if args.var or args.only:
        parser.error("a plan file has settled --var and --only; they go with `lely plan`")
    if args.config:
        args.project = args.config if args.config.is_dir() else args.config.parent
    return commands.run_saved(args, view)


def _listed(about: str) -> Callable[[], None]:
    """Puts a verb that `main` hands to the executor into the list of commands."""

    def command() -> None:
        raise SystemExit("name the command first: lely COMMAND [OPTIONS]")

    command.__doc__ = about
    return command
