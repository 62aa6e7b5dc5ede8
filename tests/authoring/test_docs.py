"""The examples on the core pages, run as they are written."""

import json
import shlex
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from examples import blocks, write_files
from harness import REPOSITORY

BUNDLE = """
bundle: {name: shop}
variables: {catalog: {default: main}}
resources: {jobs: {load: {name: load}, backfill: {name: backfill}}}
targets: {dev: {}, prod: {}}
"""


class Scopes(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.endswith("/create"):
            self.server.scopes.append(json.loads(body)["scope"])
            self.server.made += 1
        elif self.path.endswith("/delete"):
            self.server.scopes.remove(json.loads(body)["scope"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"scopes": [{"name": n} for n in self.server.scopes]}).encode())

    do_POST = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def shop(simulated):
    simulated.write("databricks.yml", BUNDLE)
    return simulated


def test_the_readme_sets_up_with_the_command_that_ci_runs():
    demo, tests, _ = blocks("README.md", "sh")
    script = (REPOSITORY / ".ci/run").read_text()
    assert all(command in script for command in tests.strip().split(" && "))
    assert demo.strip().endswith("lely demo")


def test_the_readmes_deploy(shop):
    write_files(shop, "README.md")
    commands = [
        shlex.split(line, comments=True) for line in blocks("README.md", "sh")[2].splitlines()
    ]
    runs = [shop.answer(*argv, typed="y\ny\n", code=None) for argv in commands]
    # The first saved plan stops at the step that waits for the job's id.
    assert [ran.code for ran in runs] == [0, 0, 2, 0]
    assert "announce │ deployed 4" in runs[-1].err


def test_the_config_page(shop):
    (config,) = blocks("docs/config.md", "yaml")
    shop.config(config)
    shop.script("ops/seed.sh", 'echo "$1 $TOKEN"')
    assert "seed │ local ***" in shop.apply(env={"SEED_TOKEN": "seed-token"}).err

    (diagnostic,) = blocks("docs/config.md", "text")
    line = diagnostic.splitlines()[1].partition("| ")[2]
    shop.script("go.sh", "true")
    above = "steps:\n  - {name: app, uses: bundle}\n  - uses: command\n    with:\n"
    shop.config("#\n" * 4 + above + line)
    assert shop.run("lelyc", "check", code=1).err.startswith(diagnostic)


def test_the_plan_commands_example(project):
    (printed,) = blocks("docs/built-in-steps.md", "json")
    project.write("printed.json", printed)
    options = "plan: [cat, printed.json], apply: [echo], outputs: [count]"
    project.config(f"steps: [{{uses: command, with: {{{options}}}}}]")
    assert "~ 3 new rows" in project.plan().out


def test_the_steps_page_as_commands(shop):
    write_files(shop, "docs/steps.md")
    with ThreadingHTTPServer(("127.0.0.1", 0), Scopes) as server:
        server.scopes, server.made = [], 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        shop.env["DATABRICKS_HOST"] = f"http://127.0.0.1:{server.server_port}"
        for line in "".join(blocks("docs/steps.md", "sh")).splitlines():
            shop.run(*shlex.split(line))
        assert (server.scopes, server.made) == ([], 2)
        shop.apply()
        assert server.scopes == ["shop_dev"]
        server.shutdown()


def test_the_steps_page_as_tests_and_types(shop):
    write_files(shop, "docs/steps.md")
    pytest_ = ("python", "-m", "pytest", "-q", "-p", "no:cacheprovider")
    shop.run(*pytest_, "--snapshot-update")
    assert "2 passed" in shop.run(*pytest_).out
    shop.edit("lely.yml", "team: shop", "team: mall")
    assert "team: mall" in shop.run(*pytest_, "-vv", code=1).out

    shop.script("ops/notify.sh", """echo "$1 $WEBHOOK"; echo '{"sent": true}'""")
    shop.config("steps: [{name: n, uses: ./ops/notify.py:Notify, with: {webhook: $<env.HOOK>}}]")
    assert "sent = true" in shop.apply(env={"HOOK": "https://hook.invalid"}).out

    cache = f"--cache-dir={REPOSITORY / '.mypy_cache' / 'examples'}"
    shop.run("mypy", "--strict", cache, "ops/scope.py", "ops/notify.py")
    shop.edit("ops/scope.py", "s.name == ctx.options.name", "s.name == ctx.options.nmae")
    assert '"nmae"' in shop.run("mypy", "--strict", cache, "ops/scope.py", code=1).out


def test_the_pre_commit_hook_runs_the_check(shop):
    (hook,) = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    shop.config("steps: [{uses: bundel}]")
    assert not hook["pass_filenames"]
    assert "bundel" in shop.run(*hook["entry"].split(), code=1).err
