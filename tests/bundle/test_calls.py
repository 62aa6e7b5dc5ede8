"""What the bundle step asks of the CLI, and what it makes of a CLI it cannot use."""

import pytest

from harness import BIN, fields_of
from lelyc import standin


@pytest.fixture
def shop(simulated_shop):
    simulated_shop.bundle(resources={"jobs": {"load": simulated_shop.job()}})
    return simulated_shop


def deploys(shop):
    return [call.args[3:] for call in standin.calls(shop.standin) if call.args[1:2] == ("deploy",)]


def test_the_plan_in_a_terminal(shop, snapshot):
    job = shop.job(permissions=[{"group_name": "users", "level": "CAN_VIEW"}], tags={"a": "1"})
    pipeline = {"name": "etl", "storage": "dbfs:/one"}
    volume = {"catalog_name": "main", "schema_name": "shop", "name": "files"}
    resources = {
        "jobs": {"load": job},
        "pipelines": {"etl": pipeline},
        "schemas": {"raw": shop.schema()},
        "volumes": {"files": volume},
    }
    shop.bundle(resources=resources)
    shop.apply()
    job["permissions"][0]["level"] = "CAN_MANAGE_RUN"
    job |= {"tags": {"api_token": "abc"}, "description": "${resources.pipelines.etl.id}"}
    pipeline["storage"], volume["name"] = "dbfs:/two", "renamed"
    del resources["schemas"]
    shop.bundle(resources=resources)
    assert shop.run("lelyc", "plan", "-t", "dev").out == snapshot


def test_the_plan_file(shop, snapshot):
    assert shop.run("lelyc", "plan", "-t", "dev", "-f", "json").out == snapshot


def test_planning_only_reads(shop):
    shop.plan()
    shop.items()
    shop.plan("--destroy")
    assert {call.args[:2] for call in standin.calls(shop.standin)} == {
        ("--version",),
        ("auth", "describe"),
        ("bundle", "summary"),
        ("bundle", "plan"),
        ("workspace", "get-status"),
    }


def test_auto_approve_is_given_for_approved_destructive_changes_only(shop):
    shop.bundle(resources={"schemas": {"raw": shop.schema()}})
    shop.apply("--allow-destructive")
    shop.apply("--allow-destructive")
    shop.bundle()
    shop.apply("--allow-destructive")
    assert deploys(shop) == [
        (),
        ("--plan", "/dev/stdin"),
        ("--auto-approve", "--plan", "/dev/stdin"),
    ]


def test_a_secret_variable_is_on_no_command_line_and_in_no_file_of_the_project(shop):
    job = shop.job(description="${var.word}")
    shop.bundle(variables={"word": {}}, resources={"jobs": {"load": job}})
    shop.config("steps: [{name: app, uses: bundle, with: {secret_vars: {word: $<env.WORD>}}}]")
    shop.env["WORD"] = "first-whisper"
    shop.apply()
    shop.env["WORD"] = "second-whisper"
    assert fields_of(shop.app()["jobs.load"]) == {"description": {"old": "***", "new": "***"}}
    shop.plan()
    shop.execute()
    assert shop.settings("jobs.load")["description"] == "second-whisper"
    assert "whisper" not in repr(standin.calls(shop.standin))
    assert not any(b"whisper" in f.read_bytes() for f in shop.root.rglob("*") if f.is_file())


@pytest.mark.parametrize(
    ("result", "code"), [("FAILED", 1), ("UPSTREAM_FAILED", 1), ("SUCCESS_WITH_FAILURES", 0)]
)
def test_a_run_that_did_not_succeed_fails_the_step(shop, result, code):
    shop.bundle(resources={"jobs": {"load": shop.job(tags={"standin_result": result})}})
    shop.config("""
        steps:
          - {name: app, uses: bundle}
          - {name: go, uses: bundle.run, with: {bundle: app, resource: jobs.load}}
    """)
    assert result in shop.apply(code=code).err


def test_the_clis_own_refusal_is_passed_on_as_a_refusal(shop):
    shop.apply()
    lock = "/Workspace/Users/jane@example.com/.bundle/shop/dev/state/deploy.lock"
    content = "eyJJRCI6ICJ4IiwgIlVzZXIiOiAic2FtIiwgIkFjcXVpc2l0aW9uVGltZSI6ICJub29uIn0="
    shop.post("/api/2.0/workspace/import", path=lock, format="AUTO", content=content)
    assert "deploy lock acquired by" in shop.apply(code=2).err


def test_one_identity_plans_and_another_applies(shop):
    reader, deployer = "reader@example.com", "00000000-0000-4000-8000-000000000001"
    config = {
        "workspace": {"root_path": "/Workspace/Deploys/shop"},
        "permissions": [
            {"user_name": reader, "level": "CAN_VIEW"},
            {"service_principal_name": deployer, "level": "CAN_MANAGE"},
        ],
    }
    for runs in (1, 2):
        shop.bundle(resources={"jobs": {"load": shop.job(max_concurrent_runs=runs)}}, **config)
        shop.plan(env={"LELY_STANDIN_USER": reader})
        shop.execute(env={"LELY_STANDIN_USER": deployer})
    assert shop.settings("jobs.load")["max_concurrent_runs"] == 2
    shop.plan("--detailed-exitcode", env={"LELY_STANDIN_USER": reader})


def test_another_root_path_is_refused_with_both_paths(shop):
    shop.plan()
    refusal = shop.execute(env={"LELY_STANDIN_USER": "sam@example.com"}, code=2).err
    assert 'root_path: reviewed as "/Workspace/Users/jane@' in refusal
    assert 'now "/Workspace/Users/sam@' in refusal
    assert deploys(shop) == []


@pytest.mark.parametrize(
    ("version", "message"),
    [
        (None, "the Databricks CLI is not on PATH; install it"),
        ("Version 0.18.0", "pip uninstall databricks-cli"),
        ("Databricks CLI v0.240.0", "too old; upgrade to v1.3.0"),
    ],
)
def test_a_cli_that_cannot_be_used_gets_a_message_that_says_what_to_do(shop, version, message):
    shop.plan()
    shop.env["PATH"] = f"{shop.root / 'bin'}:{BIN}"
    if version:
        shop.script("bin/databricks", f"echo {version}")
    assert message in shop.plan(code=1).err
    assert message in shop.execute(code=2).err


def test_a_terraform_bundle_is_told_how_to_migrate(shop):
    shop.bundle(
        bundle={"name": "shop", "engine": "terraform"}, resources={"jobs": {"a": shop.job()}}
    )
    assert "databricks bundle deployment migrate" in shop.plan(code=1).err


def test_a_bundle_without_a_workspace_says_how_to_sign_in(shop):
    assert "no workspace is configured" in shop.plan(env={"DATABRICKS_HOST": None}, code=1).err


def test_a_field_that_holds_a_new_id_waits_and_one_that_holds_a_name_does_not(shop):
    job = shop.job(
        description="${resources.schemas.raw.name}", tags={"on": "${resources.jobs.a.id}"}
    )
    shop.bundle(resources={"jobs": {"a": shop.job(), "b": job}, "schemas": {"raw": shop.schema()}})
    shop.config("""
        steps:
          - {name: app, uses: bundle}
          - {uses: command, with: {apply: [echo, $<steps.app.resources.jobs.b.description>]}}
          - {name: y, uses: command, with: {apply: [echo, $<steps.app.resources.jobs.b.tags.on>]}}
    """)
    assert [step["type"] for step in shop.planned().values()] == ["ready", "ready", "waiting"]
    said = shop.apply().err
    assert "command │ shop" in said
    assert f"y │ {shop.items()['jobs.a']['id']}" in said


def test_from_does_not_let_a_run_reach_another_deployment(shop):
    root = {"root_path": "/Workspace/Deploys/${var.where}"}
    shop.bundle(
        variables={"where": {"default": "staging"}},
        workspace=root,
        resources={"jobs": {"load": shop.job()}},
    )
    shop.config("""
        steps:
          - {name: app, uses: bundle}
          - {name: go, uses: bundle.run, with: {bundle: app, resource: jobs.load}}
    """)
    shop.plan()
    ran = shop.execute("--from", "go", env={"BUNDLE_VAR_where": "prod"}, code=2)
    assert 'now "/Workspace/Deploys/prod/state"' in ran.err


def test_a_secret_that_only_the_runner_has_is_no_difference(shop):
    shop.bundle(resources={"jobs": {"load": shop.job(description="at db.internal/sales")}})
    shop.config("""
        steps:
          - {name: app, uses: bundle}
          - {uses: command, with: {apply: [echo], env: {PGHOST: $<env.PGHOST>}}}
    """)
    shop.plan()
    shop.execute(env={"PGHOST": "db.internal"})
    assert shop.items()["jobs.load"]["deployed"]
