import os
import signal
import threading

import pytest

from lelyc.tables.api import verifying
from lelyc.tables.api.probes import PROBES
from tables.workspace.catalog import USER
from tables.workspace.server import Cut, Hang
from tables.workspace.words import SqlError


@pytest.fixture
def few(monkeypatch):
    chosen = [p for p in PROBES if p.name in ("escapes", "widening", "replace_table")]
    monkeypatch.setattr(verifying, "PROBES", chosen)


def verdicts(ran):
    return {probe["name"]: probe["verdict"] for probe in ran.json["probes"]}


def test_verify_names_what_a_workspace_lacks_and_leaves_nothing(stevin, lab):
    found = verdicts(stevin("verify", "--schema", "${catalog}", "--json", code=1))

    # The model of Delta has no ANSI mode and no UNDROP.
    assert {name: verdict for name, verdict in found.items() if verdict != "held"} == {
        "ansi_casts": "failed",
        "undrop": "failed",
        "materialized_view": "skipped",
    }
    assert lab.workspace.catalog.entries == {}


def test_a_wrong_answer_fails_its_probe(stevin, lab, few):
    stevin("verify", "--schema", "main.scratch")
    lab.meanwhile(
        "AS SELECT", "REVOKE SELECT ON TABLE main.scratch.replace_table TO `account users`"
    )

    assert "would lose tags or grants" in stevin("verify", "--schema", "main.scratch", code=1).out


def test_the_report_names_nobody(stevin, lab, few):
    private = [USER, "finance", "main.scratch", "adb-12.3.azuredatabricks.net", "10.1.2.3"]
    private += ["s3://bucket/x", "1234567890123456", "0b1c2d3e-1111-2222-3333-444455556666"]
    private += ["ann@main.example"]
    lab.fail_once("GRANT", error=SqlError(f"may not grant: {' '.join(private)}"))

    said = stevin("verify", "--schema", "main.scratch", "--principal", "finance", code=1).out

    assert f"may not grant:{' …' * len(private)}\n" in said


def test_a_schema_that_is_not_its_own_is_never_dropped(stevin, lab, few):
    lab.meanwhile("CREATE SCHEMA", "CREATE SCHEMA $S", when="before")
    stevin("verify", "--schema", "main.fleet", code=1)
    lab.meanwhile("CREATE SCHEMA", "CREATE SCHEMA main.kept", when="before")
    assert "DROP" not in stevin("verify", "--schema", "main.kept", "--keep", code=1).text
    assert "name a new one" in stevin("verify", "--schema", "main.fleet", code=1).err

    assert list(lab.workspace.catalog.entries) == ["main.fleet", "main.kept"]


def test_it_cleans_up_after_a_lost_answer_and_after_an_interrupt(stevin, lab, few):
    def hang(sql):
        if sql.startswith("GRANT"):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            raise Hang

    lab.fail_once("CREATE SCHEMA", "after", Cut())
    stevin("verify", "--schema", "main", code=1)
    lab.workspace.before = hang
    stevin("verify", "--schema", "main", code=130)

    assert lab.workspace.catalog.entries == {}
