"""A config gives the same project however it was typed or saved."""

import pytest

from lely.errors import LelyError, Refused
from lely.shapes import options_of
from lely_grammar import references
from lely_ir import codec
from lely_ir.project import written
from lelyc.config.files import find

ECHO = """
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal
from lely.model import Json

class Echo:
    @dataclass(frozen=True)
    class Options:
        text: str = "default"
        maybe: str | None = "default"
        whole: int = 0
        number: float = 0.0
        flag: bool = False
        choice: Literal["no", "yes", 1] = 1
        anything: object = None
        data: Json = None
        texts: tuple[str, ...] = ("default",)
        numbers: Mapping[str, int] | None = None
    def plan(self, ctx): ...
    def apply(self, ctx, plan): ...
"""

CONFIG = """\
vars: {build: "1.10", naïve: café}
targets:
  dev: {vars: {catalog: dev}, host: "DBC-1.example.com/?o=1"}
  prod: {vars: {catalog: main}}
steps:
  - name: seed
    uses: command
    timeout: 1h30m
    with:
      apply: [echo, $<var.catalog>, $<target>, "${var.build}", $<var.naïve>, "$${x} $$<y>"]
      outputs: [rows]
      env: {TOKEN: Bearer $<env.SEED_TOKEN>}
  - name: tell
    uses: command
    with: {apply: [echo, "rows=$<steps.seed.rows>"]}
  - {name: warm, uses: command, targets: prod, with: {apply: [echo]}}
"""

AS_TOML = """\
[tool.lely]
vars = {build = 1.10, "naïve" = "café"}
targets.dev = {vars = {catalog = "dev"}, host = "DBC-1.example.com/?o=1"}
targets.prod.vars.catalog = "main"

[[tool.lely.steps]]
name = "seed"
uses = "command"
timeout = "90m"
with.apply = ["echo", "$<var.catalog>", "$<target>", '${var.build}', "$<var.naïve>", "$${x} $$<y>"]
with.outputs = ["rows"]
with.env = {TOKEN = "Bearer $<env.SEED_TOKEN>"}

[[tool.lely.steps]]
name = "tell"
uses = "command"
with = {apply = ["echo", "rows=${steps.seed.rows}"]}

[[tool.lely.steps]]
name = "warm"
uses = "command"
targets = ["prod"]
with = {apply = ["echo"]}
"""


def meaning(project):
    return project.host, [
        (s.name, s.in_target, s.timeout, s.gives, {k: written(v) for k, v in s.options.items()})
        for s in project.steps
    ]


def test_the_compiled_project(offline, snapshot):
    offline.config(CONFIG)
    assert offline.run("lelyc", "compile", "-t", "dev").out == snapshot


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.rstrip("\n"),
        lambda text: "---\n" + text.replace("\n", "  \n\n") + "---\n",
        lambda text: "# comment\n%YAML 1.1\n---\n" + text + "...\n",
    ],
)
def test_yaml_reads_the_same_however_it_was_saved(offline, save):
    path = offline.config(CONFIG)
    clean = meaning(offline.compiled())
    path.write_bytes(save(CONFIG).encode())
    assert meaning(offline.compiled()) == clean


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_toml_means_what_the_same_yaml_means(offline, save):
    path = offline.config(CONFIG)
    from_yaml = meaning(offline.compiled())
    path.unlink()
    (offline.root / "pyproject.toml").write_bytes(save(AS_TOML).encode())
    assert meaning(offline.compiled()) == from_yaml


def test_a_file_that_is_not_utf8_is_named_as_such(offline):
    (offline.root / "lely.yml").write_bytes(CONFIG.encode("utf-16"))
    assert "lely.yml:1:1: error: the file is not UTF-8" in offline.mistakes()


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("text: no", "no"),
        ("text: 1.10", "1.10"),
        ("text: 010", "010"),
        ("text: null", "null"),
        ("text: 2027-01-02", "2027-01-02"),
        ("text: 12:30", "12:30"),
        ("maybe: null", None),
        ("maybe: 'null'", "null"),
        ("whole: '14'", 14),
        ("whole: 1_000", 1000),
        ("number: 1.10", 1.1),
        ("number: 2", 2.0),
        ("flag: no", False),
        ("flag: TRUE", True),
        ("choice: no", "no"),
        ("choice: 1", 1),
        ("anything: [no, 1.10, 010, 1e3, 0x1F, 1_0]", ["no", "1.10", "010", "1e3", "0x1F", "1_0"]),
        ("anything: [1, 1.5, true, ~, '1', !!str 2]", [1, 1.5, True, None, "1", "2"]),
        ("anything: 99999999999999999999", "99999999999999999999"),
        ("data: {a: [1, {no: b}]}", {"a": [1, {"no": "b"}]}),
        ("texts: [1.0, off]", ["1.0", "off"]),
        ("numbers: {a: '1'}", {"a": 1}),
        ("whole: $<var.number>", 7),
        ("text: $<var.padded>", "007"),
        ("texts: $<var.list>", ["1.10", "dev"]),
        ("text: v$<var.list.0>-$<var.number>", "v1.10-7"),
    ],
)
def test_the_options_type_decides_how_a_scalar_is_read(offline, line, value):
    offline.write("echo.py", ECHO)
    offline.config(
        "vars: {number: 7, padded: 007, list: [1.10, $<target>]}\n"
        f"steps:\n  - name: echo\n    uses: ./echo.py:Echo\n    with:\n      {line}\n"
    )
    (found,) = offline.compiled().steps[0].options.values()
    assert repr(found.value) == repr(value)


def test_an_option_or_a_with_left_empty_keeps_the_defaults(offline):
    offline.write("echo.py", ECHO)
    offline.config("""
        steps:
          - name: a
            uses: ./echo.py:Echo
            with:
          - name: b
            uses: ./echo.py:Echo
            with:
              text:
              texts:
    """)
    assert [step.options for step in offline.compiled().steps] == [{}, {}]


def test_anchors_and_merge_keys(offline):
    offline.config("""
        x-env: &env {A: first, B: first}
        x-more: &more {B: second, C: second}
        x-step: &step {uses: command, with: {apply: [echo]}}
        steps:
          - {<<: *step, name: one}
          - name: two
            with:
              apply: [echo]
              env: {A: own, <<: [*env, *more]}
            <<: *step
    """)
    one, two = offline.compiled().steps
    assert one.uses == two.uses == "command"
    assert two.options["env"].value == {"A": "own", "B": "first", "C": "second"}


def bomb(first, again):
    rows = [f"x-{n}: &a{n} " + again.replace("@", f"*a{n - 1}") for n in range(1, 40)]
    return "\n".join([f"x-0: &a0 {first}", *rows, "steps: [{uses: command, with: *a39}]"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (bomb("[x]", "[@, @, @, @, @, @, @, @, @]"), "aliases expand"),
        (bomb("{a: b}", "{<<: [@, @, @, @]}"), "aliases expand"),
        (bomb("[x]", "[[[[@]]]]"), "nested more than 64"),
        ("x-a: &a " + "x" * 10**6 + "\nx-b: [" + "*a, " * 10**4 + "]", "aliases expand"),
        ("steps: " + "[" * 10**6, "nested more than 64"),
        ("steps:\n" + "- " * 10**5 + "x", "nested more than 64"),
        ("steps: &me [*me]", "inside its own anchor"),
        (
            f"vars: {{big: {'x' * 10**6}}}\n"
            f"steps: [{{uses: command, with: {{apply: [{'$<var.big>, ' * 5000}]}}}}]",
            "expand to more than",
        ),
    ],
    ids=range(8),
)
def test_a_config_that_would_explode_is_refused(offline, text, message):
    offline.config(text)
    assert message in offline.mistakes()


@pytest.mark.parametrize("text", ["a = " + "[" * 10**5, "a" + ".a" * 500 + " = 1"], ids=range(2))
def test_absurdly_nested_toml_is_refused(offline, text):
    offline.write("pyproject.toml", f"[tool.lely]\n{text}\n")
    assert "nested more than 64" in offline.mistakes()


def test_a_var_flag_beats_the_target_and_is_never_a_reference(offline):
    offline.config(CONFIG)
    project = offline.compiled("prod", catalog="$<env.HOME>")
    assert project.steps[0].options["apply"].value[1:3] == ["$<env.HOME>", "prod"]
    assert project.overrides == {"catalog": "$<env.HOME>"}


def test_a_variable_without_a_value_is_needed_to_compile_but_not_to_check(offline):
    offline.config("vars: {build: }\nsteps: [{uses: command, with: {apply: [echo, $<var.build>]}}]")
    assert offline.mistakes() == ""
    assert "pass --var build=VALUE" in offline.run("lelyc", "compile", "-t", "dev", code=1).err
    assert offline.compiled(build="8").steps[0].programs == (("echo", "8"),)


def test_unknown_variables_and_targets_are_refused(offline):
    offline.config(CONFIG)
    with pytest.raises(Refused, match='did you mean "build"'):
        offline.compiled(biuld="1")
    with pytest.raises(Refused, match='did you mean "prod"'):
        offline.compiled("Prod")


def test_the_config_is_found_by_walking_up_past_other_pyprojects(offline):
    path = offline.config(CONFIG)
    offline.write("src/pyproject.toml", "[project]\nname = 'lely-user'\n")
    assert find(offline.root / "src") == path
    assert "../lely.yml: 3 steps" in offline.run("lely", "validate", cwd=offline.root / "src").out


def test_two_configs_in_one_folder_are_an_error_that_names_both(offline):
    offline.config(CONFIG)
    offline.write("pyproject.toml", AS_TOML)
    with pytest.raises(LelyError, match=r"lely\.yml and .*pyproject\.toml"):
        find(offline.root)


def test_lely_yaml_is_pointed_out_rather_than_passed_over(offline):
    offline.config(CONFIG)
    offline.write("inner/lely.yaml", CONFIG)
    with pytest.raises(LelyError, match=r"rename .*inner/lely\.yaml"):
        find(offline.root / "inner")


def test_the_wiring_says_what_waits_on_every_deploy(offline, snapshot):
    offline.config(CONFIG)
    assert offline.run("lelyc", "check").out == snapshot


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("$5 and $$ and a$", ["$5 and $$ and a$"]),
        ("cc $< -o x", ["cc $< -o x"]),
        ("$$<a> $${b} $$$<c>", ["$<a> ${b} $$<c>"]),
        ("$<a.b-c>${d[0].e}!", [("a", "b-c"), ("d", "0", "e"), "!"]),
    ],
)
def test_the_reference_grammar(text, parts):
    assert [getattr(part, "path", part) for part in references.parse(text)] == parts


def test_compiling_twice_gives_the_same_bytes(offline):
    offline.config(CONFIG)
    assert codec.encode_project(offline.compiled()) == codec.encode_project(offline.compiled())


def test_options_must_be_a_dataclass():
    with pytest.raises(LelyError, match=r"Plain\.Options must be a dataclass"):
        options_of(type("Plain", (), {"Options": dict}))
