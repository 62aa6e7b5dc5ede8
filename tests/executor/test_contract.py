"""What a plugin is given, and what happens when it breaks the contract."""

import textwrap

import pytest

HEAD = """
import os, subprocess, sys
from dataclasses import dataclass
from lely.errors import *
from lely.model import *
from lely.step import *

class Mine(Step):
    def apply(self, ctx, plan):
        return {}
"""


def plugin(project, body, more=""):
    project.write("mine.py", HEAD + textwrap.indent(textwrap.dedent(body), "    "))
    project.config("steps:\n  - {name: mine, uses: ./mine.py:Mine}\n" + more)


def test_the_three_forms_of_uses(project):
    site = project.home / "site"
    (site / "acme-1.dist-info").mkdir(parents=True)
    (site / "acme-1.dist-info/METADATA").write_text("Name: acme\nVersion: 1\n")
    (site / "acme-1.dist-info/entry_points.txt").write_text(
        "[lely.steps]\nacme = acme:Mine\ncommand = acme:Mine\n"
        "[lely.compilers]\nacme = acme:compile_it\n"
    )
    source = HEAD + "    def plan(self, ctx):\n        return StepPlan(notes=repr(ctx.compiled))\n"
    half = "import lelyc.halves\ncompile_it = lambda s: lelyc.halves.Compiled([s.target])\n"
    (site / "acme.py").write_text(source + half)
    project.write("mine.py", source)
    project.config("""
        steps:
          - {uses: acme}
          - {name: module, uses: "acme:Mine"}
          - {name: file, uses: ./mine.py:Mine}
          - {uses: command, with: {apply: [echo]}}
    """)
    steps = project.planned(env={"PYTHONPATH": str(site)})
    assert [step.get("notes") for step in steps.values()] == [["['dev']"], ["None"], ["None"], None]


def test_step_files_import_their_own_neighbours_and_leave_no_bytecode(project):
    for folder in "ab":
        project.write(f"{folder}/helpers.py", f"WHO = {folder!r}")
        project.write(f"{folder}/json.py", "raise SystemExit")
        project.write(
            f"{folder}/steps.py",
            HEAD + "    def plan(self, ctx):\n"
            "        import helpers, json\n"
            "        return StepPlan(notes=json.dumps(helpers.WHO))\n",
        )
    project.config("steps: [{name: a, uses: ./a/steps.py:Mine}, {name: b, uses: b/steps.py:Mine}]")
    assert [step["notes"] for step in project.planned().values()] == [['"a"'], ['"b"']]
    assert not list(project.root.rglob("__pycache__"))


def test_a_step_is_told_its_purpose_and_what_was_approved(project):
    plugin(
        project,
        """
        def plan(self, ctx):
            return StepPlan([Change("k", "run", ctx.purpose)], payload=(os.environ["WHEN"],))
        def apply(self, ctx, plan):
            print(ctx.name, ctx.target, ctx.root.name, ctx.approved.payload, plan.payload)
        """,
    )
    assert "▶ apply" in project.plan(env={"WHEN": "then"}).out
    assert "mine dev project ['then'] ['now']" in project.execute(env={"WHEN": "now"}).err


def test_whatever_a_plugin_prints_goes_to_stderr_and_it_reads_no_stdin(project):
    plugin(
        project,
        """
        def plan(self, ctx):
            print("by print")
            os.write(1, b"by fd\\n")
            subprocess.run(["echo", "by child"])
            print("read", repr(sys.stdin.read()))
            sys.stdout.close()
            sys.stdout = None
            return StepPlan()
        """,
        "  - {name: again, uses: ./mine.py:Mine}\n",
    )
    ran = project.answer("lelyc", "plan", "-t", "dev", "-f", "json", typed="typed\n")
    assert ran.json["format"] == "lely-plan"
    assert [ran.err.count(t) for t in ("by print", "by fd", "by child", "read ''")] == [2] * 4


@pytest.mark.parametrize(
    ("statement", "message", "code"),
    [
        ("sys.exit(0)", "mine.py:14: it called sys.exit(0)", 1),
        ("{}['k']", "mine.py:14: KeyError: 'k'", 1),
        ("raise KeyboardInterrupt", "mine.py:14: KeyboardInterrupt", 1),
        ("raise Refused('not today')", 'refused: step "mine": not today', 2),
        ("return None", "the answer of Mine.plan must be a StepPlan, not NoneType", 1),
        ("return StepPlan()", 'Mine.plan does not give "v"', 1),
        ("return StepPlan(outputs={'v': 1, 'w': 2})", 'gives "w", which it does not declare', 1),
        ("return StepPlan(outputs={'v': 1, 'r': 2})", "declared as known after a run", 1),
        ("return StepPlan(outputs={'v': {1}})", "holds a set, which is not plain JSON", 1),
        ("return StepPlan(outputs={'v': float('nan')})", "a number out of range", 1),
        ("return StepPlan(['a'], {'v': 1})", "each change from Mine.plan must be a Change", 1),
        ("return StepPlan([Change('a', 'drop', 'a')], {'v': 1})", "`$.action`", 1),
        ("return StepPlan(outputs={'v': 1}, notes='\\ud800')", "not plain JSON", 1),
        ("return StepPlan([Change('a', 'run', 'a')], {'v': 1})", 'did not give the output "r"', 1),
        ("ctx.workspace", "no workspace is configured", 1),
    ],
)
def test_a_broken_plugin_is_that_steps_error(project, statement, message, code):
    outputs = 'outputs = (Output("v"), Output("r", "run"))'
    plugin(project, f"\n{outputs}\n\ndef plan(self, ctx):\n    {statement}\n")
    assert message in project.apply(code=code).err


@pytest.mark.parametrize(
    ("reference", "shown"),
    [
        ("v.rows.1.name", 'apply[1] = "b"'),
        ("v.rows.5", 'mine.v.rows has no "5" (line 3); it is a list of 2'),
        ("v.rwos", 'did you mean "rows"'),
        ("v.rows", "takes a list, but was given a list"),
        ("t.one.size", "apply[1] = 3"),
        ("t.one.id", "waiting for mine.t.one.id"),
        ("t.two.id", 'step "mine" gives no "t.two.id"'),
    ],
)
def test_a_reference_fits_the_most_literal_name_and_walks_on(project, reference, shown):
    plugin(
        project,
        """
        outputs = (Output("v"), Output("t.<key>.<field>"), Output("t.<key>.id", "exists"))
        def plan(self, ctx):
            outputs = {"v": {"rows": [{"name": "a"}, {"name": "b"}]}, "t.one.size": 3}
            return StepPlan(outputs=outputs, later=["t.one.id"])
        """,
        f"  - {{uses: command, with: {{apply: [echo, $<steps.mine.{reference}>]}}}}\n",
    )
    assert shown in project.plan(code=None).text


def test_text_from_a_step_cannot_act_on_a_terminal_or_a_ci_log(project):
    plugin(
        project,
        r"""
        def plan(self, ctx):
            print("::error::a\n x ##vso[task.complete]\x1b]0;title\x07")
            return StepPlan([Change("k", "run", "a\n::error::b \x1b[2J\u202e")], notes="##[group]")
        """,
    )
    ran = project.plan()
    assert r"▶ a\n::error::b \x1b[2J\u202e" in ran.out
    assert not any(line.lstrip().startswith("::") for line in ran.text.splitlines())
    assert not any(mark in ran.text for mark in ("##[", "##vso[", "\x1b", "\x07", "\u202e"))
    assert project.planned()["mine"]["notes"] == ["##[group]"]


def test_a_console_that_is_not_utf8_gets_plain_marks(project):
    project.config("steps: [{uses: command, with: {apply: [echo, é]}}]")
    ran = project.plan(env={"PYTHONIOENCODING": "ascii"})
    assert r"> runs echo '\xe9'" in ran.out


def test_a_step_that_moves_folder_or_leaves_a_thread_does_not_disturb_lely(project):
    project.write("lib/util.py", "WORD = 'from a plain folder'")
    plugin(
        project,
        """
        def plan(self, ctx):
            import threading, time
            from lib import util
            os.chdir("lib")
            threading.Thread(target=time.sleep, args=(600,)).start()
            return StepPlan(notes=util.WORD)
        """,
    )
    assert "from a plain folder" in project.plan().out
    assert (project.root / "plan.lp").exists()


def test_a_plan_sent_to_stdout_is_json_that_holds_no_log_command(project):
    plugin(project, 'def plan(self, ctx): return StepPlan(notes="a\\n::error::b ##[error]")')
    ran = project.run("lelyc", "plan", "-t", "dev", "-o", "-")
    assert ran.json["plan"]["steps"][0]["notes"] == ["a\n::error::b ##[error]"]
    assert "##[" not in ran.out
