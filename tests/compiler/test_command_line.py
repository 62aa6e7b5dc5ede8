"""What every program's command line has in common."""

import json
import shutil

import pytest

from lelyc.commands import LELY

COMPLETE = """
eval "$(lelyc completion bash)"
COMP_LINE=$1 COMP_POINT=${#1} COMP_TYPE=9
function=$(complete -p "${1%% *}" | sed 's/.*-F \\([^ ]*\\).*/\\1/')
$function "${1%% *}" 2>/dev/null
printf '%s\\n' "${COMPREPLY[@]}"
"""


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("lelyc co", ["compile", "completion"]),
        ("lelyc plan --det", ["--detailed-exitcode"]),
        ("lely apply --allow", ["--allow-destructive"]),
        ("lely show x -f m", ["md"]),
        ("lely stevin dr", ["drift"]),
        ("lely stevin plan --cl", ["--clone"]),
    ],
)
def test_bash_completes_verbs_flags_and_choices(project, typed, offered):
    assert project.run("bash", "-c", COMPLETE, "bash", typed).out.split() == offered


@pytest.mark.parametrize("program", ["lely", "lelyc", "lely-exec"])
def test_without_a_verb_the_verbs_are_listed(project, program):
    assert "verify " in project.run(program, code=2).err
    assert 'did you mean "verify"?' in project.run(program, "verfy", code=2).err


def test_every_verb_has_help(project):
    for verb in LELY.verbs:
        assert f"usage: lely {verb}" in project.run("lely", verb, "--help").out


def test_a_plan_file_settles_its_variables(project):
    project.config("vars: {a: b}\nsteps: [{uses: command, with: {apply: [echo]}}]")
    project.plan()
    ran = project.run("lely", "apply", "plan.lp", "--yes", "--var", "a=c", "-f", "json", code=2)
    assert "has settled --var" in ran.json["message"]


def test_a_result_is_shown_however_a_tool_has_saved_it_again(project):
    project.config("steps: [{uses: command, with: {apply: [echo]}}]")
    result = project.apply("-f", "json").json
    again = json.dumps(dict(reversed(result.items())), indent=8).replace("\n", "\r\n")
    (project.root / "result.json").write_text(again, "utf-8-sig")
    assert project.run("lelyc", "show", "result.json", "-f", "json").json == result


def test_only_a_mistyped_run_voids_the_result_file(project):
    project.config("steps: [{uses: command, with: {apply: [echo]}}]")
    project.apply("-o", "result.json")

    def outcome_after(*mistyped):
        project.run(*mistyped, "-o", "result.json", code=2)
        return json.loads((project.root / "result.json").read_text())["outcome"]

    assert outcome_after("lelyc", "ui") == outcome_after("lely", "plan") == "done"
    assert outcome_after("lely-exec", "apply") == "refused"


def test_a_target_is_held_to_the_rule_for_names(project):
    project.config("steps: [{uses: command, with: {apply: [echo]}}]")
    assert "cannot be the name" in project.run("lely", "apply", "-t", "a/b", code=2).err


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("lelyc -t dev plan", "flags go after the command"),
        ("lely stevin -t dev plan", "flags go after the command: lely stevin COMMAND -t"),
        ("lelyc apply", "which `lely-exec` runs"),
        ("lelyc plan --taget dev", 'did you mean "--target"?'),
        ("lely-exec destroy d.lp --allow-destructive", "there is no flag --allow-destructive;"),
        ("lely-exec apply --allow-destructive a:b plan.lp", "write --allow-destructive=STEP:KEY"),
        ("lely apply dev", "for a target, write -t dev"),
        ("lely stevin plan --parallel 129", "from 1 to 128"),
    ],
)
def test_a_slip_is_named_for_what_it_is(project, typed, said):
    assert said in project.run(*typed.split(), code=2).err


def test_names_may_stand_around_a_flag_or_after_two_dashes():
    assert LELY.parse(["stevin", "adopt", "a", "--dry-run", "b"]).names == ["a", "b"]
    assert LELY.parse(["ui", "--no-open", "--", "--odd"]).file.name == "--odd"


def test_the_resume_line_works_after_two_dashes(project):
    project.config("steps: [{name: a, uses: command, with: {apply: [cat, ../needed]}}]")
    project.plan()
    failed = project.run("lely", "apply", "-y", "-f", "json", "--", "plan.lp", code=1)
    (project.root.parent / "needed").touch()
    project.run(*failed.json["resume"].split())
