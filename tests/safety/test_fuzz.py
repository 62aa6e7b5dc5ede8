"""Seeded fuzzing: every input ends in a value, a diagnostic or a refusal.

LELY_FUZZ multiplies the number of cases.
"""

import os
import random
from collections import Counter

import msgspec
import pytest

from lely.errors import LelyError
from lely.render.terminal import plan_lines
from lely.render.text import paint
from lely_grammar import references
from lely_ir import codec
from lelyc.check.project import Compiler

SCALE = int(os.environ.get("LELY_FUZZ", "1"))

YAML = """\
x-base: &base {uses: command}
vars: {n: 1, list: [a, {b: c}], unset: }
targets: {dev: {vars: {n: 2}, host: h.example.com}}
lock: /Workspace/Shared
steps:
  - name: app
    uses: bundle
    with: {path: ., vars: {v: $<var.n>, c: $<var.list>}, secret_vars: {s: "${env.S}"}}
  - <<: *base
    timeout: 1m
    targets: [dev]
    with:
      apply: [echo, "a $<steps.app.resources.jobs.j.id> $${x}", $<target>, $<var.list.1.b>]
      outputs: [n]
      env: {A: b}
  - {name: go, uses: bundle.run, with: {bundle: app, resource: j, args: [x]}}
"""
TOML = """\
[tool.lely]
vars = {n = 1, when = 1979-05-27 07:32:00Z, list = ["a", {b = 'c'}]}
[[tool.lely.steps]]
name = \"\"\"app\"\"\"
uses = "bundle"  # comment
with.vars = {v = "$<var.n>"}
[[tool.lely.steps]]
uses = "command"
[tool.lely.steps.with]
apply = [
  "echo", '${steps.app.name}',
]
"""
BUNDLE = """\
include: ['*.inc.yml']
variables: {v: {}, s: {}, c: {type: complex}}
sync: {paths: [.], include: [a/*]}
artifacts: {w: {path: ., build: make}}
resources: {jobs: {j: {name: j}}}
targets: {dev: {workspace: {host: h.example.com, profile: p}}}
"""
PIECES = [
    *"[]{}:,-#&*!|>'\"%@?=.$<\\/ \t\n\r\0é\u2028\ufeff",
    *("$<", "${", "$$", "<<", "*base", "null", "~", "[]", "{}", "010", "---", "[[", '"""', "\\0"),
    *("steps", "var.", "env.", "target", "9" * 30, "x" * 300, '"\\0"', '"\\ud800"', "../"),
]


def mutated(text, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(text))
        end = start + rng.choice([0, 0, 1, 3, 12])
        other = rng.randrange(len(text))
        text = text[:start] + rng.choice([*PIECES, "", text[other : other + 20]]) + text[end:]
    return text


def test_the_reference_grammar():
    rng, outcomes = random.Random(1), Counter()
    for _ in range(5000 * SCALE):
        text = "".join(rng.choices([*PIECES, *["$<", "a", ".", ">", "}"] * 8], k=rng.randint(1, 8)))
        try:
            parts = references.parse(text)
        except references.MalformedReference as error:
            assert text.startswith(error.written, error.offset)
            outcomes["malformed"] += 1
        else:
            refs = [part for part in parts if not isinstance(part, str)]
            assert all(text.startswith(ref.written, ref.offset) for ref in refs)
            outcomes["references" if refs else "text"] += 1
    assert len(outcomes) == 3


@pytest.mark.parametrize(
    ("name", "text"),
    [("lely.yml", YAML), ("pyproject.toml", TOML), ("databricks.yml", BUNDLE)],
    ids=["yaml", "toml", "bundle"],
)
def test_the_config_reader(tmp_path, name, text):
    rng, outcomes = random.Random(2), Counter()
    (tmp_path / "databricks.yml").write_text(BUNDLE)
    (tmp_path / "lely.yml").write_text(YAML)
    config = tmp_path / (name if name.endswith("toml") else "lely.yml")
    for _ in range(1500 * SCALE):
        (tmp_path / name).write_text(case := mutated(text, rng), "utf-8")
        try:
            compiler = Compiler(config)
            compiler.check()
            project = compiler.compile("dev")
        except LelyError:
            outcomes["refused"] += 1
            continue
        shown = paint(compiler.report.lines())
        # A fault in lely's own code, inside a plugin's guard, would pass for a diagnostic.
        assert "Error: " not in shown.replace("ModuleNotFoundError: ", ""), case
        assert compiler.report.errors or codec.encode_project(project)
        outcomes["diagnosed" if compiler.report.errors else "compiled"] += 1
    assert outcomes["diagnosed"] > 100
    assert outcomes["compiled"] > 20


@pytest.mark.parametrize("name", ["plan.lp", "plan.json"])
def test_the_plan_decoder(simulated, name):
    simulated.write(
        "databricks.yml", "bundle: {name: s}\ntargets: {dev: {}}\nresources: {jobs: {j: {}}}"
    )
    simulated.config("""
        steps:
          - {name: app, uses: bundle}
          - {uses: command, with: {apply: [echo, "a $<steps.app.name>"], env: {A: $<env.A>}}}
    """)
    simulated.run("lelyc", "plan", "-t", "dev", "-o", name)
    good = (simulated.root / name).read_bytes()
    plan, rng, refused = codec.decode_plan(good), random.Random(3), 0
    for _ in range(10_000 * SCALE):
        start = rng.randrange(len(good))
        noise = rng.choice(
            [rng.randbytes(rng.randint(0, 4)), b"\x91" * 5000, b"[" * 5000, b"\xdd\xff\xff\xff\xff"]
        )
        data = good[:start] + noise + good[start + rng.choice([0, 1, len(noise), len(good)]) :]
        try:
            decoded = codec.decode_plan(data)
        except codec.FormatError:
            refused += 1
        else:
            assert msgspec.json.encode(decoded) == msgspec.json.encode(plan)
    assert refused > 9000 * SCALE
    assert paint(plan_lines(plan, saved=True))
