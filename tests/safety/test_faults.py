"""Signals, timeouts and unruly programs."""

import json
import os
import signal

import pytest

from harness import wait_for

SLOW = """
trap 'echo cleaned up; exit 1' INT TERM
sh -c 'echo $$ > "$WORLD/grandchild"; while :; do sleep 0.05; done'
"""


def alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def slow_project(project, extra=""):
    project.script("slow.sh", SLOW)
    project.config(f"""
        steps:
          - {{name: first, uses: command, with: {{apply: [echo]}}}}
          - {{name: slow, uses: command, with: {{apply: [./slow.sh]}}{extra}}}
          - {{name: last, uses: command, with: {{apply: [echo]}}}}
    """)
    project.plan()


def grandchild(project):
    file = project.world / "grandchild"
    wait_for(lambda: file.exists() and file.read_text())
    return int(file.read_text())


def result_of(project):
    return json.loads((project.root / "result.json").read_text())


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_whole_group_then_lely_reports_and_unlocks(simulated, signum):
    slow_project(simulated)
    process = simulated.start("lely-exec", "apply", "plan.lp", "--yes", "-o", "result.json")
    pid = grandchild(simulated)
    process.send_signal(signum)
    ran = simulated.finish(process, 1)
    assert "slow │ cleaned up" in ran.err
    wait_for(lambda: not alive(pid))
    result = result_of(simulated)
    assert (result["ran"], result["failed"], result["not_started"]) == (
        ["first"],
        ["slow"],
        ["last"],
    )
    assert signum.name in result["message"]
    assert result["resume"].endswith("--from slow")
    assert "no lock to free" in simulated.run("lely-exec", "unlock", "plan.lp").err


def test_a_timeout_ends_a_program_the_same_way(project):
    slow_project(project, ", timeout: 1s")
    ran = project.execute(code=1)
    assert "slow │ cleaned up" in ran.err
    assert "longer than its timeout of 1s" in ran.err
    wait_for(lambda: not alive(grandchild(project)))


def test_a_timeout_ends_python_code_too(project):
    project.write(
        "stuck.py",
        """
        import time
        from lely.step import Step
        class Stuck(Step):
            def plan(self, ctx):
                while True:
                    try:
                        time.sleep(60)
                    except Exception:
                        pass
            apply = plan
        """,
    )
    project.config("steps: [{name: stuck, uses: ./stuck.py:Stuck, timeout: 0.2s}]")
    assert 'step "stuck": it took longer' in project.plan(code=1).err


def test_a_second_signal_does_not_wait_for_a_program_that_ignores_the_first(project):
    project.script(
        "deaf.sh",
        "trap 'touch $WORLD/heard' TERM; echo $$ > $WORLD/grandchild; while :; do sleep 0.05; done",
    )
    project.config("steps: [{uses: command, with: {apply: [./deaf.sh]}}]")
    process = project.start("lely", "apply", "-t", "dev", "--yes")
    pid = grandchild(project)
    process.terminate()
    wait_for((project.world / "heard").exists)
    process.terminate()
    assert "SIGTERM" in project.finish(process, 1).err
    assert not alive(pid)


def test_a_signal_while_planning_ends_every_plan_command(project):
    project.script("slow.sh", 'echo $$ > "$WORLD/$LELY_STEP"; exec sleep 600')
    step = "uses: command, with: {plan: [./slow.sh], apply: [echo]}"
    project.config(f"steps: [{{name: a, {step}}}, {{name: grandchild, {step}}}]")
    process = project.start("lelyc", "plan", "-t", "dev")
    pids = [grandchild(project)]
    wait_for(lambda: (project.world / "a").exists() and (project.world / "a").read_text())
    pids.append(int((project.world / "a").read_text()))
    process.send_signal(signal.SIGINT)
    project.finish(process, 1)
    assert not any(map(alive, pids))


def test_a_killed_run_leaves_no_result_that_looks_finished(project):
    slow_project(project)
    project.execute("--from", "last", "-o", "result.json")
    assert result_of(project)["outcome"] == "done"
    process = project.start("lely-exec", "apply", "plan.lp", "--yes", "-o", "result.json")
    pid = grandchild(project)
    process.kill()
    os.killpg(os.getpgid(pid), signal.SIGKILL)
    project.finish(process, -signal.SIGKILL)
    assert result_of(project)["outcome"] == "failed"
    assert "has not ended" in result_of(project)["message"]


def test_a_background_grandchild_does_not_hang_the_run_and_stdin_is_not_shared(project):
    project.script("run.sh", 'sleep 600 & echo $! > "$WORLD/grandchild"; echo "read [$(cat)]"')
    project.config("steps: [{uses: command, with: {apply: [./run.sh]}}]")
    ran = project.answer("lely", "apply", "-t", "dev", "--yes", typed="typed ahead\n")
    os.kill(grandchild(project), signal.SIGKILL)
    assert "read []" in ran.err


def test_output_of_any_length_takes_bounded_memory(project):
    project.script(
        "loud.sh", f"yes {'x' * 99} | head -n 1000000; head -c 100000000 /dev/zero | tr '\\0' y"
    )
    project.config("steps: [{uses: command, with: {apply: [./loud.sh]}}]")
    project.plan()
    measure = (
        "import resource, subprocess as s, sys; s.run(sys.argv[1:], stderr=s.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"
    )
    ran = project.run("python", "-c", measure, "lely-exec", "apply", "plan.lp", "--yes")
    assert int(ran.out.split()[-1]) < 60


def test_a_reader_that_goes_away_does_not_stop_a_deploy(project):
    project.config("steps: [{name: a, uses: ./files.py:Files, with: {want: {a: one}}}]")
    readable, writable = os.pipe()
    os.close(readable)
    project.apply(stdout=writable, stderr=writable)
    os.close(writable)
    assert project.ran == ["create a"]


def test_a_timeout_ends_both_calls_of_a_bundles_plan(simulated):
    real = simulated.standin / "bin/databricks"
    simulated.script("bin/databricks", f'[ "$1" = bundle ] && exec sleep 600; exec "{real}" "$@"')
    simulated.write("databricks.yml", "targets: {dev: {}}")
    simulated.config("steps: [{uses: bundle, timeout: 1s}]")
    path = {"PATH": f"{simulated.root / 'bin'}:{simulated.env['PATH']}"}
    assert "longer than its timeout" in simulated.plan(env=path, code=1).err
