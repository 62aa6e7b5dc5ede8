"""Small projects that between them use every key. The benchmark gives them to the peer too."""

from dataclasses import dataclass, field

PROJECT = "targets: {dev: {vars: {catalog: main}}}\n"
TABLE = "table: ${catalog}.fleet.trips\n"
ID = "columns:\n  - {name: id, type: bigint, nullable: false}\n"
PLAIN = TABLE + ID
FUNCTION = "function: ${catalog}.fleet.f\nparameters: [{name: x, type: bigint}]\n"
HEAD = "apiVersion: v3.1.0\nkind: DataContract\nid: c\nversion: 1.0.0\nstatus: active\n"
CONTRACT = HEAD + "schema:\n- name: trips\n  properties:\n  - {name: id, logicalType: integer}\n"
FROM = TABLE + "from_contract: ../contract.yaml\n"
ROLES = "roles: [{role: readers, access: read}, {role: nobody, access: write}]\n"
BUNDLE = """bundle: {name: b}
variables: {catalog: {default: main}}
targets: {dev: {default: true}}
resources: {schemas: {raw: {name: raw, catalog_name: main}}}
"""
MANIFEST = (
    '{"metadata": {}, "nodes": {"model.p.m": {"resource_type": "model", "database": "main", '
    '"schema": "fleet", "name": "m", "alias": "m", "config": {"materialized": "table"}}}}'
)


@dataclass
class Case:
    """`differs` says why the peer's verdict is the other one."""

    valid: bool
    spec: str = PLAIN
    project: str = PROJECT
    more: dict = field(default_factory=dict)
    differs: str = ""

    def write(self, root):
        suffix = "sql" if self.spec.startswith("CREATE") else "yml"
        files = {"stevin.yml": self.project, f"tables/trips.{suffix}": self.spec, **self.more}
        for name, text in files.items():
            if text is not None:
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_text(text, "utf-8")


def good(*args, **kwargs):
    return Case(True, *args, **kwargs)


def bad(*args, **kwargs):
    return Case(False, *args, **kwargs)


def column(text):
    return PLAIN + f"  - {text}\n"


def contract(properties, version="v3.2.0"):
    text = CONTRACT.replace("v3.1.0", version) + "".join(f"  - {p}\n" for p in properties)
    return {"contract.yaml": text}


SCALARS = ["boolean", "tinyint", "smallint", "int", "float", "double", "string", "binary", "date"]
SCALARS += ["timestamp", "timestamp_ntz", "variant", "decimal", "decimal(9,2)", "char(2)"]
SCALARS += ["varchar(9)", "integer", "long", "short", "byte", "real", "dec(4,1)", "numeric", "bool"]
GRANTS = "grants: [{principal: analysts, privileges: [%s]}]\n"
LABELS = "comment: c\nowner: team\ntags: {tier: gold}\n"
PARENT = {"tables/p.yml": "table: ${catalog}.fleet.p\n" + ID + "constraints: [{primary_key: [id]}]"}
MASK = {"tables/f.yml": FUNCTION + "returns: bigint\nbody: x\n" + GRANTS % "EXECUTE"}
FILTER = {"tables/f.yml": FUNCTION + "returns: boolean\nbody: x > 0\ncomment: c\nowner: team\n"}
KEY = "{columns: [id], references: '${catalog}.fleet.p', referenced_columns: [id], name: to_p}"

CASES = {
    "plain": good(),
    "every_scalar": good(
        PLAIN + "".join(f'  - {{name: c{n}, type: "{t}"}}\n' for n, t in enumerate(SCALARS))
    ),
    "nested_text": good(
        column("{name: s, type: \"struct<a:int not null comment 'x', m:map<string,array<int>>>\"}")
    ),
    "nested_yaml": good(
        column("{name: s, type: {struct: [{name: a, type: int, comment: x, renamed_from: b}]}}")
        + "  - {name: l, type: {array: {element: int, contains_null: false}}}\n"
        + "  - {name: m, type: {map: {key: string, value: {array: date}}}}\n"
    ),
    "hints": good(column("{name: a, type: int, renamed_from: b, using: b + 1}")),
    "table_renamed": good(PLAIN + "renamed_from: rides\n"),
    "identity": good(column("{name: n, type: bigint, identity: always}")),
    "identity_long": good(
        column("{name: n, type: bigint, identity: {generated: by_default, start: 5, increment: 2}}")
    ),
    "generated": good(column("{name: g, type: bigint, generated: id + 1}")),
    "default": good(column("{name: d, type: string, default: \"'x'\", tags: {pii: 'no'}}")),
    "keys": good(
        PLAIN + f"constraints:\n- primary_key: {{columns: [id], name: k}}\n- foreign_key: {KEY}\n"
        "- check: {name: positive, expression: id > 0}\n",
        more=PARENT,
    ),
    "clustered": good(PLAIN + "cluster_by: [id]\n"),
    "cluster_auto": good(PLAIN + "cluster_by: auto\n"),
    "partitioned": good(column("{name: day, type: date}") + "partitioned_by: [day]\n"),
    "labels": good(
        PLAIN + LABELS + "properties: {a: '30', b: null}\n" + GRANTS % "select, apply_tag"
    ),
    "mask": good(column("{name: a, type: bigint, mask: '${catalog}.fleet.f'}"), more=MASK),
    "mask_long": good(
        column("{name: a, type: int, mask: {function: main.x.g, using_columns: [id]}}")
    ),
    "row_filter": good(
        PLAIN + "row_filter: {function: '${catalog}.fleet.f', columns: [id]}\n", more=FILTER
    ),
    "view": good("view: ${catalog}.fleet.v\nquery: SELECT 1 AS a\nproperties: {a: b}\n" + LABELS),
    "schema": good("schema: ${catalog}.fleet\n" + LABELS + GRANTS % "USE SCHEMA, CREATE TABLE"),
    "volume": good("volume: ${catalog}.fleet.files\n" + LABELS + GRANTS % "READ VOLUME"),
    "seed_rows": good(PLAIN + "seed: [{id: 1}, {id: 2}]\n"),
    "seed_file": good(PLAIN + "seed: ../rows.csv\n", more={"rows.csv": "id\n1\n\n2\n"}),
    "sql_table": good(
        "CREATE TABLE ${catalog}.fleet.trips (id BIGINT NOT NULL COMMENT 'x', "
        "CONSTRAINT c CHECK (id > 0)) CLUSTER BY (id) TBLPROPERTIES ('a' = 'b');\n"
        "GRANT SELECT ON TABLE ${catalog}.fleet.trips TO `analysts`;\n"
        "ALTER TABLE ${catalog}.fleet.trips SET TAGS ('tier' = 'gold');\n"
    ),
    "sql_view": good("CREATE OR REPLACE VIEW ${catalog}.fleet.v AS SELECT 1 AS a"),
    "sql_schema": good("CREATE SCHEMA IF NOT EXISTS ${catalog}.fleet COMMENT 'c'"),
    "project_keys": good(
        project="version: 1\nspecs: [tables]\nhistory_schema: ${var.catalog}.log\n"
        "schemas: {'${catalog}.fleet': strict}\ntargets:\n"
        "  dev: {default: true, vars: {catalog: main}, mode: additive}\n"
        "  prod: {vars: {catalog: prod}, profile: prod, warehouse_id: abc, mode: strict}\n"
    ),
    "old_name": good(project=None, more={"deltaplan.yaml": PROJECT}),
    "no_targets": good(PLAIN.replace("${catalog}", "main"), "version: 1\n", differs="our addition"),
    "nothing_managed": good(
        project=PROJECT + "manage: {grants: false, tags: false, owner: false, properties: false, "
        "comments: false, masks: false, row_filters: false, policies: false}\n"
    ),
    "governed": good(
        TABLE + "columns: [{name: id, comment: c, tags: {a: b}}]\n" + GRANTS % "SELECT",
        PROJECT + "owned_elsewhere: {'${catalog}.fleet.*': airbyte}\n",
    ),
    "dbt": good(project=PROJECT + "dbt: {manifest: m.json}\n", more={"m.json": MANIFEST}),
    "bundle": good(
        PLAIN.replace("fleet", "${resources.schemas.raw.name}"),
        "bundle: databricks.yml\n",
        {"databricks.yml": BUNDLE},
    ),
    "contract": good(FROM + "cluster_by: [id]\n", more=contract([], "v3.0.2")),
    "contract_types": good(
        FROM + "port: trips\ncolumns: [{name: id, tags: {a: b}}]\n",
        more=contract(
            [
                "{name: k, logicalType: string, physicalType: text, primaryKey: true}",
                "{name: e, logicalType: string, enum: [{value: a}], classification: open}",
                "{name: v, logicalType: vector, logicalTypeOptions: {elementType: uint8}}",
                "{name: m, logicalType: map, map: {key: {logicalType: string}, "
                "value: {logicalType: number}}}",
                "{name: d, logicalType: date, partitioned: true, description: day}",
            ]
        ),
    ),
    "contract_roles": good(
        FROM,
        PROJECT + "contract_roles: {readers: [a, b], nobody: []}\n",
        {"contract.yaml": CONTRACT + ROLES},
    ),
    "remove_mask": good(column("{name: a, type: int, mask: null}"), differs="our addition"),
    "remove_filter": good(PLAIN + "row_filter: null\n", differs="our addition"),
    "remove_key": good(PLAIN + "constraints: [{primary_key: null}]\n", differs="our addition"),
    "contract_required_in_array": good(
        FROM,
        more=contract(
            [
                "{name: a, logicalType: array, items: {logicalType: object, properties: "
                "[{name: b, logicalType: date, required: true}]}}"
            ]
        ),
        differs="our addition",
    ),
    "unknown_key": bad(PLAIN + "colour: red\n"),
    "unknown_project_key": bad(project=PROJECT + "colour: red\n"),
    "undefined_variable": bad(PLAIN.replace("catalog", "nope")),
    "missing_specs": bad(project=PROJECT + "specs: [nowhere]\n"),
    "two_defaults": bad(project="targets: {a: {default: true}, b: {default: true}}\n"),
    "number_for_text": bad(PLAIN + "properties: {a: 30}\n"),
    "empty_tag": bad(PLAIN + "tags:\n  a:\n"),
    "reserved_property": bad(PLAIN + "properties: {delta.minReaderVersion: '2'}\n"),
    "column_twice": bad(column("{name: ID, type: int}")),
    "two_specs": bad(more={"tables/again.yml": PLAIN}),
    "nullable_key": bad(column("{name: a, type: int}") + "constraints: [{primary_key: [a]}]\n"),
    "not_null_in_array": bad(column('{name: a, type: "array<struct<b:int not null>>"}')),
    "identity_int": bad(column("{name: a, type: int, identity: always}")),
    "both_layouts": bad(column("{name: a, type: int}") + "cluster_by: [id]\npartitioned_by: [a]\n"),
    "wrong_privilege": bad(PLAIN + GRANTS % "EXECUTE"),
    "unused_function": bad(more=MASK),
    "seed_type": bad(PLAIN + "seed: [{id: abc}]\n"),
    "unmanaged_key": bad(PLAIN + GRANTS % "SELECT", PROJECT + "manage: {grants: false}\n"),
    "owned_shape": bad(project=PROJECT + "owned_elsewhere: {main.fleet.trips: airbyte}\n"),
    "dbt_table": bad(
        PLAIN.replace("trips", "m"), PROJECT + "dbt: {manifest: m.json}\n", {"m.json": MANIFEST}
    ),
    "sql_unnamed_check": bad("CREATE TABLE main.fleet.trips (id INT, CHECK (id > 0))"),
    "contract_time": bad(FROM, more=contract(["{name: t, logicalType: time}"])),
    "contract_v2": bad(FROM, more=contract([], "v2.2.2")),
    "contract_typed": bad(FROM + ID, more=contract([])),
    "contract_port": bad(FROM + "port: nope\n", more=contract([])),
    "contract_unmapped": bad(
        FROM, PROJECT + "contract_roles: {readers: a}\n", {"contract.yaml": CONTRACT + ROLES}
    ),
}
