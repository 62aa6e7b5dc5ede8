"""The verbs and flags of `lely stevin`."""

from argparse import SUPPRESS, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path

from lely.cli import flags
from lely.cli.parsing import ALLOW_DESTRUCTIVE, Flag, Program, Verb, switch
from lely.steps.tables import MOST_PARALLEL


def _parallel(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= MOST_PARALLEL):
        raise ArgumentTypeError(f"it must be a whole number from 1 to {MOST_PARALLEL}")
    return int(text)


def _either(name: str, default: bool, help: str) -> Flag:
    return Flag(name, action=BooleanOptionalAction, default=default, help=help)


_CONFIG = Flag("-c", "--config", type=Path, help="The stevin.yml. By default, the nearest above.")
_PROJECT = (_CONFIG, flags.TARGET.but(help="The target, if not the default one."))
_WORKSPACE = (
    *_PROJECT,
    flags.PROFILE.but(help="A profile in ~/.databrickscfg, in place of the target's."),
    Flag("--warehouse-id", metavar="ID", help="The SQL warehouse, in place of the target's."),
    Flag("--parallel", type=_parallel, metavar="N", help="How many statements are sent at once."),
)
_SOME = "Only these specs, as trips or 'fleet.*'."
_SELECTING = (
    *_WORKSPACE,
    Flag(
        "-s",
        "--select",
        action="append",
        default=[],
        metavar="NAME",
        help=f"{_SOME} May be repeated.",
    ),
)
_FORMAT = flags.FORMAT.but(choices=("rich", "md", "json", "html"), default="rich")
_PLANNING = (
    *_SELECTING,
    _FORMAT,
    flags.OUTPUT.but(help="Save the plan; with -f md or html, that rendering."),
)
_JSON = switch("--json", help="Print it as JSON.")
_ANY_PLAN = flags.PLAN.but(nargs="?", help="A saved plan. Without one, it plans now.")

_VERBS = {
    "validate": Verb(
        "Check the specs, offline.",
        (Flag("paths", type=Path, nargs="*", help="Only these files."), *_PROJECT),
    ),
    "plan": Verb(
        "Show what apply would change.",
        (
            *_PLANNING,
            switch("--clone", help="Keep a shallow clone of a table before risking its data."),
            switch("--check-order", help="Put columns in the spec's order."),
        ),
    ),
    "apply": Verb(
        "Run a saved plan, or plan now and ask.",
        (
            *(_ANY_PLAN, *_SELECTING, flags.YES, ALLOW_DESTRUCTIVE),
            # The line that a failed run prints to finish the job ends with this.
            flags.FROM.but(choices=("tables",), help=SUPPRESS),
        ),
    ),
    "drift": Verb("Exit with 2 if apply would change anything.", _PLANNING),
    "show": Verb(
        "Show a saved plan, offline.",
        (flags.PLAN, _FORMAT, flags.OUTPUT.but(help="Write it here.")),
    ),
    "ui": Verb(
        "Serve a plan as a read-only page on localhost.",
        (
            *(_ANY_PLAN, *_SELECTING),
            Flag("--port", type=int, default=0, help="By default, a free one."),
            _either("--open", True, "Open it in a browser, when run at a terminal."),
        ),
    ),
    "import": Verb(
        "Write specs for what a schema already holds.",
        (
            Flag("schema", help="As catalog.schema."),
            *_WORKSPACE,
            flags.OUTPUT.but(metavar="DIR", help="The folder for the specs."),
            flags.FORMAT.but(
                choices=("yaml", "sql"),
                default="yaml",
                help="With sql, what SQL cannot say is still YAML.",
            ),
        ),
    ),
    "adopt": Verb(
        "Edit YAML specs to say what is live. No table is touched.",
        (
            Flag("names", nargs="*", help=_SOME),
            *_SELECTING,
            switch("--dry-run", help="Write nothing."),
            switch("--diff", help="Show each edit."),
        ),
    ),
    "list": Verb("Say whether each spec's object exists.", (*_SELECTING, _JSON)),
    "access": Verb(
        "Show who may see a table, and through what.",
        (
            Flag("table", help="As catalog.schema.table; it may hold ${variables}."),
            *(*_WORKSPACE, _JSON),
        ),
    ),
    "doctor": Verb(
        "Check the setup. It changes nothing and starts no warehouse.", (*_WORKSPACE, _JSON)
    ),
    "verify": Verb(
        "Try what lely assumes of Databricks, in a scratch schema that it then drops.",
        (
            Flag(
                "--schema", required=True, help="A new catalog.schema, or a catalog to make one in."
            ),
            *_WORKSPACE,
            Flag("--principal", default="account users", help="Who gets the trial grants."),
            _either("--slow", False, "Also make a materialized view, which takes minutes."),
            _either("--undrop", True, "Also try UNDROP."),
            switch("--keep", help="Leave the scratch schema in place."),
            _JSON,
        ),
    ),
    "force-unlock": Verb("Release the lock that a dead run left behind.", _WORKSPACE),
    "schema": Verb(
        "Print a JSON Schema for editors.",
        (
            Flag("kind", nargs="?", choices=("spec", "project"), default="spec", help="Of what."),
            _CONFIG,
        ),
    ),
    "version": Verb("Print the version."),
}

STEVIN = Program(
    "lely stevin",
    "Plan and apply Unity Catalog tables from specs, with no lely.yml.",
    _VERBS,
    epilog="Exit codes: 0 done, 1 failed, 2 bad usage or drift, 3 the plan is stale, unreadable or "
    "blocked, 4 destructive changes were not allowed, 5 waiting for another tool, 130 interrupted.",
)
