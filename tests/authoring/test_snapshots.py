"""The pytest plugin, used as a project's own tests would use it."""

import difflib
import shutil

import pytest

from harness import REPOSITORY
from lelyc.testing.snapshots import plan_text, project_text

DEMO = REPOSITORY / "compiler/lelyc/demo/project"

YAML = """
targets: {prod: {host: "https://prod.example.com"}}
steps:
  - name: app
    uses: bundle
    with:
      vars: {runs: 2, tags: {b: "2", a: "1"}}
      secret_vars: {word: $<env.WORD>}
  - name: tell
    uses: command
    with:
      env: {B: b, A: $<steps.app.name>}
      plan: [sh, -c, 'echo "{\\"notes\\": \\"in $PWD\\"}"']
      apply: [echo, $<steps.app.target>]
"""
TOML = """
[tool.lely]
targets.prod.host = "https://prod.example.com"
[[tool.lely.steps]]
uses = "bundle"
name = "app"
with.secret_vars.word = "${env.WORD}"
with.vars = {tags = {a = "1", b = "2"}, runs = 2}
[[tool.lely.steps]]
name = "tell"
uses = "command"
[tool.lely.steps.with]
apply = ["echo", "${steps.app.target}"]
plan = ["sh", "-c", 'echo "{\\"notes\\": \\"in $PWD\\"}"']
env = {A = "${steps.app.name}", B = "b"}
"""
BUNDLE = """
bundle: {name: shop}
variables: {runs: {}, word: {}, tags: {type: complex}}
targets: {prod: {workspace: {host: "https://prod.example.com"}}}
resources:
  jobs:
    load:
      max_concurrent_runs: ${var.runs}
      description: ${var.word}
      tags: ${var.tags}
"""


@pytest.fixture
def texts(project, lely):
    project.write("databricks.yml", BUNDLE)
    project.config(YAML)

    def take():
        compiled = project_text(lely.compile("prod", config=project.root))
        return compiled + plan_text(lely.plan("prod", config=project.root))

    return take


def test_the_demo_project(lely, lely_snapshot, tmp_path):
    config = shutil.copytree(DEMO, tmp_path / "demo")
    assert lely.compile("prod", config=config, vars={"model": 15}) == lely_snapshot
    assert lely.plan("prod", config=config, given={"model": {"version": 99}}) == lely_snapshot


def test_a_snapshot_is_the_same_across_comments_folders_formats_and_secrets(
    project, texts, monkeypatch
):
    first = texts()
    assert "description: ***" in first
    assert "in <project>" in first
    project.config("# a comment\n\n" + YAML.replace("\n", "\n\n"))
    project.write("databricks.yml", "# another\n" + BUNDLE)
    assert texts() == first
    monkeypatch.setenv("WORD", "the-real-one")
    monkeypatch.setenv("BUNDLE_VAR_word", "from-the-shell")
    project.root = project.root.rename(project.home / "elsewhere")
    (project.root / "lely.yml").unlink()
    project.write("pyproject.toml", TOML)
    assert texts() == first


def test_a_changed_config_gives_a_diff_that_reads_like_the_change(project, texts):
    first = texts().splitlines()
    project.edit("lely.yml", "runs: 2", "runs: 5")
    diff = [row for row in difflib.ndiff(first, texts().splitlines()) if row[0] in "+-"]
    assert [" ".join(row.split()) for row in diff] == [
        "- runs: '2'",
        "+ runs: '5'",
        "- max_concurrent_runs: 2",
        "+ max_concurrent_runs: 5",
    ]


def test_a_mistake_or_a_step_that_needs_the_sdk_fails_the_test_in_words(project, lely):
    project.config("steps: [{uses: bundel}]")
    with pytest.raises(AssertionError, match='did you mean "bundle"'):
        lely.compile("dev", config=project.root)
    step = "import lely.step\nclass S(lely.step.Step): plan = apply = lambda s, ctx: ctx.workspace"
    project.write("s.py", step)
    project.config("steps: [{name: s, uses: ./s.py:S}]")
    with pytest.raises(AssertionError, match="pass this step's outputs in `given`"):
        lely.plan("dev", config=project.root)
