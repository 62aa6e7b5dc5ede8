import os
import signal
import threading
import urllib.error
import urllib.request

import pytest

from lely.steps.tables.history import History
from lely.steps.tables.warehouse import Warehouse
from lely_ir import codec
from lelyc.tables import api
from tables.workspace.server import WAREHOUSE, Hang

ID = "columns: [{name: id, type: int}]\n"
WIDER = "columns: [{name: id, type: int}, {name: more, type: int}]\n"


@pytest.fixture
def trips(stevin, lab):
    lab.spec("trips", WIDER)
    stevin("apply", "--yes")
    lab.workspace.statements.clear()


def test_a_saved_plan_is_an_ordinary_one(connected, workspace):
    connected.env["PATH"] = connected.env["PATH"].split(os.pathsep)[0] + ":/usr/bin:/bin"
    connected.write("stevin.yml", "targets: {dev: {}}")
    connected.write("tables/t.yml", "table: main.fleet.t\n" + ID)
    connected.run("lely", "stevin", "plan", "-o", "plan.json", "--warehouse-id", WAREHOUSE)
    assert workspace.writes == []

    connected.run("lely-exec", "apply", "plan.json", "--yes", env={"DATABRICKS_WAREHOUSE_ID": None})

    assert "main.fleet.t" in workspace.catalog.entries


def test_validate_is_offline_and_places_mistakes(stevin, lab):
    good, bad = lab.spec("good", ID), lab.spec("bad", "colums: []")

    assert "tables/bad.yml:2:1" in stevin("validate", code=1).err
    assert "1 spec checked" in stevin("validate", good).out
    assert "tables/bad.yml:2:1" in stevin("apply", "--yes", code=1).err
    stevin("validate", bad.parent, code=1)
    stevin("validate", "tables/none.yml", code=1)
    stevin("plan", code=1)
    assert lab.workspace.statements == []


def test_bad_usage_is_2_and_no_refusal_passes_for_drift(stevin, trips):
    stevin("plan", "--colour", code=2)
    stevin("drift", "--parallel", "0", code=2)
    assert 'no target "prod"' in stevin("drift", "-t", "prod", code=1).err
    stevin("drift", "-t", "", code=1)
    stevin("drift", "-o", "stevin.yml", code=1)
    assert api.version() in stevin("version").out


def test_drift_is_2_only_when_apply_would_act(stevin, lab, trips):
    lab.sql("CREATE TABLE $S.theirs (a INT)")
    stevin("drift")

    lab.sql("COMMENT ON TABLE $S.trips IS 'by hand'")

    assert "COMMENT ON TABLE" in stevin("drift", code=2).out
    assert api.drift().objects == ("main.fleet.trips",)
    stevin("plan")
    assert lab.workspace.writes == []


def test_each_format_can_be_printed_or_written(stevin, lab):
    lab.spec("trips", ID)
    stevin("plan", "-o", "plan.json")
    for format, mark in (("rich", "CREATE"), ("md", "```"), ("html", "<html"), ("json", '"steps"')):
        assert mark in stevin("plan", "-f", format).out
        assert mark in stevin("show", "plan.json", "-f", format).out
        stevin("show", "plan.json", "-f", format, "-o", "shown.txt")
        assert mark in (lab.root / "shown.txt").read_text()
    stevin("plan", "-f", "md", "-o", "plan.md")
    assert "```" in (lab.root / "plan.md").read_text()
    stevin("plan", "-f", "json", "-o", "plan.out")
    assert (lab.root / "plan.out").read_text().startswith("{")
    stevin("apply", "plan.out", "--yes")


@pytest.mark.parametrize("verb", ["show", "ui", "apply"])
def test_an_unreadable_plan_is_3(stevin, lab, verb):
    lab.write("plan.json", '{"format_version": 1}')

    stevin(verb, "plan.json", code=3)
    stevin(verb, "missing.json", code=1)


def test_apply_needs_consent_and_leave_to_destroy(stevin, lab, trips):
    lab.spec("trips", ID)

    stevin("apply", "--yes", code=4)
    stevin("apply", "--allow-destructive", code=1)
    assert lab.workspace.writes == []
    stevin("plan", "-o", "plan.json")
    stevin("apply", "--allow-destructive", "plan.json", "-y", "-c", "mistyped.yml", code=1)
    stevin("apply", "--allow-destructive", "plan.json", "-y")
    stevin("drift")


def test_a_stale_or_blocked_plan_is_3(stevin, lab, trips):
    lab.spec("trips", WIDER + "comment: new")
    stevin("plan", "-o", "plan.json")
    lab.sql("ALTER TABLE $S.trips ADD COLUMNS (late INT)")
    stevin("apply", "plan.json", "--yes", code=3)

    lab.spec("trips", "query: SELECT 1", "view")
    stevin("apply", "--yes", "--allow-destructive", code=3)
    assert lab.workspace.writes == []


def test_no_exit_code_depends_on_the_words_in_a_message(stevin, lab):
    lab.spec("trips", ID)
    stevin("plan", "-o", "plan.json")

    refusal = stevin("apply", "plan.json", "--yes", "-t", "plan again", code=1).err

    assert "plan again" in refusal


def test_a_plan_whose_tables_are_damaged_is_3(stevin, lab):
    lab.spec("trips", ID)
    stevin("plan", "-o", "plan.json")
    saved = lab.root / "plan.json"
    plan = codec.decode_plan(saved.read_bytes())
    plan.project.steps[0].compiled["objects"] = "things"
    saved.write_bytes(codec.encode_plan(plan, as_json=True))

    assert "cannot use this plan" in stevin("apply", saved, "--yes", code=3).err


@pytest.mark.parametrize("format", ["md", "html"])
def test_a_rendering_on_stdout_is_the_one_in_a_file(stevin, lab, format):
    lab.spec("trips", ID + "\ncomment: '##version'")
    stevin("plan", "-f", format, "-o", "plan.txt")

    printed = stevin("plan", "-f", format).out

    assert "##version" in printed.replace("\\#", "#")
    assert printed == (lab.root / "plan.txt").read_text()


def test_a_target_can_have_any_name(stevin, lab):
    lab.write("stevin.yml", "targets: {Dev EU: {vars: {catalog: main}}, other: {}}")
    lab.spec("trips", ID)

    stevin("apply", "-t", "Dev EU", "--yes")

    assert "No drift" in stevin("drift", "-t", "Dev EU").err


def test_waiting_for_another_tool_is_5(stevin, lab):
    lab.configure("owned_elsewhere: {main.fleet.raw: airbyte}")
    lab.spec("raw", "comment: theirs")

    stevin("drift", code=5)
    stevin("plan", "-o", "plan.json", code=5)
    stevin("apply", "plan.json", "--yes", code=5)
    stevin("apply", "--yes", code=5)


def test_an_interrupted_apply_is_130(stevin, lab):
    def hang(sql):
        if sql.startswith("CREATE TABLE"):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            raise Hang

    lab.spec("trips", ID)
    lab.workspace.before = hang

    stevin("apply", "--yes", code=130)


def test_a_failed_apply_prints_a_line_that_finishes_it(stevin, lab):
    lab.spec("trips", ID)
    lab.fail_once("CREATE TABLE")

    line = stevin("apply", "--yes", code=1).err.partition("lely stevin ")[2]

    stevin(*line.split())
    stevin("drift")


def test_a_lock_stops_apply_until_it_is_forced(stevin, lab, client):
    lab.spec("trips", ID)
    lab.configure("history_schema: main.log")
    dead = History(Warehouse(client, WAREHOUSE), "main.log", "dev")

    with dead.locked():
        assert "locked" in stevin("apply", "--yes", code=1).err
        assert dead.run_id in stevin("force-unlock").out
        stevin("apply", "--yes")
    assert "not held" in stevin("force-unlock").out


def test_the_targets_profile_is_used_and_does_not_outlast_the_call(stevin, lab, monkeypatch):
    profiles = lab.write("cfg", f"[dev]\nhost = {lab.workspace.host}\ntoken = dummy-token\n")
    monkeypatch.setenv("DATABRICKS_CONFIG_FILE", str(profiles))
    monkeypatch.delenv("DATABRICKS_HOST")
    lab.write("stevin.yml", "targets: {dev: {profile: dev}}")
    lab.spec("trips", ID)
    before = dict(os.environ)

    api.plan(output=lab.root / "plan.json")
    applied = api.apply(lab.root / "plan.json", yes=True)

    assert (applied.code, applied.result.ran) == (0, ("tables",))
    assert dict(os.environ) == before


def test_a_saved_plan_is_not_moved_to_another_warehouse_in_silence(stevin, lab):
    lab.spec("trips", ID)
    stevin("plan", "-o", "plan.json", "--warehouse-id", WAREHOUSE)

    assert WAREHOUSE in stevin("apply", "plan.json", "-y", "--warehouse-id", "other", code=1).err
    stevin("apply", "plan.json", "-y", "--warehouse-id", WAREHOUSE)


def test_list_says_whether_an_object_of_that_kind_exists(stevin, lab, trips):
    lab.sql("CREATE TABLE $S.daily (a INT)")
    lab.spec("daily", "query: SELECT 1", "view")

    assert stevin("list", "--json").json["objects"] == [
        {"name": "main.fleet.daily", "kind": "view", "exists": False},
        {"name": "main.fleet.trips", "kind": "table", "exists": True},
    ]
    assert all("information_schema" in sql for sql in lab.workspace.statements)
    assert "daily" not in stevin("list", "-s", "trips").out


def test_access_shows_every_way_in(stevin, lab, trips):
    lab.sql(
        "GRANT SELECT ON SCHEMA $S TO `all staff`",
        "GRANT MODIFY ON TABLE $S.trips TO etl",
        "CREATE FUNCTION $S.f(x INT, y INT) RETURNS INT RETURN x",
        "ALTER TABLE $S.trips ALTER COLUMN id SET MASK $S.f USING COLUMNS (more)",
        "ALTER TABLE $S.trips SET ROW FILTER $S.f ON (id, more)",
    )
    lab.entry("trips").policies.append(("hide", "ROW_FILTER"))

    found = stevin("access", "${catalog}.Fleet.trips", "--json").json

    assert [(g["principal"], g["on"]) for g in found["grants"]] == [
        ("all staff", "main.fleet"),
        ("etl", "main.fleet.trips"),
    ]
    assert found["masks"][0]["using_columns"] == ["more"]
    assert found["row_filter"]["columns"] == ["id", "more"]
    assert "hide: ROW_FILTER" in stevin("access", "main.fleet.trips").out
    assert "main.fleet.trips" in stevin("access", "main.fleet.trip", code=1).err
    assert lab.workspace.writes == []


def test_doctor_fails_only_for_what_stops_a_run(stevin, lab):
    def verdicts(*flags, code=0):
        return {
            f["about"]: f["verdict"] for f in stevin("doctor", "--json", *flags, code=code).json
        }

    lab.workspace.state = "STOPPED"
    assert verdicts()["warehouse"] == "warning"
    assert verdicts("--warehouse-id", "gone", code=1)["warehouse"] == "problem"
    assert verdicts("-p", "nobody", code=1)["workspace"] == "problem"
    lab.spec("bad", "colums: []")
    assert verdicts(code=1).items() >= {"project": "problem", "workspace": "ok"}.items()
    assert lab.workspace.statements == []


def test_ui_serves_the_plan_to_localhost_alone(stevin, lab):
    lab.spec("trips", ID)
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with api.ui(api.plan(), saved=False) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        try:
            assert b"main.fleet.trips" in fetch(address).read()
            for refused in ({"headers": {"Host": "example.com"}}, {"data": b""}):
                with pytest.raises(urllib.error.HTTPError):
                    fetch(urllib.request.Request(address, **refused))
        finally:
            server.shutdown()


def test_force_unlock_frees_both_locks_of_a_killed_apply(connected, workspace):
    def kill(sql):
        if "`fleet`" in sql and sql.startswith("CREATE"):
            workspace.before = lambda sql: None
            dying.kill()

    connected.env["PATH"] = connected.env["PATH"].split(os.pathsep)[0] + ":/usr/bin:/bin"
    connected.write("stevin.yml", "targets: {dev: {}}\nhistory_schema: main.log")
    connected.write("tables/t.yml", "table: main.fleet.t\n" + ID)
    workspace.before = kill
    dying = connected.start("lely", "stevin", "apply", "--yes")
    connected.finish(dying, -signal.SIGKILL)

    assert connected.run("lely", "stevin", "force-unlock").out.count("Released") == 2
    connected.run("lely", "stevin", "apply", "--yes")
