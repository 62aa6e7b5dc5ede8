"""The Statement Execution API's bad days, the lock and the history."""

import threading

import pytest

from lely.errors import LelyError, Refused
from lely.steps.tables.history import History
from lely.steps.tables.warehouse import Failed, Warehouse
from tables.scenarios import RETYPED, ROWS, TRIPS, trips
from tables.workspace.server import WAREHOUSE, Cut, Refuse

NEW_COLUMN = TRIPS + "  - {name: n, type: int}"


def sent(lab, words):
    return sum(words in sql for sql in lab.workspace.statements)


def test_a_result_in_chunks_is_read_whole(workspace, client):
    workspace.chunk_rows = 2

    rows = Warehouse(client, WAREHOUSE).query(" UNION ".join(f"SELECT {n} AS n" for n in "12345"))

    assert [row["n"] for row in rows] == ["1", "2", "3", "4", "5"]


def test_a_starting_warehouse_is_waited_for_and_a_running_one_that_refuses_is_not(lab):
    refusal = Refuse(400, "The request could not be processed by the warehouse.")
    warehouse = Warehouse(lab.client, WAREHOUSE, lab)
    lab.fail_once("SELECT", error=refusal)
    with pytest.raises(Failed, match="could not be processed"):
        warehouse.query("SELECT 1 AS n")

    lab.workspace.state = "STARTING"
    lab.fail_once("SELECT", error=refusal)

    assert warehouse.query("SELECT 1 AS n") == [{"n": "1"}]
    assert lab.logged == [f"waiting for warehouse {WAREHOUSE} to start"]


@pytest.mark.parametrize(
    ("when", "error", "times"),
    [
        ("after", Cut(), 1),
        ("after", Refuse(504, "gateway timeout"), 1),
        ("before", Cut(), 2),
        ("before", Refuse(429, "slow down"), 2),
    ],
)
def test_a_statement_without_an_answer_is_sent_again_only_if_it_did_not_run(
    lab, when, error, times
):
    trips(lab)
    lab.spec("trips", NEW_COLUMN)
    lab.fail_once("ADD COLUMNS", when, error)

    lab.apply()

    assert sent(lab, "ADD COLUMNS") == times


def test_a_lost_statement_that_moves_rows_is_never_started_beside_itself(lab):
    trips(lab)
    lab.spec("trips", RETYPED)
    lab.fail_once("AS SELECT *", error=Cut())

    with pytest.raises(LelyError, match="outcome is unknown"):
        lab.apply()

    assert sent(lab, "AS SELECT *") == 1
    assert lab.rows("trips") == ROWS


def test_independent_tables_are_changed_together_and_recorded_in_one_write(lab):
    lab.configure("history_schema: main.log")
    for number in range(4):
        lab.spec(f"t{number}", TRIPS)
    together = threading.Barrier(4, timeout=30)
    lab.workspace.before = lambda sql: sql.startswith("CREATE TABLE `main`") and together.wait()

    lab.apply()

    assert sent(lab, "INSERT INTO `main`.`log`.`steps`") == 1
    assert lab.sql("SELECT count(*) FROM main.log.steps") == [(5,)]


def test_the_version_before_a_rewrite_is_recorded_before_it_runs(lab):
    lab.configure("history_schema: main.log")
    trips(lab)
    lab.spec("trips", RETYPED)
    seen = []
    query = "SELECT delta_version_before FROM main.log.steps WHERE delta_version_before > 0"
    lab.workspace.before = lambda sql: sql.startswith("CREATE OR") and seen.append(lab.sql(query))

    lab.apply()

    assert seen == [[], [(1,)]]


def test_a_held_lock_refuses_until_it_is_released_or_expires(lab):
    lab.configure("history_schema: main.log")
    trips(lab)
    lab.spec("trips", NEW_COLUMN)
    hold = "UPDATE main.log.lock SET holder = 'other', expires_at = '%s'"
    lab.sql(hold % "9999")
    with pytest.raises(Refused, match="locked by run other"):
        lab.apply()

    history = History(Warehouse(lab.client, WAREHOUSE), "main.log", "dev")
    assert history.force_unlock()["holder"] == "other"
    assert history.holder() is None
    lab.sql(hold % "2001")
    assert lab.apply().changes


def test_a_run_whose_lock_was_taken_stops_before_it_moves_rows(lab):
    lab.configure("history_schema: main.log")
    trips(lab)
    lab.spec("trips", RETYPED)
    lab.meanwhile("lely.staging.table", "UPDATE main.log.lock SET holder = 'other'")

    with pytest.raises(LelyError, match="lock was released or taken over"):
        lab.apply()

    assert lab.sql("SELECT holder FROM main.log.lock") == [("other",)]


def test_what_another_run_did_before_the_lock_was_free_is_not_done_twice(lab):
    lab.configure("history_schema: main.log")
    trips(lab)
    lab.spec("trips", NEW_COLUMN)
    lab.meanwhile("MERGE", "ALTER TABLE $S.trips ADD COLUMNS (n INT)")

    lab.apply()

    assert sent(lab, "ADD COLUMNS") == 0
