"""The names in `databricks.yml` and its includes. Nothing is resolved: that is the CLI's job."""

import glob
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from lely_grammar.nodes import Map, Node, Scalar, Seq
from lelyc.config.files import Files

ROOT_NAMES = ("databricks.yml", "databricks.yaml", "bundle.yml", "bundle.yaml")
_LOCAL_LIBRARY = re.compile(r"(?<![^\s\"'\[,])(?!/)[\w./*+-]+\.(?:whl|jar)\b")


class Document(msgspec.Struct, frozen=True):
    """`folder` is the file's own, from the bundle's root. Its relative paths start there."""

    root: Node | None
    folder: str
    text: str


def child(node: Node | None, *path: str) -> Node | None:
    for part in path:
        node = node.entries.get(part) if isinstance(node, Map) else None
    return node


def entries(node: Node | None, *path: str) -> dict[str, Node]:
    found = child(node, *path)
    return found.entries if isinstance(found, Map) else {}


def texts(node: Node | None, *path: str) -> list[str]:
    found = child(node, *path)
    items = found.items if isinstance(found, Seq) else [found]
    return [item.text for item in items if isinstance(item, Scalar) and item.text]


class BundleFiles:
    """`complete` is false where the files do not show every name."""

    def __init__(self, file: Path, files: Files) -> None:
        before = files.report.errors_so_far
        source = files.source(file)
        root = files.parse(source, strict=False)
        self.documents = [Document(root, ".", source.text)]
        # Such a script can write the files that are included, each time the bundle is loaded.
        scripted = bool({"preinit", "postinit"} & entries(root, "experimental", "scripts").keys())
        self.complete = not scripted
        seen = {file.name}
        for pattern in texts(root, "include"):
            # Not recursive: to the CLI, ** is the same as *.
            matches = glob.glob(pattern, root_dir=file.parent, include_hidden=True)
            self.complete &= bool(matches) or glob.escape(pattern) != pattern
            if not scripted and pattern.endswith((".yml", ".yaml", ".json")):
                files.hold_matches(file.parent, pattern)
            for match in sorted(map(os.path.normpath, matches)):
                if match not in seen and match.endswith((".yml", ".yaml", ".json")):
                    seen.add(match)
                    source = files.source(file.parent / match, hold=not scripted)
                    node = files.parse(source, strict=False)
                    self.documents.append(
                        Document(node, posixpath.dirname(match) or ".", source.text)
                    )
        self.complete &= files.report.errors_so_far == before
        self.targets = list(dict.fromkeys(n for d in self.documents for n in _targets(d.root)))

    def sections(self, target: str | None) -> Iterator[tuple[Node | None, str]]:
        """The top of each file, then the target's own part. With None, every target's."""
        yield from ((document.root, document.folder) for document in self.documents)
        for document in self.documents:
            for name, node in _targets(document.root).items():
                if target in (None, name):
                    yield node, document.folder

    def last(self, target: str | None, *path: str) -> str | None:
        found = [text for node, _ in self.sections(target) for text in texts(node, *path)]
        return found[-1] if found else None

    def has(self, target: str | None, *path: str) -> bool:
        return any(entries(node, *path) or texts(node, *path) for node, _ in self.sections(target))

    def has_python(self, target: str | None) -> bool:
        places = (("python",), ("experimental", "python"), ("experimental", "pydabs"))
        return any(self.has(target, *place) for place in places)

    def resources(self, target: str | None) -> list[str]:
        keys = (
            f"{kind}.{key}"
            for node, _ in self.sections(target)
            for kind, group in entries(node, "resources").items()
            for key in entries(group)
        )
        return list(dict.fromkeys(keys))

    def variables(self) -> dict[str, bool]:
        """Whether each is of type complex."""
        found = {
            n: False for document in self.documents for n in entries(document.root, "variables")
        }
        for node, _ in self.sections(None):
            for name, variable in entries(node, "variables").items():
                if name in found and texts(variable, "type") == ["complex"]:
                    found[name] = True
        return found

    def paths(self, target: str | None, *path: str) -> list[str]:
        """Paths or patterns from the bundle's root, but for those the CLI has to resolve."""
        return [
            text if folder == "." else posixpath.join(folder, text)
            for node, folder in self.sections(target)
            for text in texts(node, *path)
            if "${" not in text
        ]

    def build_folders(self, target: str | None) -> list[str]:
        return [
            posixpath.join(folder, *texts(artifact, "path")[:1])
            for node, folder in self.sections(target)
            for artifact in entries(node, "artifacts").values()
            if child(artifact, "build") or not child(artifact, "files")
        ]

    def local_libraries(self) -> list[str]:
        return [
            posixpath.join(".", document.folder, found)
            for document in self.documents
            if ".whl" in document.text or ".jar" in document.text
            for found in _LOCAL_LIBRARY.findall(document.text)
        ]


def _targets(root: Node | None) -> dict[str, Node]:
    return entries(root, "targets") or entries(root, "environments")
