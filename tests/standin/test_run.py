import pytest

# The code is not among the bundle's files: the CLI's test server would try to execute it.
NOTEBOOK = {"task_key": "t", "notebook_task": {"notebook_path": "/Shared/absent"}}


def test_arguments_become_job_parameters_and_progress_goes_to_stderr(cli):
    cli.needs_test_server()
    cli.jobs(j={"parameters": [{"name": "day", "default": "mon"}], "tasks": [NOTEBOOK]})
    assert "not yet deployed" in cli.error("bundle", "run", "j")
    cli.deploy()

    done = cli.ok("bundle", "run", "jobs.j", "--", "--day", "tue")

    assert done.stderr.startswith("Run URL: ")
    assert f'"{cli.name}" TERMINATED SUCCESS' in done.stderr
    runs = cli.get("/api/2.2/jobs/runs/list", job_id=cli.id("jobs", "j"))["runs"]
    [run] = [run for run in runs if run["run_name"] == cli.name]
    assert run["job_parameters"] == [{"name": "day", "default": "mon", "value": "tue"}]
    assert "unexpected positional arguments" in cli.error("bundle", "run", "j", "--", "tue")


def test_a_pipeline_reports_its_update_and_takes_no_arguments(cli):
    cli.needs_test_server()
    cli.bundle(resources={"pipelines": {"p": {"name": cli.name}}})
    cli.deploy()

    assert list(cli.json("bundle", "run", "p")) == ["update_id"]
    assert "unexpected positional arguments" in cli.error("bundle", "run", "p", "--", "x")


@pytest.mark.parametrize(("result", "code"), [("FAILED", 1), ("SUCCESS_WITH_FAILURES", 0)])
def test_only_an_outright_failure_exits_one(cli, listeners, made_up_login, result, code):
    cli.jobs(j={"tags": {"standin_result": result}})
    cli.deploy()
    # The real CLI finds the job in its cache, and hears of the run from the listener.
    state = {"life_cycle_state": "TERMINATED", "result_state": result}
    listeners[0].answers["/api/2.2/jobs/run-now"] = {"run_id": 1}
    listeners[0].answers["/api/2.2/jobs/runs/get"] = {"run_id": 1, "state": state}

    done = cli.run("bundle", "run", "j", **made_up_login | {"DATABRICKS_HOST": listeners[0].url})

    assert f"TERMINATED {result}" in done.stderr
    assert done.returncode == code
