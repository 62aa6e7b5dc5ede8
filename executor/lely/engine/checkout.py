"""Records the checkout a plan is made on, and holds a later checkout to that record."""

import hashlib
import os
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lely.errors import Refused
from lely.suggest import listed
from lely.system import files
from lely.system.git import Repository
from lely_ir import codec
from lely_ir.plan import Checkout
from lely_ir.project import Project, Step, Uploads

NO_COMMIT = "(the repository has no commit yet)"
#: The first line of a page or report that lely wrote.
MARK = "<!-- made by lely -->"
_SUBMODULE = "160000"
_TOOL_FOLDERS = {"__pycache__", ".databricks", ".git"}


@dataclass(frozen=True)
class _Tracked:
    tree: str
    content: str
    dirty: tuple[str, ...]
    absent_submodules: tuple[str, ...]
    absent: tuple[str, ...] = ()


class WorkTree:
    """`own` are the files this command reads or writes; `streams` where its output is sent."""

    def __init__(
        self, repo: Repository, root: Path, own: Iterable[Path], streams: set[tuple[int, int]]
    ) -> None:
        self.repo = repo
        self.project = root.relative_to(repo.top).as_posix()
        self._own = {str(path.resolve()) for path in own}
        self._streams = streams

    def uploads(self, steps: Iterable[Step]) -> dict[str, dict[str, int]]:
        """Per step, the untracked files it would upload, with when each was last written."""
        listed_for: dict[Uploads, dict[str, int]] = {}
        found = {}
        for step in steps:
            if step.uploads:
                if step.uploads not in listed_for:
                    listed_for[step.uploads] = self._untracked(step.uploads)
                found[step.name] = listed_for[step.uploads]
        return found

    def record(self, project: Project, before: dict[str, dict[str, int]]) -> Checkout:
        """`before` is `uploads` as it was before planning, which can build files."""
        tracked = self._tracked()
        generated, untracked = set(), {}
        for name, written in self.uploads(project.steps if before else ()).items():
            generated |= {path for path, at in written.items() if before[name].get(path) != at}
        for name, written in before.items():
            if held := {path: self._digest(path) for path in written if path not in generated}:
                untracked[name] = held
        return Checkout(
            project=self.project,
            tree=tracked.tree,
            content=tracked.content,
            dirty=tuple(map(_printable, tracked.dirty)),
            absent_submodules=tuple(map(_printable, tracked.absent_submodules)),
            untracked={n: {_printable(p): d for p, d in h.items()} for n, h in untracked.items()},
            generated=tuple(sorted(map(_printable, generated))),
        )

    def hold_to(self, planned: Checkout, steps: Iterable[Step]) -> None:
        if planned.dirty:
            raise Refused(
                f"the plan was made with uncommitted changes: {listed(planned.dirty)}. "
                "Commit them and plan again"
            )
        now = self._tracked()
        if now.dirty:
            raise Refused(
                f"the checkout has uncommitted changes: {listed(now.dirty)}. "
                "Undo them, or commit them and plan again"
            )
        if moved := sorted(
            {*map(_printable, now.absent_submodules)} ^ {*planned.absent_submodules}
        ):
            raise Refused(
                f"submodules are not checked out as they were for the plan: {listed(moved)}"
            )
        if now.content != planned.content:
            raise Refused(
                f"the checkout is not the one that was planned: {self._difference(planned, now)}. "
                "Check out the planned commit, or plan again"
            )
        for name, written in self.uploads(steps).items():
            held, generated = planned.untracked.get(name, {}), set(planned.generated)
            found = {_printable(p): self._digest(p) for p in written if p not in generated}
            if differing := sorted({path for path, _ in held.items() ^ found.items()}):
                raise Refused(
                    f'step "{name}" would upload untracked files that are not as they were for '
                    f"the plan: {listed(differing)}. Remove or ignore them, or plan again"
                )

    def _tracked(self) -> _Tracked:
        repo = self.repo
        tree = repo.head_tree()
        if not tree:
            return _Tracked("", "", (NO_COMMIT,), ())
        entries = repo.entries(tree)
        dirty = set(repo.changed())
        unwatched = [path for path in repo.unwatched() if path in entries]
        absent = {path for path in unwatched if not os.path.lexists(repo.top / path)}
        plain = [p for p in unwatched if p not in absent and (repo.top / p).is_file()]
        plain = [path for path in plain if not (repo.top / path).is_symlink()]
        for path, oid in zip(plain, repo.object_ids(plain), strict=True):
            if oid != entries[path][1]:
                dirty.add(path)
        content = hashlib.sha256()
        for path, (mode, oid) in entries.items():
            if path not in absent and not self._is_own(path, tracked=True):
                content.update(os.fsencode(f"{mode} {oid} {path}\0"))
        has_submodules = any(mode == _SUBMODULE for mode, _ in entries.values())
        return _Tracked(
            tree,
            content.hexdigest(),
            tuple(sorted(path for path in dirty if not self._is_own(path, tracked=True))),
            tuple(repo.absent_submodules()) if has_submodules else (),
            tuple(sorted(absent)),
        )

    def _difference(self, planned: Checkout, now: _Tracked) -> str:
        if not self.repo.has(planned.tree):
            return f"it is tree {now.tree[:12]}, and this clone lacks tree {planned.tree[:12]}"
        paths = self.repo.records("diff-tree", "-r", "-z", "--name-only", planned.tree, now.tree)
        if paths := [path for path in paths if not self._is_own(path, tracked=True)]:
            return f"these files differ: {listed(paths)}"
        if now.absent:
            return f"it is sparse, and lacks {listed(now.absent)}"
        return "the plan was made on a sparse checkout, and this one is whole"

    def _untracked(self, uploads: Uploads) -> dict[str, int]:
        def from_top(path: str) -> str:
            return posixpath.normpath(posixpath.join(self.project, path))

        base = from_top(uploads.base)
        folders = [f for f in map(from_top, uploads.folders) if not f.startswith(("..", "/"))]
        if not folders:
            return {}
        paths = set(self.repo.untracked(folders))
        if uploads.include:
            paths |= set(self.repo.untracked_matching(_from(base, uploads.include), folders))
        if uploads.exclude and paths:
            paths -= set(self.repo.untracked_matching(_from(base, uploads.exclude), folders))
        return {
            path: os.lstat(self.repo.top / path).st_ctime_ns
            for path in sorted(paths)
            if not (path.endswith(".pyc") or _TOOL_FOLDERS.intersection(path.split("/")))
            and not self._is_own(path, tracked=False)
        }

    def _is_own(self, path: str, *, tracked: bool) -> bool:
        """Known by content, because CI renames and moves plan files."""
        if not path.endswith((".lp", ".json", ".sig", ".html", ".md")) and tracked:
            return False
        full = f"{self.repo.top}/{path}"
        name = path.rpartition("/")[2]
        # Opening every tracked JSON file of a large repository would take too long.
        likely = full in self._own or ".lp" in name or "plan" in name or "result" in name
        if tracked and not likely:
            return False
        try:
            status = os.stat(full)
            if not tracked and (status.st_dev, status.st_ino) in self._streams:
                return True
            if not os.path.isfile(full) or not (likely or name.endswith((".json", ".html", ".md"))):
                return False
            with open(full, "rb") as file:
                head = file.read(64)
        except OSError:
            # A committed plan that was moved out of the way.
            return tracked and (full in self._own or name.endswith((".lp", ".lp.sig")))
        if name.endswith(".sig"):
            return head.startswith(b"-----BEGIN SSH SIGNATURE") and self._is_own(
                path[:-4], tracked=tracked
            )
        return codec.is_ours(head) or head.startswith(MARK.encode())

    def _digest(self, path: str) -> str:
        return files.digest(self.repo.top / path) or "not a file"


def _from(base: str, patterns: Iterable[str]) -> list[str]:
    """Gitignore patterns that start at `base`, rewritten to start at the top."""
    rooted = []
    for pattern in patterns:
        anywhere = "" if "/" in pattern.rstrip("/") else "**"
        joined = posixpath.normpath(posixpath.join("/", base, anywhere, pattern.lstrip("/")))
        rooted.append(joined + "/" * pattern.endswith("/"))
    return rooted


def _printable(path: str) -> str:
    """A file name need not be UTF-8, and a plan must be."""
    return os.fsencode(path).decode(errors="backslashreplace")
