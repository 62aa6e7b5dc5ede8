"""`lely-exec`: runs a reviewed plan. It never reads a config."""

import atexit
import gc
import sys


def own_the_process() -> None:
    """For a program's entry point, and not for a call from other Python code."""
    # Imports and plans make many objects and few cycles, so frequent collections find nothing,
    # and the last one, at exit, frees memory that the system is about to take back.
    gc.set_threshold(200_000, 20, 20)
    atexit.register(gc.freeze)
    from lely.system.console import Console

    Console.until_exit = True


def main() -> None:
    own_the_process()
    # Loaded before parsing, so that on a runner `--version` shows that the install is whole.
    from lely.cli.commands import run_saved
    from lely.cli.flags import exec_parser, parse

    sys.exit(run_saved(parse(exec_parser(), sys.argv[1:])))
