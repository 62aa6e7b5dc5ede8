"""Azure Pipelines, with a repository in Azure Repos."""

import tempfile
from collections.abc import Iterator, Mapping
from urllib.parse import quote

from lely.errors import LelyError
from lelyc.diagnostics import Diagnostic
from lelyc.review.hosts.base import Comment, Host

_VERSION = "?api-version=7.1"
_SUMMARY_BYTES = 1024 * 1024
_IN_MESSAGE = str.maketrans({"%": "%AZP25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({";": "%3B", "]": "%5D"})


class Azure(Host):
    limit = 150_000
    tokens = ("SYSTEM_ACCESSTOKEN",)
    permission = (
        "the step needs `SYSTEM_ACCESSTOKEN: $(System.AccessToken)` in its env, and the build "
        'service "Contribute to pull requests"'
    )

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.address = env.get("SYSTEM_COLLECTIONURI", "").rstrip("/")
        self.number = env.get("SYSTEM_PULLREQUEST_PULLREQUESTID") or None
        self.fork = env.get("SYSTEM_PULLREQUEST_ISFORK", "").lower() == "true"
        project = quote(env.get("SYSTEM_TEAMPROJECTID") or env.get("SYSTEM_TEAMPROJECT", ""))
        repository = f"{project}/_apis/git/repositories/{env.get('BUILD_REPOSITORY_ID')}"
        self._threads = f"{repository}/pullRequests/{self.number}/threads"
        if build := env.get("BUILD_BUILDID"):
            self.run = f"{self.address}/{project}/_build/results?buildId={build}"
        if self.number:
            branch = env.get("SYSTEM_PULLREQUEST_TARGETBRANCH", "").removeprefix("refs/heads/")
            # A pull request is always built as a merge into its base.
            self.bases = (f"{env.get('BUILD_SOURCEVERSION')}^1", f"origin/{branch}")

    def me(self) -> str:
        if self.env.get("BUILD_REPOSITORY_PROVIDER", "TfsGit") != "TfsGit":
            raise LelyError("the repository is not in Azure Repos")
        return str(self.api.call("GET", "_apis/connectionData")["authenticatedUser"]["id"])

    def comments(self) -> Iterator[Comment]:
        for thread in self.api.call("GET", self._threads + _VERSION)["value"]:
            for found in thread.get("comments", [])[:1]:
                if not (thread.get("isDeleted") or found.get("isDeleted")):
                    path = f"{self._threads}/{thread['id']}/comments/{found['id']}{_VERSION}"
                    author = (found.get("author") or {}).get("id", "")
                    yield Comment(path, author, found.get("content") or "")

    def post(self, text: str) -> None:
        # With no status, a policy that wants every thread resolved does not wait for this one.
        comment = {"parentCommentId": 0, "content": text, "commentType": 1}
        self.api.call("POST", self._threads + _VERSION, {"comments": [comment]})

    def edit(self, comment: Comment, text: str) -> None:
        self.api.call("PATCH", comment.path, {"content": text})

    def summary_room(self) -> int:
        return _SUMMARY_BYTES

    def summarise(self, text: bytes) -> str:
        # The agent reads the file after lely has ended, and empties its folder after the job.
        folder = self.env.get("AGENT_TEMPDIRECTORY")
        with tempfile.NamedTemporaryFile(
            "wb", prefix="lely-", suffix=".md", dir=folder, delete=False
        ) as file:
            file.write(text)
        return f"##vso[task.uploadsummary]{file.name.translate(_IN_MESSAGE)}"

    def annotation(self, found: Diagnostic) -> str:
        return (
            f"##vso[task.logissue type={found.severity};"
            f"sourcepath={found.file.translate(_IN_PROPERTY)};linenumber={found.line};"
            f"columnnumber={found.column};]{found.message.translate(_IN_MESSAGE)}"
        )
