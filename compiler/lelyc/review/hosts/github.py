"""GitHub Actions."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from lely.errors import LelyError
from lelyc.diagnostics import Diagnostic
from lelyc.review.hosts.base import Comment, Host

_SUMMARY_BYTES = 1024 * 1024
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


class _Repository(msgspec.Struct):
    full_name: str


class _Side(msgspec.Struct):
    """`repo` is null once a fork has been deleted."""

    sha: str = ""
    repo: _Repository | None = None


class _PullRequest(msgspec.Struct):
    number: int
    head: _Side
    base: _Side = msgspec.field(default_factory=_Side)
    merged: bool | None = None


class _Event(msgspec.Struct):
    pull_request: _PullRequest | None = None


class GitHub(Host):
    limit = 65_536
    tokens = ("GITHUB_TOKEN", "GH_TOKEN")
    permission = "the step needs `GITHUB_TOKEN` in its env, and the job `pull-requests: write`"

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        repository = env.get("GITHUB_REPOSITORY", "")
        self.address = env.get("GITHUB_API_URL") or "https://api.github.com"
        self._issues = f"repos/{repository}/issues"
        self._summary = Path(file) if (file := env.get("GITHUB_STEP_SUMMARY")) else None
        if run := env.get("GITHUB_RUN_ID"):
            server = env.get("GITHUB_SERVER_URL", "https://github.com")
            self.run = f"{server}/{repository}/actions/runs/{run}"
        pull = None
        with suppress(OSError, msgspec.DecodeError):
            event = Path(env.get("GITHUB_EVENT_PATH", "")).read_bytes()
            pull = msgspec.json.decode(event, type=_Event).pull_request
        if pull is None:
            # A pull request that cannot be read cannot be told from a fork's.
            self.fork = env.get("GITHUB_EVENT_NAME", "").startswith("pull_request")
            return
        self.number = str(pull.number)
        origin = pull.head.repo.full_name if pull.head.repo else ""
        self.fork = not pull.merged and origin.lower() != repository.lower()
        self.bases = (pull.base.sha, f"origin/{env.get('GITHUB_BASE_REF')}")
        # The event's base can be older than the one the merge commit was made on.
        if env.get("GITHUB_REF", "").endswith(f"/{pull.number}/merge"):
            self.bases = (f"{env.get('GITHUB_SHA')}^1", *self.bases)

    def me(self) -> str:
        from lelyc.review.api import ApiError

        try:
            return str(self.api.call("GET", "user")["login"])
        except ApiError as error:
            if error.status not in (403, 404):
                raise
        # The token of a workflow or an app is no user, and only GraphQL names it.
        with suppress(LelyError, LookupError, TypeError):
            url = self.env.get("GITHUB_GRAPHQL_URL", "graphql")
            viewer = self.api.call("POST", url, {"query": "{viewer{login}}"})["data"]["viewer"]
            return f"{viewer['login'].removesuffix('[bot]')}[bot]"
        return "github-actions[bot]"

    def comments(self) -> Iterator[Comment]:
        for found in self.api.pages(f"{self._issues}/{self.number}/comments?per_page=100"):
            author = (found.get("user") or {}).get("login", "")
            yield Comment(f"{self._issues}/comments/{found['id']}", author, found.get("body") or "")

    def post(self, text: str) -> None:
        self.api.call("POST", f"{self._issues}/{self.number}/comments", {"body": text})

    def edit(self, comment: Comment, text: str) -> None:
        self.api.call("PATCH", comment.path, {"body": text})

    def summary_room(self) -> int | None:
        if self._summary is None:
            return None
        # The limit is for the whole step, and past it the runner drops all of the file.
        return _SUMMARY_BYTES - (self._summary.stat().st_size if self._summary.exists() else 0)

    def summarise(self, text: bytes) -> None:
        assert self._summary
        with self._summary.open("ab") as file:
            file.write(text)

    def annotation(self, found: Diagnostic) -> str:
        place = f"file={found.file.translate(_IN_PROPERTY)},line={found.line}"
        # GitHub takes columns only within one line, and counts the last one in.
        if found.end_line == found.line:
            place += f",col={found.column},endColumn={max(found.column, found.end_column - 1)}"
        else:
            place += f",endLine={found.end_line}"
        return f"::{found.severity} {place},title=lely::{found.message.translate(_IN_MESSAGE)}"
