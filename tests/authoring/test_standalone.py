"""`Step.main()`: a step as a command of its own."""

import os
from dataclasses import dataclass

import pytest

from harness import FILES_STEP
from lely.model import Change, Linked, StepPlan
from lely.step import Step

TYPED = """
from __future__ import annotations
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal
from lely.model import *
from lely.step import Step

class Typed(Step):
    "Takes one of each."

    @dataclass(frozen=True)
    class Options:
        #: What to call it,
        #: in 100% plain words.
        name: str
        count: int = 0  #: How many.
        ratio: float | None = None
        dry_run: bool = False
        mode: Literal["fast", "safe"] = "safe"
        tags: tuple[str, ...] = ()
        sizes: Mapping[str, int] = field(default_factory=dict)
        target: str = ""
        token: Secret | None = None

    outputs = (Output("url"), Output("rows", "run"))

    def plan(self, ctx):
        url = f"https://{ctx.options.token.reveal()}@h" if ctx.options.token else "none"
        return StepPlan([Change("k", "run", repr(ctx.options))], {"url": url})

    def apply(self, ctx, plan):
        if ctx.options.name == "fail":
            raise ValueError("no")
        return {"rows": 3}

if __name__ == "__main__":
    Typed.main()
"""


@pytest.fixture
def typed(project):
    project.write("ops/typed.py", TYPED)
    return lambda *args, **kwargs: project.run("python", "ops/typed.py", *args, **kwargs)


@pytest.fixture
def files(project):
    project.write("files.py", FILES_STEP + "\nif __name__ == '__main__':\n    Files.main()\n")
    return lambda verb, *args, **kwargs: project.run(
        "python", "files.py", verb, "-t", "dev", "--want", "a=one", *args, **kwargs
    )


def test_options_are_flags_read_by_their_types(typed):
    flags = "--name 010 --count 3 --ratio 1.10 --dry-run true --mode fast --tags a --tags $${b}"
    shown = typed("plan", "-t", "dev", *flags.split(), "--sizes", "x=1", "--with-target", "t").out
    assert (
        "(name='010', count=3, ratio=1.1, dry_run=True, mode='fast', tags=('a', '${b}'), "
        "sizes={'x': 1}, target='t', token=None)"
    ) in shown
    assert shown.endswith('Gives:\n  url = "none"\n  rows  (after every run)\n')


def test_the_help_has_the_comments(typed):
    shown = " ".join(typed("plan", "--help").out.split())
    assert "What to call it, in 100% plain words. (text; required)" in shown
    assert "How many. (a whole number)" in shown


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "Typed.Options needs --name"),
        ("--name a --count x", '--count (Typed.Options.count) takes a whole number, not "x"'),
        ("--name a --name b", "not 2 values"),
        ("--name a --sizes x", "takes KEY=VALUE"),
        ("--name ${steps.a.b}", "not a reference"),
        ("--name $<env.HOME>", "not a reference"),
    ],
)
def test_a_bad_flag_names_the_class_and_field(typed, flags, message):
    assert message in typed("plan", "-t", "dev", *flags.split(), code=2).err


def test_a_secret_is_in_no_plan_and_is_given_again_to_apply_it(typed, project):
    given = ("--name", "a", "--token", "flag-secret")
    planned = typed("plan", "-t", "dev", *given, "-o", "plan.lp")
    assert "url = ***" in planned.out
    assert "LELY_SECRET_TOKEN" in project.execute(code=2).err
    applied = typed("apply", "--plan-file", "plan.lp", "--yes", *given, "-f", "json")
    assert applied.json["outcome"] == "done"
    assert "Gives:\n  rows = 3\n  url = ***" in applied.err
    failed = typed(
        "apply", "-t", "dev", "--yes", "--name", "fail", "--token=flag-secret", "-f", "json", code=1
    )
    seen = (
        planned.text + applied.text + failed.text + (project.root / "plan.lp").read_text("latin-1")
    )
    assert "flag-secret" not in seen
    assert "'--token=$<env.LELY_SECRET_TOKEN>'" in failed.json["resume"]


def test_its_plan_is_an_ordinary_one_under_the_same_rules(files, project):
    project.commit()
    files("plan", "-o", "plan.lp")
    assert (
        '--want was {"a": "one"} for the plan'
        in files("apply", "--plan-file", "plan.lp", "--yes", "--want", "b=two", code=2).err
    )
    files("apply", "--plan-file", "plan.lp", code=2)
    project.execute()
    assert files("status", "-f", "json").json["steps"][0]["items"][0]["deployed"]
    files("plan", "--destroy", "-o", "gone.json")
    files("destroy", "--plan-file", "gone.json", "--yes")
    assert project.ran == ["create a", "destroy a"]
    project.edit("files.py", "id-", "other-")
    assert "files.py" in project.execute(code=2).err


def test_a_plan_with_other_steps_is_refused(files, project):
    project.write(
        "lely.yml", "steps: [{name: a, uses: ./files.py:Files}, {name: b, uses: ./files.py:Files}]"
    )
    project.plan()
    assert "holds other steps" in files("apply", "--plan-file", "plan.lp", "--yes", code=2).err


def test_check_reads_only_and_live_removes_only_what_it_made(files, project):
    assert files("check").out.count("✓") == 2
    assert project.ran == []
    assert "--live applies files to target dev (no workspace)" in files("check", "--live").err
    assert project.ran == ["create a", "destroy a"]
    files("apply", "--yes")
    assert "would destroy what is there already: a" in files("check", "--live", code=2).err
    assert (project.world / "a").exists()


def test_check_fails_a_step_that_breaks_a_rule(files, project):
    project.edit("files.py", '"count": len', '"cuont": len')
    found = files("check", "--live", "-f", "json", code=1).json
    assert "does not declare" in found["checks"][0]["problem"]
    assert project.ran == []


class Inline(Step):
    def plan(self, ctx):
        return StepPlan([Change("k", "run", f"as {ctx.name}")])

    def apply(self, ctx, plan):
        return {}


class NeedsAnother(Inline):
    @dataclass(frozen=True)
    class Options:
        bundle: Linked


def test_main_can_be_called_from_a_test(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("DATABRICKS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DATABRICKS_CONFIG_FILE", os.devnull)
    for plugin, code in ((Inline, 0), (NeedsAnother, 1)):
        with pytest.raises(SystemExit) as ended:
            plugin.main(["apply", "-t", "dev", "--yes"])
        assert ended.value.code == code
    out, err = capsys.readouterr()
    assert "▶ as inline" in out
    assert "NeedsAnother.Options.bundle takes the name of a step, which no flag can carry" in err


def test_markdown_goes_to_stdout_and_what_it_gives_to_stderr(files):
    ran = files("plan", "-f", "md")
    assert "```" in ran.out
    assert ran.err.startswith("\nGives:")


def test_live_does_not_run_a_teardown_on_what_it_did_not_make(files, project):
    project.edit("files.py", 'Change(n, "delete", n)', 'Change(n, "run", n)')
    (project.world / "a").write_text("one")
    assert "there already" in files("check", "--live", "--yes", code=2).err
    assert (project.world / "a").exists()
