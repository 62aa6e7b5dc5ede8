"""Ready, waiting and skipped; consent; failing and going on."""

import json
import re
import shlex

import pytest

TWO = """
steps:
  - {name: base, uses: ./files.py:Files, with: {want: {a: one}}}
  - {name: top, uses: ./files.py:Files, with: {want: {b: two}}}
"""
WAITING = """
steps:
  - {name: base, uses: ./files.py:Files, with: {want: {a: one}}}
  - {name: top, uses: ./files.py:Files, with: {want: {b: $<steps.base.id>}}}
  - {name: last, uses: ./files.py:Files, with: {want: {c: n$<steps.base.count>}}}
  - {name: warm, uses: command, targets: [prod], with: {apply: [echo]}}
"""


def test_a_plan_shows_ready_waiting_and_skipped_steps(project, snapshot):
    project.config(WAITING)
    assert project.run("lelyc", "plan", "-t", "dev").out == snapshot
    assert project.ran == []


def test_a_saved_plan_stops_at_a_waiting_step_and_the_next_plan_goes_on(project):
    project.config(WAITING)
    project.plan()
    result = project.execute("-f", "json", code=2).json
    assert [result[key] for key in ("ran", "refused", "not_started")] == [
        ["base"],
        ["top"],
        ["last"],
    ]
    assert result["cause"] == "waiting"
    project.plan()
    project.execute()
    assert project.ran == ["create a", "create b", "create c"]
    assert (project.world / "b").read_text() == "id-base"


def test_yes_runs_a_waiting_step_when_its_turn_comes(project):
    project.config(WAITING)
    project.apply()
    assert project.ran == ["create a", "create b", "create c"]


def test_at_a_terminal_a_waiting_step_is_shown_and_asked_about(project):
    project.config(WAITING)
    ran = project.answer("lely", "apply", "-t", "dev", typed="y\nn\n", code=2)
    assert "None to id-base" in ran.out
    assert 'Apply step "top" to target dev (no workspace)?' in ran.err
    assert project.ran == ["create a"]


def test_a_waiting_step_that_turns_out_destructive_needs_the_flag(project):
    project.config(WAITING.replace("{b: $<steps.base.id>}", "{b: $<steps.base.id>, old: null}"))
    (project.world / "old").write_text("precious")
    assert "top:old" in project.apply(code=2).err
    assert project.ran == ["create a"]


@pytest.mark.parametrize("typed", ["\n", "no\n", "yep\n", "\x04"])
def test_anything_but_yes_is_no(project, typed):
    project.config(TWO)
    project.answer("lely", "apply", "-t", "dev", typed=typed, code=2)
    assert project.ran == []


def test_without_a_terminal_or_yes_nothing_runs(project):
    project.config(TWO)
    project.plan()
    assert "--yes" in project.run("lely-exec", "apply", "plan.lp", code=2).err
    assert project.ran == []


def test_the_question_names_the_workspace_who_runs_and_who_planned(simulated):
    simulated.config(TWO)
    simulated.plan(env={"LELY_STANDIN_USER": "reader@example.com"})
    ran = simulated.answer("lely-exec", "apply", "plan.lp", typed="Y\n")
    assert "stand-in.invalid as jane@example.com; planned by reader@example.com)?" in ran.err
    assert simulated.ran == ["create a", "create b"]


def test_an_empty_plan_asks_nothing_and_approves_nothing(project):
    project.config(TWO)
    project.apply()
    project.plan()
    assert "nothing to do" in project.run("lely-exec", "apply", "plan.lp").out
    (project.world / "a").unlink()
    project.run("lely-exec", "apply", "plan.lp", code=2)
    assert not (project.world / "a").exists()


def test_a_change_that_appears_after_review_is_refused(project):
    project.config(TWO)
    project.plan()
    (project.world / "b").write_text("theirs")
    assert "b: reviewed as create, now update" in project.execute(code=2).err
    assert (project.world / "b").read_text() == "theirs"


def test_fewer_changes_than_were_reviewed_is_fine(project):
    project.config(TWO)
    project.plan()
    (project.world / "a").write_text("one")
    assert project.execute("-f", "json").json["ran"] == ["top"]


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ([], 2),
        (["--allow-destructive="], 2),
        (["--allow-destructive=top:x"], 2),
        (["--allow-destructive=base:x", "--allow-destructive=y"], 2),
        (["--allow-destructive=top:x", "--allow-destructive=y"], 0),
        (["--allow-destructive=x,top:y"], 0),
        (["--allow-destructive"], 0),
    ],
)
def test_destructive_changes_are_refused_before_anything_runs(project, flags, code):
    project.config(TWO.replace("b: two", "x: null, y: null"))
    for name in "xy":
        (project.world / name).write_text("data")
    project.plan()
    project.run("lely-exec", "apply", *flags, "plan.lp", "--yes", code=code)
    assert project.ran == ([] if code else ["create a", "delete x", "delete y"])


def test_a_refusal_gives_a_pipeline_its_cause(project):
    project.config(TWO.replace("b: two", "x: null"))
    (project.world / "x").write_text("data")
    project.plan()

    def cause(*flags):
        return project.execute("-f", "json", *flags, code=2).json["cause"]

    assert cause() == "destructive"
    assert cause("--from", "nowhere") is None
    (project.world / "a").write_text("theirs")
    assert cause("--allow-destructive") == "unusable"
    project.edit("lely.yml", "a: one", "a: other")
    assert cause() == "unusable"


def test_a_failure_stops_the_run_and_prints_the_command_that_finishes_it(project):
    project.config("""
        steps:
          - {name: notify, uses: command, with: {apply: [sh, -c, "echo run >> $WORLD/../ran.log"]}}
          - {name: base, uses: ./files.py:Files, with: {want: {a: one}}}
          - {name: top, uses: ./files.py:Files, with: {want: {b: two}}}
    """)
    (project.home / "fail-a").touch()
    project.plan()
    ran = project.execute("-o", "result.json", "--from=notify", code=1)
    result = json.loads((project.root / "result.json").read_text())
    assert [result[key] for key in ("ran", "failed", "not_started")] == [
        ["notify"],
        ["base"],
        ["top"],
    ]
    assert re.search(r"files.py:\d+: RuntimeError: cannot write a", ran.err)
    assert result["resume"] == "lely-exec apply plan.lp --yes -o result.json --from base"
    assert result["resume"] in ran.err
    assert "never started" in project.run("lelyc", "show", "result.json").out

    (project.home / "fail-a").unlink()
    project.run(*shlex.split(result["resume"]))
    assert project.ran == ["run", "create a", "create b"]


def test_resuming_goes_back_to_a_step_whose_output_only_a_run_gives(project):
    project.script("count.sh", 'echo n=3 >> "$LELY_OUTPUTS"')
    project.config("""
        steps:
          - {name: first, uses: command, with: {apply: [echo]}}
          - {name: count, uses: command, with: {apply: [./count.sh], outputs: [n]}}
          - {name: base, uses: ./files.py:Files, with: {want: {a: one}}}
          - {name: top, uses: ./files.py:Files, with: {want: {b: $<steps.count.n>}}}
    """)
    (project.home / "fail-a").touch()
    assert "lely apply -t dev --yes --from count" in project.apply(code=1).err
    (project.home / "fail-a").unlink()
    assert "waiting for count.n" in project.apply("--from", "base", code=2).err


def test_steps_passed_over_are_planned_for_what_they_give(project):
    project.config(WAITING)
    result = project.apply("--from", "last", "-f", "json").json
    assert [step["state"] for step in result["steps"]] == [
        "passed_over",
        "passed_over",
        "ran",
        "skipped",
    ]
    assert (project.world / "c").read_text() == "n1"


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["apply", "-t", "dev", "--from", "tpo"], 'did you mean "top"'),
        (["apply", "-t", ""], "-t is empty"),
        (["apply"], "name the target"),
        (["apply", "missing.lp"], "cannot read the plan"),
        (["plan", "-t", " "], "-t is empty"),
        (["plan", "-t", "dev", "-o", "lely.yml"], "would overwrite"),
    ],
)
def test_an_early_refusal_is_json_too(project, argv, message):
    project.config(TWO)
    result = project.run("lely", *argv, "-f", "json", code=2).json
    assert result["outcome"] == "refused"
    assert message in result["message"]


def test_a_target_that_no_step_runs_for_is_refused(project):
    project.config("steps: [{uses: command, targets: [prod], with: {apply: [echo]}}]")
    for verb in ("validate", "plan", "status"):
        assert "no step runs" in project.run("lely", verb, "-t", "dev", code=2).err


@pytest.mark.parametrize("name", ["plan.lp", "plan.json"])
def test_a_plan_file_is_the_same_bytes_in_any_checkout_and_applies_from_below(project, name):
    project.config(TWO)
    project.run("lelyc", "plan", "-t", "dev", "-o", name)
    first = (project.root / name).read_bytes()
    project.root = project.root.rename(project.home / "moved")
    shown = project.run("lelyc", "plan", "-t", "dev", "-o", name, "--jobs", "1").out
    assert (project.root / name).read_bytes() == first
    assert project.run("lelyc", "show", name).out == shown

    (project.root / "below").mkdir()
    project.run("lely", "apply", f"../{name}", "--yes", cwd=project.root / "below")
    assert project.ran == ["create a", "create b"]


def test_detailed_exitcode_tells_changes_from_runs(project):
    project.config(TWO + "  - {uses: command, with: {apply: [echo]}}\n")
    project.plan("--detailed-exitcode", code=3)
    project.apply()
    project.plan("--detailed-exitcode", code=0)


def test_a_lookup_that_fails_while_passed_over_does_not_move_the_resume_back(project):
    project.config("""
        steps:
          - {name: look, uses: ./once.py:Once}
          - {name: mail, uses: command, with: {apply: [echo]}}
          - {name: last, uses: command, with: {apply: [echo, $<steps.look.v>]}}
    """)
    project.write(
        "once.py",
        """
        import os
        from lely.model import *
        from lely.step import Step
        class Once(Step):
            outputs = (Output("v"),)
            plan = apply = lambda self, ctx: StepPlan(outputs={"v": os.environ["V"]})
        """,
    )
    project.plan(env={"V": "1"})
    assert project.execute("--from", "last", code=1).err.endswith("--from last\n")


def test_a_mistyped_flag_leaves_no_earlier_result_in_place(project):
    project.config(TWO)
    project.apply("-o", "result.json")
    project.apply("-o", "result.json", "--from", code=2)
    assert json.loads((project.root / "result.json").read_text())["outcome"] == "refused"
