"""A `cli` fixture that is the stand-in once and the real Databricks CLI once.

The real half runs when LELY_TEST_DATABRICKS names a binary, against DATABRICKS_HOST with the
credentials in the environment. LELY_TEST_CATALOG (default: main) must let them create schemas.
"""

import base64
import json
import os
import subprocess
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
import yaml

from harness import posting
from lelyc import standin


class Cli:
    """One CLI, and one bundle with a name of its own."""

    def __init__(self, folder, binary=None):
        self.is_real = binary is not None
        self.folder = folder / "stand in"
        self.root = folder / "project"
        self.root.mkdir(parents=True)
        self.name = f"lely_test_{uuid.uuid4().hex[:12]}" if self.is_real else "lely_test"
        self.catalog = os.environ.get("LELY_TEST_CATALOG", "main")
        self.binary = binary or "databricks"
        dropped = ("BUNDLE_VAR_", "LELY_STANDIN_", "DATABRICKS_BUNDLE_")
        dropped += () if self.is_real else ("DATABRICKS_",)
        self.env = {key: value for key, value in os.environ.items() if not key.startswith(dropped)}
        self.env["DATABRICKS_CLI_DISABLE_UPDATE_CHECK"] = "1"
        if not self.is_real:
            self.env |= standin.install(self.folder)
        self.has_deployed = False

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def bundle(self, *, bundle=None, **config):
        document = {"bundle": {"name": self.name} | (bundle or {})} | config
        self.write("databricks.yml", yaml.safe_dump(document))

    def jobs(self, **jobs):
        named = {key: {"name": self.name} | job for key, job in jobs.items()}
        self.bundle(resources={"jobs": named})

    def schema(self, **more):
        return {"catalog_name": self.catalog, "name": self.name} | more

    def run(self, *args, stdin="", **env):
        self.has_deployed |= "deploy" in args
        merged = {key: str(value) for key, value in (self.env | env).items() if value is not None}
        return subprocess.run(
            [self.binary, *args],
            cwd=self.root,
            env=merged,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=600,
        )

    def ok(self, *args, **options):
        done = self.run(*args, **options)
        assert done.returncode == 0, done.stderr
        return done

    def error(self, *args, **options):
        done = self.run(*args, **options)
        assert done.returncode == 1, done.stderr
        return done.stderr

    def json(self, *args, **options):
        return json.loads(self.ok(*args, "-o", "json", **options).stdout)

    def summary(self, *args, **env):
        return self.json("bundle", "summary", *args, **env)

    def plan(self, *args, **env):
        return self.json("bundle", "plan", *args, **env)

    def actions(self, *args, **env):
        entries = self.plan(*args, **env)["plan"]
        return {node.removeprefix("resources."): one["action"] for node, one in entries.items()}

    def deploy(self, *args, **env):
        return self.ok("bundle", "deploy", *args, **env)

    def deploy_plan(self, plan, **env):
        return self.run("bundle", "deploy", "--plan", "/dev/stdin", stdin=json.dumps(plan), **env)

    def id(self, kind, key):
        return self.summary()["resources"][kind][key]["id"]

    def get(self, route, **query):
        return self.json("api", "get", f"{route}?{urlencode(query)}")

    def post(self, route, **body):
        return self.run(*posting(route, body, self.is_real))

    def put_file(self, path, text, **options):
        content = base64.b64encode(text.encode()).decode()
        route = "/api/2.0/workspace/import"
        return self.post(route, path=path, format="AUTO", content=content, **options)

    def names_in(self, path):
        listing = self.get("/api/2.0/workspace/list", path=path)
        return sorted(Path(one["path"]).name for one in listing.get("objects", []))

    def needs_test_server(self):
        host = urlsplit(self.env.get("DATABRICKS_HOST", "")).hostname
        if self.is_real and host not in ("127.0.0.1", "localhost"):
            pytest.skip("relies on the CLI's own test server")

    def clean_up(self):
        # A bare config and a fresh cache: whatever the test left in either must not get in the way.
        self.bundle()
        fresh = self.root.parent / "last-cache"
        self.ok("bundle", "destroy", "--auto-approve", "--force-lock", DATABRICKS_BUNDLE_TMP=fresh)
        home = f"/Workspace/Users/{self.json('current-user', 'me')['userName']}"
        self.post("/api/2.0/workspace/delete", path=f"{home}/.bundle/{self.name}", recursive=True)


@pytest.fixture(params=["stand-in", "real"])
def cli(request, tmp_path):
    binary = os.environ.get("LELY_TEST_DATABRICKS") if request.param == "real" else None
    if request.param == "real" and not binary:
        pytest.skip("LELY_TEST_DATABRICKS does not name a databricks binary")
    cli = Cli(tmp_path, binary)
    yield cli
    if cli.is_real and cli.has_deployed:
        cli.clean_up()


@pytest.fixture
def stand_in(tmp_path):
    """Makes stand-ins, for the promises that only the stand-in gives."""
    return lambda name="one": Cli(tmp_path / name)


class Listener(ThreadingHTTPServer):
    """A loopback host that records the credentials it is sent, and answers from a table."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.credentials = set()
        self.answers = {"/api/2.0/preview/scim/v2/Me": {"id": "1", "userName": "sam@example.com"}}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "Authorization" in self.headers:
            self.server.credentials.add(self.headers["Authorization"])
        answer = self.server.answers.get(urlsplit(self.path).path)
        body = json.dumps(answer or {"message": "not found"}).encode()
        self.send_response(200 if answer else 404)
        self.send_header("X-Databricks-Org-Id", "1")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def listeners():
    """Two hosts."""
    pair = Listener(), Listener()
    for one in pair:
        threading.Thread(target=one.serve_forever, args=(0.01,), daemon=True).start()
    yield pair
    for one in pair:
        one.shutdown()
        one.server_close()


@pytest.fixture
def made_up_login(cli, tmp_path):
    """Environment entries that replace the caller's own credentials, for talking to a listener."""
    config = tmp_path / "databrickscfg"
    config.touch()
    cleared = {key: None for key in cli.env if key.startswith("DATABRICKS_") and "CLI" not in key}
    return cleared | {"DATABRICKS_TOKEN": "made-up", "DATABRICKS_CONFIG_FILE": config}
