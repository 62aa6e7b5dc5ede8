"""The workflows in docs/ are valid, and their commands take a change from review to deploy."""

import re
import shutil
import subprocess

import pytest
import yaml

from harness import BIN, REPOSITORY

WORKFLOWS = REPOSITORY / "docs/workflows"

# Gives a job the commands of the distribution it names, and no others.
PIP = f"""
case "$2" in
  "git+$LELY_SOURCE") ln -s {BIN}/lelyc {BIN}/lely-exec "$JOB_BIN" ;;
  "git+$LELY_SOURCE#subdirectory=executor") ln -s {BIN}/lely-exec "$JOB_BIN" ;;
  *) exit 1 ;;
esac
"""


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint; see .ci/browser")
def test_the_github_workflows_pass_actionlint():
    files = sorted(WORKFLOWS.glob("github/*.yml"))
    assert files
    done = subprocess.run(["actionlint", *files], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def scripts(node):
    """Each job's commands, in the order of the file."""
    if isinstance(node, dict) and ("steps" in node or "script" in node):
        steps = [step.get("run") or step.get("bash") or "" for step in node.get("steps", ())]
        yield "\n".join(steps + node.get("script", []))
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from scripts(child)


def test_the_commands_review_then_apply_the_pinned_plan(simulated, server):
    files = sorted(WORKFLOWS.glob(f"{server.name}/*.yml"), reverse=True)
    review, plan, apply = (s for file in files for s in scripts(yaml.safe_load(file.read_text())))
    project, home = simulated, simulated.home
    project.write(
        "databricks.yml", "bundle: {name: s}\ntargets: {prod: {}}\nresources: {jobs: {j: {}}}"
    )
    project.config("steps: [{uses: bundle}, {name: gone, uses: command, with: {apply: [echo]}}]")
    project.commit()
    base, origin = project.git("rev-parse", "HEAD"), project.root
    project.config("steps: [{uses: bundle}]")
    project.commit()

    def job(name, script, artifact=None, code=0, **env):
        tools, project.root = home / f"{name}-bin", home / name
        project.git("clone", "-q", origin, project.root, cwd=home)
        project.script(tools / "pip", PIP)
        project.script(tools / "curl", "")
        if artifact:
            shutil.copy(artifact, project.root)
        env |= {
            "PATH": f"{tools}:{project.standin / 'bin'}:/usr/bin:/bin",
            "JOB_BIN": str(tools),
            "LELY_SOURCE": "https://git.example.com/lely@v1",
            "GITHUB_OUTPUT": str(home / "output"),
            "PIPELINE_WORKSPACE": str(home),
        }
        return project.run("bash", "-ec", script, env=env, code=code)

    job("review", review, **server.env(base=base))
    assert 'Step "gone"' in server.texts[0]

    out = job("plan", plan).out
    out += "".join(f.read_text() for f in (home / "output", home / "plan/digest.env") if f.exists())
    (digest,) = re.findall(r"(?:digest=|DIGEST=|isOutput=true\])(sha256:\w+)", out)
    assert digest in server.texts[0]

    artifact = home / "plan/plan.lp"
    assert "not the expected plan" in job("unpinned", apply, artifact, code=2, LELY_DIGEST="").err
    assert "ran: bundle" in job("apply", apply, artifact, LELY_DIGEST=digest).out
    assert not (home / "apply-bin/lelyc").exists()
