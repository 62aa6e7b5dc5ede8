"""Reads specs that are not saved yet, so that none is saved that would do harm."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from lely.steps.tables import planning
from lely.steps.tables.changes import Change
from lely.steps.tables.live import Live
from lely_ir.tables import Desired, Manage, Object
from lelyc.config.files import Files
from lelyc.diagnostics import Diagnostic, Report, Source
from lelyc.tables import loading, specs
from lelyc.tables.api.writing import Unwritable
from lelyc.tables.variables import REFERENCE, Variables

LINE_END = re.compile(r"\r\n?|\n")


class _Drafts(Files):
    def __init__(self, root: Path, texts: Mapping[Path, str]) -> None:
        super().__init__(root, Report())
        self._texts = texts

    def source(self, path: Path, *, hold: bool = True) -> Source:
        if path not in self._texts:
            return super().source(path, hold=hold)
        # As it would be read from the file.
        return Source(os.path.relpath(path), LINE_END.sub("\n", self._texts[path]), self.report)

    @property
    def errors(self) -> list[Diagnostic]:
        return [found for found in self.report.diagnostics if found.severity == "error"]


def _by_name(values: Mapping[str, str]) -> dict[str, str]:
    return {REFERENCE.sub(r"\1", r).removeprefix("var."): value for r, value in values.items()}


def read_back(
    path: Path,
    text: str,
    values: Mapping[str, str],
    manage: Manage,
    roles: Mapping[str, tuple[str, ...]] | None = None,
) -> Object:
    """What a spec with this text would say. Raises Unwritable if it has a mistake."""
    files = _Drafts(path.parent, {path: text})
    spec = specs.read(path, specs.Setting(files, Variables(_by_name(values)), manage, roles))
    if spec is None:
        raise Unwritable(files.errors[0].message)
    return spec.object


def breaking(
    loaded: loading.Loaded, texts: Mapping[Path, str], values: Mapping[str, str]
) -> dict[Path, str]:
    """The drafts that the project would not validate with, each with the reason.

    A spec that is right by itself can still be at odds with another.
    """

    def errors(drafts: Mapping[Path, str]) -> list[Diagnostic]:
        files = _Drafts(loaded.project.files.root, drafts)
        paths = list(dict.fromkeys([*loaded.project.specs, *drafts]))
        project = replace(loaded.project, files=files, specs=paths)
        loading.compile_target(project, loaded.desired.target, loading.Given(_by_name(values)))
        return files.errors

    def take(paths: list[Path]) -> None:
        found = errors(taken | {path: texts[path] for path in paths}) if paths else []
        own = {error.file: error.message for error in reversed(found)}
        if not found:
            taken.update((path, texts[path]) for path in paths)
        elif blamed := {p: own[name] for p in paths if (name := os.path.relpath(p)) in own}:
            refused.update(blamed)
            take([path for path in paths if path not in blamed])
        elif len(paths) == 1:
            said = "; ".join(filter(None, (found[0].message, found[0].help)))
            refused[paths[0]] = f"it would break {found[0].file}: {said}"
        else:
            take(paths[: len(paths) // 2])
            take(paths[len(paths) // 2 :])

    taken: dict[Path, str] = {}
    refused: dict[Path, str] = {}
    take(list(texts))
    return refused


def differences(spec: Object, manage: Manage, live: Live) -> list[Change]:
    return planning.compare(Desired("", (spec,), manage=manage), live)[0].changes


def described(change: Change) -> str:
    """A few words for a change, such as `nullable fare`."""
    words = re.findall("[A-Z][a-z]+", type(change).__name__)
    rule = getattr(change, "constraint", None)
    about = ".".join(getattr(change, "path", ())) or getattr(change, "principal", "")
    return " ".join([*map(str.lower, words), about or (rule and rule.name) or ""]).strip()
