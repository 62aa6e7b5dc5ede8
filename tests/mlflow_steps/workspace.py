"""The model registry's and Lakebase's REST calls on loopback, for the real SDK to talk to."""

import json
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

MODEL = "main.ml.churn"
ENDPOINT = "projects/shop/branches/production/endpoints/primary"
TOKEN = "dummy-token"


class Failure(Exception):
    pass


def missing(what):
    return Failure(404, "RESOURCE_DOES_NOT_EXIST", f"{what} does not exist.")


class Workspace(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"http://127.0.0.1:{self.server_port}"
        self.env = {
            "DATABRICKS_HOST": self.host,
            "DATABRICKS_TOKEN": TOKEN,
            "DATABRICKS_AUTH_TYPE": "pat",
        }
        self.versions, self.aliases, self.asked, self.writes = {}, {}, [], []
        self.delay, self.may_write, self.database_token = 0, True, None
        self.after_write = lambda: None

    def register(self, model=MODEL, count=1, status="READY", **tags):
        versions = self.versions.setdefault(model, {})
        self.aliases.setdefault(model, {})
        for _ in range(count):
            versions[len(versions) + 1] = {"status": status, "tags": tags}

    def answer(self, method, path, query, body):
        self.asked.append(path)
        if path == "/api/2.0/preview/scim/v2/Me":
            return {"userName": "jane@example.com"}
        if path == "/.well-known/databricks-config":
            return {}
        if path == f"/api/2.0/postgres/{ENDPOINT}" and self.database_token:
            return {"status": {"hosts": {"host": "127.0.0.1"}, "current_state": "IDLE"}}
        if path == "/api/2.0/postgres/credentials" and body["endpoint"] == ENDPOINT:
            return {"token": self.database_token}
        if path == "/api/2.0/mlflow/unity-catalog/model-versions/get":
            tags = self.versions[query["name"]][int(query["version"])]["tags"]
            pairs = [{"key": key, "value": value} for key, value in tags.items()]
            return {"model_version": {"tags": pairs} if pairs else {}}
        if path == "/train":  # what a training job would do
            self.register()
            return {}
        found = re.fullmatch(r"/api/2.1/unity-catalog/models/([^/]+)(?:/(\w+)(?:/([^/]+))?)?", path)
        if not found or unquote(found[1]) not in self.versions:
            raise missing(path)
        model, part, name = unquote(found[1]), found[2], found[3]
        if part == "aliases":
            return self._write(method, model, name.lower(), body)
        if part == "versions":
            return self._version(model, int(name)) if name else self._page(model, query)
        aliases = [{"alias_name": a, "version_num": v} for a, v in self.aliases[model].items()]
        return {"aliases": aliases} if aliases and query.get("include_aliases") == "true" else {}

    def _version(self, model, version):
        if version not in self.versions[model]:
            raise missing(f"Version {version}")
        return {"version": version, "status": self.versions[model][version]["status"]}

    def _page(self, model, query):
        """In no order, at most 100 a page whatever is asked, and the first page is empty."""
        if "page_token" not in query:
            return {"next_page_token": "0"}
        numbers = sorted(self.versions[model], key=lambda number: (number % 7, number))
        start = int(query["page_token"])
        page = {"model_versions": [self._version(model, n) for n in numbers[start : start + 100]]}
        return page | ({"next_page_token": str(start + 100)} if numbers[start + 100 :] else {})

    def _write(self, method, model, alias, body):
        if not self.may_write:
            raise Failure(403, "PERMISSION_DENIED", "User is not an owner of the model.")
        if method == "DELETE":
            del self.aliases[model][alias]
        elif self._version(model, body["version_num"])["status"] == "READY":
            self.aliases[model][alias] = body["version_num"]
        else:
            raise Failure(400, "INVALID_STATE", "The version is not ready.")
        self.writes.append(f"{method} {alias}")
        self.after_write()
        return {}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        time.sleep(self.server.delay)
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        try:
            query = dict(parse_qsl(url.query))
            status, data = 200, self.server.answer(self.command, url.path, query, body)
        except Failure as failure:
            status, code, message = failure.args
            data = {"error_code": code, "message": message}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())

    do_GET = do_PUT = do_POST = do_DELETE = answer

    def log_message(self, *args):
        pass


@contextmanager
def serving():
    with Workspace() as workspace:
        threading.Thread(target=workspace.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield workspace
        finally:
            workspace.shutdown()
