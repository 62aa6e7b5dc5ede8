"""Grants, owners, tags, masks and filters: nothing is exposed or lost on the way."""

import pytest

from lely.errors import LelyError, Refused
from tables.scenarios import RETYPED, TRIPS, trips
from tables.workspace.server import Cut

HIDE = "parameters: [{name: v, type: string}]\nreturns: string\nbody: %s\n"
MASKED = TRIPS.replace("city, type: string", "city, type: string, mask: $S.hide")
READERS = "grants: [{principal: readers, privileges: [select]}]\n"


def widening(plan):
    return [n.partition(": ")[2] for c in plan.changes for n in c.notes if n.startswith("WIDENS")]


def test_a_named_principal_gets_exactly_its_set_and_others_are_left_alone(lab):
    trips(lab)
    lab.sql(
        "GRANT ALL PRIVILEGES, SELECT ON TABLE $S.trips TO `ana@example.com`",
        "GRANT MODIFY ON TABLE $S.trips TO others",
        "GRANT SELECT ON SCHEMA $S TO readers",
    )
    ana = "{principal: Ana@Example.com, privileges: [Select, apply_tag]}"
    lab.spec("trips", TRIPS + READERS.replace("[{", f"[{ana}, {{") + "owner: Boss@example.com")

    plan = lab.apply()

    assert lab.entry("trips").grants == {
        ("ana@example.com", "SELECT"),
        ("ana@example.com", "APPLY_TAG"),
        ("others", "MODIFY"),
        ("readers", "SELECT"),
    }
    assert lab.keys(plan)[-1] == "trips/owner"
    assert widening(plan)[1:] == ["readers gains SELECT", "Boss@example.com gains full control"]
    assert plan.notes[0] == "this plan widens access to main.fleet.trips"


@pytest.mark.parametrize("base", [TRIPS, RETYPED])
def test_a_new_masked_column_has_its_mask_before_its_values_and_its_readers(lab, base):
    trips(lab)
    lab.spec("hide", HIDE % "v", "function")
    lab.spec(
        "trips", base + "  - {name: ssn, type: string, mask: $S.hide, using: city}\n" + READERS
    )

    statements = lab.migration().statements

    keys = [statement.key for statement in statements]
    order = ["add_columns", "mask/ssn", "backfill/ssn", "grant/readers"]
    assert [key for key in keys if key in order] == order
    assert not any("ssn" in s.sql for s in statements[: keys.index("set/lely.pending.backfill")])
    assert "`hide`(CAST(NULL" in statements[keys.index("backfill/ssn")].before[0].sql


def test_a_mask_on_a_new_column_is_set_by_the_first_apply(lab):
    trips(lab)
    lab.spec("hide", HIDE % "v", "function")
    lab.spec("trips", TRIPS + "  - {name: ssn, type: string, mask: $S.hide}")

    lab.apply()

    assert lab.entry("trips").masks == {"ssn": ("main.fleet.hide", [])}


def test_only_an_explicit_null_removes_and_unmasking_is_destructive(lab):
    lab.spec("hide", HIDE % "v", "function")
    rules = "constraints: [{primary_key: [id]}, {check: {name: c, expression: id > 0}}]\n"
    trips(lab, MASKED + rules + "row_filter: {function: $S.hide, columns: [city]}\ntags: {a: b}")
    (lab.root / "tables/hide.yml").unlink()
    lab.spec("trips", TRIPS)
    assert lab.keys() == []

    rules = "constraints: [{primary_key: null}, {check: {name: C, expression: null}}]\n"
    lab.spec("trips", MASKED.replace("$S.hide", "null") + rules + "row_filter: ~\ntags: {a: null}")
    plan = lab.apply()

    assert dict(zip(lab.keys(plan), (c.destructive for c in plan.changes), strict=True)) == {
        "trips/drop_constraint/trips_pk": False,
        "trips/drop_constraint/c": False,
        "trips/mask/city": True,
        "trips/row_filter": True,
        "trips/remove_tags": False,
    }
    assert len(widening(plan)) == 2
    assert lab.plan().notes == ()


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("manage", ["", "manage: {grants: false, tags: false, owner: false}"])
def test_a_replaced_view_or_function_gets_everything_back_whatever_fails(lab, manage, when):
    lab.configure(manage)
    lab.spec("hide", HIDE % "v", "function")
    lab.spec("v", "query: SELECT 1", "view")
    trips(lab, MASKED)
    lab.sql(
        "GRANT SELECT ON TABLE $S.v TO readers",
        "ALTER VIEW $S.v SET TAGS ('a' = 'b')",
        "ALTER VIEW $S.v SET TBLPROPERTIES ('team' = 'fleet')",
        "ALTER VIEW $S.v OWNER TO admins",
        "GRANT EXECUTE ON FUNCTION $S.hide TO readers",
        "ALTER FUNCTION $S.hide OWNER TO admins",
    )
    lab.spec("hide", HIDE % "upper(v)", "function")
    lab.spec("v", "query: SELECT 2", "view")
    assert widening(lab.plan()) == [
        "the masks and filters that call it may hide less",
        "its readers may see more rows or columns",
    ]

    lab.stumble(when)

    view, function = lab.entry("v"), lab.entry("hide")
    assert (view.grants, view.tags, view.owner) == ({("readers", "SELECT")}, {"a": "b"}, "admins")
    assert view.properties == {"team": "fleet", "deltaplan.managed": "true"}
    assert (function.grants, function.owner) == ({("readers", "EXECUTE")}, "admins")
    assert not any(
        "pending" in key for key in lab.migration().live.relations["main.fleet.trips"].properties
    )


@pytest.mark.parametrize("when", ["before", "after"])
def test_the_columns_that_a_replaced_view_still_has_get_their_tags_and_comments_back(lab, when):
    lab.spec("v", "query: SELECT 1 AS Mail, 2 AS gone\n" + READERS, "view")
    lab.apply()
    for column in ("Mail", "gone"):
        lab.sql(
            f"ALTER TABLE $S.v ALTER COLUMN {column} SET TAGS ('pii' = 'high')",
            f"COMMENT ON COLUMN $S.v.{column} IS 'it\\'s private'",
        )
    assert lab.keys() == []
    lab.spec("v", "query: SELECT 3 AS Mail, 4 AS new\n" + READERS, "view")
    keys = lab.keys()
    assert keys.index("v/set_tags/mail") < keys.index("v/grant/readers")

    lab.stumble(when)

    assert lab.entry("v").column_tags == {"mail": {"pii": "high"}}
    assert lab.entry("v").column_comments == {"mail": "it's private"}


@pytest.mark.parametrize("failing", ["the same plan", "a new plan"])
def test_a_function_replaced_without_its_table_gets_its_grants_back_after_a_failure(lab, failing):
    lab.spec("hide", HIDE % "v", "function")
    trips(lab, MASKED)
    lab.sql(
        "GRANT EXECUTE ON FUNCTION $S.hide TO readers", "ALTER FUNCTION $S.hide OWNER TO admins"
    )
    lab.spec("hide", HIDE % "upper(v)", "function")
    lab.options["select"] = ("hide",)

    if failing == "the same plan":
        assert lab.stumble() == 5
    else:
        lab.fail_once("GRANT EXECUTE")
        with pytest.raises(LelyError, match="injected"):
            lab.apply()
        lab.options.clear()
        lab.apply()

    function = lab.entry("hide")
    assert (function.grants, function.owner) == ({("readers", "EXECUTE")}, "admins")
    assert len(lab.workspace.catalog.entries) == 3


@pytest.mark.parametrize(("tag", "unmasks"), [("pii: null", 1), ("pii: low", 1), ("new: x", 0)])
def test_changing_a_tag_that_a_policy_may_match_is_destructive(lab, tag, unmasks):
    tagged = TRIPS.replace("city, type: string", "city, type: string, tags: {%s}")
    trips(lab, tagged % "pii: high")
    lab.spec("trips", tagged % tag)
    assert not lab.plan().destructive
    lab.entry("trips").policies.append(("hide_pii", "COLUMN_MASK"))

    plan = lab.plan()

    assert bool(plan.destructive) == len(widening(plan)) == unmasks


@pytest.mark.parametrize("policed", ["main.fleet", "main.fleet.trips"])
def test_so_is_taking_such_a_tag_off_a_schema(lab, policed):
    trips(lab)
    schema = "schema: ${catalog}.fleet\ntags: {pii: %s}"
    lab.write("tables/fleet.yml", schema % "high")
    lab.apply()
    lab.write("tables/fleet.yml", schema % "null")
    assert not lab.plan().destructive
    lab.workspace.catalog.entries[policed].policies.append(("hide_pii", "ROW_FILTER"))

    plan = lab.plan()

    assert plan.destructive and len(widening(plan)) == 1


def test_a_lost_mask_is_not_taken_for_done_when_the_table_can_no_longer_be_planned(lab):
    trips(lab)
    lab.spec("hide", HIDE % "v", "function")
    lab.spec("trips", MASKED + READERS)

    def cut(sql):
        if "SET MASK" in sql:
            lab.entry("trips").type = "STREAMING_TABLE"
            raise Cut

    lab.workspace.before = cut

    with pytest.raises(LelyError, match="outcome is unknown"):
        lab.execute(lab.plan())
    assert not lab.entry("trips").grants


@pytest.mark.parametrize("protection", ["mask", "policy"])
@pytest.mark.parametrize("spec", [RETYPED, TRIPS + "  - {name: n, type: int, using: id}"])
def test_a_protected_table_is_never_copied_or_backfilled(lab, protection, spec):
    trips(lab)
    if protection == "mask":
        lab.sql("CREATE FUNCTION $S.hide(v STRING) RETURNS STRING RETURN v")
        lab.sql("ALTER TABLE $S.trips ALTER COLUMN city SET MASK $S.hide")
    else:
        lab.entry("trips").policies.append(("eu_only", "ROW_FILTER"))
    lab.spec("trips", spec)

    (change,) = lab.plan().changes

    assert "BLOCKED" in change.summary
    assert protection in change.summary


def test_a_policy_that_appears_after_review_makes_the_plan_stale(lab):
    trips(lab)
    lab.spec("trips", TRIPS + READERS)
    reviewed = lab.plan()
    lab.entry("trips").policies.append(("eu_only", "ROW_FILTER"))

    with pytest.raises(Refused, match=r"stale: the policies of main\.fleet\.trips") as refusal:
        lab.execute(reviewed)

    assert refusal.value.cause == "unusable"


def test_policies_that_cannot_be_read_only_warn(lab):
    trips(lab)
    lab.spec("trips", TRIPS + READERS)
    lab.fail_once("SHOW EFFECTIVE POLICIES")

    assert "its policies could not be read: injected" in lab.plan().notes[-1]


def test_a_rewrite_never_overlooks_a_policy(lab):
    lab.configure("manage: {policies: false}")
    trips(lab)
    lab.spec("trips", TRIPS + "partitioned_by: [city]")
    assert not any("POLICIES" in sql for sql in lab.workspace.statements)
    assert not lab.plan().destructive

    lab.fail_once("SHOW EFFECTIVE POLICIES")
    assert lab.plan().destructive

    lab.entry("trips").policies.append(("eu_only", "ROW_FILTER"))
    assert "BLOCKED" in lab.plan().changes[0].summary


@pytest.mark.parametrize("name", ["trips", "v"])
def test_a_note_that_somebody_else_wrote_grants_nothing_unannounced(lab, name):
    lab.spec("v", "query: SELECT 1", "view")
    trips(lab)
    note = '{"grants": {"them": ["MANAGE"]}, "owner": "them"}'
    kind = "VIEW" if name == "v" else "TABLE"
    lab.sql(f"ALTER {kind} $S.{name} SET TBLPROPERTIES ('lely.pending.restore' = '{note}')")

    plan = lab.plan()

    assert len(widening(plan)) == len(plan.changes) - 1 == (2 if name == "v" else 0)


def test_what_is_not_managed_is_neither_read_nor_lost_in_a_rewrite(lab):
    trips(lab)
    lab.sql(
        "COMMENT ON TABLE $S.trips IS 'a'", "ALTER TABLE $S.trips ALTER COLUMN fare COMMENT 'b'"
    )
    lab.configure("manage: {comments: false, grants: false, policies: false}")
    lab.spec("trips", RETYPED)
    lab.workspace.statements.clear()

    lab.apply()

    assert not any("privileges" in sql for sql in lab.workspace.statements)
    live = lab.migration().live.relations["main.fleet.trips"]
    assert (live.comment, live.columns[2].comment) == ("a", "b")


def test_a_schema_is_handed_over_last_and_its_comment_is_left_when_omitted(lab):
    lab.write("tables/s.yml", "schema: $S\ncomment: c\nowner: admins\ntags: {a: b}\n" + READERS)
    lab.spec("files", "grants: [{principal: readers, privileges: [read volume]}]", "volume")
    lab.spec("trips", TRIPS)
    assert lab.keys(lab.apply())[-1] == "main.fleet/owner"

    lab.write("tables/s.yml", "schema: $S")

    assert lab.keys() == []


def test_a_schema_is_opened_only_after_its_tables_are_masked(lab):
    trips(lab)
    lab.sql("GRANT SELECT ON SCHEMA $S TO leavers")
    leavers = READERS.replace("[{", "[{principal: leavers, privileges: []}, {")
    lab.write("tables/s.yml", "schema: $S\nowner: admins\n" + leavers)
    lab.spec("hide", HIDE % "v", "function")
    lab.spec("trips", MASKED)

    assert lab.keys(lab.apply()) == [
        "main.fleet/revoke/leavers",
        "hide/create",
        "trips/mask/city",
        "main.fleet/grant/readers",
        "main.fleet/owner",
    ]


def test_a_governed_table_is_waited_for_and_never_claimed(lab):
    lab.configure("owned_elsewhere: {main.fleet.*: airbyte}")
    lab.spec("raw", READERS)
    assert lab.plan().waiting == "there is no table main.fleet.raw of airbyte yet"

    lab.sql("CREATE SCHEMA $S", "CREATE TABLE $S.raw (id INT COMMENT 'theirs') COMMENT 'theirs'")

    assert lab.keys(lab.apply()) == ["raw/grant/readers"]


def test_a_mask_whose_function_is_missing_stops_before_the_table_exists(lab):
    lab.spec("trips", MASKED)

    with pytest.raises(LelyError, match=r"there is no function main\.fleet\.hide"):
        lab.apply()
