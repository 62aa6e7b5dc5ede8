"""Each case is a config with mistakes; its snapshot is what `check` says about them."""

import pytest

BUNDLE = """
bundle: {name: shop}
include: [resources/*.yml]
variables:
  model_version: {default: "1"}
  cluster: {type: complex, default: {workers: 1}}
  api_key: {}
targets:
  dev:
    resources: {jobs: {smoke: {name: smoke}}}
  prod:
    workspace: {host: "https://prod.example.com/"}
"""

CASES = {
    "outline": """
        stpes: []
        lock: Shared/lely
        vars: [a]
        targets:
          dev: {hots: x}
          prod: {host: "not a host"}
    """,
    "step keys": """
        steps:
          - name: one
            use: command
          - uses: bundle.run
          - {name: "a b", uses: bundel}
          - {name: two, uses: bundle, path: ., timeout: 10}
          - {name: two, uses: bundle, targets: []}
          - just text
    """,
    "references": """
        steps:
          - name: first
            uses: command
            with:
              apply: [echo, $<steps.last.out>, $<steps.first.x>, $<steps.frist.x>]
          - name: last
            uses: command
            with: {apply: [echo], outputs: [out]}
          - name: taker
            uses: command
            with:
              apply:
                - echo
                - a $<steps.last.otu> and $<step.last.out> and $<steps.last>
                - ${HOME}
                - $<steps.last.out
                - ${{ secrets.TOKEN }}
    """,
    "targets": """
        targets: {dev: , prod: }
        steps:
          - {name: seed, uses: command, targets: [dev], with: {apply: [echo], outputs: [n]}}
          - {name: all, uses: command, with: {apply: [echo, $<steps.seed.n>]}}
          - {name: typo, uses: command, targets: [prd], with: {apply: [echo]}}
    """,
    "variables": """
        vars: {sizes: [1, 2], chained: $<var.sizes>}
        targets:
          dev: {vars: {catalog: dev}}
          prod: {}
        steps:
          - name: say
            uses: command
            with:
              apply: [echo, $<var.catalog>, $<var.catalgo>, n=$<var.sizes>, $<var.sizes.2>]
              outputs: $<var.sizes.0>
    """,
    "option types": """
        steps:
          - name: typed
            uses: ./typed.py:Typed
            with:
              count: 010
              ratio: fast
              flag: maybe
              mode: Fast
              names: {a: b}
              cuont: 1
          - name: bare
            uses: ./typed.py:Typed
          - name: shell
            uses: command
            with: {apply: ./run.sh --now}
    """,
    "secrets": """
        steps:
          - name: app
            uses: bundle
            with:
              vars: {model_version: $<env.VERSION>}
              secret_vars: {api_key: hunter2-in-the-file}
          - name: call
            uses: command
            with: {apply: [echo, --token=$<env.TOKEN>], env: {TOKEN: $<env.TOKEN>}}
    """,
    "programs": """
        steps:
          - {name: a, uses: command, with: {apply: [./ops/sede.sh]}}
          - {name: b, uses: command, with: {apply: [./ops/plain.sh]}}
          - {name: c, uses: command, with: {apply: [no-such-program]}}
          - {name: d, uses: command, with: {apply: [./ops/seed.sh --now]}}
          - {name: e, uses: command, with: {apply: [./ops/windows.sh], plan: []}}
          - {name: f, uses: command, with: {apply: [sh, ops/sed.sh]}}
    """,
    "plugins": """
        steps:
          - {name: a, uses: ./typde.py:Typed}
          - {name: b, uses: ./typed.py:Typd}
          - {name: c, uses: ./typed.py}
          - {name: d, uses: no_such_package.steps:Step}
          - {name: e, uses: ./broken.py:Step}
          - {name: f, uses: ./typed.py:Dated}
          - {name: g, uses: command, with: {apply: [echo, $<steps.e.anything>]}}
    """,
    "bundle names": """
        targets:
          dev: {}
          prod: {host: "https://other.example.com"}
          stagin: {}
        steps:
          - name: app
            uses: bundle
            with:
              vars: {model_verison: 1, model_version: [1], cluster: small}
          - name: use
            uses: command
            with:
              apply:
                - echo
                - $<steps.app.resources.jobs.backfil.id>
                - $<steps.app.resources.jobs.smoke.id>
                - $<steps.app.resources.jobs.backfill>
                - $<steps.app.var.clustre>
          - {name: run, uses: bundle.run, with: {bundle: app, resource: jobs.backfil}}
          - {name: odd, uses: bundle.run, with: {bundle: use, resource: jobs.backfill}}
          - {name: lost, uses: bundle, with: {path: ./ops}}
    """,
    "unquoted braces": """
        steps:
          - uses: command
            with:
              apply: [echo, ${target}]
    """,
    "tabs": "steps:\n\t- uses: bundle\n",
    "repeated key": """
        steps:
          - uses: bundle
            with: {path: .}
            with: {path: .}
    """,
    "two documents": "steps: [{uses: bundle}]\n---\nsteps: []\n",
    "empty": "# nothing yet\n",
}


@pytest.fixture
def surroundings(offline):
    offline.write("databricks.yml", BUNDLE)
    offline.write("resources/jobs.yml", "resources: {jobs: {backfill: {name: backfill}}}")
    offline.script("ops/seed.sh", "true")
    offline.write("ops/plain.sh", "true")
    offline.write("ops/windows.sh", "", executable=True).write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    offline.write("broken.py", "import os\nos.environ['NOT_SET_ANYWHERE']\n")
    offline.write(
        "typed.py",
        """
        import datetime
        from dataclasses import dataclass
        from typing import Literal

        class Typed:
            @dataclass(frozen=True)
            class Options:
                count: int
                ratio: float = 1.0
                flag: bool = False
                mode: Literal["fast", "safe"] = "safe"
                names: tuple[str, ...] = ()
            def plan(self, ctx): ...
            def apply(self, ctx, plan): ...

        class Dated(Typed):
            @dataclass(frozen=True)
            class Options:
                day: datetime.date
        """,
    )
    return offline


@pytest.mark.parametrize("case", CASES)
def test_every_mistake_is_reported_where_it_was_written(surroundings, case, snapshot):
    surroundings.config(CASES[case])
    assert surroundings.mistakes() == snapshot


def test_toml_mistakes_have_exact_places(surroundings, snapshot):
    surroundings.write(
        "pyproject.toml",
        """
        [project]
        name = "shop"  # name = "decoy"
        readme = '''
        [[tool.lely.steps]]
        '''

        [[tool.lely.steps]]
        name = "app"
        uses = "bundle"
        [tool.lely.steps.with]
        vars.model_verison = 2

        [[tool.lely.steps]]
        name = "use"
        uses = "command"
        with = { apply = [
            "echo",
            "id: $<steps.app.resources.jobs.backfil.id>",
        ], ouputs = [] }
        """,
    )
    assert surroundings.mistakes() == snapshot


def test_diagnostics_come_as_json_too(surroundings):
    surroundings.config("steps:\n  - uses: bundel\n")
    ran = surroundings.run("lelyc", "check", "-f", "json", code=1)
    assert ran.json["diagnostics"] == [
        {
            "severity": "error",
            "file": "lely.yml",
            "line": 2,
            "column": 11,
            "end_line": 2,
            "end_column": 17,
            "message": 'no plugin is named "bundel"',
            "help": 'did you mean "bundle"?',
        }
    ]


@pytest.mark.parametrize(
    "generator",
    [
        "python: {resources: ['resources:load']}",
        "experimental: {python: {mutators: ['m:change']}}",
        "experimental: {scripts: {preinit: ./generate.sh}}",
    ],
)
def test_a_bundle_that_generates_resources_is_not_second_guessed(surroundings, generator):
    surroundings.write("databricks.yml", BUNDLE + generator)
    surroundings.config("""
        steps:
          - {name: app, uses: bundle}
          - {name: use, uses: command, with: {apply: [echo, $<steps.app.resources.jobs.made.id>]}}
          - {name: run, uses: bundle.run, with: {bundle: app, resource: jobs.made}}
    """)
    assert surroundings.mistakes() == ""


def test_a_program_missing_from_path_does_not_stop_a_plan_for_another_machine(project):
    project.config("steps: [{uses: command, with: {apply: [no-such-program]}}]")
    assert "warning: there is no program" in project.plan().err
    assert "no-such-program is not there" in project.execute(code=2).err
