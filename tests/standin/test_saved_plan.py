"""The traps of `deploy --plan`."""

import subprocess
import sys
from pathlib import Path

import pytest

BUILD = """
import os, zipfile
os.makedirs("dist", exist_ok=True)
with zipfile.ZipFile("dist/demo-1.0-py3-none-any.whl", "w") as wheel:
    wheel.writestr("demo-1.0.dist-info/METADATA", "Name: demo\\nVersion: 1.0\\n")
    wheel.writestr("demo-1.0.dist-info/RECORD", "")
"""


def with_wheel(cli, **options):
    cli.write("build.py", BUILD)
    spec = {"environment_version": "2", "dependencies": ["./dist/*.whl", "rich>=13"]}
    job = {"name": cli.name, "environments": [{"environment_key": "e", "spec": spec}]}
    artifact = {"type": "whl", "build": f"'{sys.executable}' build.py"} | options
    cli.bundle(artifacts={"demo": artifact}, resources={"jobs": {"j": job}})


def wheel_in(plan):
    job = plan["plan"]["resources.jobs.j"]["new_state"]["value"]
    return Path(job["environments"][0]["spec"]["dependencies"][0])


def test_a_saved_plan_removes_the_uploaded_wheels_and_uploads_none(cli):
    with_wheel(cli)
    wheel = wheel_in(cli.plan())
    cli.deploy()
    assert cli.names_in(str(wheel.parent)) == [wheel.name] == ["demo-1.0-py3-none-any.whl"]

    done = cli.deploy_plan(cli.plan())

    assert (done.returncode, "Building" in done.stderr) == (0, False)
    assert cli.names_in(str(wheel.parent)) == []


def test_a_dynamic_version_differs_with_each_plan(cli):
    with_wheel(cli, dynamic_version=True)

    first, second = wheel_in(cli.plan()), wheel_in(cli.plan())

    assert first != second
    assert first.name.startswith("demo-1.0+")


@pytest.mark.parametrize("planned_here", [True, False])
def test_a_saved_plan_deletes_removed_files_only_from_a_cache_that_planned(
    cli, tmp_path, planned_here
):
    cli.jobs(j={})
    cli.write("old.txt", "")
    cli.deploy()
    (cli.root / "old.txt").unlink()
    plan = cli.plan(DATABRICKS_BUNDLE_TMP=tmp_path / "planner")

    cache = tmp_path / ("planner" if planned_here else "fresh")
    assert cli.deploy_plan(plan, DATABRICKS_BUNDLE_TMP=cache).returncode == 0

    files = cli.names_in(cli.summary()["workspace"]["file_path"])
    assert ("old.txt" in files) is not planned_here


def test_a_plan_is_stale_once_the_state_has_moved(cli):
    cli.jobs(j={})
    cli.deploy()
    cli.jobs(j={"description": "new"})
    plan = cli.plan()

    assert cli.deploy_plan(plan).returncode == 0

    assert "plan serial 1 does not match state serial 2" in cli.deploy_plan(plan).stderr
    assert 'plan lineage "x" does not match' in cli.deploy_plan(plan | {"lineage": "x"}).stderr
    assert 'unknown field "extra"' in cli.deploy_plan(plan | {"extra": 1}).stderr
    assert "plan version mismatch" in cli.deploy_plan(plan | {"plan_version": 1}).stderr


def test_a_plan_from_before_the_first_deploy_is_never_stale(cli):
    cli.jobs(j={})
    plan = cli.plan()
    cli.deploy()
    first = cli.id("jobs", "j")

    done = cli.deploy_plan(plan)

    second = cli.id("jobs", "j")
    orphan = cli.post("/api/2.2/jobs/delete", job_id=first)
    assert (done.returncode, orphan.returncode) == (0, 0)
    assert second != first


def test_a_saved_plan_is_applied_whatever_the_config_says_by_then(cli):
    cli.jobs(j={"description": "planned"})
    plan = cli.plan()
    cli.jobs(j={"description": "edited"})

    cli.deploy_plan(plan)

    job = cli.get("/api/2.2/jobs/get", job_id=cli.id("jobs", "j"))
    assert job["settings"]["description"] == "planned"


def test_big_integers_survive_a_saved_plan_but_not_the_api_command(cli):
    cli.needs_test_server()
    big = 2**53 + 1
    cli.jobs(j={"tasks": [{"task_key": "t", "run_job_task": {"job_id": big}}]})

    cli.deploy_plan(cli.plan())

    planned = cli.plan()["plan"]["resources.jobs.j"]["remote_state"]
    fetched = cli.get("/api/2.2/jobs/get", job_id=cli.id("jobs", "j"))["settings"]
    assert planned["tasks"][0]["run_job_task"]["job_id"] == big
    assert fetched["tasks"][0]["run_job_task"]["job_id"] == big - 1


def test_a_saved_plan_skips_the_branch_check(cli):
    cli.bundle(bundle={"git": {"branch": "release"}})
    plan = cli.plan()
    subprocess.run(["git", "init", "--quiet", "--initial-branch=draft"], cwd=cli.root, check=True)

    assert "not on the right Git branch" in cli.error("bundle", "deploy")
    assert cli.deploy_plan(plan).returncode == 0
