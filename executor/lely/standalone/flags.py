"""A step's options as command-line flags."""

import os
import re
import sys
from argparse import SUPPRESS, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lely import declarations
from lely.cli import flags
from lely.cli.parsing import Flag, Program, Verb, switch
from lely.errors import LelyError, Refused
from lely.secrets import vault
from lely.shapes import ANYTHING, Misfit, Option, Shape, options_of
from lely_ir import __version__
from lely_ir.project import Constant, Entries, EnvRef, Expr, Items, Position

#: A flag has no place in a file.
AT = Position(1, 1)
_FORMAT = flags.FORMAT.but(choices=(*flags.FORMATS, "md"))
_READING = (flags.TARGET, flags.PROFILE, _FORMAT)
_RUNNING = (
    _FORMAT,
    Flag("--plan-file", dest="plan", type=Path, metavar="FILE", help="A plan from `plan -o`."),
    *flags.PLAN_FILE,
)
_VERBS = {
    "plan": Verb(
        "Show what the step would change. Changes nothing.", (*_READING, flags.SAVE, flags.DESTROY)
    ),
    "apply": Verb(
        "Plan, show, ask and apply; or apply a plan file.", (*flags.VERBS["apply"].flags, *_RUNNING)
    ),
    "destroy": Verb("Take down what the step made.", (*flags.VERBS["destroy"].flags, *_RUNNING)),
    "status": flags.VERBS["status"].plus(_FORMAT),
    "check": Verb(
        "Hold the step to the contract.",
        (
            *_READING,
            flags.OUTPUT,
            switch("--live", help="Also make and remove things, on the target."),
            flags.YES.but(help="Answer yes if --live has to ask."),
        ),
    ),
}
_OURS = {
    "--help",
    *(name for verb in _VERBS.values() for flag in verb.flags for name in flag.names),
}
_ENV = re.compile(r"\$(?:<env\.([\w-]+)>|\{env\.([\w-]+)\})")
_OPENING = re.compile(r"(\$?)\$([<{])")


def flag_of(option: str) -> str:
    name = option.strip("_").replace("_", "-")
    return f"--with-{name}" if f"--{name}" in _OURS else f"--{name}"


def parse(plugin: type[Any], argv: Sequence[str]) -> Namespace:
    options = options_of(plugin)
    # Reading the comments means reading the source, which only the help needs.
    docs = declarations.option_docs(plugin.Options) if {"-h", "--help"} & {*argv} else {}
    own = [_flag(plugin, option, docs.get(name)) for name, option in options.items()]
    args = Program(
        Path(sys.argv[0]).name,
        declarations.summary(plugin),
        {name: Verb(verb.about, (*own, *verb.flags)) for name, verb in _VERBS.items()},
        flags.DEFAULTS,
        version=f"on lely {__version__}",
    ).parse(argv)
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


def _flag(plugin: type[Any], option: Option, doc: str | None) -> Flag:
    shape = option.shape
    inner = _entry(shape) or _item(shape) or shape
    if not (inner.takes_text or inner.secret) or shape.linked:
        raise LelyError(
            f"{plugin.__name__}.Options.{option.name} takes {shape}, which no flag can carry; "
            "run this step from a lely.yml"
        )
    return Flag(
        flag_of(option.name),
        action="append",
        default=SUPPRESS,
        dest=f"with.{option.name}",  # which no flag of lely's can have
        metavar="KEY=VALUE" if _entry(shape) else option.name.upper(),
        help=_help(option, doc).replace("%", "%%"),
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
