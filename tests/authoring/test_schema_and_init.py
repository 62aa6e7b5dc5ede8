import json

import pytest
import yaml
from jsonschema import Draft7Validator

from lelyc.authoring import catalog
from lelyc.authoring.schema import build
from lelyc.check.project import Compiler

MINE = '''
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal
from lely.model import Output, Secret

class Mine:
    """Does its own thing."""

    @dataclass(frozen=True)
    class Options:
        #: How many to make.
        count: int
        ratio: float = 0.5
        flag: bool = False
        mode: Literal["fast", "safe"] = "safe"
        key: Secret | None = None
        sizes: Mapping[str, tuple[int, ...]] | None = None
        anything: object = None

    outputs = (Output("id", "exists", "The thing's id."),)
    def plan(self, ctx): ...
    def apply(self, ctx, plan): ...
'''


def mine(options):
    step = f"{{name: m, uses: ./mine.py:Mine, with: {{{options}}}}}"
    return f"vars: {{n: 1, all: {{}}}}\nsteps: [{step}]"


ACCEPTED = [
    "steps: [{uses: bundle}]",
    "steps: [{uses: bundle, with: , targets: dev, timeout: 1h30m}]",
    "x-a: 1\nlock: /Workspace/Shared\ntargets: [dev]\nsteps: [{name: é_1, uses: bundle}]",
    "targets: {dev: , prod: {vars: {a: [1]}, host: h.example.com}}\nsteps: [{uses: bundle}]",
    "steps: [{uses: bundle, with: {vars: {v: 1.10}, secret_vars: {s: $<env.S>}}}]",
    "steps: [{uses: bundle}, {name: r, uses: bundle.run, with: {bundle: bundle, resource: j}}]",
    "steps: [{uses: command, with: {apply: [echo, 1, true, '$${env.A}'], env: {A: 'x${env.A}'}}}]",
    mine("count: '3', ratio: 1, flag: 'no', mode: fast, key: $<env.K>, anything: [{a: 1}]"),
    mine("count: $<var.n>, sizes: $<var.all>, flag: "),
    mine("count: 1, sizes: {a: [1, $<var.n>]}"),
]
REJECTED = [
    "{}",
    "steps: []",
    "step: [{uses: bundle}]",
    "steps: [{name: a}]",
    "steps: [{uses: bundel}]",
    "steps: [{uses: bundle, path: .}]",
    "steps: [{uses: bundle, name: a b}]",
    "steps: [{uses: bundle, timeout: 10}]",
    "steps: [{uses: bundle, targets: []}]",
    "steps: [{uses: bundle, with: {pth: .}}]",
    "steps: [{uses: bundle, with: {secret_vars: {s: literal}}}]",
    "steps: [{uses: bundle, with: {vars: {v: $<env.V>}}}]",
    "steps: [{uses: bundle}, {uses: bundle.run, with: {bundle: bundle, resource: j}}]",
    "steps: [{uses: command}]",
    "steps: [{uses: command, with: {apply: echo hi}}]",
    "steps: [{uses: command, with: {apply: [echo, [a]]}}]",
    "lock: relative\nsteps: [{uses: bundle}]",
    "targets: {dev: {hots: x}}\nsteps: [{uses: bundle}]",
    *map(mine, ["", "count: ", "count: many", "count: 1.5", "count: 1, flag: maybe"]),
    *map(mine, ["count: 1, mode: slow", "count: 1, key: text", "count: 1, sizes: {a: [x]}"]),
]


@pytest.fixture
def surroundings(project):
    project.write("mine.py", MINE)
    project.write(
        "databricks.yml",
        "variables: {v: , s: }\ntargets: {dev: , prod: }\nresources: {jobs: {j: {}}}",
    )
    return project


@pytest.mark.parametrize("text", ACCEPTED + REJECTED)
def test_a_real_validator_and_check_agree(surroundings, text):
    compiler = Compiler(surroundings.config(text))
    compiler.check()
    plugins = catalog.plugins(compiler.config)
    schema = build({uses: plugin for uses, plugin in plugins.items() if isinstance(plugin, type)})
    problems = [
        error.message for error in Draft7Validator(schema).iter_errors(yaml.safe_load(text))
    ]
    assert (not compiler.report.errors, not problems) == (text in ACCEPTED,) * 2, problems


def test_the_schema_is_valid_and_carries_the_comments(surroundings):
    surroundings.config(mine("cuont: 1"))
    schema = surroundings.run("lelyc", "schema").json
    Draft7Validator.check_schema(schema)
    assert "How many to make." in json.dumps(schema)
    assert "The folder that holds databricks.yml." in json.dumps(schema)


def test_steps_lists_the_built_in_plugins_and_the_projects_own(surroundings, snapshot):
    assert "bundle.run  built in" in surroundings.run("lelyc", "steps").out
    surroundings.config(mine("count: 1"))
    shown = surroundings.run("lelyc", "steps").out
    assert shown[shown.index("./mine.py") :] == snapshot


@pytest.mark.parametrize(
    ("targets", "target"),
    [
        ("", "default"),
        ("targets: {'no': {workspace: {host: 'https://stand-in.invalid'}}, b: {}}", "no"),
    ],
)
def test_init_writes_a_config_that_plans(simulated, targets, target):
    simulated.write("databricks.yml", f"bundle: {{name: shop}}\n{targets}")
    assert f"lelyc plan -t {target}" in simulated.run("lelyc", "init").out
    written = (simulated.root / "lely.yml").read_text()
    assert written.startswith("# yaml-language-server: $schema=lely.schema.json\n")
    schema = json.loads((simulated.root / "lely.schema.json").read_text())
    Draft7Validator(schema).validate(yaml.load(written, yaml.BaseLoader))
    simulated.run("lelyc", "check")
    simulated.plan(target=target)


def test_init_above_several_bundles_gives_each_a_step(simulated):
    folders = {"ingest": "dev: {}, prod: {}", "ml/2 Serve": "dev: {}", "ingest/fixture": "x: {}"}
    for number, (folder, targets) in enumerate(folders.items()):
        text = f"bundle: {{name: b{number}}}\ntargets: {{{targets}}}"
        simulated.write(f"{folder}/databricks.yml", text)

    simulated.run("lelyc", "init")

    written = yaml.safe_load((simulated.root / "lely.yml").read_text())
    assert list(written["targets"]) == ["dev"]
    assert [step["name"] for step in written["steps"]] == ["ingest", "ml_2_serve"]
    simulated.plan()


def test_init_overwrites_nothing(surroundings):
    schema = surroundings.write("lely.schema.json", "mine")
    surroundings.run("lelyc", "init")
    config = surroundings.config("mine")
    assert "overwrites nothing" in surroundings.run("lelyc", "init", code=2).err
    assert schema.read_text() == config.read_text() == "mine"
    assert "no databricks.yml" in surroundings.run("lelyc", "init", surroundings.world, code=1).err
