"""Records the checkout a plan is made on, and holds a later checkout to that record."""

import hashlib
import os
import posixpath
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from lely.engine import made
from lely.engine.own_files import OwnFiles
from lely.errors import Refused
from lely.suggest import listed
from lely.system import files
from lely.system.git import Repository
from lely_ir.plan import Checkout
from lely_ir.project import Step, Uploads

NO_COMMIT = "the repository has no commit yet"
_SUBMODULE = "160000"
_TOOL_FOLDERS = {"__pycache__", ".databricks", ".git"}


class _Tracked(msgspec.Struct, frozen=True):
    tree: str
    content: str
    dirty: tuple[str, ...]
    absent_submodules: tuple[str, ...]
    absent: tuple[str, ...] = ()


class Before(msgspec.Struct, frozen=True):
    tracked: _Tracked
    uploads: dict[str, dict[str, int]]
    steps: Sequence[Step]


class WorkTree:
    """`own` are the files this command reads or writes; `streams` where its output is sent."""

    def __init__(
        self, repo: Repository, root: Path, own: Iterable[Path], streams: set[tuple[int, int]]
    ) -> None:
        self.repo = repo
        self.project = root.relative_to(repo.top).as_posix()
        self._root, self._own = root, OwnFiles(repo.top, own, streams)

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

    def before_planning(self, steps: Sequence[Step]) -> Before:
        return Before(self._tracked(), self.uploads(steps), steps)

    def record(self, before: Before) -> Checkout:
        """The checkout as it was `before` planning, which can build files."""
        tracked, untracked = before.tracked, {}
        generated = set(self._written_since(before.uploads, before.steps))
        for name, written in before.uploads.items():
            if held := {path: self._digest(path) for path in written if path not in generated}:
                untracked[name] = {_printable(path): digest for path, digest in held.items()}
        if before.uploads and tracked.tree:
            rewritten = {*self.repo.changed()} - {*tracked.dirty}
            rewritten = {path for path in rewritten if not self._own.tracked(path)}
            self.remember(rewritten)
            generated |= rewritten
        return Checkout(
            project=self.project,
            tree=tracked.tree,
            content=tracked.content,
            dirty=tuple(map(_printable, tracked.dirty)),
            absent_submodules=tuple(map(_printable, tracked.absent_submodules)),
            untracked=untracked,
            generated=tuple(sorted(map(_printable, generated))),
        )

    def remember_run(
        self, planned: Checkout, before: dict[str, dict[str, int]], steps: Sequence[Step]
    ) -> None:
        """`before` is `uploads` as it was when the run began."""
        rewritten = set(self.repo.changed()) & set(planned.generated) if planned.generated else ()
        self.remember({*self._written_since(before, steps), *rewritten})

    def remember(self, paths: Collection[str]) -> None:
        if paths:
            digests = {_printable(path): self._digest(path) for path in paths}
            made.add(self._root, self.repo.head_tree(), digests)

    def hold_commit_to(self, planned: Checkout, now: _Tracked | None = None) -> None:
        now = now or self._tracked()
        if now.content != planned.content:
            raise Refused(
                f"the checkout is not the one that was planned: {self._difference(planned, now)}. "
                "Check out the planned commit, or plan again",
                cause="unusable",
            )

    def hold_to(self, planned: Checkout, steps: Iterable[Step]) -> None:
        if planned.dirty:
            raise Refused(
                f"the plan was made with uncommitted changes: {listed(planned.dirty)}. "
                "Commit them and plan again",
                cause="unusable",
            )
        now = self._tracked()
        if now.dirty:
            raise Refused(
                f"the checkout has uncommitted changes: {listed(now.dirty)}. "
                "Undo them, or commit them and plan again",
                cause="unusable",
            )
        if moved := sorted(
            {*map(_printable, now.absent_submodules)} ^ {*planned.absent_submodules}
        ):
            raise Refused(
                f"submodules are not checked out as they were for the plan: {listed(moved)}",
                cause="unusable",
            )
        self.hold_commit_to(planned, now)
        ours, generated = made.read(self._root, now.tree), set(planned.generated)
        for name, written in self.uploads(steps).items():
            held = planned.untracked.get(name, {})
            found = {_printable(p): self._digest(p) for p in written if p not in generated}
            differing = {path for path, _ in held.items() ^ found.items()}
            if differing := {p for p in differing if p not in found or found[p] != ours.get(p)}:
                raise Refused(
                    f'step "{name}" would upload untracked files that are not as they were for '
                    f"the plan: {listed(sorted(differing))}. Undo that, or plan again",
                    cause="unusable",
                )

    def _written_since(
        self, before: dict[str, dict[str, int]], steps: Sequence[Step]
    ) -> Iterator[str]:
        for name, written in self.uploads(steps).items():
            yield from (path for path, at in written.items() if before[name].get(path) != at)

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
        ours = made.read(self._root, tree) if dirty else {}
        dirty = {path for path in dirty if path not in ours or ours[path] != self._digest(path)}
        content = hashlib.sha256()
        for path, (mode, oid) in entries.items():
            if path not in absent and not self._own.tracked(path):
                content.update(os.fsencode(f"{mode} {oid} {path}\0"))
        has_submodules = any(mode == _SUBMODULE for mode, _ in entries.values())
        return _Tracked(
            tree,
            content.hexdigest(),
            tuple(sorted(path for path in dirty if not self._own.tracked(path))),
            tuple(repo.absent_submodules()) if has_submodules else (),
            tuple(sorted(absent)),
        )

    def _difference(self, planned: Checkout, now: _Tracked) -> str:
        if not self.repo.has(planned.tree):
            return f"it is tree {now.tree[:12]}, and this clone lacks tree {planned.tree[:12]}"
        paths = self.repo.records("diff-tree", "-r", "-z", "--name-only", planned.tree, now.tree)
        if paths := [path for path in paths if not self._own.tracked(path)]:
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
            and not self._own.untracked(path)
        }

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
