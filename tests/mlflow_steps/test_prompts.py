"""`mlflow.prompts`, on a real MLflow server."""

import dataclasses
import itertools
import os
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from urllib.request import urlopen

import pytest

from harness import wait_for
from lely import testing
from lely.errors import LelyError, Refused
from lely.steps.mlflow.prompts import Prompts
from lelyc import loading
from mlflow_steps.manual import example
from mlflow_steps.workspace import serving

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
_numbers = itertools.count()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    pytest.importorskip("mlflow")
    # The client alone has an `mlflow` command too, which cannot serve.
    program = shutil.which("mlflow-server")
    if program is None:
        pytest.skip("needs a full MLflow install's `mlflow` command on PATH as mlflow-server")
    home = tmp_path_factory.mktemp("mlflow")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    flags = f"server --backend-store-uri sqlite:///mlflow.db --workers 1 --port {port}"
    env = {"PATH": os.defpath, "HOME": str(home), "MLFLOW_DISABLE_TELEMETRY": "true"}
    env["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    with (home / "log").open("w") as log:
        process = subprocess.Popen(
            [program, *flags.split()], cwd=home, env=env, stdout=log, stderr=log, process_group=0
        )

    def is_up():
        assert process.poll() is None, (home / "log").read_text()
        with suppress(OSError), urlopen(f"{address}/health"):
            return True

    try:
        wait_for(is_up, 180)
        yield address
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Folder:
    """A project with one prompts step, and a schema of its own in the registry."""

    def __init__(self, project, address):
        from mlflow import MlflowClient

        self.project, self.address, self.schema = project, address, f"main.s{next(_numbers)}"
        self.client = MlflowClient(address, address)
        project.config("steps: [{name: p, uses: mlflow.prompts, with: {schema: a.b}}]")

    def context(self, text=None, aliases=("production",), **options):
        if text is not None:
            self.project.write("prompts/greet.txt", "").write_bytes(text.encode())
        (step,) = loading.compiler_for(self.project.root / "lely.yml", ()).check("dev")
        options = {"schema": self.schema, "registry": self.address, "aliases": aliases} | options
        return testing.context(Prompts.Options(**options), compiled=step.compiled)

    def deploy(self, text=None, **options):
        ctx = self.context(text, **options)
        plan = Prompts().plan(ctx)
        Prompts().apply(ctx, plan)
        return plan

    def at(self, alias, name="greet"):
        found = self.client.get_prompt_version_by_alias(f"{self.schema}.{name}", alias)
        return found.version, found.template


@pytest.fixture
def folder(project, server):
    return Folder(project, server)


def test_the_step_keeps_the_contract(folder):
    ours, other = folder.context("Hello"), folder.context(schema="main.other")

    assert testing.check_no_state(Prompts, ours) == {"versions.greet": 1}
    testing.check_overview(Prompts, ours)
    testing.check_destroy(Prompts, ours)
    testing.check_only_its_own(Prompts, ours, other)


def test_a_changed_text_shows_its_diff_and_moves_the_alias(folder):
    folder.deploy("Hello {{name}}.\nBe brief.\n")

    version, alias = folder.deploy("Hello {{name}}.\nBe kind.\n").changes

    assert version.detail == ("@@ -1,2 +1,2 @@", " Hello {{name}}.", "-Be brief.", "+Be kind.")
    assert alias.summary.endswith("greet@production: 1 → the text of prompts/greet.txt")
    assert folder.at("production") == (2, "Hello {{name}}.\nBe kind.")


def test_unchanged_text_makes_no_version_however_it_was_saved(folder):
    folder.deploy("Héllo\nthere")

    assert folder.deploy("\ufeffHéllo\r\nthere\r\n").empty


def test_a_newer_version_from_another_target_is_left_alone_until_it_is_promoted(folder):
    folder.deploy("one")
    folder.deploy("two", aliases=("dev",))

    assert folder.deploy("one").empty
    (change,) = folder.deploy("two").changes
    assert change.notes[1:] == ("-one", "+two")
    assert folder.at("production") == folder.at("dev") == (2, "two")


def test_a_chat_is_registered_as_messages(folder):
    folder.project.write("prompts/chat.json", '[{"content": "Be {{how}}", "role": "system"}]')

    folder.deploy()

    assert folder.at("production", "chat") == (1, [{"role": "system", "content": "Be {{how}}"}])
    assert folder.deploy().empty


def test_an_alias_that_someone_moved_is_neither_overwritten_nor_destroyed(folder):
    folder.deploy("one")
    folder.deploy("two")
    ctx = folder.context("three")
    plan = Prompts().plan(ctx)
    folder.client.set_prompt_alias(f"{folder.schema}.greet", "production", 1)

    with pytest.raises(Refused, match="it was 2 and is 1"):
        Prompts().apply(ctx, plan)

    assert Prompts().plan_destroy(ctx).empty
    assert folder.at("production") == (1, "one")


def test_the_manuals_example_runs(folder):
    project = folder.project
    example("mlflow.md", "## `mlflow.prompts`", project)
    project.edit("lely.yml", "aliases:", f"registry: {folder.address}\n      aliases:")
    folder.schema = "main.support"

    project.apply()

    assert folder.at("production", "answer")[1].endswith("{{question}}")
    assert sorted(path.name for path in project.root.iterdir()) == ["lely.yml", "prompts"]


def test_without_a_registry_prompts_are_asked_of_this_workspace(project, workspace, client):
    pytest.importorskip("mlflow")
    ctx = Folder(project, "http://127.0.0.1").context("Hello", registry=None)

    plan = Prompts().plan(dataclasses.replace(ctx, host=workspace.host, connect=lambda: client))

    assert [change.action for change in plan.changes] == ["create", "create"]
    assert workspace.asked[-1].startswith("/api/2.0/mlflow/unity-catalog/prompts/main.s")
    with pytest.raises(LelyError, match="but this run is for https://"):
        Prompts().plan(dataclasses.replace(ctx, connect=lambda: client))


def test_a_token_with_a_line_end_is_not_shown(project):
    pytest.importorskip("mlflow")
    project.write("prompts/greet.txt", "Hello")
    project.env["MLFLOW_TRACKING_TOKEN"] = "hunter2-hunter2\n"
    with serving() as server:
        project.config(
            f"steps: [{{name: p, uses: mlflow.prompts, with: {{registry: '{server.host}'}}}}]"
        )
        said = project.plan(code=1).text

    assert "in header value" in said
    assert "hunter2" not in said


def test_mistakes_in_templates_are_reported_offline(project):
    project.config("""
        steps:
          - {name: p, uses: mlflow.prompts, with: {registry: "https://u:hunter22@example.com"}}
    """)
    files = {"a b.txt": "x", "empty.txt": "\n", "one.md": "x", "ONE.txt": "x", "README.md": ""}
    files |= {"bad.json": "[\n,]", "flat.json": '["x"]', "long.txt": "x" * 100_001}
    files |= {"half.json": r'[{"role": "user", "content": "\ud83d"}]', "big.json": "9" * 5000}
    files["wide.json"] = f'[{{"role": "user", "content": "{"é" * 20_000}"}}]'
    for name, text in files.items():
        project.write(f"prompts/{name}", text)

    said = project.run("lelyc", "check", code=1).text

    for line in (
        "`registry` must be an address",
        'a b.txt:1:1: error: "a b" cannot name a prompt',
        "empty.txt:1:1: error: the template is empty",
        'one.md:1:1: error: prompts/ONE.txt is the prompt "ONE" too',
        "bad.json:2:1: error: this is not JSON",
        "flat.json:1:1: error: a .json template is a list of chat messages",
        "long.txt:1:1: error: the template is longer than 100,000",
        "half.json:1:1: error: a .json template is a list of chat messages",
        "wide.json:1:1: error: the template is longer than 100,000",
        "10 errors",
    ):
        assert line in said
    assert "hunter22" not in said
