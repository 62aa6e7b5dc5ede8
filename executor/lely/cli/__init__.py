"""`lely-exec`: runs a reviewed plan. It never reads a config."""

import sys


def main() -> None:
    from lely.cli.flags import exec_parser, parse

    args = parse(exec_parser(), sys.argv[1:])
    # Imported after parsing, so that --help and --version answer at once.
    from lely.cli.commands import run_saved

    sys.exit(run_saved(args))
