"""Where `lelyc` and `lely` start. Each verb's code is loaded only when it is asked for."""

import os
import sys
from pkgutil import resolve_name

from lely.cli import own_the_process
from lely.cli.parsing import Program
from lelyc.commands import LELY, LELYC

#: Each verb's function, which takes the parsed flags and gives the exit code.
_ACTIONS = {
    "check": "actions.checking:check",
    "validate": "actions.checking:check",
    "compile": "actions.checking:print_compiled",
    "plan": "actions.planning:plan",
    "show": "actions.viewing:show",
    "ui": "actions.viewing:ui",
    "verify": "actions.verifying:verify",
    "doctor": "actions.doctoring:doctor",
    "steps": "actions.authoring:steps",
    "schema": "actions.authoring:schema",
    "init": "actions.authoring:init",
    "completion": "actions.completing:print_code",
    "demo": "actions.running:demo",
    "stevin": "tables.commands.running:run",
    **dict.fromkeys(("apply", "destroy", "status", "unlock"), "actions.running:run"),
}


def compiler_main() -> None:
    _main(LELYC)


def main() -> None:
    _main(LELY)


def _main(program: Program) -> None:
    own_the_process()
    # The shell sets this when it asks what can come next.
    if "_ARGCOMPLETE" in os.environ:
        from lelyc.actions.completing import answer

        answer(program)
    args = program.parse(sys.argv[1:])
    sys.exit(resolve_name(f"lelyc.{_ACTIONS[sys.argv[1]]}")(args))
