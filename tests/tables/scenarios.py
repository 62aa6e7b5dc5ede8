"""Promises that hold on any engine. They run on the model, and again on real Spark and Delta."""

import pytest

from lely.errors import LelyError

TRIPS = """
columns:
  - {name: id, type: int, nullable: false}
  - {name: city, type: string}
  - {name: fare, type: string}
"""
RETYPED = TRIPS.replace("fare, type: string", "fare, type: int")
ROWS = [(1, "Gent", "10"), (2, "Köln", "25"), (3, None, None)]


def trips(lab, spec=TRIPS):
    lab.spec("trips", spec)
    lab.apply()
    lab.sql("INSERT INTO $S.trips VALUES (1, 'Gent', '10'), (2, 'Köln', '25'), (3, NULL, NULL)")


def test_every_statement_of_a_change_in_place_can_fail_and_be_resumed(lab):
    trips(lab)
    lab.sql("ALTER TABLE $S.trips ADD CONSTRAINT theirs CHECK (id > 0)")
    lab.spec(
        "trips",
        """
        comment: "it's a \\\\ trip"
        columns:
          - {name: id, type: bigint, nullable: false}
          - {name: town, type: string, renamed_from: city, default: "'?'"}
          - {name: label, type: string, nullable: false, using: "coalesce(fare, city, 'none')"}
        cluster_by: [label]
        """,
    )

    planned = len(lab.plan().changes)

    assert lab.stumble() == planned > 12
    assert lab.rows("trips") == [(1, "Gent", "10"), (2, "Köln", "25"), (3, None, "none")]
    assert "constraint theirs" in "".join(lab.plan().notes)


def test_every_statement_of_a_rewrite_can_fail_and_be_resumed(lab):
    trips(lab)
    lab.sql(
        "ALTER TABLE $S.trips ADD CONSTRAINT theirs CHECK (id > 0)",
        "ALTER TABLE $S.trips SET TBLPROPERTIES ('team' = 'fleet')",
        "ALTER TABLE $S.trips ALTER COLUMN city SET TAGS ('pii' = 'low')",
    )
    lab.spec(
        "trips",
        """
        columns:
          - {name: id, type: int, nullable: false, comment: the key}
          - {name: town, type: varchar(4), renamed_from: city}
          - {name: fare, type: int, default: "0"}
        partitioned_by: [fare]
        """,
    )

    assert lab.stumble() > 7
    assert lab.rows("trips") == [(1, "Gent", 10), (2, "Köln", 25), (3, None, None)]
    assert lab.plan().notes == (
        f"{lab.schema}.trips: not in its spec, and left alone: "
        "property team, tag pii on town, constraint theirs",
    )


def test_a_write_between_staging_and_replacing_stops_the_rewrite(lab):
    trips(lab)
    lab.spec("trips", RETYPED)
    reviewed = lab.plan()
    lab.meanwhile("INSERT OVERWRITE", "UPDATE $S.trips SET city = 'Bonn' WHERE id = 2")

    with pytest.raises(LelyError, match="changed while it was being copied"):
        lab.execute(reviewed)

    assert lab.rows("trips")[1] == (2, "Bonn", "25")


def test_a_write_in_the_last_moment_before_replacing_undoes_the_rewrite(lab):
    trips(lab)
    lab.spec("trips", RETYPED)
    reviewed = lab.plan()
    lab.meanwhile("AS SELECT *", "INSERT INTO $S.trips VALUES (4, 'Oslo', '7')", when="before")

    with pytest.raises(LelyError, match="is restored to version"):
        lab.execute(reviewed)

    assert lab.rows("trips") == [*ROWS, (4, "Oslo", "7")]
    lab.execute(reviewed)
    assert lab.rows("trips", "fare") == [(10,), (25,), (7,), (None,)]


def test_a_leftover_using_never_runs_over_real_values(lab):
    filled = "  - {name: score, type: int, using: '0'}\n"
    trips(lab)
    lab.spec("trips", TRIPS + filled)
    lab.apply()
    lab.sql("UPDATE $S.trips SET score = nullif(id, 3)")
    assert lab.keys() == []

    lab.spec("trips", RETYPED + filled.replace("int", "bigint"))
    lab.apply()

    assert lab.rows("trips", "id, score") == [(1, 1), (2, 2), (3, None)]


def test_a_seed_and_clustering_wait_for_the_column_that_they_name(lab):
    columns = "columns: [{name: code, type: string}%s]\n"
    lab.spec("codes", columns % "" + 'seed: [{code: "it\'s ${x} \\\\"}]')
    assert not lab.apply().destructive
    assert lab.rows("codes") == [("it's ${x} \\",)]

    more = ", {name: rank, type: int, nullable: false}"
    lab.spec("codes", columns % more + "seed: [{code: a, rank: 1}]\ncluster_by: [rank]")

    assert lab.apply().destructive
    assert lab.rows("codes") == [("a", 1)]


def test_history_records_a_resumed_run_once_and_frees_the_lock(lab):
    lab.configure("history_schema: $S_log")
    lab.spec("trips", TRIPS)
    reviewed = lab.plan()
    lab.fail_once("`trips` (")
    with pytest.raises(LelyError, match="injected"):
        lab.execute(reviewed)

    lab.execute(reviewed)

    assert lab.sql("SELECT target, status FROM $S_log.runs") == [("dev", "succeeded")]
    statuses = lab.sql("SELECT status FROM $S_log.steps WHERE table_name = '$S.trips'")
    assert sorted(statuses) == [("failed",), ("succeeded",)]
    assert lab.sql("SELECT id, holder FROM $S_log.lock") == [("dev", None)]


def test_a_cast_that_would_round_is_destructive_and_stops_until_told_how(lab):
    spec = "columns: [{name: id, type: int}, {name: fare, type: 'decimal(9,%d)'%s}]"
    lab.spec("trips", spec % (2, ""))
    lab.apply()
    lab.sql("INSERT INTO $S.trips VALUES (1, 1.25)")
    lab.spec("trips", spec % (1, ""))
    reviewed = lab.plan()
    assert reviewed.destructive
    if lab.schema.startswith("spark"):  # the model does not round
        with pytest.raises(LelyError, match="would be rounded or cut"):
            lab.execute(reviewed)
        assert float(lab.rows("trips")[0][1]) == 1.25

    lab.spec("trips", spec % (1, ", using: 'round(fare - 0.05, 1)'"))

    assert lab.apply().destructive
    assert float(lab.rows("trips")[0][1]) == 1.2


def test_views_functions_and_a_renamed_table_converge(lab):
    trips(lab)
    (lab.root / "tables/trips.yml").unlink()
    lab.spec("rides", TRIPS + "renamed_from: trips\nrow_filter: {function: $S.f, columns: [id]}")
    function = "parameters: [{name: id, type: int}]\nreturns: boolean\ncomment: c\nbody: id > %d"
    view = "query: SELECT id, '%s' AS gap FROM $S.rides -- the end\ncomment: v"
    for number, gap in enumerate(("a b", "a  b")):
        lab.spec("f", function % number, "function")
        lab.spec("all", view % gap, "view")
        keys = lab.keys(lab.apply())

    assert {"f/replace", "all/replace"} <= set(keys)
    assert lab.rows("rides") == ROWS
