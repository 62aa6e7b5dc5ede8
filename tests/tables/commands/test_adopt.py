import codecs

import pytest
import yaml

from lelyc.tables import api
from tables.shapes import Pair

SPEC = """\
# Trips, one row each.
table:   ${catalog}.fleet.trips
comment: 'Trips in ${catalog}'   # shown in the catalog

columns:
  - { name: id, type: bigint, nullable: no }
  # Money.
  - name: fare
    type: decimal(9,2)   # euros
    renamed_from: price
    comment: Paid
  # Where it went.
  - name: stop
    type:
      struct:
        - {name: city, type: string}
  - {name: legs, type: "array<struct<n:int>>"}
  - {name: note, type: string}

# Rules.
constraints:
  - check: {name: paid, expression: id > 0}
tags: {tier: gold, old: ~}
grants:
  - principal: analysts
    privileges: [select]
properties:
  delta.columnMapping.mode: name
  delta.enableTypeWidening: "true"
"""
TABLE = "ALTER TABLE $S.trips "
NOTE = "  - {name: note, type: string}\n"
#: What somebody did by hand, the text that it changes, and what that becomes.
EDITS = {
    "add": (TABLE + "ADD COLUMNS (tip INT)", NOTE, NOTE + "  - {name: tip, type: int}\n"),
    "drop": (TABLE + "DROP COLUMN note", NOTE, ""),
    "widen": (
        TABLE + "ALTER COLUMN fare TYPE DECIMAL(9,2)".replace("9", "12"),
        "(9,2)  ",
        "(12,2) ",
    ),
    "comment": ("COMMENT ON TABLE $S.trips IS 'Rides in main'", "'Trips in", "'Rides in"),
    "uncomment": (TABLE + "ALTER COLUMN fare COMMENT ''", "    comment: Paid\n", ""),
    "quoted": (TABLE + "ALTER COLUMN fare COMMENT 'yes'", "Paid", '"yes"'),
    "nested": (
        TABLE + "ADD COLUMNS (stop.zip INT)",
        "city, type: string}\n",
        "city, type: string}\n        - {name: zip, type: int}\n",
    ),
    "in_text": (TABLE + "ADD COLUMNS (legs.element.m INT)", "<n:int>", "<n: int, m: int>"),
    "tag": (TABLE + "SET TAGS ('tier' = 'tin', 'theirs' = 'x')", "gold, old: ~", "tin, old: null"),
    "grant": ("GRANT MODIFY ON TABLE $S.trips TO analysts", "[select]", "[select, MODIFY]"),
    "check": (
        TABLE + "DROP CONSTRAINT paid",
        "constraints:\n  - check: {name: paid, expression: id > 0}\n",
        "",
    ),
}


@pytest.fixture
def spec(stevin, lab):
    path = lab.write("tables/trips.yml", SPEC)
    stevin("apply", "--yes")
    lab.workspace.statements.clear()
    return path


@pytest.mark.parametrize("name", EDITS)
def test_adopt_changes_only_what_drifted(stevin, lab, spec, name):
    sql, old, new = EDITS[name]
    lab.sql(sql)

    stevin("adopt")

    assert spec.read_text() == SPEC.replace(old, new)
    stevin("drift")
    assert lab.workspace.writes == []


def test_many_edits_at_once_keep_every_comment_and_the_files_encoding(stevin, lab, spec):
    spec.write_bytes(codecs.BOM_UTF8 + SPEC.replace("\n", "\r\n").encode())
    lab.sql(*(sql for sql, _, _ in EDITS.values()))
    lab.sql(TABLE + "DROP COLUMN fare", TABLE + "CLUSTER BY (id)")
    lab.sql(TABLE + "ALTER COLUMN id DROP NOT NULL")

    stevin("adopt")

    stevin("drift")
    data = spec.read_bytes()
    assert data.startswith(codecs.BOM_UTF8) and data.count(b"\n") == data.count(b"\r\n")
    assert all(line in data.decode() for line in SPEC.split("\n") if line.strip().startswith("#"))


def test_a_dry_run_shows_the_edit_and_writes_nothing(stevin, lab, spec):
    assert "No drift" in stevin("adopt").out
    lab.sql(EDITS["add"][0])

    assert "+  - {name: tip, type: int}" in stevin("adopt", "trips", "--dry-run", "--diff").out
    assert spec.read_text() == SPEC


def test_a_views_new_query_keeps_its_variable(stevin, lab, spec):
    path = lab.spec("v", "query: |\n  SELECT id\n  FROM ${catalog}.fleet.trips\n# End.\n", "view")
    stevin("apply", "--yes")
    before = path.read_text()
    marked = "TBLPROPERTIES ('deltaplan.managed' = 'true')"
    lab.sql(f"CREATE OR REPLACE VIEW $S.v {marked} AS SELECT fare\nFROM $S.trips")

    stevin("adopt", "v")

    assert path.read_text() == before.replace("SELECT id", "SELECT fare")


def test_what_only_a_file_can_say_is_left(stevin, lab, spec):
    text = SPEC.replace("name: note,", "name: remark, renamed_from: note,") + "owner: ${catalog}\n"
    lab.write("tables/trips.yml", text)
    lab.spec("new", "columns: [{name: a, type: int}]")

    new, trips = api.adopt()

    assert spec.read_text() == text
    assert "no such table" in new.left[0]
    assert trips.left[0] == "rename column remark" and "change the variable" in trips.left[1]


def test_an_edit_that_would_break_the_spec_is_not_saved(stevin, lab):
    columns = "columns: [{name: a, type: int}, {name: b, type: int}]\nseed: [{a: 1, b: 2}]\n"
    path = lab.spec("t", columns + "properties: {delta.columnMapping.mode: name}")
    stevin("apply", "--yes")
    before = path.read_text()
    lab.sql("ALTER TABLE $S.t DROP COLUMN b")

    assert "not edited" in stevin("adopt", code=1).out
    assert path.read_text() == before


def test_changed_keys_and_protections_are_adopted(stevin, lab):
    lab.sql(
        "CREATE SCHEMA $S", *(f"CREATE FUNCTION $S.{f}(x INT) RETURNS INT RETURN x" for f in "fg")
    )
    path = lab.spec(
        "t",
        """
        columns:
        - {name: a, type: int, nullable: false, mask: $S.f}
        - {name: b, type: int, nullable: false, default: '1'}
        row_filter: {function: $S.f, columns: [a]}
        constraints: [{primary_key: [a]}, {check: {name: c, expression: a > 0}}]
        """,
    )
    stevin("apply", "--yes")
    edits = ["DROP CONSTRAINT t_pk", "ADD CONSTRAINT k PRIMARY KEY (b)", "DROP CONSTRAINT c"]
    edits += ["ADD CONSTRAINT c CHECK (a > 1)", "ALTER COLUMN a SET MASK $S.g"]
    edits += ["SET ROW FILTER $S.g ON (b)", "ALTER COLUMN b SET DEFAULT 2"]
    lab.sql(*(f"ALTER TABLE $S.t {edit}" for edit in edits))

    stevin("adopt")

    stevin("drift")
    assert all(said in path.read_text() for said in ("a > 1", "name: k", "fleet.g", 'default: "2"'))


@pytest.mark.parametrize("seed", range(6))
def test_any_change_of_shape_can_be_adopted(stevin, lab, seed):
    pair = Pair(seed)
    pair.write(lab, pair.after)
    stevin("apply", "--yes")
    lab.write("tables/t.yml", yaml.safe_dump({"table": "$S.t", **pair.before}))

    stevin("adopt")

    stevin("drift")


@pytest.mark.parametrize(
    "text",
    [
        "---\ntable: $S.t\ncolumns:\n    -   name: a\n        type: int\n        comment: old\n",
        "table: $S.t\ncolumns:\n- &a {name: a, type: int, comment: old}\n"
        "- {<<: *a, name: b, comment: x}\n",
        "table: $S.t\ncomment: >\n  long\n  text\n"
        "columns:\n- name: a\n  comment: old # why\n  type: int\n",
        "table: $S.t\ntags: {a: b,\n       c: d}\n"
        'columns:\n- name: a\n  comment: "old"\n  type: int\n',
    ],
)
def test_a_files_own_layout_is_kept(stevin, lab, text):
    path = lab.write("tables/t.yml", text)
    stevin("apply", "--yes")
    before = path.read_text()
    lab.sql("ALTER TABLE $S.t ALTER COLUMN a COMMENT 'new'")

    stevin("adopt")

    assert path.read_text() == before.replace("old", "new")


HEAD = "table: main.fleet.t\n"
PAIR = "columns:\n- {name: a, type: int}\n- {name: b, type: int}\n"
RECOMMENT = "COMMENT ON TABLE $S.t IS 'new'"
ALTER = "ALTER TABLE $S.t "
#: A file, what is done by hand, and each piece of the file that changes with what it becomes.
FILES = {
    "no last line end": (HEAD + "comment: old\n" + PAIR.strip(), [RECOMMENT], {"old": "new"}),
    "mixed line ends": (
        HEAD.replace("\n", "\r\n") + "comment: old\n" + PAIR,
        [RECOMMENT],
        {"old": "new"},
    ),
    "document marks": (
        "# Top.\n---\n" + HEAD + PAIR + "...\n",
        [RECOMMENT],
        {"...": "comment: new\n..."},
    ),
    "a block": (
        HEAD + "comment: |\n  old\n  # text\n" + PAIR,
        [RECOMMENT],
        {"|\n  old\n  # text": "|-\n  new"},
    ),
    "lists with comments": (
        HEAD + PAIR + "cluster_by:\n    - a  # why\n"
        "grants:\n- principal: x\n  privileges:\n    # Asked for.\n    - select # all\n"
        "# End.\ncomment: c\n",
        [ALTER + "CLUSTER BY (a, b)", "GRANT MODIFY ON TABLE $S.t TO x"],
        {"# why\n": "# why\n    - b\n", "# all\n": "# all\n    - MODIFY\n"},
    ),
    "a list in another order": (
        HEAD + PAIR + "# Keys.\ncluster_by:\n  - a\n  - b\n",
        [ALTER + "CLUSTER BY (b, a)"],
        {"  - a\n  - b": "  - b\n  - a"},
    ),
    "a variable in a list": (
        HEAD + PAIR + "cluster_by: ['${key}']\n",
        [ALTER + "CLUSTER BY (a, b)"],
        {"}']": "}', b]"},
    ),
    "a variable in a mask": (
        HEAD + PAIR.replace("a, type: int", "a, type: int, mask: '${s}.f'"),
        [ALTER + "ALTER COLUMN a SET MASK $S.g USING COLUMNS (b)"],
        {"'${s}.f'": "{function: '${s}.g', using_columns: [b]}"},
    ),
    "text that looks like a variable": (
        HEAD + "comment: old ${1}\n" + PAIR,
        ["COMMENT ON TABLE $S.t IS '${price}'"],
        {"old ${1}": "${dollar}{price}"},
    ),
    "a number as a key": (
        HEAD + PAIR + "tags: {2024: old}\n",
        [ALTER + "SET TAGS ('2024' = 'new')"],
        {"old": "new"},
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_every_other_byte_of_a_file_is_kept(stevin, lab, name):
    text, statements, edits = FILES[name]
    lab.write("stevin.yml", "targets: {dev: {vars: {s: $S, key: a}}}")
    (path := lab.root / "tables/t.yml").write_bytes(text.encode())
    lab.sql("CREATE SCHEMA $S", "CREATE FUNCTION $S.f(x INT) RETURNS INT RETURN x")
    lab.sql("CREATE FUNCTION $S.g(x INT, y INT) RETURNS INT RETURN x")
    stevin("apply", "--yes")
    lab.sql(*statements)

    stevin("adopt")

    for old, new in edits.items():
        text = text.replace(old, new)
    assert path.read_bytes().decode() == text
    stevin("drift")


def test_an_edit_that_would_break_another_spec_is_not_saved(stevin, lab):
    masked = lab.spec("t", "columns: [{name: a, type: int, mask: $S.f}]")
    other = lab.spec("u", "columns: [{name: a, type: int}]\ncomment: old\n")
    function = lab.spec(
        "f", "parameters: [{name: x, type: int}]\nreturns: int\nbody: x", "function"
    )
    stevin("apply", "--yes")
    lab.sql(ALTER + "ALTER COLUMN a DROP MASK", "COMMENT ON TABLE $S.u IS 'new'")

    assert "it would break tables/f.yml" in stevin("adopt", code=1).out

    assert "mask" in masked.read_text() and "comment: new" in other.read_text()
    function.unlink()
    stevin("adopt")
    stevin("drift")


def test_no_secret_is_adopted(stevin, lab):
    path = lab.spec("t", PAIR + "comment: c\nproperties: {option.password: none}\n")
    stevin("apply", "--yes")
    before, token = path.read_text(), lab.workspace.env["DATABRICKS_TOKEN"]
    lab.sql(f"COMMENT ON TABLE $S.t IS '{token}'")
    lab.sql(ALTER + "SET TBLPROPERTIES ('option.password' = 'hunter22')")

    assert stevin("adopt").out.count("secret") == 2
    assert path.read_text() == before
