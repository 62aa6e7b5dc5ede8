"""A plan file is code. All of this is checked before any of the project's code loads."""

import json
import re
import shutil

import msgspec
import pytest

from lely_ir import codec

STEP = """
import os, pathlib
from lely.model import *
from lely.step import Step
pathlib.Path(os.environ["WORLD"], "loaded").touch()

class Mine(Step):
    def plan(self, ctx):
        return StepPlan([Change("k", "run", "reviewed")])
    def apply(self, ctx, plan):
        import helper
"""


@pytest.fixture
def planned(project):
    project.write("mine.py", STEP)
    project.write("helper.py", "")
    project.script("run.sh", "true")
    project.config("""
        vars: {word: hello}
        steps:
          - {name: mine, uses: ./mine.py:Mine}
          - {uses: command, with: {apply: [./run.sh, $<var.word>]}}
    """)

    def plan(*flags):
        shown = project.plan(*flags).out
        (project.world / "loaded").unlink()
        return re.search(r"Digest: (\S+)", shown)[1]

    def refused(*flags, **kwargs):
        said = project.execute(*flags, code=2, **kwargs).err
        assert not (project.world / "loaded").exists()
        return said

    project.new_plan, project.refused, project.file = plan, refused, project.root / "plan.lp"
    project.digest = plan()
    return project


def forge(path, old, new):
    """Edits a plan and gives it a digest that fits, as anyone can."""
    text = msgspec.json.encode(codec.decode_plan(path.read_bytes())).replace(old, new)
    plan = msgspec.json.decode(text, type=codec.Plan)
    path.write_bytes(codec.encode_plan(plan, as_json=False))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-9], "cut short"),
        (lambda data: data + b"\0", "damaged"),
        (lambda data: data.replace(b"hello", b"hallo"), "edited or damaged"),
        (lambda data: data.replace(codec.MAGIC + b"\1", codec.MAGIC + b"\2"), "format version 2"),
        (lambda data: b"", "it is empty"),
        (lambda data: b'{"format": 4, "steps": []}', "damaged"),
        (lambda data: b"steps: []", "not a lely plan"),
    ],
)
def test_a_damaged_plan_is_refused(planned, damage, message):
    planned.file.write_bytes(damage(planned.file.read_bytes()))
    assert message in planned.refused()


def test_a_json_plan_is_read_as_strictly_and_has_the_same_digest(planned):
    file = planned.run("lelyc", "show", "plan.lp", "-f", "json").json
    assert file["digest"] == planned.digest
    planned.file.write_text(json.dumps(file | {"extra": 1}))
    assert "unknown field `extra`" in planned.refused()
    planned.file.write_text("\ufeff" + json.dumps(file, indent=1).replace("\n", "\r\n"))
    planned.execute("--expect", planned.digest)


def test_expect_pins_the_plan_that_was_reviewed(planned):
    forge(planned.file, b"hello", b"hallo")
    for expected in (planned.digest, "", planned.digest[:12]):
        assert "not the expected plan" in planned.refused("--expect", expected)


@pytest.mark.parametrize("file", ["lely.yml", "mine.py", "helper.py", "run.sh"])
def test_what_the_compiler_read_is_held_to_the_plan_even_outside_git(planned, file):
    with (planned.root / file).open("a") as edited:
        edited.write("\n# edited\n")
    assert f"not as they were for the plan: {file}" in planned.refused()


def test_verify_catches_a_forged_plan_with_a_sound_digest(planned):
    planned.new_plan("--var", "word=other")
    assert "is what this checkout compiles to" in planned.run("lelyc", "verify", "plan.lp").out
    forge(planned.file, b'["./run.sh","other"],"at"', b'["rm","other"],"at"')
    assert 'the options of step "command"' in planned.run("lelyc", "verify", "plan.lp", code=2).err


def test_a_plan_is_held_to_its_workspace_or_to_having_none(simulated):
    simulated.config("steps: [{uses: command, with: {apply: [touch, ran]}}]")
    nowhere = {"DATABRICKS_HOST": None}
    simulated.plan()
    for env in (nowhere, {"DATABRICKS_HOST": "https://other.invalid"}):
        assert "was made for https://stand-in.invalid" in simulated.execute(env=env, code=2).err
    assert "no workspace" in simulated.plan(env=nowhere).out
    assert "was made for no workspace" in simulated.execute(code=2).err
    assert not (simulated.root / "ran").exists()


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_a_runner_can_demand_a_signature(planned):
    for name in ("ci", "stranger"):
        planned.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", planned.home / name)
        public = (planned.home / f"{name}.pub").read_text()
        (planned.home / f"{name}.signers").write_text(f'{name} namespaces="lely-plan" {public}')
    runner = {"LELY_SIGNERS": str(planned.home / "ci.signers")}
    assert "is not signed" in planned.refused(env=runner)
    assert "only a plan file" in planned.apply(env=runner, code=2).err

    planned.new_plan("--sign", planned.home / "stranger")
    own_list = ("--signers", planned.home / "stranger.signers")
    assert "not a signature by anyone" in planned.refused(*own_list, env=runner)

    planned.new_plan("--sign", planned.home / "ci")
    signed = planned.file.read_bytes()
    forge(planned.file, b"hello", b"hallo")
    assert "not a valid signature" in planned.refused(env=runner)
    planned.file.write_bytes(signed)
    assert "signed by ci" in planned.execute(env=runner).err
