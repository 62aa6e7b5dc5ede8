"""The verbs and flags of `lelyc`, which never changes a workspace, and of `lely`."""

from argparse import BooleanOptionalAction
from pathlib import Path

from lely.cli import flags
from lely.cli.flags import DESTROY, FORMAT, JOBS, OUTPUT, PLAN, PROFILE, SAVE
from lely.cli.parsing import Flag, Program, Verb, switch
from lelyc.tables.commands.verbs import STEVIN

_TARGET = flags.TARGET.but(required=True)
_ANY_TARGET = flags.TARGET.but(help="Only this target.")
_CONFIG = Flag(
    "-c",
    "--config",
    type=Path,
    metavar="FILE",
    help="lely.yml, or a pyproject.toml with [tool.lely]. Found from here up when not given.",
)
_VAR = Flag(
    "--var",
    action="append",
    default=[],
    metavar="NAME=VALUE",
    help="Give one of the config's variables a value. May be repeated.",
)
_ONLY = Flag(
    "--only",
    action="append",
    default=[],
    metavar="STEP",
    help="Destroy this step alone. May be repeated.",
)
_CI = (
    switch("--ci", help="Report to the CI host this runs on: GitHub, Azure DevOps or GitLab."),
    switch("--github", help="Report to GitHub Actions: pull request, summary and annotations."),
)
_REVIEW = (FORMAT.but(choices=(*flags.FORMATS, "md")), *_CI)
_SAVED = Flag("file", type=Path, metavar="FILE", help="A plan or a result, from -o.")
_FOLDER = Flag("folder", type=Path, nargs="?", metavar="FOLDER")

_COMPILING = {
    "check": Verb(
        "Check the config offline, and print what each step takes and gives.",
        (_ANY_TARGET, _CONFIG, _VAR, FORMAT, *_CI),
    ),
    "compile": Verb(
        "Print the project as compiled for a target, as JSON. Offline.", (_TARGET, _CONFIG, _VAR)
    ),
    "plan": Verb(
        "Plan every step and show what would change. Changes nothing.",
        (
            *(_TARGET, SAVE, DESTROY, _ONLY, _CONFIG, _VAR, PROFILE, JOBS, *_REVIEW),
            Flag("--sign", type=Path, metavar="KEY", help="Sign the saved plan with this SSH key."),
            switch("--detailed-exitcode", help="Exit with 3 if there are changes."),
            Flag(
                "--since",
                metavar="REF",
                help="Name the steps removed since this git ref. In CI, the pull request's base.",
            ),
        ),
    ),
    "show": Verb(
        "Show a saved plan or result. Offline; it runs none of the project's code.",
        (_SAVED, *_REVIEW),
    ),
    "ui": Verb(
        "Make a page of a saved plan or result. Offline; it runs none of the project's code.",
        (
            _SAVED,
            OUTPUT.but(help="Where to write it, or -. Beside the plan or result by default."),
            Flag(
                "--open",
                action=BooleanOptionalAction,
                help="Open it in a browser. At a terminal by default.",
            ),
        ),
    ),
    "verify": Verb(
        "Prove that a plan is what this checkout compiles to. Offline.", (PLAN, _CONFIG, FORMAT)
    ),
    "doctor": Verb(
        "Report whether the tools are there, and which workspace lely reaches.",
        (_ANY_TARGET, _CONFIG, PROFILE),
    ),
    "steps": Verb(
        "List the installed plugins and the project's own: options, outputs, what each can do.",
        (_CONFIG,),
    ),
    "schema": Verb(
        "Print a JSON Schema of the config, built from the plugins, for editors.",
        (OUTPUT.but(help="Write it here."), _CONFIG),
    ),
    "init": Verb(
        "Write a lely.yml for the bundle in a folder, or those below it. Overwrites nothing.",
        (_FOLDER.but(default=Path(), help="Where to write it."),),
    ),
    "completion": Verb(
        "Print the code that gives a shell completion for lely and lelyc.",
        (Flag("shell", choices=("bash", "zsh", "fish"), help="The shell."),),
    ),
}

_PLAN_OR_CONFIG = (
    PLAN.but(nargs="?", help="A reviewed plan. Without one, the config is planned for -t."),
    *flags.PLAN_FILE,
    _CONFIG,
    _VAR,
)
_RUNNING = {
    "apply": flags.VERBS["apply"].plus(*_PLAN_OR_CONFIG, *_REVIEW),
    "destroy": flags.VERBS["destroy"].plus(*_PLAN_OR_CONFIG, *_REVIEW, _ONLY),
    "status": flags.VERBS["status"].plus(*_PLAN_OR_CONFIG, *_REVIEW),
    "unlock": flags.VERBS["unlock"].plus(*_PLAN_OR_CONFIG, FORMAT),
}

LELYC = Program(
    "lelyc",
    "Compiles a lely config, checks it offline and writes a plan, which `lely-exec` runs.",
    _COMPILING,
)
LELY = Program(
    "lely",
    "One reviewed plan for a whole Databricks deploy.",
    {
        "validate": Verb("The same as check.", _COMPILING["check"].flags),
        **_COMPILING,
        **_RUNNING,
        "demo": Verb(
            "Take an example project through a whole deploy, on a simulated workspace.",
            (_FOLDER.but(default=Path("lely-demo"), help="Where to write the example."),),
        ),
        "stevin": STEVIN,
    },
    {**flags.DEFAULTS, "ci": False, "github": False},
)
