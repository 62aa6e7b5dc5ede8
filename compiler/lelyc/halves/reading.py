"""For halves that read a folder: which options are given, and the files under `path`."""

import os
from collections.abc import Iterator
from pathlib import Path

from lely_ir.project import Constant
from lelyc.diagnostics import Source
from lelyc.halves import StepSource


def given(step: StepSource, option: str) -> bool:
    """Whether the option is set: to a reference, or to anything but null, false or `{}`."""
    expr = step.options.get(option)
    return expr is not None and not (isinstance(expr, Constant) and expr.value in (None, False, {}))


def sources(step: StepSource, default: str, endings: tuple[str, ...]) -> list[tuple[Path, Source]]:
    """Each file by its path from the project's folder, held to the plan. There must be one."""
    written, root, at = step.constant("path", default), step.files.root, step.at("path")
    if not isinstance(written, str):
        step.error(at, "`path` must be known offline", "write it out, or use $<var.NAME>")
        return []
    start = root / written
    if not os.path.exists(start):
        step.error(
            at, f"there is no file or folder {written}", "a path starts at the config's folder"
        )
        return []
    try:
        found = [path for path in _walk(start, set()) if path.suffix.lower() in endings]
    except OSError as error:
        step.error(at, f"{error.filename} cannot be read: {error.strerror}")
        return []
    if not found:
        step.error(at, f"{written} has no file that ends in {', '.join(endings)}")
    return [(Path(os.path.relpath(path, root)), step.files.source(path)) for path in found]


def _walk(path: Path, seen: set[Path]) -> Iterator[Path]:
    """Links are followed and no error is passed over: a file left out would read as a removal."""
    if not path.is_dir():
        yield path
    elif path.resolve() not in seen:
        seen.add(path.resolve())
        for child in sorted(path.iterdir()):
            if not child.name.startswith("."):
                yield from _walk(child, seen)
