import json

DEPLOY = ("bundle", "deploy")
DESTROY = ("bundle", "destroy", "--auto-approve")


def test_only_deleting_data_needs_approval(cli):
    cli.bundle(resources={"jobs": {"j": {"name": cli.name}}, "schemas": {"s": cli.schema()}})
    cli.deploy()
    cli.bundle(resources={"schemas": {"s": cli.schema()}})
    cli.deploy()
    cli.bundle()

    assert "the deployment requires destructive actions" in cli.error(*DEPLOY)
    assert "--auto-approve" in cli.error("bundle", "destroy")
    assert "Deleted schemas.s" in cli.deploy("--auto-approve").stderr


def test_prevent_destroy_beats_approval_until_the_resource_leaves_the_config(cli):
    cli.jobs(j={"lifecycle": {"prevent_destroy": True}})
    cli.deploy()

    assert "resources.jobs.j has lifecycle.prevent_destroy set" in cli.error(*DESTROY)
    cli.bundle()
    assert "Deleted jobs.j" in cli.deploy().stderr


def test_a_failed_create_keeps_what_did_not_depend_on_it(cli):
    cli.needs_test_server()
    jobs = {
        "a": {},
        "b": {"description": "${var.text} ${resources.jobs.a.id}"},
        "c": {"description": "${resources.jobs.b.id}"},
    }
    cli.bundle(variables={"text": {"default": "fine"}}, resources={"jobs": jobs})

    error = cli.error(*DEPLOY, "--var", "text=INJECT_ERROR")

    assert "cannot create resources.jobs.b: INJECTED" in error
    assert "cannot create resources.jobs.c: dependency failed: resources.jobs.b" in error
    assert cli.actions() == {"jobs.a": "skip", "jobs.b": "create", "jobs.c": "create"}


def test_a_held_lock_stops_a_deploy_unless_forced_or_in_development(cli):
    cli.bundle()
    cli.deploy()
    lock = {"AcquisitionTime": "2020-01-01T00:00:00Z", "User": "sam"}
    cli.put_file(cli.summary()["workspace"]["state_path"] + "/deploy.lock", json.dumps(lock))

    assert "deploy lock acquired by sam at 2020-01-01" in cli.error(*DEPLOY)
    cli.bundle(targets={"default": {"mode": "development"}})
    cli.deploy()
    cli.bundle()
    cli.deploy("--force-lock")
    cli.deploy()


def test_files_follow_gitignore_and_the_sync_patterns(cli):
    cli.bundle(sync={"include": ["kept.log"], "exclude": ["private/"]})
    for name in ("kept.log", "ignored.log", "private/x", "src/x"):
        cli.write(name, "")
    cli.write(".gitignore", "*.log\n")
    cli.write("nb.py", "# Databricks notebook source\n")

    cli.deploy()

    files = cli.names_in(cli.summary()["workspace"]["file_path"])
    assert files == [".gitignore", "databricks.yml", "kept.log", "nb", "src"]


def test_destroy_leaves_files_outside_the_root_path(cli):
    user = cli.json("current-user", "me")["userName"]
    outside = f"/Workspace/Users/{user}/.bundle/{cli.name}/elsewhere"
    cli.bundle(workspace={"file_path": outside})
    cli.deploy()

    cli.ok(*DESTROY)

    assert cli.names_in(outside) == ["databricks.yml"]
    assert "No active deployment found to destroy!" in cli.ok(*DESTROY).stderr


def test_a_summary_believes_a_stale_cache_until_told_to_pull(cli, tmp_path):
    cli.jobs(a={})
    cli.deploy()
    cli.jobs(a={}, b={})
    cli.deploy(DATABRICKS_BUNDLE_TMP=tmp_path / "elsewhere")

    assert cli.summary()["resources"]["jobs"]["b"]["modified_status"] == "created"
    assert "id" in cli.summary("--force-pull")["resources"]["jobs"]["b"]


def test_a_cache_outlives_a_destroy_and_then_clashes_with_the_next_deployment(cli, tmp_path):
    cli.jobs(a={})
    cli.deploy()

    cli.ok(*DESTROY, DATABRICKS_BUNDLE_TMP=tmp_path / "destroyer")
    assert "id" in cli.summary("--force-pull")["resources"]["jobs"]["a"]

    cli.deploy(DATABRICKS_BUNDLE_TMP=tmp_path / "newcomer")
    assert "lineage mismatch in state files" in cli.error("bundle", "plan", "-o", "json")


def test_the_cache_is_shared_by_every_host_and_user(cli, listeners, made_up_login):
    cli.jobs(a={})
    cli.deploy()

    elsewhere = cli.summary("--force-pull", **made_up_login | {"DATABRICKS_HOST": listeners[0].url})

    assert elsewhere["resources"]["jobs"]["a"]["id"] == cli.id("jobs", "a")


def test_a_cache_at_a_relative_path_is_refused(cli):
    cli.bundle()

    assert "cannot get list of sync includes" in cli.error(*DEPLOY, DATABRICKS_BUNDLE_TMP="cache")
