"""Each distribution installs outside the checkout, from a wheel and from a git URL."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from examples import blocks
from harness import BIN, FILES_STEP, REPOSITORY
from lely_ir import __version__

UV = shutil.which("uv", path=BIN) or shutil.which("uv")
pytestmark = pytest.mark.skipif(not UV, reason="needs uv")


def call(*argv, cwd=None):
    done = subprocess.run(list(map(str, argv)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a repository, so that uncommitted work is what gets installed."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("ir", "grammar", "executor", "compiler"):
        shutil.copytree(REPOSITORY / name, folder / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(REPOSITORY / name, folder)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
    for args in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "source")):
        call(*git, *args, cwd=folder)
    return folder


def install(source, home, folder, how):
    if how == "wheel":
        # Through an sdist, as a package index would have it built.
        call(UV, "build", "-q", "-o", home / "dist", source / folder)
        (wanted,) = (home / "dist").glob("*.whl")
    else:
        wanted = f"git+file://{source}" + (f"#subdirectory={folder}" if folder else "")
    call(UV, "venv", "-q", "-p", sys.executable, home / "env")
    call(UV, "pip", "install", "-q", "-p", home / "env", wanted, cwd=home)
    return home / "env"


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_the_executor_alone_is_small_and_applies_a_plan_made_elsewhere(source, simulated, how):
    env = install(source, simulated.home, "executor", how)
    listed = json.loads(call(UV, "pip", "list", "-q", "-p", env, "--format", "json"))
    assert [package["name"] for package in listed] == ["lely-exec", "msgspec"]
    assert listed[0]["version"] == __version__
    assert sum(f.stat().st_size for f in (env / "lib").rglob("*") if f.is_file()) < 3_000_000
    assert not (env / "bin/lelyc").exists()

    simulated.write(
        "databricks.yml", "bundle: {name: s}\ntargets: {dev: {}}\nresources: {jobs: {j: {}}}"
    )
    simulated.config(
        "steps: [{uses: bundle}, {name: own, uses: ./files.py:Files, with: {want: {a: b}}}]"
    )
    simulated.plan()
    simulated.root = shutil.copytree(simulated.root, simulated.home / "runner")
    ran = simulated.run(env / "bin/lely-exec", "apply", "plan.lp", "--yes", "-f", "json")
    assert ran.json["ran"] == ["bundle", "own"]


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_the_demo_runs_from_an_install_and_leaves_the_users_things_alone(source, project, how):
    env = install(source, project.home, "", how)
    project.script("bin/databricks", 'touch "$WORLD/used"')
    mine = project.write("lely-demo/mine.txt", "mine")
    project.commit()
    project.write("lely-demo/mine.txt", "uncommitted")
    users = {
        "PATH": f"{project.root / 'bin'}:/usr/bin:/bin",
        "DATABRICKS_HOST": "https://users.invalid",
        "DATABRICKS_CONFIG_PROFILE": "theirs",
    }
    ran = project.run(env / "bin/lely", "demo", env=users)
    assert "This is a simulation" in ran.out
    assert '"14" → "15"' in ran.out
    assert "users.invalid" not in ran.text
    assert not (project.world / "used").exists()
    assert list(mine.parent.iterdir()) == [mine]
    project.run(env / "bin/lelyc", "check", cwd=project.root / "lely-demo-2")


def test_a_step_with_the_documented_header_installs_the_executor_by_itself(source, project):
    header = next(text for text in blocks("docs/steps.md", "python") if "/// script" in text)
    header = header[: header.index("from dataclasses")].replace("[sdk]", "")
    main = "\nif __name__ == '__main__':\n    Files.main()\n"
    project.write("step.py", header.replace("URL", f"file://{source}") + FILES_STEP + main)
    index = {k: v for k, v in os.environ.items() if k.startswith(("UV_", "SSL_", "HOME"))}
    argv = ("run", "-q", "-p", sys.executable, "step.py", "apply", "-t", "dev", "--want", "a=b")
    project.run(UV, *argv, "--yes", env=index | {"PATH": "/usr/bin:/bin"})
    assert project.ran == ["create a"]
