"""Steps that a config no longer names."""

import re

import pytest

BEFORE = """
steps:
  - {name: kept, uses: command, with: {apply: [echo, kept]}}
  - {name: gone, uses: ./old.py:Step}
  - {name: old, uses: command, with: {apply: [echo, same]}}
  - {name: narrowed, uses: command, with: {apply: [echo]}}
  - {name: swapped, uses: bundle}
  - {name: elsewhere, uses: bundle, targets: [prod]}
"""
AFTER = """
steps:
  - {name: kept, uses: command, with: {apply: [echo, changed]}}
  - {name: new, uses: command, with: {apply: [echo, same]}}
  - {name: narrowed, uses: command, with: {apply: [echo]}, targets: [prod]}
  - {name: swapped, uses: command, with: {apply: [echo]}}
"""


@pytest.fixture
def changed(project):
    project.write("old.py", "import os; open(os.environ['WORLD'] + '/loaded', 'w')")
    project.config(BEFORE)
    project.commit()
    project.base = project.git("rev-parse", "HEAD")
    project.config(AFTER)
    project.commit()
    return project


def removed(ran):
    return [
        (step["name"], step["how"], step.get("now")) for step in ran.json["plan"].get("removed", ())
    ]


def test_every_step_that_left_the_target_is_named_without_running_its_code(changed):
    changed.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", changed.home / "key")
    signers = changed.home / "signers"
    signers.write_text("ci " + (changed.home / "key.pub").read_text())
    ran = changed.plan("--since", "HEAD^", "-f", "json", "--sign", changed.home / "key")
    assert removed(ran) == [
        ("gone", "removed", None),
        ("old", "renamed", "new"),
        ("narrowed", "untargeted", None),
        ("swapped", "replaced", "command"),
    ]
    assert not (changed.world / "loaded").exists()
    applied = changed.execute("--expect", ran.json["digest"], "--signers", signers)
    assert 'Step "narrowed" (command) was taken out of target dev' in applied.out


def test_in_ci_the_pull_requests_base_is_used(changed, server):
    ran = changed.plan("-f", "json", "--ci", env=server.env(base=changed.base))
    assert len(removed(ran)) == 4
    assert 'Step "old" (command) was renamed to "new"' in server.texts[0]


@pytest.mark.parametrize("server", ["gitlab"], indirect=True)
def test_a_step_added_to_the_base_meanwhile_is_not_called_removed(changed, server):
    changed.git("switch", "-qc", "ahead")
    changed.config(AFTER + "  - {name: later, uses: bundle}")
    changed.commit()
    changed.git("switch", "-q", "main")
    assert removed(changed.plan("-f", "json", env=server.env(base="ahead"))) == []
    missing = changed.plan("-f", "json", env=server.env(base="1" * 40))
    assert "base is not in this clone" in missing.err


def test_a_ref_that_is_not_there_is_an_error(changed):
    for ref in ("nowhere", "--output=x", ""):
        assert "has no commit" in changed.plan(f"--since={ref}", code=1).err
    assert not (changed.root / "plan.lp").exists()


def test_a_config_is_followed_from_toml_and_one_that_is_new_or_broken_is_said_so(project):
    project.write("readme", "")
    project.commit()
    project.write("lely.yml", "steps: [")
    project.commit()
    (project.root / "lely.yml").unlink()
    toml = project.write("pyproject.toml", "")
    toml.write_bytes(b'\xef\xbb\xbf[[tool.lely.steps]]\r\nname = "a"\r\nuses = "bundle"\r\n')
    project.commit()
    toml.unlink()
    project.config(AFTER)
    assert removed(project.plan("--since", "HEAD", "-f", "json")) == [("a", "removed", None)]
    assert "has a mistake on line" in project.plan("--since", "HEAD^", code=1).err
    assert "had no config" in project.plan("--since", "HEAD^^").err


def test_following_the_advice_destroys_the_removed_step_alone(project):
    one, two = (
        f"\n  - {{name: {n}, uses: ./files.py:Files, with: {{want: {{{n}: x}}}}}}" for n in "ab"
    )
    project.config("steps:" + one + two)
    project.commit()
    project.apply()
    project.config("steps:" + one)
    project.commit()
    advice = re.search(r"check out (\w+) and run: (.*)", project.plan("--since", "HEAD^").out)
    project.git("checkout", "-q", advice[1])
    project.run(*advice[2].split(), "--yes")
    assert [path.name for path in project.world.iterdir()] == ["a"]


def test_a_rename_is_not_advised_to_be_destroyed_and_a_targets_last_step_is_named(project):
    project.config("steps: [{name: a, uses: command, with: {apply: [echo]}}]")
    project.commit()
    project.edit("lely.yml", "name: a", "name: b")
    shown = project.plan("--since", "HEAD").out
    assert "was renamed" in shown
    assert "lely destroy" not in shown
    project.edit("lely.yml", "name: b", "name: a, targets: [prod]")
    assert "taken out of target dev" in project.plan("--since", "HEAD", code=2).err
