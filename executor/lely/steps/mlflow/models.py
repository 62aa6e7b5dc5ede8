"""One registered model in Unity Catalog, through the Databricks SDK."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

from lely.errors import LelyError
from lely.step import Context

READY = "READY"
_LARGEST_PAGE = 1000
_TAGS_AT_ONCE = 16


class Missing(LelyError):
    """The model, or the version asked for, is not there."""


class Model:
    def __init__(self, ctx: Context[Any], name: str) -> None:
        self.name = name
        self._workspace = ctx.workspace
        # The SDK puts a name into the URL as it is.
        self._path = quote(name, safe="")

    def aliases(self) -> dict[str, int]:
        """By lower-case name: Unity Catalog ignores an alias's case."""
        with self._calling("read"):
            found = self._workspace.registered_models.get(self._path, include_aliases=True)
        return {
            alias.alias_name.lower(): alias.version_num
            for alias in found.aliases or ()
            if alias.alias_name and alias.version_num
        }

    def versions(self) -> dict[int, str]:
        """Each version's status, newest first."""
        with self._calling("list the versions of"):
            pages = self._workspace.model_versions.list(self._path, max_results=_LARGEST_PAGE)
            found = {v.version: _status(v) for v in pages if v.version}
        return dict(sorted(found.items(), reverse=True))

    def status(self, version: int) -> str:
        with self._calling("read", missing=f"{self.name} has no version {version}"):
            return _status(self._workspace.model_versions.get(self._path, version))

    def first_tagged(self, versions: Sequence[int], wanted: Mapping[str, str]) -> int | None:
        # Imported here: only a look-up by tag needs it.
        from concurrent.futures import ThreadPoolExecutor

        # Tags cost a request a version, so a batch is asked for at once.
        with ThreadPoolExecutor(_TAGS_AT_ONCE) as pool:
            for start in range(0, len(versions), _TAGS_AT_ONCE):
                batch = versions[start : start + _TAGS_AT_ONCE]
                for version, tags in zip(batch, pool.map(self._tags, batch), strict=True):
                    if wanted.items() <= tags.items():
                        return version
        return None

    def set_alias(self, alias: str, version: int) -> None:
        with self._calling(f"set the alias {alias} of"):
            self._workspace.registered_models.set_alias(self._path, alias, version)

    def delete_alias(self, alias: str) -> None:
        with self._calling(f"remove the alias {alias} of"):
            self._workspace.registered_models.delete_alias(self._path, alias)

    def _tags(self, version: int) -> dict[str, str]:
        """The SDK's own answer has no tags. This is the call that MLflow makes."""
        workspace_id = self._workspace.config.workspace_id
        try:
            with self._calling("read the tags of"):
                answer: Any = self._workspace.api_client.do(
                    "GET",
                    "/api/2.0/mlflow/unity-catalog/model-versions/get",
                    query={"name": self.name, "version": str(version)},
                    headers={"X-Databricks-Workspace-Id": workspace_id} if workspace_id else {},
                )
        except Missing:  # deleted since it was listed
            return {}
        tags = answer["model_version"].get("tags", ())
        return {tag["key"]: tag.get("value", "") for tag in tags}

    @contextmanager
    def _calling(self, verb: str, missing: str | None = None) -> Iterator[None]:
        from databricks.sdk.errors import NotFound

        try:
            yield
        except NotFound as error:
            raise Missing(missing or f"there is no model {self.name} ({error})") from None
        except OSError as error:  # the SDK's errors are OSErrors
            raise LelyError(f"cannot {verb} {self.name}: {error}") from None


def _status(version: Any) -> str:
    return str(version.status.value) if version.status else "of unknown status"
