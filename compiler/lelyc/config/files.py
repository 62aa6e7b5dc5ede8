"""The files a compile reads: found, decoded and remembered by digest."""

import glob
import hashlib
import os
import posixpath
import re
from pathlib import Path

from lely.errors import LelyError
from lely.system import files
from lely_grammar.nodes import Node, ParseError, point
from lely_ir.project import TOML_NAME, YAML_NAME
from lelyc.config import yaml
from lelyc.diagnostics import Report, Source

MAX_BYTES = 16 * 1024 * 1024
_NEAR_MISSES = ("lely.yaml", ".lely.yml", ".lely.yaml", "lely.toml", "lely.yml.txt", "Lely.yml")


class NoConfig(LelyError):
    pass


def find(start: Path) -> Path:
    """The config in the first folder that has one, from `start` upwards."""
    for folder in (start, *start.parents):
        if found := config_in(folder):
            return found
    raise NoConfig(
        f"there is no {YAML_NAME}, and no {TOML_NAME} with [tool.lely], in {start} or above it; "
        "`lelyc init` writes one beside a databricks.yml"
    )


def config_in(folder: Path) -> Path | None:
    in_yaml, in_toml = folder / YAML_NAME, folder / TOML_NAME
    if _has_section(in_toml):
        if in_yaml.is_file():
            raise LelyError(f"{in_yaml} and [tool.lely] in {in_toml} are both a config; keep one")
        return in_toml
    if in_yaml.is_file():
        return in_yaml
    # Walking past it would quietly use another project's config.
    for name in _NEAR_MISSES:
        if (folder / name).is_file():
            raise LelyError(f"lely reads {YAML_NAME}; rename {folder / name}")
    return None


def _has_section(path: Path) -> bool:
    if not path.is_file():
        return False
    text = path.read_text("utf-8-sig", "replace")
    if "lely" not in text:
        return False
    # Imported here: most projects have a lely.yml.
    import tomllib

    try:
        tool = tomllib.loads(text).get("tool")
    except (ValueError, RecursionError):
        return bool(re.search(r"^\s*\[+\s*tool\.lely\b", text, re.MULTILINE))
    return isinstance(tool, dict) and "lely" in tool


class Files:
    """`digests` are by path from the project's folder."""

    def __init__(self, root: Path, report: Report) -> None:
        self.root, self.report = root, report
        self.digests: dict[str, str] = {}
        self.patterns: set[str] = set()

    def source(self, path: Path, *, hold: bool = True) -> Source:
        """Reports a file that cannot be read, and gives it as empty."""
        name = os.path.relpath(path)
        problem, at, text = None, point(1, 1), ""
        try:
            with path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
            if len(data) > MAX_BYTES:
                problem = f"the file is larger than {MAX_BYTES >> 20} MiB, the limit"
            else:
                text = data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
            if hold:
                self.digests[self._relative(path)] = hashlib.sha256(data).hexdigest()
        except OSError as error:
            problem = f"the file cannot be read: {error.strerror}"
        except UnicodeDecodeError as error:
            problem = "the file is not UTF-8; save it with that encoding"
            at = point(data.count(b"\n", 0, error.start) + 1, 1)
        source = Source(name, text, self.report)
        if problem:
            source.error(at, problem)
        return source

    def parse(self, source: Source, *, strict: bool = True) -> Node | None:
        """None for a file that is empty, or whose syntax error has been reported."""
        try:
            if source.name.endswith(".toml"):
                from lely_grammar import toml

                return toml.parse(source.text)
            return yaml.parse(source, strict=strict)
        except ParseError as error:
            source.error(error.span, str(error), error.help)
            return None

    def hold(self, path: Path) -> None:
        """Holds a file to the plan without reading it as text."""
        relative = self._relative(path)
        if relative not in self.digests and (digest := files.digest(path)):
            self.digests[relative] = digest

    def hold_matches(self, folder: Path, pattern: str) -> None:
        """A file that matches `pattern` later, and was not read, is a change."""
        self.patterns.add(posixpath.join(glob.escape(self._relative(folder)), pattern))

    def _relative(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.root)).as_posix()
