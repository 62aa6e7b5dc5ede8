"""Local paths in resources, and what they become in the workspace."""

import glob
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lelyc.standin.console import Failure, NotSimulated
from lelyc.standin.resources import each
from lelyc.standin.tree import Object, folder_of, located, slots
from lelyc.standin.workspace import notebook_language

_TASKS = ("tasks.*.", "tasks.*.for_each_task.task.")
_IN_TASK = {
    "notebook_task.notebook_path": "notebook",
    "spark_python_task.python_file": "file",
    "sql_task.file.path": "file",
    "dbt_task.project_directory": "directory",
    "libraries.*.requirements": "file",
}
_SYNCED = {task + field: expected for task in _TASKS for field, expected in _IN_TASK.items()} | {
    "libraries.*.notebook.path": "notebook",
    "libraries.*.file.path": "file",
    "libraries.*.glob.include": "glob",
    "root_path": "directory",
}
_LIBRARIES = [f"{task}libraries.*.{kind}" for task in _TASKS for kind in ("whl", "jar")]
_DEPENDENCIES = ["environments.*.spec.dependencies.*", "environment.dependencies.*"]


def _is_local(path: str) -> bool:
    return not re.match(r"/|\w+:/|\$\{", path)


def _from_root(path: str) -> str:
    return posixpath.normpath(posixpath.join(folder_of(path), path))


def local_libraries(resource: Object) -> Iterator[tuple[Any, Any]]:
    """The slots that name a local library, which is uploaded apart from the synced files."""
    for pattern in _LIBRARIES + _DEPENDENCIES:
        for holder, key in slots(resource, pattern):
            # Anything else among the dependencies is a package or a pip option.
            is_path = pattern in _LIBRARIES or re.fullmatch(
                r"\..*|[^-\s]\S*(/|\.whl)\S*", holder[key]
            )
            if is_path and _is_local(holder[key]):
                yield holder, key


def translate(root: Path, config: Object) -> None:
    def remote(path: str, expected: str) -> str:
        name = _from_root(path)
        if name.startswith("../"):
            raise Failure(f"path {root / name} is not contained in sync root path")
        if expected != "glob" and not (root / name).exists():
            raise Failure(f"{expected} {name} not found")
        if expected in ("notebook", "file"):
            is_notebook = notebook_language(name, (root / name).read_bytes()) is not None
            if (found := "notebook" if is_notebook else "file") != expected:
                raise Failure(f"expected a {expected} but got a {found}: {root / name}")
            name = posixpath.splitext(name)[0] if is_notebook else name
        return posixpath.normpath(f"{config['workspace']['file_path']}/{name}")

    for kind, _, resource in each(config):
        if kind == "pipelines" and "libraries" in resource:
            resource["libraries"] = list(_expanded(root, resource["libraries"]))
        # A job with a git_source takes its code from there.
        for pattern, expected in _SYNCED.items() if "git_source" not in resource else ():
            for holder, key in slots(resource, pattern):
                if _is_local(holder[key]):
                    holder[key] = remote(holder[key], expected)
        for holder, key in local_libraries(resource):
            holder[key] = ("./" if isinstance(key, int) else "") + _from_root(holder[key])
        for pattern in _DEPENDENCIES:
            for holder, key in slots(resource, pattern):
                option, _, path = holder[key].partition(" ")
                if option in ("-r", "-e") and _is_local(path):
                    path = located(path.strip(), folder_of(holder[key]))
                    holder[key] = f"{option} {remote(path, 'path')}"
    if config["workspace"]["artifact_path"].startswith("/Volumes/"):
        raise NotSimulated("an artifact_path in a volume")


def _expanded(root: Path, libraries: list[Object]) -> Iterator[Object]:
    for library in libraries:
        field = "notebook" if "notebook" in library else "file"
        path = library.get(field, {}).get("path", "/")
        matches = sorted(glob.glob(_from_root(path), root_dir=root)) if _is_local(path) else []
        yield from [{field: {"path": match}} for match in matches] or [library]
