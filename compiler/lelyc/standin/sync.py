"""Uploading the bundle's files. Only the local snapshot is consulted, never the workspace."""

import os
import posixpath
import shutil
import zlib
from pathlib import Path

from lelyc.standin.bundle import Bundle
from lelyc.standin.config import work_tree
from lelyc.standin.console import Failure, NotSimulated, execute, say
from lelyc.standin.tree import Object, folder_of, get
from lelyc.standin.workspace import notebook_language, save


def _snapshot(bundle: Bundle) -> str:
    if not bundle.cache.is_absolute():
        raise Failure("cannot get list of sync includes: DATABRICKS_BUNDLE_TMP is a relative path")
    destination = bundle.workspace.host + bundle.remote("file")
    return f"sync-snapshots/{zlib.crc32(destination.encode()):08x}.json"


def pull(bundle: Bundle) -> None:
    """Learn which files another checkout deployed, so that the next upload can remove them."""
    remote = bundle.workspace.read_json(bundle.remote("state", "deployment.json"))
    if remote and remote["seq"] > (get(bundle.cached("deployment.json"), "seq") or 0):
        save(bundle.cache / "deployment.json", remote)
        known = {file["local_path"]: [0, file["is_notebook"]] for file in remote["files"]}
        save(bundle.cache / _snapshot(bundle), known)


def push(bundle: Bundle) -> str:
    """Upload what changed and delete what went. Returns the line that reports it."""

    def remote(name: str, is_notebook: bool) -> str:
        return bundle.remote("file", posixpath.splitext(name)[0] if is_notebook else name)

    say(f"Uploading bundle files to {bundle.remote('file')}...")
    workspace, before = bundle.workspace, bundle.cached(_snapshot(bundle)) or {}
    now: Object = {}
    for name in _files(bundle):
        with (bundle.root / name).open("rb") as file:
            is_notebook = notebook_language(name, file.read(64)) is not None
            now[name] = [os.fstat(file.fileno()).st_mtime_ns, is_notebook]
    gone = [name for name in before if name not in now or now[name][1] != before[name][1]]
    changed = [name for name in now if now[name] != before.get(name)]
    with workspace.locked():
        workspace.mkdirs(bundle.remote("file"))
        for name in gone:
            workspace.remove(remote(name, before[name][1]))
            while name := posixpath.dirname(name):
                if workspace.exists(path := remote(name, False)) and not workspace.children(path):
                    workspace.remove(path)
        for name in changed:
            workspace.upload(remote(name, False), (bundle.root / name).read_bytes())
    save(bundle.cache / _snapshot(bundle), now)
    deployment = {
        "version": 1,
        "seq": (get(bundle.cached("deployment.json"), "seq") or 0) + 1,
        "files": [{"local_path": name, "is_notebook": now[name][1]} for name in now],
    }
    save(bundle.cache / "deployment.json", deployment)
    workspace.upload(bundle.remote("state", "deployment.json"), deployment)
    return f"Files: {len(changed)} uploaded, {len(gone)} deleted"


def forget(bundle: Bundle) -> None:
    (bundle.cache / _snapshot(bundle)).unlink(missing_ok=True)


def _files(bundle: Bundle) -> list[str]:
    root = bundle.root
    if shutil.which("git"):
        names = _ask_git(bundle)
    else:
        names = {path.relative_to(root).as_posix() for path in root.rglob("*")}
        if "sync" in bundle.config or names & {".gitignore"} or work_tree(root):
            raise NotSimulated("ignoring files on a machine without git")
    private = {".git", ".databricks"}
    return sorted(n for n in names if private.isdisjoint(n.split("/")) and (root / n).is_file())


def _ask_git(bundle: Bundle) -> set[str]:
    # The CLI obeys .gitignore outside a repository and for tracked files too. Git does the same
    # when given an empty repository, in which every file is untracked.
    empty = bundle.workspace.folder / "empty.git"
    with bundle.workspace.locked():
        for folder in ("objects", "refs"):
            (empty / folder).mkdir(parents=True, exist_ok=True)
        if not (empty / "HEAD").exists():
            (empty / "HEAD").write_text("ref: refs/heads/main\n")

    def listed(top: Path, *options: str) -> set[str]:
        git = ["git", f"--git-dir={empty}", f"--work-tree={top}"]
        code, out, err = execute([*git, "ls-files", "-z", "--others", *options], bundle.root)
        if code:
            raise Failure(f"cannot list the bundle's files: {err}")
        return set(filter(None, out.split("\0")))

    def matching(key: str) -> set[str]:
        patterns = [
            f"--exclude={posixpath.normpath(posixpath.join(folder_of(pattern), pattern))}"
            for pattern in get(bundle.config, f"sync.{key}") or []
        ]
        return listed(bundle.root, "--ignored", *patterns) if patterns else set()

    names = listed(work_tree(bundle.root) or bundle.root, "--exclude-per-directory=.gitignore")
    if nested := [name for name in names if name.endswith("/")]:
        raise NotSimulated(f"syncing the nested repository {nested[0]}")
    return (names | matching("include")) - matching("exclude")
