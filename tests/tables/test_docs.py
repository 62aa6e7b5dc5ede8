"""The examples on the tables pages, run as they are written."""

import shlex

import pytest

from examples import blocks, write_files
from tables.workspace.server import WAREHOUSE

pytest.importorskip("databricks.sdk")
STEVIN = "targets: {prod: {vars: {catalog: main}}}\n"
HIDE = """
function: ${catalog}.fleet.hide
parameters: [{name: text, type: string}]
returns: string
body: "'hidden'"
"""
CONTRACT = """
apiVersion: v3.0.2
kind: DataContract
schema:
  - name: trips
    properties:
      - {name: day, physicalType: date}
      - {name: rider, physicalType: string}
roles: [{role: analyst, access: read}]
"""


def commands(text):
    lines = (shlex.split(line, comments=True) for line in text.splitlines())
    return [argv for argv in lines if argv[0] != "export"]


def test_the_first_deploy(connected, workspace):
    write_files(connected, "docs/tables.md")
    connected.edit("stevin.yml", "catalog: dev", "catalog: main")
    connected.edit("stevin.yml", "4b9b953939869799", WAREHOUSE)
    for argv in commands(*blocks("docs/tables.md", "sh")):
        connected.answer(*argv, typed="y\n")
    assert "main.fleet.trips" in workspace.catalog.entries


def test_the_specs(connected, workspace):
    table, removals = blocks("docs/table-specs.md", "yaml")[:2]
    connected.write("stevin.yml", STEVIN)
    connected.write("tables/trips.yml", table)
    connected.write("tables/cars.sql", *blocks("docs/table-specs.md", "sql"))
    connected.write("tables/hide.yml", HIDE)
    connected.run("lely", "stevin", "apply", "--yes")
    assert {"main.fleet.trips", "main.fleet.cars"} <= workspace.catalog.entries.keys()
    (connected.root / "tables/hide.yml").unlink()
    connected.write("tables/trips.yml", "table: ${catalog}.fleet.trips\n" + removals)
    assert "mask" in connected.run("lely", "stevin", "plan").out


def test_importing_and_verifying(connected, workspace):
    workspace.sql("CREATE SCHEMA main.fleet", "CREATE TABLE main.fleet.trips (id INT)")
    starting, verifying = blocks("docs/tables-commands.md", "sh")
    for argv in commands(starting):
        connected.answer(*argv, typed="y\n")
    assert (connected.root / "tables/trips.yml").exists()
    connected.run("sh", "-c", verifying, code=None)
    assert "probes" in (connected.root / "report.json").read_text()


def test_a_contract_through_the_python_functions(connected, workspace):
    spec, roles = blocks("docs/table-specs.md", "yaml")[2:]
    connected.write("warehouse/stevin.yml", STEVIN + roles)
    connected.write("warehouse/tables/trips.yml", spec)
    connected.write("warehouse/tables/hide.yml", HIDE)
    connected.write("warehouse/contracts/fleet.odcs.yaml", CONTRACT)
    (program,) = blocks("docs/tables-commands.md", "python")
    assert connected.run("python", "-c", program).out.splitlines()[-1].startswith("0 ")
    assert "main.fleet.trips" in workspace.catalog.entries
