"""The Statement Execution API, with the faults of a real network to order."""

import json
import re
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from tables.workspace.catalog import USER, Catalog
from tables.workspace.words import SqlError

WAREHOUSE = "0123456789abcdef"
READS = ("SELECT", "SHOW", "DESCRIBE")


class Cut(Exception):
    """Raised by a hook: the connection is closed with no answer."""


class Hang(Exception):
    """Raised by a hook: the statement stays RUNNING until it is cancelled."""


class Refuse(Exception):
    """Raised by a hook, with an HTTP status and a message: the request is not accepted."""


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256


class Workspace:
    """`before` and `after` are called with each statement, and may raise SqlError or the above."""

    def __init__(self, delta, catalogs=("main",)):
        self.catalog = Catalog(delta, catalogs)
        self.statements, self.cancelled = [], []
        self.before = self.after = lambda sql: None
        self.latency, self.chunk_rows, self.state = 0.0, 1000, "RUNNING"
        self._answers, self._chunks, self._files = {}, {}, {}
        self._server = _Listener(("127.0.0.1", 0), _Handler)
        self._server.workspace = self
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.host = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {
            "DATABRICKS_HOST": self.host,
            "DATABRICKS_TOKEN": "dummy-token",
            "DATABRICKS_AUTH_TYPE": "pat",
            "DATABRICKS_WAREHOUSE_ID": WAREHOUSE,
        }

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def sql(self, *statements):
        """Runs statements as somebody else would, and gives the last one's rows as tuples."""
        return [self.catalog.run(sql)[1] for sql in statements][-1]

    @property
    def writes(self):
        return [sql for sql in self.statements if not sql.lstrip().upper().startswith(READS)]

    def answer(self, method, path, body):
        time.sleep(self.latency)
        if path.endswith("/Me"):
            return {"userName": USER, "id": "1"}
        if path.startswith("/api/2.0/workspace/"):
            return self._file(path.rpartition("/")[2], body)
        warehouse = {"id": WAREHOUSE, "name": "Shared", "state": self.state}
        if path.endswith("/warehouses"):
            return {"warehouses": [warehouse]}
        if path.endswith(f"/warehouses/{WAREHOUSE}"):
            return warehouse
        match method, path.removeprefix("/api/2.0/sql/statements").split("/")[1:]:
            case "POST", [] | [""]:
                return self._submit(body)
            case "POST", [id, "cancel"]:
                self.cancelled.append(id)
                self._answers[id]["status"] = {"state": "CANCELED"}
                return {}
            case "GET", [id] if id in self._answers:
                return self._answers[id]
            case "GET", [id, "result", "chunks", index]:
                return self._chunks[id][int(index)]
        raise Refuse(404, f"no {path}")

    def _file(self, verb, body):
        """Workspace files, as far as the lock of a lely run needs them."""
        if verb == "import" and (body["overwrite"] or body["path"] not in self._files):
            self._files[body["path"]] = body["content"]
        elif verb == "import":
            raise Refuse(400, f"Path ({body['path']}) already exists.")
        elif verb in ("export", "delete") and body["path"] not in self._files:
            raise Refuse(404, f"Path ({body['path']}) doesn't exist.")
        elif verb == "delete":
            del self._files[body["path"]]
        return {"content": self._files[body["path"]]} if verb == "export" else {}

    def _submit(self, body):
        if body["warehouse_id"] != WAREHOUSE:
            raise Refuse(404, f"SQL warehouse {body['warehouse_id']} does not exist.")
        if not re.fullmatch(r"(0|[5-9]|[1-4][0-9]|50)s", body.get("wait_timeout", "10s")):
            raise Refuse(400, "wait_timeout must be 0s, or between 5s and 50s")
        id, sql = uuid.uuid4().hex, body["statement"]
        self.statements.append(sql)
        answer = self._answers[id] = {"statement_id": id}
        try:
            self.before(sql)
            names, rows = self.catalog.run(sql)
            self.after(sql)
        except SqlError as error:
            answer["status"] = {"state": "FAILED", "error": {"message": str(error)}}
        except Hang:
            answer["status"] = {"state": "RUNNING"}
        else:
            cells = [[_cell(value) for value in row] for row in rows]
            size = self.chunk_rows
            chunks = [{"data_array": cells[at : at + size]} for at in range(0, len(cells), size)]
            for index, chunk in enumerate(chunks[:-1], 1):
                chunk["next_chunk_index"] = index
            self._chunks[id] = chunks
            columns = [{"name": name, "position": n} for n, name in enumerate(names)]
            answer["manifest"] = {"schema": {"columns": columns}}
            answer |= {"status": {"state": "SUCCEEDED"}, "result": chunks[0] if chunks else {}}
        if body.get("wait_timeout") == "0s":
            return {"statement_id": id, "status": {"state": "PENDING"}}
        return answer


def _cell(value):
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, default=str) if isinstance(value, list | dict | bool) else str(value)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        data = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        (path, _, query), status = self.path.partition("?"), 200
        body = json.loads(data or "{}") | dict(parse_qsl(query))
        try:
            answer = self.server.workspace.answer(self.command, path, body)
        except Cut:
            self.close_connection = True
            return
        except Refuse as refusal:
            status, answer = refusal.args[0], {"message": refusal.args[1]}
        data = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *args):
        pass
