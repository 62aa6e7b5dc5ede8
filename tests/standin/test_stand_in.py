"""What the stand-in promises beyond being like the real CLI."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from lelyc import standin


def test_it_names_the_version_it_follows(stand_in):
    assert stand_in().ok("--version").stdout == "Databricks CLI v1.13.0\n"


@pytest.mark.parametrize(
    ("config", "command"),
    [
        ({}, "clusters list"),
        ({}, "bundle deploy --select j"),
        ({}, "bundle plan"),
        ({}, "api get /api/2.0/clusters/list"),
        ({"resources": {"apps": {"a": {}}}}, "bundle deploy"),
        ({"resources": {"jobs": {"j": {"tasks": [1]}}}}, "bundle deploy"),
        ({"python": {"resources": ["a:b"]}}, "bundle deploy"),
        ({"variables": {"w": {"lookup": {"warehouse": "w"}}}}, "bundle deploy"),
        ({"bundle": {"engine": "terraform"}}, "bundle deploy"),
    ],
)
def test_what_it_does_not_simulate_fails_loudly(stand_in, config, command):
    cli = stand_in()
    cli.bundle(**config)

    assert "Error: the stand-in does not simulate " in cli.error(*command.split())


def test_a_terraform_plan_has_actions_and_no_version(stand_in):
    # Not asked of the real CLI, which would download Terraform.
    cli = stand_in()
    cli.jobs(j={})

    assert cli.plan(DATABRICKS_BUNDLE_ENGINE="terraform") == {
        "cli_version": "1.13.0",
        "plan": {"resources.jobs.j": {"action": "create"}},
    }


def test_calls_are_listed_in_order_and_without_the_environment(stand_in):
    cli = stand_in()
    cli.bundle(experimental={"scripts": {"preinit": "databricks --version"}})

    cli.summary(DATABRICKS_TOKEN="hush")

    assert standin.calls(cli.folder) == [
        standin.Call(("bundle", "summary", "-o", "json"), cli.root, standin.HOST),
        standin.Call(("--version",), cli.root, None),
    ]
    assert not any(b"hush" in f.read_bytes() for f in cli.folder.rglob("*") if f.is_file())


def test_the_same_steps_give_the_same_output(stand_in):
    def outcome(cli):
        cli.bundle(resources={"jobs": {"j": {}}, "pipelines": {"p": {"name": "p"}}})
        return cli.deploy().stderr, cli.ok("bundle", "run", "j").stderr, cli.plan()

    assert outcome(stand_in("one")) == outcome(stand_in("two"))


def test_a_uuid_is_a_service_principal_which_production_trusts_without_a_root_path(stand_in):
    cli, robot = stand_in(), "00000000-1111-4222-8333-444444444444"
    job = {"permissions": [{"group_name": "users", "level": "CAN_VIEW"}]}
    cli.bundle(resources={"jobs": {"j": job}}, targets={"prod": {"mode": "production"}})

    found = cli.summary(LELY_STANDIN_USER=robot)["resources"]["jobs"]["j"]

    assert {"level": "IS_OWNER", "service_principal_name": robot} in found["permissions"]
    assert "must set 'workspace.root_path'" in cli.error("bundle", "deploy")


def test_concurrent_deploys_lose_nothing(stand_in):
    cli = stand_in()
    cli.bundle(resources={"jobs": {"j": {}}}, targets={name: {} for name in "abcd"})

    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: cli.deploy("-t", name), "abcd"))

    assert len({job["job_id"] for job in cli.get("/api/2.2/jobs/list")["jobs"]}) == 4


def test_a_script_may_call_it_during_a_deploy(stand_in):
    cli = stand_in()
    script = {"postdeploy": "databricks api get /api/2.2/jobs/list"}
    cli.bundle(resources={"jobs": {"j": {"name": "listed"}}}, experimental={"scripts": script})

    assert '"name": "listed"' in cli.deploy().stderr


def test_a_workspace_path_cannot_leave_the_folder(stand_in):
    cli = stand_in()

    cli.put_file("/../../../escaped", "")

    assert list(cli.folder.parent.rglob("escaped")) == [cli.folder / "workspace/files/escaped"]


def test_it_deploys_the_real_clis_default_python_template_alike(stand_in, tmp_path):
    if not (binary := os.environ.get("LELY_TEST_DATABRICKS")):
        pytest.skip("LELY_TEST_DATABRICKS does not name a databricks binary")
    cli = stand_in()
    real = type(cli)(tmp_path / "real", binary)
    cli.root = real.root = cli.root / real.name
    (tmp_path / "answers.json").write_text(f'{{"project_name": "{real.name}", "serverless": "no"}}')
    answers = f"--config-file={tmp_path}/answers.json"
    subprocess.run(
        [binary, "bundle", "init", "default-python", answers], cwd=cli.root.parent, check=True
    )
    user = real.json("current-user", "me")["userName"]
    cli.env["LELY_STANDIN_USER"] = user

    assert cli.summary()["resources"] == real.summary()["resources"]
    assert cli.plan("-t", "prod")["plan"] == real.plan("-t", "prod")["plan"]
    cli.deploy("-t", "prod")
    assert set(cli.actions("-t", "prod").values()) == {"skip"}
