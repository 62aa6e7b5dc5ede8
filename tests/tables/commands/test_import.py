import pytest

from lely.steps.tables.quoting import text, word
from lelyc.tables import api
from tables.commands.projects import CASES

MAPPED = "TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"
AWKWARD = [
    "yes",
    "null",
    "1:30",
    "~",
    "<<",
    " a ",
    "it's \\",
    "a\nb\n",
    "a\r\nb",
    "a\u2028é😀",
    "# x",
]
WORLD = (
    "CREATE SCHEMA $S COMMENT 'fleet'",
    "CREATE FUNCTION $S.inner(x INT) RETURNS INT RETURN x",
    "CREATE FUNCTION $S.hide(x INT) RETURNS INT RETURN $S.inner(x)",
    "CREATE FUNCTION $S.unused(x INT) RETURNS INT RETURN x",
    "CREATE TABLE $S.stevin (id INT NOT NULL, CONSTRAINT k PRIMARY KEY (id))",
    "CREATE TABLE $S.trips (id INT MASK $S.hide, `a b` STRUCT<`c,d`: INT NOT NULL COMMENT 'x'>, "
    f"CONSTRAINT f FOREIGN KEY (id) REFERENCES $S.stevin (id)) CLUSTER BY (id) {MAPPED}",
    "CREATE VIEW $S.daily AS SELECT 'main.a.b' AS x -- c\nFROM $S.trips",
    "CREATE VOLUME $S.files",
    "GRANT SELECT ON TABLE $S.stevin TO `all staff`",
    "GRANT USE SCHEMA, BROWSE ON SCHEMA $S TO curious",
)


def planned():
    return sorted(change.key.removeprefix("main.fleet.") for _, change in api.plan().changes())


def claims(*names):
    return sorted(f"{name}/claim" for name in names)


@pytest.mark.parametrize("format", ["yaml", "sql"])
def test_import_starts_a_project_whose_plan_is_only_claims(stevin, lab, format):
    (lab.root / "stevin.yml").unlink()
    lab.sql(*WORLD)

    said = stevin("import", "main.fleet", "-f", format).out

    assert planned() == claims("stevin", "trips", "daily")
    assert "main.fleet.unused" in said and "curious" in said
    (view,) = lab.root.glob("tables/daily.*")
    assert view.suffix == {"yaml": ".yml", "sql": ".sql"}[format]
    assert "'main.a.b'" in view.read_text() and "${catalog}.fleet.trips" in view.read_text()
    assert "mask: ${catalog}.fleet.hide" in (lab.root / "tables/trips.yml").read_text()
    assert lab.workspace.writes == []


@pytest.mark.parametrize("format", ["yaml", "sql"])
def test_awkward_text_survives_an_import(stevin, lab, format):
    lab.sql("CREATE SCHEMA $S")
    for number, said in enumerate([*AWKWARD, "costs ${price} $${catalog} ${1}"]):
        column = f"{word(said.partition(chr(13))[0])} INT COMMENT {text(said)}"
        lab.sql(f"CREATE TABLE $S.t{number} ({column}) COMMENT {text(said)} {MAPPED}")
        lab.sql(f"ALTER TABLE $S.t{number} SET TAGS ({text(said)} = {text(said)})")

    stevin("import", "main.fleet", "-f", format)

    assert planned() == claims(*(f"t{number}" for number in range(len(AWKWARD) + 1)))


MADE = [
    n for n, case in CASES.items() if case.valid and n not in ("governed", "bundle", "mask_long")
]


@pytest.mark.parametrize("name", MADE)
def test_what_a_project_made_imports_to_a_project_with_nothing_to_do(stevin, lab, name):
    first, second = lab.root / "first", lab.root / "second"
    CASES[name].write(first)
    CASES["plain"].write(second)
    (second / "tables/trips.yml").unlink()
    stevin("apply", "--yes", "-c", first)

    stevin("import", "main.fleet", "-c", second, "-f", "sql" if len(name) % 2 else "yaml")

    assert list(second.glob("tables/*"))
    stevin("drift", "-c", second)


def test_import_overwrites_nothing_and_leaves_others_tables_alone(stevin, lab):
    lab.configure("owned_elsewhere: {main.fleet.daily: looker}\nmanage: {grants: false}")
    lab.sql(*WORLD)
    other = lab.write(
        "tables/trips.yml", "table: main.other.trips\ncolumns: [{name: a, type: int}]"
    )
    before = other.read_text()

    done = api.import_schema("main.fleet")

    assert other.read_text() == before
    assert done.written["main.fleet.trips"].name == "fleet_trips.yml"
    assert done.skipped["main.fleet.daily"] == "it belongs to looker"
    assert api.import_schema("main.fleet").written == {}


def test_a_spec_that_could_not_match_is_not_written(stevin, lab):
    lab.sql("CREATE SCHEMA $S", f"CREATE TABLE $S.t (a INT) COMMENT {text('${price}')}")
    lab.write("stevin.yml", "targets: {dev: {vars: {dollar: USD}}}")

    assert "would not match" in stevin("import", "main.fleet", code=1).out
    assert "no schema" in stevin("import", "main.nowhere", code=1).err
    assert not list(lab.root.glob("tables/*"))


def test_a_bundles_schema_is_written_as_its_reference(stevin, lab):
    CASES["bundle"].write(lab.root)
    lab.sql(
        "CREATE SCHEMA main.raw COMMENT 'x'", "CREATE VIEW main.raw.v AS SELECT * FROM main.raw.t"
    )

    assert "the bundle declares it" in stevin("import", "main.raw").out

    place = "${catalog}.${resources.schemas.raw.name}"
    assert (lab.root / "tables/v.yml").read_text() == (
        f"view: {place}.v\nquery: SELECT * FROM {place}.t\n"
    )


@pytest.mark.parametrize("format", ["yaml", "sql"])
def test_awkward_names_and_queries_survive_an_import(stevin, lab, format):
    (lab.root / "stevin.yml").unlink()
    names = ["a-b", "a_b", "a`b", "nul", "日" * 90, "日" * 91]
    lab.sql("CREATE SCHEMA $S", *(f"CREATE TABLE $S.{word(name)} (a INT)" for name in names))
    lab.sql(
        f"CREATE TABLE $S.t (`${{c}}` INT NOT NULL, CONSTRAINT k PRIMARY KEY (`${{c}}`)) {MAPPED}",
        "GRANT SELECT ON TABLE $S.t TO `${who}`",
        "CREATE VIEW $S.v AS SELECT 'a\r\nb' AS c",
    )

    stevin("import", "main.fleet", "-f", format)

    assert planned() == claims(*names, "t", "v")
    assert not list(lab.root.glob("tables/nul.*"))


@pytest.mark.parametrize("format", ["yaml", "sql"])
def test_rare_types_and_names_with_outer_spaces_survive_an_import(stevin, lab, format):
    lab.sql(
        "CREATE SCHEMA $S",
        "CREATE TABLE $S.spans (a INTERVAL DAY TO SECOND, b ARRAY<INTERVAL YEAR>, "
        "c STRUCT<interval: INTERVAL HOUR TO MINUTE NOT NULL, day: INTERVAL MONTH>)",
        "CREATE TABLE $S.places (a GEOMETRY(ANY), b GEOGRAPHY(4326))",
        "CREATE TABLE $S.spaced (` a ` INT NOT NULL, a STRUCT<`b `: INT>, "
        f"CONSTRAINT k PRIMARY KEY (` a `)) CLUSTER BY (` a `) {MAPPED}",
    )

    stevin("import", "main.fleet", "-f", format)

    assert planned() == claims("spans", "places", "spaced")
    assert "interval" not in stevin("validate").err


def test_import_leaves_a_project_that_validates(stevin, lab):
    lab.sql(*WORLD)
    lab.configure("manage: {masks: false}")
    assert "main.fleet.hide" in api.import_schema("main.fleet").skipped
    stevin("validate")

    lab.configure("")
    token = lab.workspace.env["DATABRICKS_TOKEN"]
    lab.sql(
        f"CREATE FUNCTION $S.odd(x INT) RETURNS INT COMMENT '{token}' RETURN $S.inner(x)",
        "CREATE TABLE $S.more (a INT MASK $S.odd)",
    )
    assert list(api.import_schema("main.fleet").written) == ["main.fleet.more"]
    stevin("validate")


def test_no_object_gets_a_second_spec_in_a_folder_the_project_does_not_read(stevin, lab):
    lab.sql("CREATE SCHEMA $S", "CREATE TABLE $S.t (a INT)")
    stevin("import", "main.fleet", "-o", "more")
    for folder in ("more", ".", "stevin.yml"):
        stevin("import", "main.fleet", "-o", folder, code=1)
    (lab.root / "stevin.yml").unlink()
    assert "more/t.yml" in stevin("import", "main.fleet", "-o", "more", code=1).err

    assert list(lab.root.rglob("*.yml")) == [lab.root / "more/t.yml"]


def test_no_secret_is_imported(stevin, lab):
    token = lab.workspace.env["DATABRICKS_TOKEN"]
    held = "'fs.s3a.secretKey' = 'hunter22', 'url' = '*********(redacted)', 'tier' = 'gold'"
    lab.sql("CREATE SCHEMA $S", f"CREATE TABLE $S.t (a INT) TBLPROPERTIES ({held})")
    lab.sql(f"CREATE VIEW $S.v AS SELECT '{token}' AS a")

    assert "fs.s3a.secretKey may hold a secret" in stevin("import", "main.fleet", code=1).out

    (spec,) = lab.root.glob("tables/*")
    assert spec.read_text().endswith("properties:\n  tier: gold\n")
    assert planned() == claims("t")
