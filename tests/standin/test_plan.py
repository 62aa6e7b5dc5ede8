def changed(entry):
    return {path: one for path, one in entry["changes"].items() if one["action"] != "skip"}


def test_an_id_stays_a_reference_until_its_resource_exists(cli):
    reference = "${resources.jobs.a.id}"
    task = {"task_key": "t", "run_job_task": {"job_id": reference}}
    cli.jobs(a={}, b={"description": f"after {reference}", "tasks": [task]})

    first = cli.plan()
    cli.deploy()
    second = cli.plan()

    entry = first["plan"]["resources.jobs.b"]
    assert "lineage" not in first
    assert entry["depends_on"] == [{"node": "resources.jobs.a", "label": reference}]
    assert entry["new_state"]["value"]["tasks"][0]["run_job_task"] == {"job_id": 0}
    assert entry["new_state"]["vars"] == {
        "description": f"after {reference}",
        "tasks[0].run_job_task.job_id": reference,
    }
    entry = second["plan"]["resources.jobs.b"]
    assert (second["serial"], entry["action"], "new_state" in entry) == (1, "skip", False)
    assert entry["remote_state"]["description"] == f"after {cli.id('jobs', 'a')}"


def test_changes_are_spelled_with_keys(cli):
    def job(n, level):
        task = {"task_key": "t", "timeout_seconds": n, "notebook_task": {"notebook_path": "/x"}}
        permissions = [{"group_name": "users", "level": level}]
        return {"tags": {"x.y": f"v{n}"}, "tasks": [task], "permissions": permissions}

    cli.jobs(j=job(1, "CAN_VIEW"))
    cli.deploy()
    cli.jobs(j=job(2, "CAN_MANAGE"))

    entries = cli.plan()["plan"]

    assert changed(entries["resources.jobs.j"]) == {
        "tags['x.y']": {"action": "update", "old": "v1", "new": "v2", "remote": "v1"},
        "tasks[task_key='t'].timeout_seconds": {
            "action": "update",
            "old": 1,
            "new": 2,
            "remote": 1,
        },
    }
    assert list(changed(entries["resources.jobs.j.permissions"])) == ["[group_name='users'].level"]


def test_edits_and_deletes_made_in_the_workspace_show_in_the_plan(cli):
    cli.jobs(edited={}, deleted={}, gone={})
    cli.deploy()
    ids = {key: job["id"] for key, job in cli.summary()["resources"]["jobs"].items()}
    settings = cli.get("/api/2.2/jobs/get", job_id=ids["edited"])["settings"]
    cli.post("/api/2.2/jobs/reset", job_id=ids["edited"], new_settings=settings | {"name": "x"})
    cli.post("/api/2.2/jobs/delete", job_id=ids["deleted"])
    cli.post("/api/2.2/jobs/delete", job_id=ids["gone"])
    cli.jobs(edited={}, deleted={})

    entries = cli.plan()["plan"]

    assert changed(entries["resources.jobs.edited"]) == {
        "name": {"action": "update", "old": cli.name, "new": cli.name, "remote": "x"}
    }
    assert entries["resources.jobs.deleted"]["action"] == "create"
    assert entries["resources.jobs.gone"] == {"action": "delete", "gone": True}
    assert cli.summary()["resources"]["jobs"]["gone"]["modified_status"] == "deleted"


def test_every_simulated_type_deploys_and_then_plans_nothing(cli):
    cli.needs_test_server()
    inside = {"catalog_name": cli.catalog, "schema_name": cli.name, "name": "x"}
    grants = [{"principal": "users", "privileges": ["MANAGE"]}]
    served = {"served_entities": [{"entity_name": "a.b.c", "entity_version": 1}]}
    cli.env["BUNDLE_VAR_s"] = "hush"
    cli.bundle(
        variables={"s": {}},
        permissions=[{"group_name": "users", "level": "CAN_VIEW"}],
        resources={
            "jobs": {"j": {"name": cli.name}},
            "job_runs": {"r": {"job_id": "${resources.jobs.j.id}"}},
            "pipelines": {"p": {"name": cli.name, "catalog": cli.catalog, "schema": cli.name}},
            "schemas": {"s": cli.schema(grants=grants)},
            "volumes": {"v": inside | {"grants": grants}},
            "secrets": {"k": inside | {"value": "${var.s}"}},
            "registered_models": {"m": inside | {"grants": grants}},
            "model_serving_endpoints": {"e": {"name": cli.name, "config": served}},
            "experiments": {"x": {"name": f"/Shared/{cli.name}"}},
        },
    )

    cli.deploy()

    actions, found = cli.actions(), cli.summary()["resources"]
    assert (len(actions), set(actions.values())) == (16, {"skip"})
    assert all(one["id"] and one["url"] for group in found.values() for one in group.values())
    assert found["volumes"]["v"]["id"] == f"{cli.catalog}.{cli.name}.x"
    assert f"/explore/data/volumes/{cli.catalog}/{cli.name}/x" in found["volumes"]["v"]["url"]
    assert cli.get(f"/api/2.0/pipelines/{found['pipelines']['p']['id']}")["name"] == cli.name


def test_a_volume_is_renamed_where_a_model_is_recreated(cli):
    def declare(name):
        inside = {"catalog_name": cli.catalog, "schema_name": cli.name, "name": name}
        kinds = {"volumes": {"v": inside}, "registered_models": {"m": dict(inside)}}
        cli.bundle(resources={"schemas": {"s": cli.schema()}} | kinds)

    declare("old")
    cli.deploy()
    declare("new")

    expected = {"schemas.s": "skip", "volumes.v": "update_id", "registered_models.m": "recreate"}
    assert cli.actions() == expected
    cli.deploy()
    assert cli.id("volumes", "v").endswith(".new")


def test_permissions_are_planned_again_after_their_parent_was_recreated(cli):
    cli.needs_test_server()

    def declare(storage):
        permissions = [{"group_name": "users", "level": "CAN_VIEW"}]
        pipeline = {"name": cli.name, "storage": storage, "permissions": permissions}
        cli.bundle(resources={"pipelines": {"p": pipeline}})

    declare("dbfs:/a")
    cli.deploy()
    declare("dbfs:/b")
    cli.deploy("--auto-approve")

    assert cli.actions() == {"pipelines.p": "skip", "pipelines.p.permissions": "update"}


def test_a_run_on_every_deploy_never_plans_the_same_twice(cli):
    cli.needs_test_server()
    triggers = {"triggers": [{"on_bundle_deploy": True}]}
    run = {"job_id": "${resources.jobs.j.id}", "lifecycle": triggers}
    cli.bundle(resources={"jobs": {"j": {"name": cli.name}}, "job_runs": {"r": run}})
    cli.deploy()

    first, second = (cli.plan()["plan"]["resources.job_runs.r"] for _ in range(2))

    assert first["action"] == second["action"] == "recreate"
    assert first["new_state"] != second["new_state"]
