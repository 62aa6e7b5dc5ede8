"""The programs and step files a project runs: that they exist, and which are held to the plan."""

import ast
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from lely import registry, stepfiles
from lely.suggest import closest
from lely.system import process
from lely_grammar.nodes import Map, Node, Scalar, Span
from lelyc.config.files import Files
from lelyc.config.model import StepConfig
from lelyc.diagnostics import Source

_SCRIPTS = (".py", ".sh", ".bash", ".js", ".mjs", ".ts", ".rb", ".pl", ".ps1", ".R", ".sql")
_INTERPRETERS = re.compile(r"python[0-9.]*|bash|sh|zsh|node|ruby|perl")
_REFERENCE = re.compile(r"\$\{((?:steps|env)\.[\w.-]+|\?)\}")


class Programs:
    """`elsewhere`: the plan may run on another machine, so PATH here proves nothing."""

    def __init__(self, source: Source, files: Files, *, elsewhere: bool) -> None:
        self._source, self._files, self._elsewhere = source, files, elsewhere
        self._problems: dict[str, tuple[str, str | None] | None] = {}

    def check(self, step: StepConfig, words: Sequence[object]) -> tuple[str, ...]:
        """The command line as a plan shows it."""
        argv = tuple(_REFERENCE.sub(r"$<\1>", str(word)) for word in words)
        if not argv or "$<" in argv[0]:
            return argv
        program, root = argv[0], self._files.root
        if program not in self._problems:
            self._problems[program] = _problem(program, root)
        if problem := self._problems[program]:
            on_path = os.sep not in program or os.path.isabs(program)
            report = self._source.warning if on_path and self._elsewhere else self._source.error
            report(_span_of(program, step), *problem)
        for word in argv[:2] if _INTERPRETERS.fullmatch(Path(program).name) else ():
            if word.endswith(_SCRIPTS) and not (
                " " in word or "$<" in word or os.path.exists(root / word)
            ):
                self._source.error(
                    _span_of(word, step), f"there is no file {word}", _near(word, root)
                )
        for word in (
            program if os.sep in program else "",
            *(w for w in argv if w.endswith(_SCRIPTS)),
        ):
            if word and not os.path.isabs(word) and os.path.isfile(root / word):
                self._hold(root / word)
        return argv

    def hold_plugin(self, uses: str, plugin: type) -> None:
        root = self._files.root
        if file := registry.file_of(uses):
            for path in _with_neighbours(root / file):
                self._hold(path)
        elif ":" in uses:
            path = Path(getattr(sys.modules.get(plugin.__module__), "__file__", None) or "/")
            if path.is_relative_to(root):
                self._hold(path)

    def _hold(self, path: Path) -> None:
        # An installed tool differs on every machine, if only in the path on its first line.
        inside = Path(os.path.relpath(path, self._files.root)).parents
        folders = [self._files.root / folder for folder in inside]
        if not any(f.name == "node_modules" or (f / "pyvenv.cfg").exists() for f in folders):
            self._files.hold(path)


def _problem(program: str, root: Path) -> tuple[str, str | None] | None:
    if not program or "\0" in program or len(program) > 1000:
        return "this is not the name of a program", None
    path = root / program
    if process.find(program, root, os.environ):
        if os.sep in program and os.access(path, os.R_OK):
            with path.open("rb") as file:
                first = file.readline(256)
            if first.startswith(b"\xef\xbb\xbf#!") or (
                first[:2] == b"#!" and first[-2:] == b"\r\n"
            ):
                return f"{program} cannot start", "save it with LF line ends and without a BOM"
        return None
    if os.sep in program and os.path.isfile(path):
        return f"{program} is not executable", f"run `chmod +x {program}`, and commit that"
    if " " in program:
        return f'there is no program "{program}"', "no shell reads it: make each word a list item"
    if os.sep in program:
        return f"there is no program {program}", _near(program, root)
    help = f"write ./{program}" if os.path.isfile(path) else "install it, or check the spelling"
    return f'there is no program "{program}" on PATH', help


def _near(word: str, root: Path) -> str:
    folder, name = os.path.split(word)
    names = os.listdir(root / folder) if os.path.isdir(root / folder) else []
    if near := closest(name, names):
        return f'did you mean "{os.path.join(folder, near)}"?'
    return "a path starts at the config's folder"


def _span_of(word: str, step: StepConfig) -> Span:
    scalars = _scalars(step.options) if step.options else ()
    return next((scalar.span for scalar in scalars if scalar.text == word), step.span)


def _scalars(node: Node) -> Iterator[Scalar]:
    if isinstance(node, Scalar):
        yield node
    else:
        for child in node.entries.values() if isinstance(node, Map) else node.items:
            yield from _scalars(child)


def _with_neighbours(file: Path) -> set[Path]:
    """A step file and what it imports from its own folder, even inside a method."""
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
                    package = near is not None and near.name == "__init__.py"
                    new = {*near.parent.rglob("*.py")} if near and package else {near}
                    todo += [path for path in new - found if path]
                    found.update(filter(None, new))
    return found
