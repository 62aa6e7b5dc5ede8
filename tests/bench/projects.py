"""Generated projects that lely and its peer both accept, and a CLI with canned answers."""

import json
import subprocess
from pathlib import Path

USER = "jane@example.com"

# A shell script, so that the CLI's own time is as near nothing as it can be.
CLI = """#!/bin/sh
case "$1 $2" in
  --version*) echo "Databricks CLI v1.13.0" ;;
  "auth describe") echo '{"status": "success", "username": "%(user)s"}' ;;
  "current-user me") echo '{"userName": "%(user)s"}' ;;
  "api post") case "$3" in */import) printf %%s "$5" > "$BENCH_LOCK" ;; esac ;;
  "api get") cat "$BENCH_LOCK" || { echo "Error: Path doesn't exist." >&2; exit 1; } ;;
  bundle*)
    [ -z "$BENCH_DELAY" ] || sleep "$BENCH_DELAY"
    case "$2" in summary | plan) cat "answers/$2.json" ;; deploy) cat > /dev/null ;; esac ;;
  *) echo "the benchmark's CLI has no answer to: $*" >&2; exit 1 ;;
esac
"""

STEP = """
from dataclasses import dataclass
from lely.model import Change, Item, Output, Overview, StepPlan
from lely.step import Step

class Pass(Step):
    "Hands its value on."

    @dataclass(frozen=True)
    class Options:
        value: str
        size: int = 0

    outputs = (Output("value"),)

    def plan(self, ctx):
        change = Change(ctx.name, "update", f"sets {ctx.name}")
        return StepPlan((change,), {"value": ctx.options.value})

    def apply(self, ctx, plan):
        return plan.outputs

    def overview(self, ctx):
        return Overview((Item("thing", ctx.name, ctx.name, True),))

if __name__ == "__main__":
    Pass.main()
"""


def write_cli(folder: Path):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "databricks").write_text(CLI % {"user": USER})
    (folder / "databricks").chmod(0o755)


def steps(root: Path, count: int):
    """A chain of steps, each taking the output of the one above."""
    root.mkdir(parents=True)
    (root / "step.py").write_text(STEP)
    rows = ["steps:"]
    for n in range(count):
        value = f"${{steps.s{n - 1}.value}}" if n else "start"
        rows += [f"  - name: s{n}", "    uses: ./step.py:Pass", "    with:"]
        rows += [f"      value: {value}", f"      size: {n}"]
    (root / "lely.yml").write_text("\n".join(rows) + "\n")
    _commit(root)


def plugins(root: Path, count: int):
    """Steps that each have a class of their own, whose plan has `size` changes."""
    root.mkdir(parents=True)
    many = 'StepPlan([Change(f"k{n}", "update", "sets it") for n in range(ctx.options.size)],'
    rows = ["steps:"]
    for n in range(count):
        (root / f"step{n}.py").write_text(STEP.replace("StepPlan((change,),", many))
        rows += [f"  - {{name: s{n}, uses: ./step{n}.py:Pass, with: {{value: v}}}}"]
    (root / "lely.yml").write_text("\n".join(rows) + "\n")
    _commit(root)


def bundles(root: Path, count: int, jobs: int, name: str = "b"):
    """Bundles in which every job has one changed field."""
    rows = ["steps:"]
    for n in range(count):
        _bundle(root / f"{name}{n}", jobs)
        rows += [f"  - name: b{n}", "    uses: bundle", f"    with: {{path: {name}{n}}}"]
    (root / "lely.yml").write_text("\n".join(rows) + "\n")
    _commit(root)


def _bundle(folder: Path, jobs: int):
    (folder / "answers").mkdir(parents=True)
    root = f"/Workspace/Users/{USER}/.bundle/{folder.name}/dev"
    rows = [f"bundle: {{name: {folder.name}}}", "targets: {dev: {}}", "resources:", "  jobs:"]
    resources, entries = {}, {}
    for n in range(jobs):
        task = {"task_key": "t", "notebook_task": {"notebook_path": f"/Shared/n{n}"}}
        job = {"name": f"job {n}", "max_concurrent_runs": 2, "tasks": [task]}
        rows += [f"    j{n}:", f"      name: job {n}", "      max_concurrent_runs: 2"]
        rows += ["      tasks:", "        - task_key: t", "          notebook_task:"]
        rows += [f"            notebook_path: /Shared/n{n}"]
        resources[f"j{n}"] = job | {"id": str(1000 + n), "url": f"https://example.com/jobs/{n}"}
        entries[f"resources.jobs.j{n}"] = {
            "action": "update",
            "new_state": {"value": job},
            "remote_state": job | {"max_concurrent_runs": 1, "job_id": 1000 + n},
            "changes": {
                "max_concurrent_runs": {"action": "update", "old": 1, "new": 2, "remote": 1},
                "timeout_seconds": {"action": "skip", "reason": "empty", "remote": 0},
            },
        }
    summary = {
        "bundle": {"name": folder.name, "target": "dev"},
        "workspace": {
            "root_path": root,
            "artifact_path": f"{root}/artifacts",
            "current_user": {"userName": USER},
        },
        "resources": {"jobs": resources},
    }
    plan = {"plan_version": 2, "cli_version": "1.13.0", "lineage": "l", "serial": 1}
    (folder / "databricks.yml").write_text("\n".join(rows) + "\n")
    (folder / "answers/summary.json").write_text(json.dumps(summary, indent=2))
    (folder / "answers/plan.json").write_text(json.dumps(plan | {"plan": entries}, indent=2))


def _commit(root: Path):
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for args in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "project"]):
        subprocess.run([*git, *args], cwd=root, check=True)
