"""`lely demo`: the real commands on an example project, against a simulated workspace."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from lelyc import standin

_PROJECT = Path(__file__).with_name("project")
_MAINS = {
    "lely": "lelyc.front import main",
    "lelyc": "lelyc.front import compiler_main as main",
    "lely-exec": "lely.cli import main",
}
# The demo's programs get these and nothing else, so no credential of the user's can reach them.
_KEPT = ("LANG", "LC_ALL", "LC_CTYPE", "TERM", "NO_COLOR", "TMPDIR", "PYTHONPATH")

_TOUR = (
    ("Check the config. This needs no workspace.", "lelyc check"),
    ("Plan the first deploy. The last step waits for the job's id.", "lelyc plan -t dev"),
    ("Apply it. The waiting step is planned when its turn comes.", "lely apply -t dev --yes"),
    (
        "Change the model, and save the plan for review.",
        "lelyc plan -t dev --var model=15 -o plan.lp",
    ),
    ("Run what was reviewed, as a CI runner would.", "lely-exec apply plan.lp --yes"),
    ("See what is deployed.", "lely status -t dev"),
    ("Take it all down.", "lely destroy -t dev --yes"),
)


def run(folder: Path) -> int:
    try:
        folder = _unused(folder)
        shutil.copytree(
            _PROJECT, folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True
        )
    except OSError as error:
        print(f"error: cannot write the example to {folder}: {error}", file=sys.stderr)
        return 1
    _say(
        "This is a simulation. It uses no account, no Databricks CLI and none of your credentials."
    )
    _say(f"The example project is in {folder}.")
    with tempfile.TemporaryDirectory(prefix="lely-demo-") as home:
        env = {name: os.environ[name] for name in _KEPT if name in os.environ}
        env |= standin.install(Path(home, "workspace")) | {"HOME": home}
        # Inside a repository of the user's, the plan would be held to that repository.
        env["GIT_CEILING_DIRECTORIES"] = str(folder.resolve().parent)
        for about, command in _TOUR:
            _say(f"\n# {about}\n$ {command}")
            program, *args = shlex.split(command)
            start = f"from {_MAINS[program]}; main()"
            done = subprocess.run([sys.executable, "-P", "-c", start, *args], cwd=folder, env=env)
            if done.returncode:
                return done.returncode
    (folder / "plan.lp").unlink()
    _say(f"\nThat was a simulation: no workspace was touched. Start with {folder / 'lely.yml'}.")
    return 0


def _unused(folder: Path) -> Path:
    """`folder`, or a numbered one beside it: the demo overwrites nothing."""
    folder = candidate = folder if folder.name.strip(".") else folder / "lely-demo"
    number = 1
    while candidate.exists() and not (candidate.is_dir() and not any(candidate.iterdir())):
        number += 1
        candidate = Path(f"{folder}-{number}")
    return candidate


def _say(text: str) -> None:
    print(text, flush=True)
