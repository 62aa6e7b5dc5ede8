import json

import pytest


def test_variables_come_from_the_flag_the_environment_the_file_the_target_then_the_default(cli):
    cli.bundle(
        variables={name: {"default": "default"} for name in "abcde"},
        targets={"t": {"variables": dict.fromkeys("abcd", "target")}},
    )
    overrides = dict.fromkeys([*"abc", "undeclared"], "file")
    cli.write(".databricks/bundle/t/variable-overrides.json", json.dumps(overrides))

    found = cli.summary('--var="a=flag,=x"', BUNDLE_VAR_a="env", BUNDLE_VAR_b="env", BUNDLE_VAR_z=1)

    values = [found["variables"][name]["value"] for name in "abcde"]
    assert values == ["flag,=x", "env", "file", "target", "default"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("nope=1", "variable nope has not been defined"),
        ("plain=1,plain=2", "variable has already been assigned"),
        ("plain=a,b", "unexpected flag value for variable assignment: b"),
        ('plain="a"', "parse error"),
        ("plain=1,shape=1", "complex"),
        ("", "no value assigned to required variable plain"),
    ],
)
def test_a_bad_variable_is_refused(cli, flag, message):
    cli.bundle(variables={"plain": {}, "shape": {"type": "complex", "default": {"a": 1}}})

    assert message in cli.error("bundle", "summary", "-o", "json", "--var", flag)


def test_values_take_the_type_of_the_field_they_land_in(cli):
    job = {"tags": "${var.tags}", "timeout_seconds": "${var.n}", "name": "${var.tags.a} ${var.n}"}
    cli.bundle(
        variables={"n": {}, "tags": {"type": "complex", "default": {"a": 0, "b": 0}}},
        resources={"jobs": {"j": job}},
        targets={"t": {"variables": {"tags": {"a": 1}}}},
    )

    found = cli.summary("--var", "n=60")["resources"]["jobs"]["j"]

    assert (found["tags"], found["timeout_seconds"], found["name"]) == ({"a": "1"}, 60, "1 60")


def test_an_included_job_takes_its_targets_overrides_and_development_presets(cli):
    override = {"tasks": [{"task_key": "b", "timeout_seconds": 5}, {"task_key": "a"}]}
    target = {"mode": "development", "resources": {"jobs": {"j": override}}}
    cli.bundle(include=["resources/*.yml"], targets={"dev": target, "other": {"default": True}})
    cli.write("src/nb.py", "# Databricks notebook source\n")
    cli.write(
        "resources/j.yml",
        "resources: {jobs: {j: {name: no, trigger: {periodic: {interval: 1, unit: DAYS}},"
        " tasks: [{task_key: b, notebook_task: {notebook_path: ../src/nb.py}}]}}}",
    )

    found = cli.summary("-t", "dev")

    job, workspace = found["resources"]["jobs"]["j"], found["workspace"]
    short = workspace["current_user"]["short_name"]
    assert (job["name"], job["tags"]) == (f"[dev {short}] no", {"dev": short})
    assert job["trigger"]["pause_status"] == "PAUSED"
    notebook = {"notebook_path": f"{workspace['file_path']}/src/nb"}
    assert job["tasks"] == [
        {"task_key": "a"},
        {"task_key": "b", "timeout_seconds": 5, "notebook_task": notebook},
    ]
    assert found["bundle"]["deployment"]["lock"] == {"enabled": False}


def test_whoever_deploys_is_added_to_the_permissions(cli):
    cli.bundle(
        permissions=[{"group_name": "users", "level": "CAN_RUN"}],
        resources={"jobs": {"j": {}}, "model_serving_endpoints": {"e": {"name": "e"}}},
    )

    found = cli.summary()

    me = found["workspace"]["current_user"]["userName"]
    for kind, key, levels in [
        ("jobs", "j", ["CAN_MANAGE_RUN", "IS_OWNER"]),
        ("model_serving_endpoints", "e", ["CAN_QUERY", "CAN_MANAGE"]),
    ]:
        permissions = found["resources"][kind][key]["permissions"]
        assert [one["level"] for one in permissions] == levels
        assert me in permissions[1].values()


def test_scripts_run_for_the_commands_that_reach_their_phase(cli):
    hooks = ["preinit", "postinit", "prebuild", "postbuild", "predeploy", "postdeploy"]
    cli.bundle(experimental={"scripts": {hook: f"echo ran {hook}" for hook in hooks}})

    def ran(done):
        return [line[4:] for line in done.stderr.splitlines() if line.startswith("ran ")]

    assert ran(cli.ok("bundle", "summary", "-o", "json")) == hooks[:2]
    assert ran(plan := cli.ok("bundle", "plan", "-o", "json")) == hooks[:4]
    assert ran(cli.deploy()) == hooks
    assert ran(cli.deploy_plan(json.loads(plan.stdout))) == hooks[:2] + hooks[4:]


def test_the_terraform_engine_refuses_a_saved_plan(cli):
    cli.jobs(j={})

    done = cli.deploy_plan({}, DATABRICKS_BUNDLE_ENGINE="terraform")

    assert "--plan is only supported with direct engine" in done.stderr
