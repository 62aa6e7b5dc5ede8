"""What would stop a run halfway stops it before the first step."""

import pytest

CONFIG = """
steps:
  - {name: first, uses: ./files.py:Files, with: {want: {a: one}}}
  - {name: look, uses: ./files.py:Lookup, with: {file: version}}
  - {name: last, uses: ./files.py:Files, with: {want: $<steps.look.value>}}
"""


@pytest.mark.parametrize(
    ("now", "message"),
    [
        ('{"b": 2}', "look.value.b: reviewed as 1, now 2"),
        ('{"b": "1"}', 'look.value.b: reviewed as 1, now "1"'),
        ('{"b": 1.0}', "look.value.b: reviewed as 1, now 1.0"),
        ('{"b": true}', "look.value.b: reviewed as 1, now true"),
        ('{"b": 1, "c": 1}', "look.value.c: reviewed as not set, now 1"),
    ],
)
def test_a_lookup_that_moved_is_refused_before_the_step_above_it_runs(project, now, message):
    project.config(CONFIG)
    (project.world / "version").write_text('{"b": 1}')
    project.plan()
    assert "the plan still holds" in project.run("lely-exec", "verify", "plan.lp").out
    (project.world / "version").write_text(now)
    assert message in project.run("lely-exec", "verify", "plan.lp", code=2).err
    assert message in project.execute(code=2).err
    assert project.ran == []


def test_everything_this_machine_lacks_is_named_at_once(project):
    site = project.home / "site"
    site.mkdir()
    body = "from lely.step import Step\nfrom lely.model import StepPlan\nclass Mine(Step):\n"
    body += "    plan = apply = lambda self, ctx: StepPlan()\n"
    (site / "acme.py").write_text(body)
    project.write("mine.py", body + "    requires = ('no_such.extra',)\n")
    project.config("""
        steps:
          - {name: first, uses: ./files.py:Files, with: {want: {a: one}}}
          - {name: installed, uses: "acme:Mine"}
          - {name: extra, uses: ./mine.py:Mine}
          - {uses: command, with: {apply: [no-such-tool], env: {A: $<env.UNSET>, B: $<env.EMPTY>}}}
    """)
    project.plan(env={"PYTHONPATH": str(site)})
    said = project.execute(env={"EMPTY": ""}, code=2).err
    for lack in ("'acme'", "no_such.extra", "no-such-tool", "UNSET", "EMPTY"):
        assert lack in said
    assert project.ran == []


def test_doctor_reports_the_tools_the_workspace_and_each_program(simulated):
    simulated.config("steps: [{uses: command, with: {apply: [echo]}}]")
    shown = simulated.run("lelyc", "doctor").out
    assert "✓ Databricks CLI v1." in shown
    assert "https://stand-in.invalid as jane@example.com" in shown
    assert 'step "command" runs echo' in shown
    simulated.edit("lely.yml", "echo", "no-such-tool")
    assert "no-such-tool" in simulated.run("lelyc", "doctor", code=1).out


def test_a_step_called_env_is_not_taken_for_the_environment(project):
    project.write(
        "mine.py",
        """
        from dataclasses import dataclass
        from lely.model import Output, Secret, StepPlan
        from lely.step import Step

        class Gives(Step):
            outputs = (Output("key"),)
            plan = lambda self, ctx: StepPlan(outputs={"key": Secret("not-in-the-plan")})
            apply = lambda self, ctx, plan: plan.outputs

        class Takes(Step):
            @dataclass(frozen=True)
            class Options:
                key: Secret

            plan = apply = lambda self, ctx: StepPlan()
        """,
    )
    project.config("""
        steps:
          - {name: env, uses: ./mine.py:Gives}
          - {name: takes, uses: ./mine.py:Takes, with: {key: $<steps.env.key>}}
          - {name: last, uses: ./files.py:Files, with: {want: {a: one}}}
    """)
    project.plan()
    project.execute()
    assert (project.world / "a").read_text().strip('"') == "one"
