import json
import shlex

import pytest

from harness import changes_of, wait_for


def with_plan(project, printed, *, apply="true", outputs="[]"):
    text = printed if isinstance(printed, str) else json.dumps(printed)
    project.script("plan.sh", f"echo progress >&2; echo {shlex.quote(text)}")
    project.script("apply.sh", apply)
    project.config(f"""
        steps:
          - name: seed
            uses: command
            with: {{plan: [./plan.sh], apply: [./apply.sh], outputs: {outputs}}}
    """)


def test_a_command_gets_its_arguments_as_text_and_its_environment(project):
    project.script("ops/show.sh", 'printf "[%s]" "$@" "$PWD" "$LELY_TARGET" "$LELY_STEP" "$A" "$B"')
    project.config("""
        vars: {word: }
        steps:
          - name: show
            uses: command
            with: {apply: [./ops/show.sh, $<var.word>, ""], env: {A: 010}}
    """)
    ran = project.apply("--var", "word=$(id); *", env={"B": "inherited"}, cwd=project.root / "ops")
    assert f"show │ [$(id); *][][{project.root}][dev][show][010][inherited]" in ran.err
    assert "with A=010" in ran.out


def test_output_is_shown_before_the_program_ends(project):
    project.script("slow.sh", 'echo early; while [ ! -e "$WORLD/go" ]; do sleep 0.05; done')
    project.config("steps: [{uses: command, with: {apply: [./slow.sh]}}]")
    log = project.home / "log"
    with log.open("w") as file:
        process = project.start("lely", "apply", "-t", "dev", "--yes", stderr=file)
    wait_for(lambda: "command │ early" in log.read_text())
    (project.world / "go").touch()
    project.finish(process)


def test_slow_planning_shows_progress(project):
    project.script("slow.sh", 'while [ ! -e "$WORLD/go" ]; do sleep 0.05; done; echo {}')
    project.config("steps: [{name: seed, uses: command, with: {plan: [./slow.sh], apply: [echo]}}]")
    log = project.home / "log"
    with log.open("w") as file:
        process = project.start("lelyc", "plan", "-t", "dev", stderr=file)
    wait_for(lambda: "planning seed …" in log.read_text())
    (project.world / "go").touch()
    project.finish(process)


def test_a_failure_quotes_both_streams(project):
    project.script("fail.sh", "echo to-out; echo to-err >&2; exit 7")
    project.config("steps: [{uses: command, with: {apply: [./fail.sh]}}]")
    message = project.apply("-f", "json", code=1).json["message"]
    assert message.endswith("the apply command (./fail.sh) exited with 7:\nto-out\nto-err")


def test_the_plan_command_says_what_changes_and_apply_is_handed_that(project):
    printed = {
        "changes": [{"key": "t", "action": "update", "detail": "3 rows"}],
        "outputs": {"count": 3, "name": "old"},
        "payload": {"rows": [1]},
    }
    apply = (
        'cp "$LELY_PLAN" "$WORLD/handed"; printf "count= 3\\r\\n\\nname=a=b\\n" > "$LELY_OUTPUTS"'
    )
    with_plan(project, printed, apply=apply, outputs="[count, name]")
    shown = project.plan().out
    assert "can start ./plan.sh" in shown
    assert "can start ./apply.sh" in shown

    (step,) = project.execute("-f", "json").json["steps"]
    assert step["outputs"] == {"count": 3, "name": "a=b"}
    handed = json.loads((project.world / "handed").read_text())
    assert handed["payload"] == {"rows": [1]}
    assert handed["changes"][0]["detail"] == ["3 rows"]


def test_a_plan_without_changes_runs_nothing(project):
    with_plan(project, {"outputs": {"n": 1}}, apply="exit 1", outputs="[n]")
    assert project.apply("-f", "json").json["ran"] == []


def test_a_listed_output_that_the_plan_leaves_out_adds_a_run(project):
    with_plan(project, {}, outputs="[n]")
    assert changes_of(project.planned()["seed"])["seed"]["action"] == "run"
    assert 'gave no "n"' in project.apply(code=1).err


@pytest.mark.parametrize(
    ("printed", "message"),
    [
        ("hello", "whole stdout must be one JSON object"),
        ({"change": []}, "unknown field `change`"),
        ({"changes": [{"key": "a", "action": "drop"}]}, "Invalid enum value 'drop'"),
        ({"changes": [{"key": "a", "action": "run"}] * 2}, 'two changes with the key "a"'),
        ({"outputs": {"n": 1}}, "`outputs:` does not list"),
    ],
)
def test_a_plan_command_is_read_strictly(project, printed, message):
    with_plan(project, printed)
    assert message in project.plan(code=1).err


def test_a_step_that_still_says_it_is_waiting_is_refused(project):
    with_plan(project, {"waiting": "the schema is not there"}, apply="exit 1")
    assert "⏸ waiting: the schema is not there" in project.plan().out
    assert "the schema is not there" in project.apply(code=2).err


def test_a_destroy_command_is_shown_in_full_and_its_absence_is_said(project):
    project.config("""
        steps:
          - {name: a, uses: command, with: {apply: [echo], destroy: [touch, was here]}}
          - {name: b, uses: command, with: {apply: [echo]}}
    """)
    shown = project.destroy().out
    assert "▶ runs touch 'was here'  destructive" in shown
    assert "skipped: it has no destroy command" in shown
    assert (project.root / "was here").exists()


def test_independent_steps_are_planned_at_the_same_time(project):
    # Each plan command ends only once all three have begun.
    project.script(
        "meet.sh",
        """
        touch "$WORLD/$LELY_STEP"
        while [ "$(ls "$WORLD" | wc -l)" -lt 3 ]; do sleep 0.02; done
        echo '{"outputs": {"n": 1}}'
        """,
    )
    step = "uses: command, with: {outputs: [n], plan: [./meet.sh], apply: [echo"
    project.config(f"""
        steps:
          - {{name: a, {step}]}}}}
          - {{name: after-a, {step}, $<steps.a.n>]}}}}
          - {{name: b, {step}]}}}}
          - {{name: c, {step}]}}}}
    """)
    assert project.planned() == project.planned("--jobs", "1")


def test_of_two_failing_steps_the_first_in_the_list_is_reported(project):
    project.config("""
        steps:
          - {name: a, uses: command, with: {plan: [sh, -c, "sleep 0.3; exit 1"], apply: [echo]}}
          - {name: b, uses: command, with: {plan: ["false"], apply: [echo]}}
    """)
    assert 'error: step "a"' in project.plan(code=1).err
