"""The flags of the commands that run a plan, for `lely-exec`, `lely` and a step on its own."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lely.errors import LelyError, Refused
from lely.system import files
from lely_ir import __version__, codec
from lely_ir.result import Result

SIGNERS_VARIABLE = "LELY_SIGNERS"
#: What a bare `--allow-destructive` stands for. No shell variable can expand to it.
EVERYTHING = "\0"

VERBS = {
    "apply": "Run a plan: each step is planned again, and runs only if it does what was reviewed.",
    "destroy": "Take a target down, from the last step to the first.",
    "status": "Show what is deployed right now. Changes nothing.",
    "verify": "Check a plan and plan every step again. Changes nothing.",
    "unlock": "Free the lock that a dead run left behind.",
}
HELP = {
    "target": "The target. There is no default.",
    "profile": "A profile in ~/.databrickscfg. Without it, DATABRICKS_HOST and its credentials.",
    "format": "How to show it.",
    "only": "Destroy this step alone. May be repeated.",
    "jobs": "How many steps may be planned at the same time.",
}
FORMATS = ("text", "rich", "json")


def exec_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "lely-exec",
        description="Runs a plan made by `lelyc plan`.",
        epilog="Exit codes: 0 done, 1 failed, 2 refused.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"lely-exec {__version__}")
    verbs = parser.add_subparsers(required=True, metavar="COMMAND")
    for verb, text in VERBS.items():
        command = verbs.add_parser(verb, help=text, description=text, allow_abbrev=False)
        command.add_argument("plan", type=Path, metavar="PLAN", help="The plan file.")
        add_flags(command, verb)
        add_plan_flags(command)
    return parser


def add_flags(parser: ArgumentParser, verb: str, formats: Sequence[str] = FORMATS) -> None:
    add = parser.add_argument
    parser.set_defaults(
        verb=verb, yes=False, start=None, allow_destructive=[], output=None, only=[]
    )
    add("-t", "--target", help=HELP["target"] + " With a plan file, it must be the plan's.")
    add("-p", "--profile", help=HELP["profile"])
    add("-f", "--format", choices=formats, default="text", help=HELP["format"])
    add("-j", "--jobs", type=int, metavar="N", help=HELP["jobs"])
    if verb != "unlock":
        add("-o", "--output", type=Path, metavar="FILE", help="Write the result here, as JSON.")
    if verb in ("apply", "destroy", "unlock"):
        add("-y", "--yes", action="store_true", help="Give consent here, and be asked nothing.")
    if verb in ("apply", "destroy"):
        add("--from", dest="start", metavar="STEP", help="Start at this step.")
    if verb == "apply":
        add(
            "--allow-destructive",
            action="append",
            metavar="[=STEP:KEY]",
            help="Allow all destructive changes or, after `=`, only the ones named.",
        )


def add_plan_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-C", "--project", type=Path, metavar="DIR", help="Look for the project from here.")
    add("--expect", metavar="DIGEST", help="Refuse any plan but the one with this digest.")
    add(
        "--signers",
        type=Path,
        metavar="FILE",
        help=f"Refuse a plan not signed by someone in this file. ${SIGNERS_VARIABLE} does too.",
    )


def parse(parser: ArgumentParser, argv: Sequence[str], before: Sequence[str] = ()) -> Namespace:
    """`before` are the words of the command line between the program and `argv`."""
    # An optional value after a space would swallow the plan file's name.
    words = [f"{word}={EVERYTHING}" if word == "--allow-destructive" else word for word in argv]
    try:
        args = parser.parse_args(words)
    except SystemExit as ended:
        if ended.code:
            _void_result(argv)
        raise
    args.command_line = [parser.prog.split()[0], *before, *argv]
    return args


def check_target(target: str | None) -> None:
    if target is not None and not target.strip():
        raise Refused("-t is empty; is the variable that names the target set?")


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
