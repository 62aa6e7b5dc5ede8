"""Holds the project's files to a saved plan: before the run, and again between its steps."""

import glob
import os
from contextlib import suppress
from pathlib import Path

from lely.engine.checkout import WorkTree
from lely.errors import LelyError, Refused
from lely.suggest import listed
from lely.system import files
from lely_ir.plan import Plan


def check_files(plan: Plan, root: Path) -> None:
    held = plan.project.files
    changed = [path for path, digest in held.items() if files.digest(root / path) != digest]
    for pattern in plan.project.patterns:
        matches = glob.glob(pattern, root_dir=root, include_hidden=True)
        changed += sorted(path for path in map(os.path.normpath, matches) if path not in held)
    if changed:
        raise Refused(
            f"these files are not as they were for the plan: {listed(changed)}. Plan again",
            cause="unusable",
        )


class Watch:
    """A run can take hours, and someone may switch branches meanwhile.

    Steps may write in the checkout, so only its commit and the compiler's files are watched.
    """

    def __init__(self, plan: Plan, root: Path, tree: WorkTree | None) -> None:
        self._plan, self._root, self._tree = plan, root, tree
        self._paths = [f"{root}/{path}" for path in plan.project.files]
        if tree:
            self._paths += [str(tree.repo.folder() / name) for name in ("HEAD", "index")]
            self._before = tree.uploads(plan.project.steps)
        self._stamps = self._stamp()

    def before_step(self) -> None:
        if (now := self._stamp()) != self._stamps:
            check_files(self._plan, self._root)
            if self._tree and self._plan.checkout:
                self._tree.hold_commit_to(self._plan.checkout)
            self._stamps = now

    def after_run(self) -> None:
        if self._tree and self._plan.checkout:
            with suppress(LelyError, OSError):
                self._tree.remember_run(self._plan.checkout, self._before, self._plan.project.steps)

    def _stamp(self) -> list[tuple[int, int] | None]:
        stamps: list[tuple[int, int] | None] = []
        for path in self._paths:
            try:
                status = os.stat(path)
                stamps.append((status.st_ctime_ns, status.st_ino))
            except OSError:
                stamps.append(None)
        return stamps
