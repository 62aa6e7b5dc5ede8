"""A step's options as command-line flags."""

import os
import re
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lely import declarations
from lely.cli import flags
from lely.errors import LelyError, Refused
from lely.secrets import vault
from lely.shapes import ANYTHING, Misfit, Option, Shape, options_of
from lely_ir.project import Constant, Entries, EnvRef, Expr, Items, Position

#: A flag has no place in a file.
AT = Position(1, 1)
_VERBS = {
    "plan": "Show what the step would change. Changes nothing.",
    "apply": "Plan, show, ask and apply; or apply a plan file.",
    "destroy": "Take down what the step made.",
    "status": flags.VERBS["status"],
    "check": "Hold the step to the contract.",
}
# An option of one of these names gets the flag --with-NAME.
_OURS = {
    *("target", "profile", "format", "jobs", "output", "yes", "from", "allow-destructive"),
    *("plan-file", "project", "expect", "signers", "destroy", "live", "help"),
}
_ENV = re.compile(r"\$(?:<env\.([\w-]+)>|\{env\.([\w-]+)\})")
_OPENING = re.compile(r"(\$?)\$([<{])")


def flag_of(option: str) -> str:
    name = option.strip("_").replace("_", "-")
    return f"--with-{name}" if name in _OURS else f"--{name}"


def parse(plugin: type[Any], argv: Sequence[str]) -> Namespace:
    options = options_of(plugin)
    for option in options.values():
        _check_type(plugin, option)
    parser = ArgumentParser(description=declarations.summary(plugin), allow_abbrev=False)
    verbs = parser.add_subparsers(required=True, metavar="COMMAND")
    # Reading the comments means reading the source, which only the help needs.
    docs = declarations.option_docs(plugin.Options) if {"-h", "--help"} & {*argv} else {}
    for verb, about in _VERBS.items():
        command = verbs.add_parser(verb, help=about, description=about, allow_abbrev=False)
        if verb in argv[:1]:
            _add_verb_flags(command, verb)
            group = command.add_argument_group(f"options of {plugin.__name__}")
            for option in options.values():
                help = _help(option, docs.get(option.name)).replace("%", "%%")
                metavar = "KEY=VALUE" if _entry(option.shape) else option.name.upper()
                # Each has a `dest` that no flag of lely's can have.
                group.add_argument(
                    flag_of(option.name),
                    action="append",
                    default=SUPPRESS,
                    dest=f"with.{option.name}",
                    metavar=metavar,
                    help=help,
                )
    args = flags.parse(parser, argv)
    args.given = {name: getattr(args, f"with.{name}") for name in options if f"with.{name}" in args}
    args.command_line = [Path(sys.executable).name, sys.argv[0], *argv]
    return args


def read(plugin: type[Any], given: dict[str, list[str]]) -> dict[str, Expr]:
    """The options as a plan holds them. A secret is put in the environment, and held by name."""
    options, found = options_of(plugin), {}
    for name, words in given.items():
        try:
            found[name] = _option(options[name].shape, words, f"LELY_SECRET_{name}")
        except Misfit as error:
            help = f"; {error.help}" if error.help else ""
            raise Refused(
                f"{flag_of(name)} ({plugin.__name__}.Options.{name}) takes "
                f"{_kind(options[name].shape)}, not {error}{help}"
            ) from None
    return found


def _add_verb_flags(parser: ArgumentParser, verb: str) -> None:
    add = parser.add_argument
    flags.add_flags(parser, verb if verb in flags.VERBS else "status", (*flags.FORMATS, "md"))
    parser.set_defaults(verb=verb, plan=None, project=None, expect=None, signers=None)
    if verb in ("apply", "destroy"):
        add("--plan-file", dest="plan", type=Path, metavar="FILE", help="A plan from `plan -o`.")
        flags.add_plan_flags(parser)
    elif verb == "plan":
        add("--destroy", action="store_true", help="Plan to take it down.")
        parser._option_string_actions["-o"].help = "Save the plan: MessagePack, or JSON for *.json."
    elif verb == "check":
        add("--live", action="store_true", help="Also make and remove things, on the target.")
        add("-y", "--yes", action="store_true", help="Answer yes if --live has to ask.")


def _check_type(plugin: type[Any], option: Option) -> None:
    shape = option.shape
    inner = _entry(shape) or _item(shape) or shape
    if not (inner.takes_text or inner.secret) or shape.linked:
        raise LelyError(
            f"{plugin.__name__}.Options.{option.name} takes {shape}, which no flag can carry; "
            "run this step from a lely.yml"
        )


def _item(shape: Shape) -> Shape | None:
    return None if shape is ANYTHING else shape.item


def _entry(shape: Shape) -> Shape | None:
    return None if shape is ANYTHING or shape.item else shape.entry


def _kind(shape: Shape) -> str:
    if entry := _entry(shape):
        return f"KEY=VALUE with {entry}, once per key"
    return f"{item}, once per item" if (item := _item(shape)) else str(shape)


def _help(option: Option, doc: str | None) -> str:
    kind = _kind(option.shape) + ("; required" if option.required else "")
    if option.shape.holds_secrets():
        kind += "; write '$<env.NAME>' to keep it off the command line"
    return f"{doc} ({kind})" if doc else kind


def _option(shape: Shape, words: list[str], variable: str) -> Expr:
    if entry := _entry(shape):
        pairs = [word.partition("=") for word in words]
        if not all(equals for _, equals, _ in pairs) or len({k for k, _, _ in pairs}) < len(pairs):
            raise Misfit("a word without =, or a key given twice")
        return Entries({k: _scalar(entry, text, f"{variable}_{k}") for k, _, text in pairs}, AT)
    if item := _item(shape):
        return Items(tuple(_scalar(item, w, f"{variable}_{n}") for n, w in enumerate(words)), AT)
    if len(words) > 1:
        raise Misfit(f"{len(words)} values")
    return _scalar(shape, words[0], variable)


def _scalar(shape: Shape, text: str, variable: str) -> Expr:
    if text.encode(errors="replace").decode() != text:
        raise Misfit("text that is not valid UTF-8")
    if shape.secret and (named := _ENV.fullmatch(text)):
        return EnvRef(named[1] or named[2], AT)
    if shape.secret and not shape.takes_text:
        vault.add(text)
        name = re.sub(r"\W", "_", variable).upper()
        os.environ[name] = _OPENING.sub(r"$\2", text)
        return EnvRef(name, AT)
    if any(not escaped for escaped, _ in _OPENING.findall(text)):
        raise Misfit(
            "a reference", "on its own a step has nothing to refer to; $${ is a literal ${"
        )
    # An empty word is empty text: on a command line, a missing value is a missing flag.
    return Constant(shape.read(_OPENING.sub(r"$\2", text), bare=bool(text)), AT)
