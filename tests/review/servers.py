"""The comment APIs of the three hosts on loopback, with their limits, paging and errors."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "token-for-the-tests"


class Server:
    """`faults` are answers given first, each (method, status, headers, whether it lands anyway)."""

    def __init__(self, home):
        self.home, self.comments, self.calls, self.faults = home, [], [], []
        self.may_write, self.next_page = True, None
        server = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                size = int(self.headers.get("Content-Length", 0))
                body = json.loads(self.rfile.read(size) or "null")
                status, data, headers = server.handle(self.command, self.path, self.headers, body)
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write((data if isinstance(data, str) else json.dumps(data)).encode())

            do_GET = do_POST = do_PATCH = do_PUT = answer

            def log_message(self, *args):
                pass

        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.http.server_port}"
        threading.Thread(target=self.http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.http.shutdown()
        self.http.server_close()

    @property
    def texts(self):
        return [comment["text"] for comment in self.comments]

    def add(self, text, author=None):
        self.comments.append({"id": len(self.comments) + 1, "text": text, "by": author or self.me})

    def handle(self, method, target, headers, body):
        self.calls.append((method, target))
        if headers.get("Authorization") != f"Bearer {TOKEN}":
            return *self.unauthorised, {}
        path, query = urlsplit(target).path, parse_qs(urlsplit(target).query)
        if self.faults and self.faults[0][0] == method and "graphql" not in path:
            _, status, headers, lands = self.faults.pop(0)
            if lands:
                self.route(method, path, query, body)
            return status, {"message": "not now"}, headers
        return (*(self.route(method, path, query, body) or (404, {"message": "Not Found"})), {})[:3]

    def write(self, text, number=None):
        if not self.may_write:
            return 403, {"message": self.forbidden}
        # Counted in UTF-16 units, the strictest way a host could count characters.
        if len(text.encode("utf-16-le")) // 2 > self.limit:
            return self.too_long, {"message": "the body is too long"}
        if number is None:
            self.add(text)
        else:
            self.comments[int(number) - 1]["text"] = text
        return 200, {}

    def page(self, path, query, usual, entries):
        size, page = (
            min(int(query.get("per_page", [usual])[0]), 100),
            int(query.get("page", [1])[0]),
        )
        link = f'<{self.next_page or self.url}{path}?per_page={size}&page={page + 1}>; rel="next"'
        more = {"Link": link} if page * size < len(entries) else {}
        return 200, entries[(page - 1) * size : page * size], more


class GitHub(Server):
    limit, too_long, me = 65_536, 422, "github-actions[bot]"
    unauthorised = 401, {"message": "Bad credentials"}
    forbidden = "Resource not accessible by integration"

    def env(self, *, fork=False, base="0" * 40):
        head = {"repo": {"full_name": "other/shop" if fork else "acme/shop"}}
        event = {"pull_request": {"number": 7, "head": head, "base": {"sha": base}}}
        (self.home / "event.json").write_text(json.dumps(event))
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": self.url,
            "GITHUB_GRAPHQL_URL": f"{self.url}/graphql",
            "GITHUB_SERVER_URL": "https://ci.example.com",
            "GITHUB_REPOSITORY": "acme/shop",
            "GITHUB_RUN_ID": "99",
            "GITHUB_EVENT_NAME": "pull_request",
            "GITHUB_EVENT_PATH": str(self.home / "event.json"),
            "GITHUB_STEP_SUMMARY": str(self.home / "summary.md"),
            "GITHUB_TOKEN": TOKEN,
        }

    def route(self, method, path, query, body):
        match method, path.split("/")[1:]:
            case "GET", ["user"] if self.me.endswith("[bot]"):
                return 403, {"message": self.forbidden}
            case "GET", ["user"]:
                return 200, {"login": self.me}
            case "POST", ["graphql"]:
                return 200, {"data": {"viewer": {"login": self.me}}}
            case "GET", ["repos", "acme", "shop", "issues", "7", "comments"]:
                found = [
                    {"id": c["id"], "body": c["text"], "user": {"login": c["by"]}}
                    for c in self.comments
                ]
                return self.page(path, query, 30, found)
            case "POST", ["repos", "acme", "shop", "issues", "7", "comments"]:
                return self.write(body["body"])
            case "PATCH", ["repos", "acme", "shop", "issues", "comments", number]:
                return self.write(body["body"], number)


class Azure(Server):
    limit, too_long, me = 150_000, 400, "build-service-id"
    unauthorised = 203, "<html>Sign in</html>"
    forbidden = "TF401027: You need the Git 'PullRequestContribute' permission"

    def env(self, *, fork=False, base="0" * 40):
        return {
            "TF_BUILD": "True",
            "SYSTEM_COLLECTIONURI": f"{self.url}/acme/",
            "SYSTEM_TEAMPROJECT": "The Shop",
            "SYSTEM_PULLREQUEST_PULLREQUESTID": "7",
            "SYSTEM_PULLREQUEST_ISFORK": str(fork),
            "SYSTEM_PULLREQUEST_TARGETBRANCH": "refs/heads/main",
            "BUILD_REPOSITORY_ID": "r1",
            "BUILD_SOURCEVERSION": "HEAD",
            "BUILD_BUILDID": "99",
            "AGENT_TEMPDIRECTORY": str(self.home),
            "SYSTEM_ACCESSTOKEN": TOKEN,
        }

    def route(self, method, path, query, body):
        if path == "/acme/_apis/connectionData":
            return 200, {"authenticatedUser": {"id": self.me}}
        if query.get("api-version") != ["7.1"]:
            return 400, {"message": "No api-version was supplied"}
        rest = path.removeprefix("/acme/The%20Shop/_apis/git/repositories/r1/pullRequests/7/")
        match method, rest.split("/"):
            case "GET", ["threads"]:
                threads = [
                    {
                        "id": c["id"],
                        "comments": [{"id": 1, "content": c["text"], "author": {"id": c["by"]}}],
                    }
                    for c in self.comments
                ]
                deleted = {"id": 0, "comments": [{"id": 1, "isDeleted": True}]}
                return 200, {"value": [deleted, *threads]}
            case "POST", ["threads"]:
                return self.write(body["comments"][0]["content"])
            case "PATCH", ["threads", number, "comments", "1"]:
                return self.write(body["content"], number)


class GitLab(Server):
    limit, too_long, me = 1_000_000, 400, 41
    unauthorised = 401, {"message": "401 Unauthorized"}
    forbidden = "403 Forbidden"

    def env(self, *, fork=False, base="0" * 40):
        return {
            "GITLAB_CI": "true",
            "CI_API_V4_URL": f"{self.url}/api/v4",
            "CI_JOB_URL": "https://ci.example.com/jobs/99",
            "CI_MERGE_REQUEST_IID": "7",
            "CI_MERGE_REQUEST_PROJECT_ID": "5",
            "CI_MERGE_REQUEST_SOURCE_PROJECT_ID": "6" if fork else "5",
            "CI_MERGE_REQUEST_DIFF_BASE_SHA": base,
            "GITLAB_TOKEN": TOKEN,
        }

    def route(self, method, path, query, body):
        if body and re.search(r"^/\w", body["body"], re.MULTILINE):
            return 422, {"message": "this note would have run a quick action"}
        match (
            method,
            path.removeprefix("/api/v4/").removeprefix("projects/5/merge_requests/7/").split("/"),
        ):
            case "GET", ["user"]:
                return 200, {"id": self.me}
            case "GET", ["notes"]:
                found = [
                    {"id": c["id"], "body": c["text"], "author": {"id": c["by"]}}
                    for c in self.comments
                ]
                return self.page(path, query, 20, found)
            case "POST", ["notes"]:
                return self.write(body["body"])
            case "PUT", ["notes", number]:
                return self.write(body["body"], number)


SERVERS = {"github": GitHub, "azure": Azure, "gitlab": GitLab}
