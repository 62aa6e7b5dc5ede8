"""Command lines of the form `PROGRAM VERB FLAGS`, from tables of verbs and shared flags."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from lely.errors import LelyError
from lely.system import files
from lely_ir import __version__, codec
from lely_ir.result import Result

#: What a bare `--allow-destructive` stands for. No shell variable can expand to it.
EVERYTHING = "\0"


class Flag:
    """A flag or an argument, as `add_argument` takes it."""

    def __init__(self, *names: str, **settings: Any) -> None:
        self.names, self.settings = names, settings

    def but(self, **settings: Any) -> "Flag":
        return Flag(*self.names, **self.settings | settings)


def switch(*names: str, help: str) -> Flag:
    return Flag(*names, action="store_true", help=help)


RESULT_FILE = Flag(
    "-o", "--output", type=Path, metavar="FILE", help="Write the result here, as JSON."
)


class Verb(NamedTuple):
    about: str
    flags: Sequence[Flag] = ()

    def plus(self, *flags: Flag) -> "Verb":
        return Verb(self.about, (*self.flags, *flags))


class Program(NamedTuple):
    """`defaults` are the values of flags that a verb does not have."""

    name: str
    about: str
    verbs: Mapping[str, "Verb | Program"]
    defaults: Mapping[str, Any] = {}
    epilog: str = "Exit codes: 0 done, 1 failed, 2 refused."
    version: str = __version__

    def parser(self) -> ArgumentParser:
        parser = ArgumentParser(
            self.name, description=self.about, epilog=self.epilog, allow_abbrev=False
        )
        parser.add_argument("--version", action="version", version=f"{self.name} {self.version}")
        _add(parser, self)
        return parser

    def parse(self, argv: Sequence[str]) -> Namespace:
        """Gives the flags' values, with `verb`, and `command_line` as it was typed."""
        if not (argv and argv[0] in self.verbs):
            parser = self.parser()
            if argv:
                parser.parse_args(argv[:1])
            parser.print_help(sys.stderr)
            raise SystemExit(2)
        verb, *words = argv
        chosen = self.verbs[verb]
        if isinstance(chosen, Program):
            return chosen.parse(words)
        # Only this verb's parser is built, so that a mistake is shown with this verb's usage.
        parser = ArgumentParser(f"{self.name} {verb}", description=chosen.about, allow_abbrev=False)
        _add(parser, chosen)
        # An optional value after a space would swallow the plan file's name.
        words = [f"{w}={EVERYTHING}" if w == "--allow-destructive" else w for w in words]
        try:
            given = vars(parser.parse_args(words))
        except SystemExit as ended:
            if ended.code and RESULT_FILE in chosen.flags:
                _void_result(words)
            raise
        command_line = [*self.name.split(), *argv]
        return Namespace(**{**self.defaults, **given}, verb=verb, command_line=command_line)


def _add(parser: ArgumentParser, command: Verb | Program) -> None:
    if isinstance(command, Verb):
        for flag in command.flags:
            parser.add_argument(*flag.names, **flag.settings)
        return
    verbs = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, verb in command.verbs.items():
        _add(verbs.add_parser(name, help=verb.about, allow_abbrev=False), verb)


def _void_result(argv: Sequence[str]) -> None:
    """A pipeline reads its result file whatever the exit code, so an old one must not stay."""
    for before, word in zip(["", *argv], argv, strict=False):
        if before in ("-o", "--output") or word.startswith("--output="):
            path = Path(word.removeprefix("--output="))
            with suppress(OSError, codec.FormatError, LelyError):
                if path.is_file():
                    kind = codec.decode_result(path.read_bytes()).kind
                    refused = Result(kind, "refused", "the command line has a mistake")
                    files.write(path, codec.encode_result(refused))
