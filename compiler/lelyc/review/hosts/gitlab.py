"""GitLab CI."""

from collections.abc import Iterator, Mapping

from lelyc.review.hosts.base import Comment, Host


class GitLab(Host):
    limit = 1_000_000
    tokens = ("GITLAB_TOKEN",)
    permission = "`GITLAB_TOKEN` must be an access token with the `api` scope; a job's cannot post"

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.address, self.run = env.get("CI_API_V4_URL", ""), env.get("CI_JOB_URL")
        self.number = env.get("CI_MERGE_REQUEST_IID") or None
        project = env.get("CI_MERGE_REQUEST_PROJECT_ID") or env.get("CI_PROJECT_ID")
        self._notes = f"projects/{project}/merge_requests/{self.number}/notes"
        self.fork = (env.get("CI_MERGE_REQUEST_SOURCE_PROJECT_ID") or project) != project
        # The first is set only where the pipeline runs on the merged result.
        names = ("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", "CI_MERGE_REQUEST_DIFF_BASE_SHA")
        self.bases = tuple(env[name] for name in names if env.get(name))

    def me(self) -> str:
        return str(self.api.call("GET", "user")["id"])

    def comments(self) -> Iterator[Comment]:
        for found in self.api.pages(f"{self._notes}?per_page=100&sort=asc&order_by=created_at"):
            author = str((found.get("author") or {}).get("id"))
            yield Comment(f"{self._notes}/{found['id']}", author, found.get("body") or "")

    def post(self, text: str) -> None:
        self.api.call("POST", self._notes, {"body": text})

    def edit(self, comment: Comment, text: str) -> None:
        self.api.call("PUT", comment.path, {"body": text})
