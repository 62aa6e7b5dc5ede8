import pytest

from lely.errors import LelyError
from lely.model import Change, Output, Secret, StepPlan
from lely.program import LastLine
from lely.step import Program
from lely.testing import check_apply, check_plan, context


def program(**members):
    return type("Tool", (Program,), members), context(Program.Options(), name="tool")


def test_the_plan_is_one_run_keyed_by_the_steps_name():
    env = {"MODE": "full", "KEY": Secret("not-shown")}
    (change,) = check_plan(*program(command=["dbt", "run"], destructive=True, env=env)).changes
    assert (change.key, change.action, change.summary) == ("tool", "run", "runs dbt run")
    assert change.destructive
    assert change.detail == ("with KEY set", "with MODE set")


def test_outputs_are_the_last_line_as_it_was_printed():
    script = 'echo noise; printf \'{"got": "%s %s %s"}\\r\\n\\n\' "$KEY" $LELY_STEP "$0"'
    plugin, ctx = program(
        command=lambda self, ctx: ["sh", "-c", script, ctx.target],
        env=lambda self, ctx: {"KEY": Secret("kept-whole")},
        outputs=(Output("got", "run"),),
    )
    assert check_apply(plugin, ctx) == {"got": "kept-whole tool dev"}


@pytest.mark.parametrize("size", [1, 3, 100])
def test_the_last_line_does_not_depend_on_how_it_was_read(size):
    last, data = LastLine(), b'first\nsecond\n{"a": 1}\n \n'
    for start in range(0, len(data), size):
        last.feed(data[start : start + size])
    assert last.text == b'{"a": 1}'


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({}, "Tool.command must be a list"),
        ({"command": "dbt run"}, "Tool.command must be a list"),
        ({"command": ["echo", Secret("in-the-open")]}, "a secret is in the arguments"),
        ({"command": ["echo"], "env": ["A"]}, "Tool.env must be a mapping"),
        ({"command": ["false"]}, "exited with 1"),
        ({"command": ["echo", "[]"], "outputs": (Output("a", "run"),)}, "must be a JSON object"),
    ],
)
def test_a_program_that_cannot_work_says_why(members, message):
    with pytest.raises(LelyError, match=message):
        check_apply(*program(**members))


def test_only_the_command_that_was_planned_runs(tmp_path):
    names = iter("ab")
    with pytest.raises(LelyError, match="has changed since it was planned"):
        check_apply(*program(command=lambda self, ctx: ["touch", tmp_path / next(names)]))
    assert not list(tmp_path.iterdir())


def test_lely_checks_holds_and_skips_a_program(project):
    project.write(
        "tool.py", "import lely.step\nclass Tool(lely.step.Program): command = ['./tool.sh']"
    )
    project.config("steps: [{name: tool, uses: ./tool.py:Tool}]")
    assert "there is no program ./tool.sh" in project.run("lelyc", "check", code=1).err
    project.script("tool.sh", "true")
    assert "a run leaves nothing to destroy" in project.destroy().out
    project.plan()
    project.script("tool.sh", "false")
    assert "tool.sh" in project.execute(code=2).err


def test_a_plan_of_its_own_still_shows_and_holds_the_command(project):
    project.write(
        "tool.py",
        """
        import pathlib
        from lely.model import Change, StepPlan
        from lely.step import Program

        class Tool(Program):
            def command(self, ctx):
                return ["touch", ctx.env["NAME"]]

            def plan(self, ctx):
                due = not pathlib.Path("reviewed").exists()
                return StepPlan([Change("file", "create", "a file")] * due)
        """,
    )
    project.config("steps: [{name: tool, uses: ./tool.py:Tool}]")

    assert "runs touch reviewed" in project.plan(env={"NAME": "reviewed"}).out
    assert "not what was reviewed" in project.execute(env={"NAME": "other"}, code=2).err
    assert not (project.root / "other").exists()
    project.execute(env={"NAME": "reviewed"})
    assert "nothing to do" in project.plan(env={"NAME": "reviewed"}).out


def test_the_command_is_added_once_and_only_to_a_plan_that_will_run():
    def planned(plan):
        members = {"command": lambda self, ctx: ["true"], "destructive": True, "plan": plan}
        return [(c.key, c.destructive) for c in check_plan(*program(**members)).changes]

    own = Change("a", "run", "runs true")
    assert planned(lambda self, ctx: Program.plan(self, ctx)) == [("tool", True)]
    assert planned(lambda self, ctx: StepPlan([own])) == [("a", False), ("tool.command", True)]
    assert planned(lambda self, ctx: StepPlan([own], waiting="later")) == [("a", False)]
