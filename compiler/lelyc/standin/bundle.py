"""A loaded bundle, with its state: one copy in the workspace and one in the local cache."""

import json
import os
from pathlib import Path

from lelyc.standin import VERSION, artifacts, paths, resources
from lelyc.standin.config import resolve, run_script
from lelyc.standin.console import Failure
from lelyc.standin.tree import Object
from lelyc.standin.workspace import Workspace, save


class Bundle:
    def __init__(
        self, root: Path, loaded: tuple[Object, Object], workspace: Workspace, variables: list[str]
    ) -> None:
        config, target = loaded
        self.root = root
        self.workspace = workspace
        self.config = config = resolve(root, config, workspace.user, variables)
        resources.prepare(config, target)
        paths.translate(root, config)
        artifacts.prepare(root, config)
        run_script(root, config, "postinit")
        # The cache is per target: it knows nothing of the host or the user.
        base = os.environ.get("DATABRICKS_BUNDLE_TMP") or root / ".databricks" / "bundle"
        self.cache: Path = Path(base) / config["bundle"]["target"]
        self.state: Object = {"lineage": "", "serial": 0, "state": {}}

    def remote(self, key: str, name: str = "") -> str:
        """A path under `workspace.<key>_path`."""
        return f"{self.config['workspace'][f'{key}_path']}/{name}".rstrip("/")

    def cached(self, name: str) -> Object | None:
        file = self.cache / name
        return json.loads(file.read_bytes()) if file.exists() else None

    def make_cache(self) -> None:
        self.cache.mkdir(parents=True, exist_ok=True)
        ignore = self.root / ".databricks" / ".gitignore"
        if not ignore.exists():
            ignore.parent.mkdir(exist_ok=True)
            ignore.write_text("*\n")

    def pull_state(self, *, force: bool = True) -> None:
        """Without `force`, any cached state is believed. With it, the higher serial still wins."""
        local = self.cached("resources.json")
        remote = None
        if force or not local:
            remote = self.workspace.read_json(self.remote("state", "resources.json"))
        if local and remote and local["lineage"] != remote["lineage"]:
            raise Failure("lineage mismatch in state files")
        if remote and (not local or remote["serial"] > local["serial"]):
            save(self.cache / "resources.json", local := remote)
        self.state = local or self.state

    def save_state(self, entries: Object, serial: int) -> None:
        lineage = self.state["lineage"] or self.workspace.new_uuid("lineage")
        header = {"state_version": 2, "cli_version": VERSION, "lineage": lineage, "serial": serial}
        self.state = header | {"state": entries}
        save(self.cache / "resources.json", self.state)

    @property
    def uses_terraform(self) -> bool:
        asked = self.config["bundle"].get("engine") or os.environ.get("DATABRICKS_BUNDLE_ENGINE")
        if asked and asked not in ("direct", "terraform"):
            raise Failure(f"invalid deployment engine {asked}: expected terraform or direct")
        # Existing state decides, and the stand-in only ever writes the direct engine's.
        return asked == "terraform" and not self.state["lineage"]
