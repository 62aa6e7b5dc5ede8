"""Reads a git checkout. Never writes to the repository, and never fetches."""

import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from lely.errors import LelyError

_LOCATION = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")


class Repository:
    """Paths start at `top`."""

    def __init__(self, top: Path, git_dir: Path | None = None) -> None:
        self.top = top
        # A hook's GIT_DIR is relative to where the hook began, and its index may be a draft.
        self._env = {name: value for name, value in os.environ.items() if name not in _LOCATION}
        self._env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}
        self._env |= {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_LITERAL_PATHSPECS": "1"}
        # Named outright: left to search, git passes over a broken repository for an outer one.
        self._env["GIT_CEILING_DIRECTORIES"] = str(top.parent)
        if git_dir:
            self._env |= {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(top)}

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        ceilings = os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
        for candidate in (folder, *folder.parents):
            if candidate != folder and str(candidate) in ceilings:
                break
            if (candidate / ".git").exists():
                return cls(candidate)
        top = Path(os.environ.get("GIT_WORK_TREE", ".")).resolve()
        if "GIT_DIR" in os.environ and folder.is_relative_to(top):
            return cls(top, Path(os.environ["GIT_DIR"]).resolve())
        return None

    def run(self, *args: str, stdin: bytes = b"", may_miss: bool = False) -> str:
        """With `may_miss`, exit code 1 means "no such thing", and gives nothing."""
        argv = ["git", "-c", "core.fsmonitor=false", "-c", "protocol.allow=never", *args]
        try:
            done = subprocess.run(
                argv, cwd=self.top, env=self._env, input=stdin, capture_output=True
            )
        except OSError as error:
            raise LelyError(f"the project is in a git repository, but git: {error}") from None
        if done.returncode and not (may_miss and done.returncode == 1):
            raise LelyError(f"git {args[0]} failed: {done.stderr.decode(errors='replace').strip()}")
        return os.fsdecode(done.stdout)

    def records(self, *args: str) -> list[str]:
        return self.run(*args).split("\0")[:-1]

    def head_tree(self) -> str:
        """Empty before the first commit."""
        return self.run("rev-parse", "-q", "--verify", "HEAD^{tree}", may_miss=True).strip()

    def has(self, tree: str) -> bool:
        """False for a tree that a shallow clone lacks."""
        if not re.fullmatch(r"[0-9a-f]{40,64}", tree):
            return False
        return "missing" not in self.run("cat-file", "--batch-check", stdin=f"{tree}\n".encode())

    def entries(self, tree: str) -> dict[str, tuple[str, str]]:
        """Each path's mode and object id."""
        found = {}
        for record in self.records("ls-tree", "-r", "-z", "--full-tree", tree):
            head, _, path = record.partition("\t")
            mode, _, oid = head.split(" ")
            found[path] = mode, oid
        return found

    def changed(self) -> list[str]:
        """Tracked paths that differ from HEAD, moved submodules included."""
        flags = ("--no-renames", "--untracked-files=no", "--ignore-submodules=untracked")
        return [record[3:] for record in self.records("status", "--porcelain", "-z", *flags)]

    def unwatched(self) -> list[str]:
        """Paths that `git status` was told not to look at."""
        marked = self.records("ls-files", "-v", "-z")
        return [record[2:] for record in marked if record[0] == "S" or record[0].islower()]

    def object_ids(self, paths: Sequence[str]) -> list[str]:
        ids: list[str] = []
        for start in range(0, len(paths), 500):
            ids += self.run("hash-object", "--", *paths[start : start + 500]).split()
        return ids

    def untracked(self, folders: Sequence[str], *, all_files: bool = False) -> list[str]:
        """Without what git ignores, and with what is inside submodules and nested clones."""
        flags = ["--others", "--exclude-standard", *["--cached"] * all_files]
        paths = self.records("ls-files", "-z", *flags, "--", *folders)
        inner = {path.rstrip("/"): True for path in paths if path.endswith("/")}
        if (self.top / ".gitmodules").exists():
            staged = self.records("ls-files", "-z", "--stage", "--", *folders)
            inner |= {r.partition("\t")[2]: all_files for r in staged if r.startswith("160000")}
        paths = [path for path in paths if path.rstrip("/") not in inner]
        for folder, whole in inner.items():
            if (self.top / folder / ".git").exists():
                found = Repository(self.top / folder).untracked(["."], all_files=whole)
                paths += (f"{folder}/{path}" for path in found)
        return [path for path in paths if os.path.lexists(self.top / path)]

    def folder(self) -> Path:
        """Where HEAD and the index are."""
        return Path(self.run("rev-parse", "--absolute-git-dir").rstrip("\n"))

    def untracked_matching(self, patterns: Iterable[str], folders: Iterable[str]) -> list[str]:
        """Untracked files, ignored or not, that fit a gitignore pattern."""
        flags = [f"--exclude={pattern}" for pattern in patterns]
        return self.records("ls-files", "-z", "--others", "--ignored", *flags, "--", *folders)

    def absent_submodules(self) -> list[str]:
        rows = self.run("submodule", "status", "--recursive").splitlines()
        return sorted(row.partition(" ")[2] for row in rows if row.startswith("-"))

    def name(self) -> str | None:
        """The repository's name at its origin, which is the same in every clone."""
        url = self.run("config", "--get", "remote.origin.url", may_miss=True).strip()
        if ":" not in url or url.startswith("file:"):
            return None
        return re.split("[/:]", url.rstrip("/"))[-1].removesuffix(".git").lower()
