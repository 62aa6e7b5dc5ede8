"""Which workspace a run is for, and the real SDK over loopback HTTP."""

import json
import os
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from lely.errors import LelyError, Refused
from lely.workspace.signin import normal_host, sign_in

PROFILES = """\ufeff; saved on Windows\r
[DEFAULT]\r
host = https://default.example.com\r
token = default-token\r
[prod]\r
  host  = prod.example.com/ \r
  token = prod-token\r
[hostonly]\r
host = https://env.example.com\r
"""


@pytest.fixture
def env(tmp_path):
    (tmp_path / "cfg").write_text(PROFILES)
    return {"DATABRICKS_CONFIG_FILE": str(tmp_path / "cfg")}


def test_the_flag_beats_the_environment_which_beats_the_default_profile(env):
    assert sign_in(env, None, None).host == "https://default.example.com"
    env |= {"DATABRICKS_HOST": "env.example.com", "DATABRICKS_TOKEN": "env-token"}
    assert sign_in(env, None, None).host == "https://env.example.com"
    assert sign_in(env, "prod", None).host == "https://prod.example.com"
    with pytest.raises(LelyError, match='did you mean "prod"'):
        sign_in(env, "prd", None)


def test_one_workspaces_token_is_not_left_for_anothers_profile(env):
    env |= {"DATABRICKS_HOST": "https://env.example.com", "DATABRICKS_TOKEN": "env-token"}
    assert "DATABRICKS_TOKEN" in sign_in(env, "hostonly", None).env
    assert "DATABRICKS_TOKEN" not in sign_in(env, "prod", None).env
    env["DATABRICKS_HOST"] = "https://third.example.com"
    assert "DATABRICKS_TOKEN" not in sign_in(env, "hostonly", None).env


def test_a_targets_host_picks_its_profile_but_never_takes_the_token_anywhere(env):
    assert sign_in(env, None, "https://prod.example.com").profile == "prod"
    with pytest.raises(Refused, match="this target is for"):
        sign_in(env | {"DATABRICKS_TOKEN": "env-token"}, None, "https://unknown.example.com")


@pytest.mark.parametrize(
    "pasted",
    ["dbc.example.com", " https://DBC.example.com:443/ ", "https://dbc.example.com/jobs?o=1#x"],
)
def test_a_host_is_the_same_however_it_was_pasted(pasted):
    assert normal_host(pasted) == "https://dbc.example.com"


class Workspace(BaseHTTPRequestHandler):
    def do_GET(self):
        url, files = urlsplit(self.path), self.server.files
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        data = json.loads(body) if body else dict(parse_qsl(url.query))
        verb, status, answer = url.path.rpartition("/")[2], 200, {}
        self.server.seen.append((verb, self.headers.get("Authorization")))
        if verb == "Me":
            answer = {"userName": "sam@example.com"}
        elif verb == "import" and data["path"] not in files:
            files[data["path"]] = data["content"]
        elif verb == "export" and data["path"] in files:
            answer = {"content": files[data["path"]]}
        elif verb == "delete":
            del files[data["path"]]
        else:
            status, answer = 404, {"error_code": "RESOURCE_DOES_NOT_EXIST", "message": "not found"}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *args):
        pass


def signed_in(project, port):
    project.env |= {
        "DATABRICKS_HOST": f"http://127.0.0.1:{port}",
        "DATABRICKS_TOKEN": "dummy-token",
        "DATABRICKS_AUTH_TYPE": "pat",
    }


def test_without_a_cli_the_sdk_gives_the_identity_the_lock_and_ctx_workspace(project):
    project.env["PATH"] = project.env["PATH"].partition(":")[0]
    project.write(
        "mine.py",
        """
        from lely.model import *
        from lely.step import Step
        class Mine(Step):
            def plan(self, ctx):
                return StepPlan([Change("k", "run", ctx.workspace.current_user.me().user_name)])
            def apply(self, ctx, plan):
                print(ctx.workspace.config.authenticate())
        """,
    )
    project.config("steps: [{name: mine, uses: ./mine.py:Mine}]")
    with ThreadingHTTPServer(("127.0.0.1", 0), Workspace) as server:
        server.files, server.seen = {}, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        signed_in(project, server.server_port)
        ran = project.apply()
        server.shutdown()
    assert "as sam@example.com" in ran.out
    assert "▶ sam@example.com" in ran.out
    assert "'Bearer ***'" in ran.err
    assert {("import", "Bearer dummy-token"), ("delete", "Bearer dummy-token")} <= {*server.seen}
    assert server.files == {}


@pytest.mark.parametrize("through", ["sdk", "cli"])
def test_an_unreachable_host_is_said_to_be_so_without_the_long_retries(project, through):
    project.env["PATH"] = f"{project.home}:{project.env['PATH'].partition(':')[0]}"
    if through == "cli":
        if not (binary := os.environ.get("LELY_TEST_DATABRICKS")):
            pytest.skip("LELY_TEST_DATABRICKS does not name a databricks binary")
        (project.home / "databricks").symlink_to(shutil.which(binary))
    project.config("steps: [{uses: command, with: {apply: [python]}}]")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        signed_in(project, closed.getsockname()[1])
        assert "cannot reach http://127.0.0.1" in project.plan(code=1).err


def test_a_run_that_never_touches_the_sdk_never_loads_it(simulated):
    simulated.write("databricks.yml", "bundle: {name: shop}\ntargets: {dev: {}}")
    simulated.config("steps: [{uses: bundle}]")
    timing = {"PYTHONPROFILEIMPORTTIME": "1"}
    assert "databricks.sdk" not in simulated.plan(env=timing).err
    imported = simulated.execute(env=timing).err
    assert " lely.steps.bundle.changes" in imported
    assert not any(f" {name}" in imported for name in ("databricks.sdk", "lark", "lelyc.c"))
