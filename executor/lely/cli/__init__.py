"""`lely-exec`: runs a reviewed plan. It never reads a config."""

import sys


def main() -> None:
    # Loaded before parsing, so that on a runner `--version` shows that the install is whole.
    from lely.cli.commands import run_saved
    from lely.cli.flags import exec_parser, parse
    from lely.system.console import Console

    Console.until_exit = True
    sys.exit(run_saved(parse(exec_parser(), sys.argv[1:])))
