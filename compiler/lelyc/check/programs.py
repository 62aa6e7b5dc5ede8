"""The programs and step files a project runs: that they exist, and which are held to the plan."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import ModuleType

from lely import held, registry
from lely.suggest import closest
from lely.system import process
from lely_grammar.nodes import Map, Node, Scalar, Span
from lelyc.config.files import Files
from lelyc.config.model import StepConfig
from lelyc.diagnostics import Source


class Programs:
    """`elsewhere`: the plan may run on another machine, so PATH here proves nothing."""

    def __init__(self, source: Source, files: Files, *, elsewhere: bool) -> None:
        self._source, self._files, self._elsewhere = source, files, elsewhere
        self._held: set[tuple[str, ...]] = set()
        self._problems: dict[str, tuple[str, str | None] | None] = {}

    def check(self, step: StepConfig, argv: Sequence[str]) -> None:
        if not argv or "$<" in argv[0]:
            return
        program, root = argv[0], self._files.root
        if program not in self._problems:
            self._problems[program] = _problem(program, root)
        if problem := self._problems[program]:
            on_path = os.sep not in program or os.path.isabs(program)
            report = self._source.warning if on_path and self._elsewhere else self._source.error
            report(_span_of(program, step), *problem)
        for word in argv[:2] if held.INTERPRETER.fullmatch(Path(program).name) else ():
            if word.endswith(held.SCRIPTS) and not (
                " " in word or "$<" in word or os.path.exists(root / word)
            ):
                self._source.error(
                    _span_of(word, step), f"there is no file {word}", _near(word, root)
                )
        if (words := tuple(argv)) not in self._held:
            self._held.add(words)
            for path in held.scripts_in(argv, root):
                self._files.hold(path)

    def hold_plugin(self, uses: str, imported: Iterable[ModuleType]) -> None:
        """`imported` are the modules that loading it brought in, by whatever route."""
        if ":" not in uses:
            return
        root = self._files.root
        files = (Path(os.path.abspath(f)) for m in imported if (f := getattr(m, "__file__", None)))
        paths = {file for file in files if file.is_relative_to(root)}
        if file := registry.file_of(uses):
            paths |= held.with_neighbours(root / file)
        for path in held.own(paths, root):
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
