"""The commands and their flags."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import Any

from lely_ir import __version__

_Flag = tuple[tuple[str, ...], dict[str, Any]]

_CODES = (
    "Exit codes: 0 done, 1 failed, 2 bad usage or drift, 3 the plan is stale, unreadable or "
    "blocked, 4 destructive changes were not allowed, 5 waiting for another tool, 130 interrupted."
)


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError("it must be a whole number, 1 or more")
    return int(text)


def _flag(*names: str, help: str, **more: Any) -> _Flag:
    return names, {"help": help, **more}


def _switch(*names: str, help: str) -> _Flag:
    return _flag(*names, help=help, action="store_true")


def _either(name: str, default: bool, help: str) -> _Flag:
    return _flag(name, help=help, action=BooleanOptionalAction, default=default)


_CONFIG = _flag("-c", "--config", type=Path, help="The stevin.yml. By default, the nearest above.")
_PROJECT = (_CONFIG, _flag("-t", "--target", help="The target, if not the default one."))
_WORKSPACE = (
    *_PROJECT,
    _flag("-p", "--profile", help="A profile in ~/.databrickscfg, in place of the target's."),
    _flag("--warehouse-id", metavar="ID", help="The SQL warehouse, in place of the target's."),
    _flag("--parallel", type=_positive, metavar="N", help="How many statements are sent at once."),
)
_SELECT = _flag(
    "-s",
    "--select",
    action="append",
    default=[],
    metavar="NAME",
    help="Only these specs, as trips or 'fleet.*'. May be repeated.",
)
_RENDERING = (
    _flag(
        "-f",
        "--format",
        choices=("rich", "md", "json", "html"),
        default="rich",
        help="How to show it.",
    ),
    _flag(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="Save the plan; with -f md or html, that rendering.",
    ),
)
_JSON = _switch("--json", help="Print it as JSON.")
_PLAN = _flag("plan", type=Path, nargs="?", help="A saved plan. Without one, it plans now.")

_COMMANDS: dict[str, tuple[str, *tuple[_Flag, ...]]] = {
    "validate": (
        "Check the specs, offline.",
        _flag("paths", type=Path, nargs="*", help="Only these files."),
        *_PROJECT,
    ),
    "plan": (
        "Show what apply would change.",
        *_WORKSPACE,
        _SELECT,
        *_RENDERING,
        _switch("--clone", help="Keep a shallow clone of a table before risking its data."),
        _switch("--check-order", help="Put columns in the spec's order."),
    ),
    "apply": (
        "Run a saved plan, or plan now and ask.",
        _PLAN,
        *_WORKSPACE,
        _SELECT,
        _switch("-y", "--yes", help="Give consent here, and be asked nothing."),
        _flag(
            "--allow-destructive",
            action="append",
            default=[],
            metavar="[=STEP:KEY]",
            help="Allow all destructive changes or, after `=`, only the ones named.",
        ),
        # The line that a failed run prints to finish the job ends with this.
        _flag("--from", choices=("tables",), help=SUPPRESS),
    ),
    "drift": ("Exit with 2 if apply would change anything.", *_WORKSPACE, _SELECT, *_RENDERING),
    "show": (
        "Show a saved plan, offline.",
        _flag("plan", type=Path, help="The plan file."),
        _RENDERING[0],
        _flag("-o", "--output", type=Path, metavar="FILE", help="Write it here."),
    ),
    "ui": (
        "Serve a plan as a read-only page on localhost.",
        _PLAN,
        *_WORKSPACE,
        _SELECT,
        _flag("--port", type=int, default=0, help="By default, a free one."),
        _either("--open", True, "Open it in a browser, when run at a terminal."),
    ),
    "import": (
        "Write specs for what a schema already holds.",
        _flag("schema", help="As catalog.schema."),
        *_WORKSPACE,
        _flag("-o", "--output", type=Path, metavar="DIR", help="The folder for the specs."),
        _flag(
            "-f",
            "--format",
            choices=("yaml", "sql"),
            default="yaml",
            help="With sql, what SQL cannot say is still YAML.",
        ),
    ),
    "adopt": (
        "Edit YAML specs to say what is live. No table is touched.",
        _flag("names", nargs="*", help="Only these specs, as trips or 'fleet.*'."),
        *_WORKSPACE,
        _SELECT,
        _switch("--dry-run", help="Write nothing."),
        _switch("--diff", help="Show each edit."),
    ),
    "list": ("Say whether each spec's object exists.", *_WORKSPACE, _SELECT, _JSON),
    "access": (
        "Show who may see a table, and through what.",
        _flag("table", help="As catalog.schema.table; it may hold ${variables}."),
        *_WORKSPACE,
        _JSON,
    ),
    "doctor": ("Check the setup. It changes nothing and starts no warehouse.", *_WORKSPACE, _JSON),
    "verify": (
        "Try what lely assumes of Databricks, in a scratch schema that it then drops.",
        _flag("--schema", required=True, help="A new catalog.schema, or a catalog to make one in."),
        *_WORKSPACE,
        _flag("--principal", default="account users", help="Who gets the trial grants."),
        _either("--slow", False, "Also make a materialized view, which takes minutes."),
        _either("--undrop", True, "Also try UNDROP."),
        _switch("--keep", help="Leave the scratch schema in place."),
        _JSON,
    ),
    "force-unlock": ("Release the lock that a dead run left behind.", *_WORKSPACE),
    "schema": (
        "Print a JSON Schema for editors.",
        _flag("kind", nargs="?", choices=("spec", "project"), default="spec", help="Of what."),
        _CONFIG,
    ),
    "version": ("Print the version.",),
}


def build() -> ArgumentParser:
    parser = ArgumentParser(
        "lely stevin",
        description="Plans and applies Unity Catalog tables from specs.",
        epilog=_CODES,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"lely stevin {__version__}")
    verbs = parser.add_subparsers(required=True, metavar="COMMAND", dest="verb")
    for verb, (about, *flags) in _COMMANDS.items():
        command = verbs.add_parser(verb, help=about, description=about, allow_abbrev=False)
        for names, settings in flags:
            command.add_argument(*names, **settings)
    return parser
