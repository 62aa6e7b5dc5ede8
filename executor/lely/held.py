"""The project's own code that a step runs, which a plan holds by digest."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from lely import stepfiles

SCRIPTS = (".py", ".sh", ".bash", ".js", ".mjs", ".ts", ".rb", ".pl", ".ps1", ".R", ".sql")


def scripts_in(argv: Sequence[str], root: Path) -> list[Path]:
    """The program, if it is a path, and the scripts among its arguments. Data files may change."""
    words = [w for n, w in enumerate(argv) if w.endswith(SCRIPTS) or (n == 0 and os.sep in w)]
    return own((root / w for w in words if not os.path.isabs(w) and os.path.isfile(root / w)), root)


def own(paths: Iterable[Path], root: Path) -> list[Path]:
    """An installed tool differs on every machine, if only in the path on its first line."""

    def installed(folder: Path) -> bool:
        return folder.name == "node_modules" or (root / folder / "pyvenv.cfg").exists()

    return [p for p in paths if not any(map(installed, Path(os.path.relpath(p, root)).parents))]


def with_neighbours(file: Path) -> set[Path]:
    """A step file and what it imports from its own folder, even inside a method."""
    import ast

    folder, found, todo = file.resolve().parent, {file}, [file]
    while todo:
        try:
            tree = ast.parse(todo.pop().read_bytes())
        except (SyntaxError, ValueError):
            continue
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None)
                for name in [module] if module else [alias.name for alias in node.names]:
                    near = stepfiles.neighbour(folder, name.partition(".")[0])
                    if near is not None:
                        whole = {*near.parent.rglob("*.py")} if near.stem == "__init__" else {near}
                        todo += whole - found
                        found |= whole
    return found
