"""The step through the installed commands."""

import json
import signal

import pytest

from harness import BIN, wait_for
from lelyc import standin
from lelyc.testing import Lely
from lelyc.testing.snapshots import project_text
from tables.scenarios import RETYPED, TRIPS
from tables.workspace.server import Hang

pytest.importorskip("databricks.sdk")
NAME = "table: ${catalog}.fleet.trips"
BUNDLE = """
bundle: {name: shop}
variables: {catalog: {default: main}, warehouse_id: {lookup: {warehouse: Shared}}}
resources: {schemas: {raw: {catalog_name: "${var.catalog}", name: raw}}}
targets: {dev: {default: true, mode: %s}}
"""


@pytest.fixture
def tables(connected):
    connected.config("steps: [{name: tables, uses: stevin}]")
    connected.write(
        "stevin.yml", "history_schema: main.log\ntargets: {dev: {vars: {catalog: main}}}"
    )
    connected.write("tables/trips.yml", NAME + TRIPS)
    return connected


def test_a_reviewed_plan_is_applied_listed_and_left_by_a_destroy(tables, workspace):
    tables.plan()
    for command in (["show", "-f", "md"], ["show", "-f", "json"], ["ui", "-o", "-"]):
        shown = tables.run("lelyc", *command, "plan.lp").out
        wanted = ("USING DELTA", "risk: meta", "no rows are read", "undo: DROP TABLE", "main.log")
        assert all(words in shown for words in wanted)

    assert "main.fleet.trips" in tables.execute().out

    assert "main.fleet.trips  deployed" in tables.run("lely-exec", "status", "plan.lp").out
    assert "tables hold data" in tables.destroy().text
    assert "main.fleet.trips" in workspace.catalog.entries


def test_an_interrupt_cancels_the_statement_and_frees_the_lock(tables, workspace):
    workspace.sql("CREATE SCHEMA main.fleet", "CREATE TABLE main.fleet.trips (id INT, fare STRING)")
    tables.write("tables/trips.yml", NAME + RETYPED)
    hung = []

    def hang(sql):
        if sql.startswith("INSERT OVERWRITE"):
            hung.append(sql)
            raise Hang

    workspace.before = hang
    running = tables.start("lely", "apply", "-t", "dev", "--yes", "--allow-destructive")
    wait_for(lambda: hung or running.poll() is not None)
    running.send_signal(signal.SIGINT)

    assert "interrupted" in tables.finish(running, None).text
    assert len(workspace.cancelled) == 1
    assert workspace.sql("SELECT holder FROM main.log.lock") == [(None,)]
    assert workspace.sql("SELECT status FROM main.log.runs") == [("failed",)]


def test_comments_and_blank_lines_in_specs_do_not_move_a_snapshot(tables, tmp_path):
    files = {
        "stevin.yml": "targets:\n#\n  dev: {vars: {catalog: main}}",
        "tables/trips.yml": "#\n" + NAME + TRIPS.replace("\n", "\n#\n"),
        "tables/a.sql": "--\nCREATE TABLE main.s.a (\n--\n a INT DEFAULT 1 +\n--\n 2)\n--\n",
    }
    snapshots = set()
    for remark in ("", "\n\n%s a remark\n"):
        for name, text in files.items():
            sign = "--" if name.endswith(".sql") else "#"
            path = tables.write(name, text.replace(sign + "\n", remark and remark % sign))
        snapshots.add(project_text(Lely(path.parent, tmp_path).compile("dev")))

    (snapshot,) = snapshots
    assert "1 + 2" in snapshot


def test_check_reports_a_spec_mistake_of_any_target(tables):
    tables.write("stevin.yml", "targets: {dev: {vars: {catalog: main}}, prod: {}}")

    ran = tables.run("lelyc", "check", code=None)

    assert ran.code
    assert 'tables/trips.yml:1:8: error: there is no variable "catalog"' in ran.text


def test_a_name_from_a_bundle_in_development_mode_is_asked_of_the_cli(tables, workspace):
    tables.write("databricks.yml", BUNDLE % "development")
    tables.write("stevin.yml", "bundle: databricks.yml")
    tables.write("tables/trips.yml", "table: ${catalog}.${resources.schemas.raw.name}.t" + TRIPS)
    answer = {
        "status": "success",
        "username": "ana",
        "variables": {"catalog": {"value": "main"}},
        "resources": {"schemas": {"raw": {"catalog_name": "main", "name": "dev_Ana_raw"}}},
    }
    script = f"[ $1 = --version ] && echo 'Databricks CLI v1.3.0' || echo '{json.dumps(answer)}'"
    folder = tables.script("../bin/databricks", script).parent
    env = {"PATH": f"{folder}:{tables.env['PATH']}", "DATABRICKS_WAREHOUSE_ID": None}
    assert "no schema main.dev_ana_raw yet" in tables.planned(env=env)["tables"]["reason"]

    workspace.sql("CREATE SCHEMA main.dev_ana_raw")

    (change,) = tables.planned(env=env)["tables"]["changes"]
    assert change["key"] == "main.dev_ana_raw.t/create"


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ("{vars: {s: $<steps.app.resources.schemas.raw.name>}}", "main.${s}.trips"),
        ("{bundle: app}", "${catalog}.${resources.schemas.raw.name}.trips"),
    ],
)
def test_the_step_waits_for_a_schema_that_a_bundle_step_above_makes(
    tables, workspace, options, name
):
    tables.env |= standin.install(tables.home / "standin") | workspace.env
    tables.env["PATH"] = f"{tables.home / 'standin/bin'}:{BIN}:/usr/bin:/bin"
    bundle = BUNDLE.replace("{lookup: {warehouse: Shared}}", "{default: x}") % "production"
    tables.write("databricks.yml", bundle.replace("default: main", "default: other"))
    tables.write("stevin.yml", "targets: {dev: {}}")
    tables.config(
        f"""
        steps:
          - {{name: app, uses: bundle, with: {{vars: {{catalog: main}}}}}}
          - {{name: tables, uses: stevin, with: {options}}}
        """
    )
    tables.write("tables/trips.yml", f"table: {name}{TRIPS}")

    assert "no schema main.raw yet" in tables.planned()["tables"]["reason"]


@pytest.mark.parametrize("name", ["tables/back.yml", "tables/new/deeper/Back.YAML"])
def test_a_spec_that_appears_after_the_plan_is_a_reason_to_plan_again(tables, workspace, name):
    tables.plan()
    tables.write(name, "table: ${catalog}.fleet.back" + TRIPS)
    assert name in tables.execute(code=2).err
    assert "main.fleet.trips" not in workspace.catalog.entries


def test_a_view_does_not_depend_on_itself_through_an_alias(tables):
    query = "query: SELECT fleet.id FROM main.fleet.trips fleet"
    tables.write("tables/id.yml", "view: ${catalog}.fleet.id\n" + query)
    assert "no mistakes" in tables.run("lelyc", "check").out
