"""The executor as one file, built by the command in the docs."""

import re
import shlex
import subprocess
import sys

import pytest

from harness import BIN, REPOSITORY


@pytest.mark.skipif(not (BIN / "shiv").exists(), reason="needs shiv")
def test_the_executor_as_one_file_applies_a_plan_with_nothing_installed(simulated):
    command = re.search(r"^shiv (.*)$", (REPOSITORY / "docs/ci.md").read_text(), re.MULTILINE)[1]
    file = simulated.home / "lely-exec.pyz"
    args = [str(file) if word == file.name else word for word in shlex.split(command)]
    built = subprocess.run([BIN / "shiv", *args], cwd=REPOSITORY, capture_output=True, text=True)
    assert built.returncode == 0, built.stdout + built.stderr
    assert file.stat().st_size < 2_000_000

    simulated.write(
        "databricks.yml", "bundle: {name: s}\ntargets: {dev: {}}\nresources: {jobs: {j: {}}}"
    )
    simulated.config(
        "steps: [{uses: bundle}, {name: own, uses: ./files.py:Files, with: {want: {a: b}}}]"
    )
    simulated.commit()
    digest = simulated.plan("-f", "json").json["digest"]
    # -S leaves out every installed package.
    apply = (sys.executable, "-I", "-S", file, "apply", "plan.lp", "--expect", digest, "--yes")
    assert simulated.run(*apply, "-f", "json").json["ran"] == ["bundle", "own"]
    assert (simulated.world / "a").read_text() == "b"
