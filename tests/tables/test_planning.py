"""What is planned, and what is refused."""

import pytest

from lely import testing
from lely.errors import LelyError, Refused
from lely.steps.tables.step import Tables
from tables.scenarios import RETYPED, ROWS, TRIPS, trips
from tables.workspace.server import Cut

ID = "columns: [{name: id, type: int}]\n"


def one_column(kind, more=""):
    return f"columns: [{{name: id, type: int}}, {{name: x, type: '{kind}'{more}}}]\n"


def blocked(lab):
    reviewed, before = lab.plan(), len(lab.workspace.writes)
    with pytest.raises(Refused, match="nothing was changed") as refusal:
        lab.execute(reviewed)
    assert len(lab.workspace.writes) == before
    assert refusal.value.cause == "unusable"
    return str(refusal.value)


@pytest.mark.parametrize(
    ("old", "new", "risk"),
    [
        ("int", "bigint", "feature"),
        ("int", "decimal(12,2)", "feature"),
        ("date", "timestamp_ntz", "feature"),
        ("map<int,string>", "map<bigint,string>", "feature"),
        ("int", "string", "rewrite"),
        ("varchar(5)", "varchar(9)", "rewrite"),
        ("bigint", "decimal(19,0)", "rewrite"),
        ("bigint", "double", "destructive"),
        ("bigint", "int", "destructive"),
        ("double", "float", "destructive"),
        ("decimal(9,2)", "decimal(12,1)", "destructive"),
        ("string", "varchar(9)", "destructive"),
        ("timestamp", "date", "destructive"),
        ("array<struct<a:bigint>>", "array<struct<a:int>>", "destructive"),
    ],
)
def test_a_change_of_type_has_the_risk_of_what_it_can_lose(lab, old, new, risk):
    lab.spec("t", one_column(old))
    lab.apply()
    lab.spec("t", one_column(new))

    risks = {statement.risk for statement in lab.migration().statements}

    assert max(risks, key=["meta", "feature", "rewrite", "destructive"].index) == risk


def test_every_statement_shows_its_sql_risk_size_and_undo(lab):
    trips(lab)
    lab.spec("trips", RETYPED)

    changes = lab.plan().changes

    for change in changes:
        assert change.detail[0].split()[0] in ("CREATE", "INSERT", "DROP", "ALTER")
        assert [note[:5] for note in change.notes] == ["risk:", "undo:"]
    assert changes[2].notes[0] == "risk: destructive · the table holds 300 B"
    assert changes[2].notes[1].startswith("undo: RESTORE TABLE `main`.`fleet`.`trips`")


def test_new_columns_and_properties_of_one_table_share_a_statement(lab):
    trips(lab)
    more = "  - {name: a, type: int}\n  - {name: b, type: int}\nproperties: {x: '1', z: '2'}"
    lab.spec("trips", TRIPS + more)

    assert lab.keys(lab.apply()) == ["trips/add_columns", "trips/set_properties"]


def test_whose_a_table_is_decides_what_becomes_of_it(lab):
    for name in ("kept", "orphan", "theirs", "modelled"):
        lab.spec(name, ID)
    lab.apply()
    lab.sql("CREATE TABLE $S.stranger (id INT)", "CREATE TABLE $S.claimed (id INT)")
    for name in ("orphan", "theirs", "modelled"):
        (lab.root / f"tables/{name}.yml").unlink()
    lab.spec("claimed", ID)
    node = '{"resource_type": "model", "database": "main", "schema": "fleet", "name": "Modelled"}'
    lab.write("manifest.json", f'{{"nodes": {{"m": {node}}}}}')
    others = "owned_elsewhere: {'${catalog}.*.THEIRS': airbyte}\ndbt: {manifest: manifest.json}\n"
    lab.configure(others)

    assert lab.keys() == ["claimed/claim"]
    assert lab.plan().notes == (
        "orphaned, and kept as the schema is additive: main.fleet.orphan",
        "unmanaged, and never touched: main.fleet.stranger",
        "owned by airbyte: main.fleet.theirs",
        "owned by dbt: main.fleet.modelled",
    )
    lab.configure(others + "schemas: {main.fleet: strict}")
    lab.options = {"select": ("kept",)}
    assert lab.keys() == []
    lab.options = {}
    assert lab.keys(reviewed := lab.apply()) == ["claimed/claim", "orphan/drop"]
    assert reviewed.destructive


def test_a_table_that_lost_its_marker_after_the_last_read_is_not_dropped(lab):
    lab.configure("schemas: {main.fleet: strict}")
    trips(lab)
    (lab.root / "tables/trips.yml").unlink()
    reviewed = lab.plan()
    lab.meanwhile(
        "DESCRIBE DETAIL", "ALTER TABLE $S.trips UNSET TBLPROPERTIES ('deltaplan.managed')"
    )

    lab.execute(reviewed)

    assert lab.rows("trips") == ROWS


def test_the_tables_of_a_dlt_schema_take_only_governance(lab):
    lab.sql("CREATE SCHEMA $S")
    lab.sql(*(f"CREATE TABLE $S.{name} (id INT)" for name in ("_dlt_loads", "_dlt_version", "t")))
    lab.spec("t", ID)
    assert "belongs to dlt" in blocked(lab)

    lab.spec("t", "columns: [{name: ID, comment: the key}]\ntags: {a: b}")

    assert lab.keys(lab.apply()) == ["t/comment/ID", "t/set_tags"]


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        (one_column("bigint"), one_column("bigint", ", identity: always"), "only be set when"),
        (one_column("int"), one_column("array<int>"), "give x a `using`"),
        (
            one_column("int", ", generated: id + 1"),
            one_column("int", ", generated: id + 1").replace("id, type: int", "id, type: long"),
            "x is generated from it",
        ),
        (
            one_column("bigint", ", identity: always"),
            one_column("bigint", ", identity: always") + "partitioned_by: [id]",
            "which a copy would lose",
        ),
        (one_column("int") + "partitioned_by: [x]", ID, "partitioned by x, which is dropped"),
    ],
)
def test_a_change_that_cannot_be_made_stops_the_whole_step(lab, before, after, reason):
    lab.spec("t", before)
    lab.apply()
    lab.spec("another", ID)
    lab.spec("t", after)

    assert reason in blocked(lab)


def test_a_table_of_someone_else_with_the_staging_name_is_not_overwritten(lab):
    trips(lab)
    lab.sql("CREATE TABLE $S.trips__deltaplan_rewrite (id INT)")
    lab.spec("trips", RETYPED)

    assert "is in the way" in blocked(lab)


def test_a_spec_for_a_streaming_table_is_refused(lab):
    trips(lab)
    lab.entry("trips").type = "STREAMING_TABLE"

    assert "is a streaming table" in blocked(lab)


def test_an_unreadable_definition_is_compared_as_far_as_it_can_be_and_never_rewritten(lab):
    lab.spec("t", one_column("string", ", default: \"'a'\""))
    lab.apply()
    lab.fail_once("SHOW CREATE TABLE")
    assert (plan := lab.plan()).changes == ()
    assert "could not be read" in plan.notes[0]

    lab.spec("t", one_column("int"))
    lab.fail_once("SHOW CREATE TABLE")

    assert "BLOCKED" in lab.plan().changes[0].summary


@pytest.mark.parametrize(
    "theirs",
    [
        "ALTER TABLE $S.trips ADD COLUMNS (theirs INT)",
        "ALTER TABLE $S.trips SET TBLPROPERTIES ('theirs' = '1')",
        "ALTER TABLE $S.trips ALTER COLUMN city COMMENT 'theirs'",
        "COMMENT ON TABLE $S.trips IS 'theirs'",
        "GRANT SELECT ON TABLE $S.trips TO theirs",
    ],
)
def test_resuming_refuses_when_someone_else_has_changed_the_table(lab, theirs):
    trips(lab)
    lab.spec("trips", TRIPS + "  - {name: n, type: int, using: id}\ncomment: ours")
    reviewed = lab.plan()
    lab.fail_once("UPDATE")
    with pytest.raises(LelyError, match="injected"):
        lab.execute(reviewed)
    lab.sql(theirs)
    before = len(lab.workspace.writes)

    with pytest.raises(Refused):
        lab.execute(reviewed)

    assert len(lab.workspace.writes) == before


def test_a_new_plan_after_a_failed_backfill_still_fills_the_column(lab):
    trips(lab)
    lab.spec("trips", TRIPS + "  - {name: n, type: int, nullable: false, using: id * 2}")
    lab.fail_once("UPDATE")
    with pytest.raises(LelyError, match="could not fill n"):
        lab.apply()

    assert {"trips/backfill/n", "trips/not_null/n"} <= set(lab.keys(lab.apply()))
    assert lab.rows("trips", "n") == [(2,), (4,), (6,)]


def test_a_column_that_appears_just_before_staging_is_not_lost(lab):
    trips(lab)
    lab.spec("trips", RETYPED)
    reviewed = lab.plan()
    lab.meanwhile("lely.staging.table", "ALTER TABLE $S.trips ADD COLUMNS (theirs INT)")

    with pytest.raises(LelyError, match="its definition has changed"):
        lab.execute(reviewed)


def test_maintenance_during_a_rewrite_does_not_stop_it(lab):
    trips(lab)
    lab.spec("trips", RETYPED)
    lab.meanwhile("INSERT OVERWRITE", *["OPTIMIZE $S.trips"] * 25)

    assert lab.apply().changes


def test_writes_on_both_sides_of_the_swap_keep_both_tables_and_say_where_the_rows_are(lab):
    trips(lab)
    lab.spec("trips", RETYPED)
    reviewed = lab.plan()
    lab.meanwhile("AS SELECT *", "INSERT INTO $S.trips VALUES (4, 'a', '1')", when="before")
    lab.meanwhile("AS SELECT *", "INSERT INTO $S.trips VALUES (5, 'b', 2)")

    for _ in range(2):
        with pytest.raises(LelyError, match="VERSION AS OF 2; bring them over"):
            lab.execute(reviewed)

    assert lab.rows("trips", "id") == [(1,), (2,), (3,), (5,)]


def test_a_job_that_replaces_the_table_after_an_abandoned_rewrite_is_not_undone(lab):
    trips(lab)
    lab.spec("trips", RETYPED)
    lab.fail_once("AS SELECT *")
    with pytest.raises(LelyError, match="injected"):
        lab.apply()
    lab.sql(
        "INSERT INTO $S.trips VALUES (4, 'a', '1')",
        "CREATE OR REPLACE TABLE $S.trips (id INT NOT NULL, city STRING, fare STRING)",
        "INSERT INTO $S.trips VALUES (9, 'z', '9')",
    )
    lab.spec("trips", TRIPS)

    assert "trips/drop_staging" in lab.keys(lab.apply())
    assert lab.rows("trips") == [(9, "z", "9")]


def test_foreign_keys_to_a_rewritten_table_come_back_even_if_undeclared(lab):
    key = "constraints: [{primary_key: [id]}]"
    lab.spec("stops", ID)
    trips(lab, TRIPS + key)
    lab.sql("ALTER TABLE $S.stops ADD CONSTRAINT fk FOREIGN KEY (id) REFERENCES $S.trips (id)")
    lab.spec("trips", RETYPED + key)
    lab.options = {"select": ("trips",)}
    assert "main.fleet.stops refers to it" in blocked(lab)
    lab.options = {}

    lab.stumble()

    assert lab.entry("stops").keys == {"fk": (["id"], "main.fleet.trips")}


def test_a_clone_is_kept_and_never_taken_for_an_orphan(lab):
    lab.configure("schemas: {main.fleet: strict}")
    trips(lab)
    lab.spec("trips", ID)
    lab.options = {"clone": True}

    name = lab.apply().changes[0].summary.rpartition(".")[2]

    assert lab.rows(name) == ROWS


def test_a_first_seed_does_not_overwrite_rows_that_came_in_meanwhile(lab):
    lab.spec("t", ID + "seed: [{id: 1}]")
    lab.meanwhile("CREATE TABLE", "INSERT INTO $S.t VALUES (7)")

    with pytest.raises(LelyError, match="rows that are not the seed's"):
        lab.apply()

    assert lab.rows("t") == [(7,)]


def test_a_missing_catalog_fails_unless_it_is_waited_for(lab):
    lab.write("tables/t.yml", "table: absent.s.t\n" + ID)
    with pytest.raises(LelyError, match="there is no catalog absent"):
        lab.plan()

    lab.options = {"wait_for": ("Absent",)}

    assert lab.plan().waiting == "there is no catalog absent yet"


def test_an_unchanged_table_costs_two_statements(lab):
    for number in range(5):
        lab.spec(f"t{number}", ID)
    lab.apply()
    lab.workspace.statements.clear()

    lab.plan()

    assert len(lab.workspace.statements) == 11 + 2 * 5


@pytest.mark.parametrize("kind", ["variant", "array<variant>"])
def test_a_new_variant_column_turns_on_its_feature_unless_the_table_has_it(lab, kind):
    for name, more in (("a", ""), ("b", "properties: {delta.feature.variantType: supported}")):
        lab.spec(name, ID + more)
    lab.apply()
    for name in "ab":
        lab.spec(name, one_column(kind))

    assert lab.keys(lab.apply()) == [
        "a/enable/delta.feature.variantType-preview",
        "a/add_columns",
        "b/add_columns",
    ]


@pytest.mark.parametrize("held", ["datediff(b, a)", "DATEDIFF(DAY, a, b)"])
def test_a_sql_specs_expressions_run_as_written_and_match_stevins_spelling_too(lab, held):
    sql = """CREATE TABLE $S.t (a TIMESTAMP DEFAULT now() NOT NULL, b TIMESTAMP,
    n INT GENERATED ALWAYS AS (%s), CONSTRAINT c CHECK (/* why */ %s > 0))"""
    lab.write("tables/t.sql", sql % ("datediff(b, a)", "datediff(b, a)"))
    sent = "".join(statement.sql for statement in lab.migration().statements)
    assert all(w in sent for w in ("now()", "AS (datediff(b, a))", "CHECK (datediff(b, a) > 0)"))

    lab.sql(
        "CREATE SCHEMA $S",
        "CREATE TABLE $S.t (a TIMESTAMP NOT NULL DEFAULT now(), b TIMESTAMP, "
        f"n INT GENERATED ALWAYS AS ({held})) TBLPROPERTIES ('delta.constraints.c' = '{held} > 0', "
        "'delta.feature.allowColumnDefaults' = 'supported')",
    )

    assert lab.keys() == ["t/claim"]


def test_the_step_keeps_the_contract_of_lely_testing(lab):
    trips(lab)
    lab.configure("history_schema: main.log")
    lab.spec("trips", RETYPED)
    lab.spec("v", "query: SELECT 1 AS one", "view")

    testing.check_plan(Tables, lab.context())
    testing.check_overview(Tables, lab.context())
    assert testing.check_no_state(Tables, lab.context())["tables"]
    assert "hold data" in testing.check_destroy(Tables, lab.context()).reason


def test_a_using_left_from_a_backfill_never_converts_its_own_column(lab):
    lab.spec("t", ID)
    lab.apply()
    lab.spec("t", one_column("string", ", using: \"'EU'\""))
    lab.apply()

    lab.spec("t", one_column("varchar(9)", ", using: \"'EU'\""))

    assert "`using` of x does not read x" in lab.plan().changes[0].summary


@pytest.mark.parametrize(
    "theirs",
    [
        "ADD CONSTRAINT theirs CHECK (id > 0)",
        "SET TBLPROPERTIES ('team' = 'fleet')",
        "ALTER COLUMN city COMMENT 'theirs'",
        "ALTER COLUMN city SET MASK $S.f",
        "SET ROW FILTER $S.f ON (city)",
    ],
)
def test_what_someone_sets_while_a_run_is_under_way_stops_a_rewrite(lab, theirs):
    trips(lab)
    lab.sql("CREATE FUNCTION $S.f(v STRING) RETURNS STRING RETURN v")
    lab.spec("trips", RETYPED)
    lab.meanwhile("CREATE OR REPLACE TABLE", f"ALTER TABLE $S.trips {theirs}")

    with pytest.raises(LelyError, match=r"could not copy every row.*since the plan was made"):
        lab.apply()

    assert lab.rows("trips") == ROWS
    assert not lab.rows("trips__deltaplan_rewrite")


def test_a_history_row_whose_answer_was_lost_is_not_written_twice(lab):
    trips(lab)
    lab.configure("history_schema: main.log")
    lab.spec("trips", TRIPS + "  - {name: n, type: int, using: id}")
    lab.fail_once("INSERT INTO `main`.`log`.`steps`", "after", Cut())

    with pytest.raises(LelyError, match="no answer"):
        lab.apply()

    rows = lab.sql("SELECT step_id, status FROM main.log.steps")
    assert len(rows) == len(set(rows)) > 1


@pytest.mark.parametrize("clause", ["", "\nTBLPROPERTIES ('deltaplan.managed' = 'true')"])
def test_undoing_a_replaced_view_gives_the_view_as_it_was(lab, clause):
    was = f"CREATE OR REPLACE VIEW `main`.`fleet`.`v`{clause}\nAS SELECT 1 AS a"
    lab.sql("CREATE SCHEMA $S", was)
    lab.spec("v", "query: SELECT 2 AS a", "view")

    assert lab.migration().statements[0].undo == was
