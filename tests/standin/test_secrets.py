import json


def with_secret(cli, schema, **resources):
    cli.env["BUNDLE_VAR_token"] = "hush"
    secret = {"catalog_name": cli.catalog, "schema_name": schema, "name": cli.name}
    cli.bundle(
        variables={"token": {}, "plain": {"default": "text"}, "count": {"default": 3}},
        resources={"secrets": {"k": secret | {"value": "${var.token}"}}} | resources,
    )
    route = f"/api/2.1/unity-catalog/secrets/{cli.catalog}.{schema}.{cli.name}"
    return lambda: cli.get(route, include_value="true")["effective_value"]


def test_one_secret_redacts_every_text_variable_in_the_summary(cli):
    with_secret(cli, "default")

    values = {name: one["value"] for name, one in cli.summary()["variables"].items()}

    assert values == {"token": "[redacted]", "plain": "[redacted]", "count": 3}


def test_a_saved_plan_writes_the_mask_into_the_secret(cli):
    stored = with_secret(cli, "default")
    plan = cli.plan()
    assert "hush" not in json.dumps(plan)

    cli.deploy_plan(plan)
    assert stored() == "[redacted]"

    assert cli.actions() == {"secrets.k": "update"}
    cli.deploy()
    assert stored() == "hush"


def test_a_secret_in_one_of_the_bundles_own_schemas_is_planned_in_the_clear(cli):
    stored = with_secret(cli, cli.name, schemas={"s": cli.schema()})

    plan = cli.plan()
    cli.deploy_plan(plan)

    assert plan["plan"]["resources.secrets.k"]["new_state"]["value"]["value"] == "hush"
    assert stored() == "hush"


def test_the_same_variable_is_in_the_clear_anywhere_else(cli):
    with_secret(cli, "default", jobs={"j": {"description": "${var.token}"}})

    assert cli.plan()["plan"]["resources.jobs.j"]["new_state"]["value"]["description"] == "hush"
    assert cli.summary()["resources"]["jobs"]["j"]["description"] == "hush"


def test_a_plaintext_key_is_in_the_plan_even_when_nothing_changes(cli):
    cli.needs_test_server()
    model = {"name": "m", "provider": "openai", "task": "llm/v1/chat"}
    model["openai_config"] = {"openai_api_key_plaintext": "hush"}
    config = {"served_entities": [{"name": "m", "external_model": model}]}
    cli.bundle(resources={"model_serving_endpoints": {"e": {"name": cli.name, "config": config}}})
    cli.deploy()

    entry = cli.plan()["plan"]["resources.model_serving_endpoints.e"]

    assert entry["action"] == "skip"
    assert "hush" in json.dumps(entry["changes"])
