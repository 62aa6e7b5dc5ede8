"""What `bundle summary` says: the resolved config, and an id for each deployed resource."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from lely.model import Item, Overview, Secret, Withheld
from lely.shapes import text_of
from lely.steps.bundle import masking, paths
from lely.steps.bundle.options import BundleOptions

_REFERENCE = re.compile(r"\$\{((?:resources|artifacts)\.[^}]*)\}")
_NAMES = ("name", "display_name", "cluster_name", "title", "table_name")
_SINGULAR = {"vector_search_indexes": "vector search index", "postgres_branches": "postgres branch"}
_ONCE_IT_EXISTS = ("id", "url")


class _NotYet(Exception):
    """The value holds the id of something this deploy makes."""


class _Unresolved(Exception):
    """The value holds something that only the CLI's deploy works out."""


class Summary:
    def __init__(self, raw: dict[str, Any]) -> None:
        self.raw = raw
        self.resources: dict[str, dict[str, Any]] = {
            f"{kind}.{key}": resource or {}
            for kind, group in sorted((raw.get("resources") or {}).items())
            for key, resource in sorted((group or {}).items())
        }
        workspace = raw.get("workspace", {})
        self.root_path: str = workspace.get("root_path", "")
        self.state_path: str = workspace.get("state_path", f"{self.root_path}/state")
        self.user: str | None = workspace.get("current_user", {}).get("userName")
        self.commit: str | None = raw.get("bundle", {}).get("git", {}).get("commit")

    def overview(self) -> Overview:
        items = []
        for key, resource in self.resources.items():
            kind, _, short = key.partition(".")
            id = str(resource["id"]) if resource.get("id") else None
            name = next((str(resource[k]) for k in _NAMES if resource.get(k)), short)
            if resource.get("modified_status") == "deleted":
                name += " (no longer in the bundle)"
            kind = _SINGULAR.get(kind) or kind.removesuffix("s").replace("_", " ")
            items.append(Item(kind, key, name, bool(id), id, resource.get("url") if id else None))
        return Overview(items, [f"as {self.user} sees it, under {self.root_path}"])


class Gives(Mapping[str, Any]):
    """A bundle step's outputs. Each is worked out when taken: a large bundle has very many.

    `new_ids` are the resources whose id the coming deploy gives or changes.
    """

    def __init__(
        self, summary: Summary, options: BundleOptions, host: str, new_ids: set[str]
    ) -> None:
        self._summary, self._options, self._new_ids = summary, options, new_ids
        raw = summary.raw
        self._values: dict[str, Any] = {
            "target": raw.get("bundle", {}).get("target"),
            "name": raw.get("bundle", {}).get("name"),
            **{f"workspace.{k}": value for k, value in raw.get("workspace", {}).items()},
            "workspace.host": host,
            **{f"var.{k}": (v or {}).get("value") for k, v in (raw.get("variables") or {}).items()},
        }
        self.later: list[str] = []
        for key, resource in summary.resources.items():
            if resource.get("modified_status") == "deleted" and key in new_ids:
                continue
            exists = resource.get("id") and key not in new_ids
            for name, value in resource.items():
                if name != "modified_status" and (exists or name not in _ONCE_IT_EXISTS):
                    self._values[f"resources.{key}.{name}"] = value
            if not exists:
                self.later += [f"resources.{key}.{name}" for name in _ONCE_IT_EXISTS]
            elif "url" not in resource:
                self._values[f"resources.{key}.url"] = Withheld("the CLI gives this type no url")
        for name in [name for name, value in self._values.items() if "${" in str(value)]:
            try:
                self._values[name] = self._resolved(self._values[name])
            except _NotYet:
                del self._values[name]
                self.later.append(name)
            except _Unresolved as error:
                self._values[name] = Withheld(f"only the CLI's deploy resolves ${{{error}}} in it")

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __getitem__(self, name: str) -> Any:
        value, short = self._values[name], name.rpartition(".")[2]
        if name.startswith("var."):
            if short in self._options.secret_vars:
                return self._options.secret_vars[short]
            if value == masking.REDACTED and isinstance(self._options.vars.get(short), str):
                value = self._options.vars[short]
        if isinstance(value, Withheld):
            return value
        if masking.REDACTED in text_of(value):
            return Withheld(
                "the CLI hides it, because the bundle has a `secrets` resource; "
                "set it in the bundle step's `vars`, from a lely variable that both steps take"
            )
        return Secret(text_of(value)) if masking.holds_secret(value, [short]) else value

    def _resolved(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, dict):
            return {key: self._resolved(item, depth) for key, item in value.items()}
        if isinstance(value, list):
            return [self._resolved(item, depth) for item in value]
        if not isinstance(value, str):
            return value
        if whole := _REFERENCE.fullmatch(value):
            return self._referred(whole[1], depth)
        return _REFERENCE.sub(lambda found: text_of(self._referred(found[1], depth)), value)

    def _referred(self, path: str, depth: int) -> Any:
        key, _, name = path.removeprefix("resources.").rpartition(".")
        resource = self._summary.resources.get(key)
        if resource is not None and name == "id" and (key in self._new_ids or "id" not in resource):
            raise _NotYet
        steps = paths.trail(self._summary.raw, path)
        if not steps or depth > 20 or path.startswith("artifacts."):
            raise _Unresolved(path)
        return self._resolved(steps[-1][0][steps[-1][1]], depth + 1)
