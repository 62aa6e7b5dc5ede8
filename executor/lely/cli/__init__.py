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
    from lely.cli import flags
    from lely.cli.parsing import Program

    verbs = {
        name: verb.plus(flags.PLAN, flags.FORMAT, *flags.PLAN_FILE)
        for name, verb in flags.VERBS.items()
    }
    program = Program("lely-exec", "Runs a plan made by `lelyc plan`.", verbs, flags.DEFAULTS)
    args = program.parse(sys.argv[1:])
    from lely.cli.commands import run_saved

    sys.exit(run_saved(args))
