"""The flags of the commands that run a plan, for `lely-exec`, `lely` and a step on its own."""

from pathlib import Path

from lely.cli.parsing import ALLOW_DESTRUCTIVE, RESULT_FILE, Flag, Verb, switch
from lely.errors import Refused
from lely_ir.project import TARGET_NAME

SIGNERS_VARIABLE = "LELY_SIGNERS"
FORMATS = ("text", "rich", "json")

PLAN = Flag("plan", type=Path, metavar="PLAN", help="A file from `plan -o`.")
TARGET = Flag("-t", "--target", help="The target. There is no default.")
PROFILE = Flag(
    "-p",
    "--profile",
    help="A profile in ~/.databrickscfg. Without it, DATABRICKS_HOST and its credentials.",
)
FORMAT = Flag("-f", "--format", choices=FORMATS, default="text", help="How to show it.")
JOBS = Flag("-j", "--jobs", type=int, metavar="N", help="How many steps may be planned at once.")
OUTPUT = RESULT_FILE
SAVE = OUTPUT.but(help="Save the plan: MessagePack, or JSON for *.json.")
DESTROY = switch("--destroy", help="Plan to take it down.")
YES = switch("-y", "--yes", help="Give consent here, and be asked nothing.")
FROM = Flag("--from", dest="start", metavar="STEP", help="Start at this step.")
#: What a plan file is held to.
PLAN_FILE = (
    Flag("-C", "--project", type=Path, metavar="DIR", help="Look for the project from here."),
    Flag("--expect", metavar="DIGEST", help="Refuse any plan but the one with this digest."),
    Flag(
        "--signers",
        type=Path,
        metavar="FILE",
        help=f"Refuse a plan not signed by someone in this file. ${SIGNERS_VARIABLE} does too.",
    ),
)

_ALWAYS = (
    TARGET.but(help="The target. There is no default. With a plan file, it must be the plan's."),
    PROFILE,
    JOBS,
)
#: Each program adds the way it names a plan, and the formats it can show.
VERBS = {
    "apply": Verb(
        "Run a plan: each step is planned again, and runs only if it does what was reviewed.",
        (*_ALWAYS, OUTPUT, YES, FROM, ALLOW_DESTRUCTIVE),
    ),
    "destroy": Verb(
        "Take a target down, from the last step to the first.", (*_ALWAYS, OUTPUT, YES, FROM)
    ),
    "status": Verb("Show what is deployed right now. Changes nothing.", (*_ALWAYS, OUTPUT)),
    "verify": Verb("Check a plan and plan every step again. Changes nothing.", (*_ALWAYS, OUTPUT)),
    "unlock": Verb("Free the lock that a dead run left behind.", (*_ALWAYS, YES)),
}
#: Everything `lely.cli.commands` reads, as it is where a command line does not give it.
DEFAULTS = {
    **dict.fromkeys(("plan", "target", "profile", "jobs", "output", "start")),
    **dict.fromkeys(("project", "expect", "signers")),
    "format": "text",
    "yes": False,
    "allow_destructive": (),
    "only": (),
}


def check_target(target: str | None) -> None:
    if target is not None and not target.strip():
        raise Refused("-t is empty; is the variable that names the target set?")


def check_target_name(target: str | None) -> None:
    """For a target of lely's own. A stevin project can call its targets anything."""
    check_target(target)
    if target is not None and not TARGET_NAME.fullmatch(target):
        raise Refused(f'"{target}" cannot be the name of a target')


def required_target(target: str | None) -> str:
    check_target(target)
    if target is None:
        raise Refused("name the target with -t; there is no default")
    return target
