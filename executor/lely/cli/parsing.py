"""Command lines of the form `PROGRAM VERB FLAGS`, from tables of verbs and shared flags."""

import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from lely.errors import LelyError
from lely.suggest import hint
from lely.system import files
from lely_ir import __version__, codec
from lely_ir.result import Result

#: What a bare `--allow-destructive` stands for. No shell variable can expand to it.
EVERYTHING = "\0"


class Flag:
    """A flag or an argument, as `add_argument` takes it."""

    def __init__(self, *names: str, **settings: Any) -> None:
        self.names, self.settings = names, settings

    def long_names(self) -> list[str]:
        names = [name for name in self.names if name.startswith("--")]
        negated = self.settings.get("action") is BooleanOptionalAction
        return names + [f"--no-{name[2:]}" for name in names if negated]

    def but(self, **settings: Any) -> "Flag":
        return Flag(*self.names, **self.settings | settings)


def switch(*names: str, help: str) -> Flag:
    return Flag(*names, action="store_true", help=help)


# The two flags that parsing itself has to know.
RESULT_FILE = Flag(
    "-o", "--output", type=Path, metavar="FILE", help="Write the result here, as JSON."
)


ALLOW_DESTRUCTIVE = Flag(
    "--allow-destructive",
    action="append",
    default=[],
    metavar="[=STEP:KEY]",
    help="Allow all destructive changes or, after `=` and no space, only the ones named.",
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
            self._without_verb(argv)
        verb, *words = argv
        chosen = self.verbs[verb]
        if isinstance(chosen, Program):
            return chosen.parse(words)
        # Only this verb's parser is built, so that a mistake is shown with this verb's usage.
        parser = ArgumentParser(f"{self.name} {verb}", description=chosen.about, allow_abbrev=False)
        _add(parser, chosen)
        try:
            given = _parsed(parser, chosen, words)
        except SystemExit as ended:
            if ended.code and RESULT_FILE in chosen.flags:
                _void_result(words)
            raise
        command_line = [*self.name.split(), *argv]
        return Namespace(**{**self.defaults, **given}, verb=verb, command_line=command_line)

    def _without_verb(self, argv: Sequence[str]) -> NoReturn:
        parser = self.parser()
        if not argv:
            parser.print_help(sys.stderr)
            raise SystemExit(2)
        if argv[0] in ("-h", "--help", "--version"):
            parser.parse_args(argv[:1])
        if argv[0].startswith("-"):
            parser.error(f"flags go after the command: {self.name} COMMAND {argv[0]} …")
        help = hint(argv[0], self.verbs, "commands")
        parser.error(f'there is no command "{argv[0]}"; {help}\n{self.about}')


def _parsed(parser: ArgumentParser, verb: Verb, words: list[str]) -> dict[str, Any]:
    end = words.index("--") if "--" in words else len(words)
    known = [*(name for flag in verb.flags for name in flag.long_names()), "--help"]
    # argparse would first miss a required flag, though that is the one that is misspelt.
    for name in (word.partition("=")[0] for word in words[:end]):
        if name.startswith("--") and " " not in name and name not in known:
            parser.error(f"there is no flag {name}; {hint(name, known, 'flags')}")
    # An optional value after a space would swallow the plan file's name.
    (bare,) = ALLOW_DESTRUCTIVE.names
    words = [f"{w}={EVERYTHING}" if w == bare else w for w in words[:end]] + words[end:]
    # Names may stand on both sides of a flag. That way of parsing loses a `--`.
    parse = parser.parse_known_args if words[end:] else parser.parse_known_intermixed_args
    given, rest = parse(words)
    if rest:
        spaced = f"; to allow single changes, write {bare}=STEP:KEY" * (
            f"{bare}={EVERYTHING}" in words
        )
        parser.error(f"unrecognized arguments: {' '.join(rest)}{spaced}")
    return vars(given)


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
