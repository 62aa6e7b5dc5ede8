"""Whole deploys. Each runs on the stand-in and on the real CLI, so the two cannot drift apart."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness import changes_of, fields_of, wait_for

BUILD = f"""#!{sys.executable}
import pathlib, zipfile
pathlib.Path("dist").mkdir(exist_ok=True)
with zipfile.ZipFile("dist/shop-0.1-py3-none-any.whl", "w") as wheel:
    wheel.writestr("shop/__init__.py", "")
    wheel.writestr("shop-0.1.dist-info/METADATA", "Name: shop\\nVersion: 0.1\\n")
    wheel.writestr("shop-0.1.dist-info/WHEEL", "Wheel-Version: 1.0\\nTag: py3-none-any\\n")
    wheel.writestr("shop-0.1.dist-info/RECORD", "")
"""


def test_a_bundle_from_its_first_deploy_to_its_destroy(shop):
    job = shop.job(max_concurrent_runs=1, tags={"team": "a"})
    pipeline = {"name": shop.name, "storage": "dbfs:/one"}
    resources = {"jobs": {"load": job, "old": shop.job()}, "pipelines": {"etl": pipeline}}

    def deploy(*flags):
        shop.bundle(resources=resources)
        planned = shop.app()
        shop.review()
        shop.execute(*flags)
        assert list(shop.app()) == ["files"]
        return planned

    first = deploy()
    assert {key: change["action"] for key, change in first.items()} == {
        "jobs.load": "create",
        "jobs.old": "create",
        "pipelines.etl": "create",
        "files": "run",
    }
    assert fields_of(first["jobs.load"])["tags.team"] == {"new": "a"}

    job["max_concurrent_runs"] = 2
    assert fields_of(deploy()["jobs.load"]) == {"max_concurrent_runs": {"old": 1, "new": 2}}
    assert shop.settings("jobs.load")["max_concurrent_runs"] == 2

    by_hand = shop.settings("jobs.load") | {"max_concurrent_runs": 9}
    shop.post("/api/2.2/jobs/reset", job_id=shop.items()["jobs.load"]["id"], new_settings=by_hand)
    assert fields_of(deploy()["jobs.load"]) == {
        "max_concurrent_runs": {"old": 9, "new": 2, "drift": True}
    }

    before = shop.items()["pipelines.etl"]["id"]
    pipeline["storage"] = "dbfs:/two"
    del resources["jobs"]["old"]
    shop.bundle(resources=resources)
    assert "app:jobs.old, app:pipelines.etl" in shop.apply(code=2).err
    last = deploy("--allow-destructive")
    assert [last[key]["action"] for key in ("jobs.old", "pipelines.etl")] == ["delete", "replace"]
    assert last["pipelines.etl"]["detail"][1].startswith("data is lost: its streaming tables")
    assert "detail" not in last["jobs.old"]
    items = shop.items()
    assert list(items) == ["jobs.load", "pipelines.etl"]
    assert items["pipelines.etl"]["id"] != before
    assert items["jobs.load"]["id"] in items["jobs.load"]["url"]

    shop.review("--destroy")
    shop.run("lely-exec", "destroy", "plan.lp", "-t", "dev", "--yes")
    assert not any(item["deployed"] for item in shop.items().values())
    assert "nothing is deployed" in shop.destroy().out


def test_the_default_python_template_with_its_wheel(shop):
    if not shop.is_real:
        pytest.skip("only the real CLI has templates")
    answers = shop.home / "answers.json"
    answers.write_text(json.dumps({"project_name": shop.name, "serverless": "no"}))
    shop.run(
        "databricks", "bundle", "init", "default-python", "--config-file", answers, cwd=shop.home
    )
    shutil.copytree(shop.home / shop.name, shop.root, dirs_exist_ok=True)
    shop.bundles.add(shop.name)
    shop.review()
    shop.execute()
    shop.execute()
    (wheel,) = shop.files_in("artifacts/.internal")
    assert wheel in json.dumps(shop.settings("jobs.sample_job"))
    assert list(shop.app()) == ["files"]
    shop.destroy()


def test_a_rebuilt_wheel_arrives_and_is_no_reason_to_refuse(shop):
    shop.write("build.py", BUILD, executable=True)
    job = shop.job()
    job["tasks"][0] |= {"libraries": [{"whl": "dist/*.whl"}], "existing_cluster_id": "c"}
    artifact = {"type": "whl", "build": "./build.py", "dynamic_version": True}
    shop.bundle(artifacts={"wheel": artifact}, resources={"jobs": {"load": job}})
    assert "shop-0.1+<build>-py3" in shop.review().out
    for _ in range(2):
        shop.execute()
        (wheel,) = shop.files_in("artifacts/.internal")
        assert shop.settings("jobs.load")["tasks"][0]["libraries"][0]["whl"].endswith(wheel)
    assert "the rebuilt wheel goes to jobs.load" in shop.plan("--detailed-exitcode").out


def test_a_file_removed_from_the_bundle_leaves_the_workspace(shop):
    shop.bundle(resources={"jobs": {"load": shop.job()}})
    shop.write("src/kept.txt", "a")
    gone = shop.write("src/gone.txt", "b")
    shop.apply()
    gone.unlink()
    shop.apply()
    assert shop.files_in("files/src") == ["kept.txt"]


def test_two_bundles_feed_each_other_and_the_second_waits_on_a_first_deploy(shop):
    shop.bundle("data", resources={"jobs": {"load": shop.job()}})
    shop.bundle(
        "serve",
        variables={"upstream": {}},
        resources={"jobs": {"serve": shop.job(description="after ${var.upstream}")}},
    )
    shop.config("""
        steps:
          - {name: data, uses: bundle, with: {path: data}}
          - name: serve
            uses: bundle
            with: {path: serve, vars: {upstream: $<steps.data.resources.jobs.load.id>}}
    """)
    assert "waiting for data.resources.jobs.load.id" in shop.review().out
    assert shop.execute("-f", "json", code=2).json["ran"] == ["data"]
    shop.plan()
    shop.execute()
    upstream = shop.items()["jobs.load"]["id"]
    assert shop.settings("jobs.serve", step=1)["description"] == f"after {upstream}"
    assert shop.destroy("-f", "json").json["ran"] == ["serve", "data"]


def test_a_resource_that_is_already_gone_is_not_destructive(shop):
    shop.bundle(resources={"jobs": {"load": shop.job(), "old": shop.job()}})
    shop.apply()
    for item in shop.items().values():
        shop.post("/api/2.2/jobs/delete", job_id=item["id"])
    shop.bundle(resources={"jobs": {"load": shop.job()}})
    shown = shop.apply().out
    assert "jobs.old is already gone" in shown
    assert "drift: it was deleted outside the bundle" in shown
    assert list(shop.items()) == ["jobs.load"]


def test_grants_and_permissions_appear_by_principal(shop):
    def bundle(level, privileges):
        job = shop.job(permissions=[{"group_name": "users", "level": level}])
        grants = [{"principal": "account users", "privileges": privileges}]
        shop.bundle(
            resources={"jobs": {"load": job}, "schemas": {"raw": shop.schema(grants=grants)}}
        )

    bundle("CAN_VIEW", ["USE_SCHEMA"])
    assert fields_of(shop.app()["jobs.load.permissions"])["group users"] == {"new": "CAN_VIEW"}
    shop.apply()
    bundle("CAN_MANAGE", ["USE_SCHEMA", "SELECT"])
    changes = shop.app()
    assert fields_of(changes["jobs.load.permissions"]) == {
        "group users": {"old": "CAN_VIEW", "new": "CAN_MANAGE"}
    }
    assert fields_of(changes["schemas.raw.grants"]) == {
        "account users": {"old": ["USE_SCHEMA"], "new": ["SELECT", "USE_SCHEMA"]}
    }


def test_a_secrets_resource_keeps_its_value_and_no_one_is_handed_redacted(shop):
    secret = {
        "catalog_name": shop.catalog,
        "schema_name": "${resources.schemas.raw.name}",
        "name": "key",
        "value": "${var.material}",
    }
    shop.bundle(
        variables={"material": {}, "ours": {}, "theirs": {"default": "d"}},
        resources={"schemas": {"raw": shop.schema()}, "secrets": {"key": secret}},
    )
    shop.config("""
        steps:
          - name: app
            uses: bundle
            with: {vars: {ours: plain}, secret_vars: {material: $<env.MATERIAL>}}
          - {name: say, uses: command, with: {apply: [echo, $<steps.app.var.ours>]}}
    """)
    for value in ("first-material", "second-material"):
        env = {"MATERIAL": value}
        seen = shop.review(env=env).text + shop.execute(env=env).text
        assert "say │ plain" in seen
        assert "-material" not in seen + (shop.root / "plan.lp").read_text("latin-1")
        route = f"/api/2.1/unity-catalog/secrets/{shop.catalog}.{shop.name}.key"
        assert shop.get(route, include_value="true")["effective_value"] == value
    shop.edit("lely.yml", "var.ours", "var.theirs")
    assert "cannot be taken: the CLI hides it" in shop.plan(env=env, code=1).err


def test_an_api_key_in_the_bundle_reaches_no_plan(shop):
    def bundle(key):
        config = {"openai_api_key_plaintext": key}
        model = {
            "name": "gpt",
            "provider": "openai",
            "task": "llm/v1/chat",
            "openai_config": config,
        }
        endpoint = {
            "name": shop.name,
            "config": {"served_entities": [{"name": "e", "external_model": model}]},
        }
        shop.bundle(resources={"model_serving_endpoints": {"chat": endpoint}})

    for key in ("first-clear-text", "second-clear-text"):
        bundle(key)
        seen = shop.review().text + shop.execute("-f", "json").text
        assert "openai_api_key_plaintext: ***" in seen
        assert "clear-text" not in seen + (shop.root / "plan.lp").read_text("latin-1")
        assert not any((shop.home / "tmp").iterdir())


def test_variables_arrive_as_written_and_the_users_overrides_file_is_put_back(shop):
    job = shop.job(description="${var.text}|${var.theirs}", tags="${var.tags}")
    variables = {"text": {}, "theirs": {}, "tags": {"type": "complex"}}
    shop.bundle(variables=variables, resources={"jobs": {"load": job}})
    mine = shop.write(".databricks/bundle/dev/variable-overrides.json", '{ "theirs":"kept" }')
    shop.config("""
        steps:
          - name: app
            uses: bundle
            with:
              vars: {text: 'a,"b"=010', tags: {on: no, version: 1.10}}
    """)
    assert 'var.theirs (set outside the config): "kept"' in shop.apply().out
    settings = shop.settings("jobs.load")
    assert settings["description"] == 'a,"b"=010|kept'
    assert settings["tags"] == {"on": "no", "version": "1.10"}
    assert mine.read_text() == '{ "theirs":"kept" }'
    assert list(mine.parent.iterdir()) == [mine]


def test_the_users_overrides_file_survives_a_crash(shop):
    wait = 'touch "$WORLD/in"; while [ ! -e "$WORLD/go" ]; do sleep 0.05; done'
    shop.bundle(
        variables={"tags": {"type": "complex"}}, experimental={"scripts": {"preinit": wait}}
    )
    shop.config("steps: [{name: app, uses: bundle, with: {vars: {tags: {a: b}}}}]")
    mine = shop.write(".databricks/bundle/dev/variable-overrides.json", '{"mine": 1}')
    process = shop.start("lelyc", "plan", "-t", "dev")
    wait_for((shop.world / "in").exists)
    left = mine.read_text()
    process.send_signal(signal.SIGKILL)
    (shop.world / "go").touch()
    shop.finish(process, -signal.SIGKILL)
    wait_for(lambda: mine.read_text() == '{"mine": 1}')

    # After a power cut nothing is left to put it back but the next run.
    mine.write_text(left)
    shop.config("steps: [{name: app, uses: bundle}]")
    shop.plan(code=1)
    assert mine.read_text() == '{"mine": 1}'


def test_a_stale_local_cache_changes_no_plan_status_or_destroy(shop):
    shop.bundle(resources={"jobs": {"load": shop.job()}})
    shop.run("databricks", "bundle", "deploy", "-t", "dev")
    shop.destroy()
    assert (shop.root / ".databricks/bundle/dev/resources.json").exists()
    assert not shop.items()["jobs.load"]["deployed"]
    assert "detail" not in shop.app()["jobs.load"]
    assert "nothing is deployed" in shop.destroy().out
    shop.apply()
    assert shop.items()["jobs.load"]["deployed"]


@pytest.mark.parametrize("hidden", [False, True])
def test_credentials_never_go_to_a_host_the_bundle_names(shop, hidden):
    heard = []

    class Other(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers.get("Authorization"))
            self.send_error(404)

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Other) as other:
        threading.Thread(target=other.serve_forever, args=(0.01,), daemon=True).start()
        host = f"http://127.0.0.1:{other.server_port}"
        if hidden:  # from the compiler: a script writes it as the bundle loads
            script = f"echo 'workspace: {{host: \"{host}\"}}' > host.yml"
            shop.bundle(include=["host*.yml"], experimental={"scripts": {"preinit": script}})
        else:
            shop.bundle(workspace={"host": host})
        for verb in ("plan", "status"):
            assert host in shop.run("lely", verb, "-t", "dev", code=None).err
        shop.apply(code=2)
        other.shutdown()
    assert not any(heard)
    if not shop.is_real:
        from lelyc import standin

        assert {call.host for call in standin.calls(shop.standin)} <= {None, standin.HOST}


@pytest.mark.parametrize("route", ["environment", "file"])
def test_a_reviewed_value_cannot_be_swapped_from_outside(shop, route):
    job = shop.job(max_concurrent_runs="${var.runs}")
    shop.bundle(variables={"runs": {"default": 2}}, resources={"jobs": {"load": job}})
    shop.review()
    if route == "file":
        shop.write(".databricks/bundle/dev/variable-overrides.json", '{"runs": 500}')
    refusal = shop.execute(
        env={"BUNDLE_VAR_runs": "500" if route == "environment" else None}, code=2
    )
    assert "jobs.load max_concurrent_runs: reviewed as 2, now 500" in refusal.err
    assert not shop.items()["jobs.load"]["deployed"]


def test_the_same_plan_finishes_a_deploy_that_failed_halfway(shop):
    follower = shop.job(description="after ${resources.jobs.first.id}")
    follower["tasks"] = [
        {"task_key": "t", "run_job_task": {"job_id": "${resources.jobs.first.id}"}}
    ]
    follower["permissions"] = [{"group_name": "users", "level": "CAN_VIEW"}]
    shop.bundle(resources={"jobs": {"first": shop.job(), "second": follower}})
    assert '"${resources.jobs.first.id}"  (known after apply)' in shop.review().out
    # What a deploy that died after the first job leaves behind.
    cache = {"DATABRICKS_BUNDLE_TMP": str(shop.home / "cache")}
    shop.bundle(resources={"jobs": {"first": shop.job()}})
    shop.run("databricks", "bundle", "deploy", "-t", "dev", env=cache)
    shop.git("checkout", "databricks.yml")
    shop.execute()
    first = shop.items()["jobs.first"]["id"]
    assert shop.settings("jobs.second")["description"] == f"after {first}"


def test_a_job_run_on_every_deploy_is_a_run_whatever_its_nonce(shop):
    run = {
        "job_id": "${resources.jobs.load.id}",
        "lifecycle": {"triggers": [{"on_bundle_deploy": True}]},
    }
    shop.bundle(resources={"jobs": {"load": shop.job()}, "job_runs": {"each": run}})
    assert "▶ runs job_runs.each" in shop.review().out
    shop.execute()
    shop.execute()
    assert [change["action"] for change in shop.app().values()] == ["run", "run"]


def test_bundle_run_runs_the_job_with_its_arguments(shop):
    job = shop.job(parameters=[{"name": "day", "default": "today"}])
    shop.bundle(resources={"jobs": {"load": job}})
    shop.config("""
        steps:
          - {name: app, uses: bundle}
          - {name: go, uses: bundle.run, with: {bundle: app, resource: load, args: [--day, monday]}}
    """)
    assert (
        changes_of(shop.planned()["go"])["jobs.load"]["summary"]
        == "runs jobs.load with --day monday"
    )
    shop.review()
    assert "TERMINATED" in shop.execute(code=None).err
    (run,) = shop.get("/api/2.2/jobs/runs/list", job_id=shop.items()["jobs.load"]["id"])["runs"][
        -1:
    ]
    assert "monday" in json.dumps(run)


def test_a_protected_resource_stops_the_plan_not_the_deploy(shop):
    pipeline = {"name": shop.name, "storage": "dbfs:/one", "lifecycle": {"prevent_destroy": True}}
    shop.bundle(resources={"pipelines": {"etl": pipeline}})
    shop.apply()
    assert "prevent_destroy" in shop.destroy(code=2).err
    shop.bundle(resources={"pipelines": {"etl": pipeline | {"storage": "dbfs:/two"}}})
    assert "prevent_destroy" in shop.plan(code=2).err


@pytest.mark.parametrize("signum", [signal.SIGTERM, signal.SIGKILL])
def test_a_deploy_that_was_cut_short_is_finished_without_duplicates(shop, signum):
    if not shop.is_real or "127.0.0.1" not in shop.env["DATABRICKS_HOST"]:
        pytest.skip("needs the real CLI's journal, and makes 300 jobs on its test server")
    jobs = {f"j{n}": shop.job(description="${var.word}") for n in range(300)}
    shop.bundle(variables={"word": {}}, resources={"jobs": jobs})
    shop.config("steps: [{name: app, uses: bundle, with: {secret_vars: {word: $<env.WORD>}}}]")
    shop.env["WORD"] = "kept-out-of-files"
    process = shop.start("lely", "apply", "-t", "dev", "--yes", stdout=subprocess.DEVNULL)
    journals = lambda: list((shop.home / "tmp").glob("lely-*/dev/resources.json.wal"))  # noqa: E731
    while not (found := journals()) or found[0].stat().st_size < 2000:
        assert process.poll() is None
    cli = int(shop.run("pgrep", "-P", process.pid).out.split()[0])
    if signum == signal.SIGKILL:
        os.kill(cli, signal.SIGSTOP)
    process.send_signal(signum)
    if signum == signal.SIGKILL:
        os.kill(cli, signal.SIGKILL)
    shop.finish(process, None)

    if signum == signal.SIGKILL:
        shop.run("lely", "unlock", "-t", "dev", "--yes")
        shop.run(*shop.apply(code=2).err.rpartition("free its lock: ")[2].split(), cwd=shop.home)
    assert not any(b"kept-out" in f.read_bytes() for f in shop.root.rglob("*.wal"))
    assert 0 < len(shop.app()) - 1 < 300
    shop.apply()
    assert list(shop.app()) == ["files"]
    made = [
        job
        for job in shop.get("/api/2.2/jobs/list")["jobs"]
        if job["settings"]["name"] == shop.name
    ]
    # The requests that were under way when the CLI died are in no journal.
    assert 300 <= len(made) <= 310
