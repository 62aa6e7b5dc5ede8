"""`completion`, and the answers that its code asks for."""

from argparse import Namespace

from argcomplete import CompletionFinder
from argcomplete.shell_integration import shellcode

from lely.cli.parsing import Program


def print_code(args: Namespace) -> int:
    print(shellcode(["lely", "lelyc"], shell=args.shell))
    return 0


def answer(program: Program) -> None:
    """Ends the process."""
    CompletionFinder()(program.parser(), always_complete_options=False)
