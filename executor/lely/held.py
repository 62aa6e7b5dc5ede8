"""The project's own code that a step runs, which a plan holds by digest."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from lely import stepfiles

SCRIPTS = (".py", ".sh", ".bash", ".js", ".mjs", ".ts", ".rb", ".pl", ".ps1", ".R", ".sql")
INTERPRETER = re.compile(r"python[0-9.]*|bash|sh|zsh|node|ruby|perl")
_SHELL_WORD = re.compile(r"[\w./+@-]{1,255}")


def scripts_in(argv: Sequence[str], root: Path) -> list[Path]:
    """The project's code that a command line names. Data files are free to change."""
    words = [w for word in argv for w in (word, *_SHELL_WORD.findall(word) * (" " in word))]
    found: set[Path] = set()
    for before, word in zip(["", *words], words, strict=False):
        if before == "-m":
            word = word.replace(".", "/") + ".py"
            word = word if os.path.isfile(root / word) else word[:-3] + "/__main__.py"
        if os.path.isabs(word) or not os.path.isfile(path := root / word):
            continue
        runs = INTERPRETER.fullmatch(os.path.basename(before)) or (
            os.sep in word and os.access(path, os.X_OK)
        )
        if runs or word.endswith(SCRIPTS):
            found |= with_neighbours(path) if word.endswith(".py") else {path}
    return own(sorted(found), root)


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
