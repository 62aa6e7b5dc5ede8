import pytest

from lely.steps.tables.datatypes import shown
from lely_ir.tables import Binding, Check, ForeignKey, PrimaryKey
from tables.commands.projects import FROM, HEAD, PROJECT, Case, contract
from tables.lab import load as load_project

ORDERS = (
    HEAD
    + """roles: [{role: r, access: read}, {role: w, access: Write}, {role: n, access: own}]
schema:
- name: orders
  physicalName: trips
  description: Costs ${price}
  tags: ["tier: gold", bare, "url:a:b"]
  relationships: [{from: [orders.a, orders.b], to: [riders.x, riders.y]}]
  properties:
  - {name: a, logicalType: integer, primaryKey: true, primaryKeyPosition: 2, classification: pii}
  - {name: b, logicalType: string, primaryKey: true, primaryKeyPosition: 1, description: said}
  - {name: c, logicalType: integer, relationships: [{to: schema/r1/properties/x1}]}
  - {name: select, logicalType: string, enum: [{value: "it's"}, {value: 1}], partitioned: true}
  - name: e
    logicalType: integer
    required: true
    enum: [{value: 1}, {value: 2}]
    relationships: [{to: "other.yaml#schema/a/properties/b"}, {to: riders.x.deep}]
- name: riders
  id: r1
  physicalName: People
  properties: [{name: x, id: x1, logicalType: integer}, {name: y, logicalType: string}]
"""
)
ROLES = "contract_roles: {r: [g1, g2], w: g1, n: []}\n"


def load(root, more, spec=FROM, project=PROJECT):
    Case(True, spec, project, more).write(root)
    return load_project(root)


def table_of(*args, **kwargs):
    loaded = load(*args, **kwargs)
    assert not loaded.report.errors, loaded.report.summary()
    return loaded.desired.objects[0]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("logicalType: number", "double"),
        ("logicalType: number, physicalType: 'NUMERIC(9, 2)'", "decimal(9,2)"),
        ("logicalType: string, physicalType: VARCHAR", "string"),
        ("logicalType: string, physicalType: varchar2(9)", "string"),
        ("logicalType: time, physicalType: string", "string"),
        ("logicalType: array, physicalType: array, items: {logicalType: date}", "array<date>"),
        (
            "logicalType: array, physicalType: 'array<text>', items: {logicalType: string}",
            "array<string>",
        ),
        (
            "logicalType: object, properties: [{name: a, logicalType: boolean}]",
            "struct<a: boolean>",
        ),
        ("logicalType: object, physicalType: variant", "variant"),
        ("logicalType: vector", "array<float>"),
        ("logicalType: vector, logicalTypeOptions: {elementType: float64}", "array<double>"),
        ("logicalType: vector, logicalTypeOptions: {elementType: int8}", "array<tinyint>"),
        ("logicalType: vector, logicalTypeOptions: {elementType: binary}", "binary"),
    ],
)
def test_a_property_gets_its_delta_type(tmp_path, written, expected):
    table = table_of(tmp_path, contract([f"{{name: x, {written}}}"]))

    assert shown(table.columns[1].type) == expected


def test_a_contract_gives_keys_checks_layout_labels_and_grants(tmp_path):
    loaded = load(tmp_path, {"contract.yaml": ORDERS}, project=PROJECT + ROLES)
    (table,) = loaded.desired.objects

    assert table.constraints == (
        PrimaryKey(("b", "a")),
        Check("select_enum", "`select` IS NULL OR `select` IN ('it\\'s', '1')"),
        Check("e_enum", "`e` IN (1, 2)"),
        ForeignKey(("c",), "main.fleet.people", ("x",)),
        ForeignKey(("a", "b"), "main.fleet.people", ("x", "y")),
    )
    assert [column.nullable for column in table.columns] == [False, False, True, True, False]
    assert (table.comment, table.partitioned_by) == ("Costs ${price}", ("select",))
    assert table.tags == {"tier": "gold", "bare": "", "url": "a:b"}
    assert table.columns[0].tags == {"classification": "pii"}
    assert table.grants == {"g1": ("MODIFY", "SELECT"), "g2": ("SELECT",)}
    assert [d.severity for d in loaded.report.diagnostics] == ["warning", "warning"]


def test_the_spec_adds_to_its_contract_and_wins(tmp_path):
    spec = FROM + (
        "comment: mine\ncluster_by: [a]\ntags: {tier: silver}\n"
        "grants: [{principal: g2, privileges: [MANAGE]}]\n"
        "columns: [{name: A, mask: main.x.f, tags: {classification: open}}]\n"
    )
    table = table_of(tmp_path, {"contract.yaml": ORDERS}, spec, PROJECT + ROLES)

    assert (table.comment, table.partitioned_by, table.tags["tier"]) == ("mine", None, "silver")
    assert table.grants["g2"] == ("MANAGE", "SELECT")
    assert table.columns[0].mask == Binding("main.x.f")
    assert table.columns[0].tags == {"classification": "open"}


def test_what_is_not_managed_is_not_taken_from_a_contract(tmp_path):
    project = PROJECT + "manage: {tags: false, comments: false}\n"
    table = table_of(tmp_path, {"contract.yaml": ORDERS}, project=project)

    assert (table.comment, table.tags, table.grants) == (None, {}, {})
    assert not any(column.comment or column.tags for column in table.columns)


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("{name: x, logicalType: time}", 'is a "time"'),
        ("{name: x}", "has no type"),
        ("{name: x, logicalType: array}", "needs `items`"),
        ("{logicalType: date}", "needs `name`"),
        ("{name: x, logicalType: date, required: 'true'}", "true or false"),
        ("{name: x, logicalType: integer, enum: [{value: '1) OR (1'}]}", "not a number"),
        ("{name: x, logicalType: integer, enum: []}", "allows no value"),
    ],
)
def test_a_mistake_is_placed_in_the_contract(tmp_path, written, said):
    (found,) = load(tmp_path, contract([written])).report.diagnostics

    assert (found.file.endswith("contract.yaml"), found.line) == (True, 10)
    assert said in found.message


def test_a_mask_on_a_column_that_the_contract_lacks_is_refused(tmp_path):
    loaded = load(tmp_path, contract([]), FROM + "columns: [{name: idd, mask: main.x.f}]\n")

    assert 'no column "idd"' in loaded.report.summary()


def test_a_table_from_a_contract_converges_and_its_plan_holds_the_contract(stevin, lab):
    Case(True, FROM, PROJECT, contract(["{name: s, logicalType: string, enum: [a]}"])).write(
        lab.root
    )
    stevin("plan", "-o", "plan.json")
    stevin("apply", "plan.json", "--yes")
    stevin("drift")

    lab.write("contract.yaml", contract([])["contract.yaml"])

    assert "contract.yaml" in stevin("apply", "plan.json", "--yes", code=3).err


def test_a_relationship_to_part_of_a_key_is_no_foreign_key(tmp_path):
    text = ORDERS.replace("id: x1,", "id: x1, primaryKey: true,")
    table = table_of(tmp_path, {"contract.yaml": text})

    assert [c.columns for c in table.constraints if isinstance(c, ForeignKey)] == [("c",)]
