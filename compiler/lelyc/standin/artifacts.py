"""Building artifacts, and pointing resources at the libraries that will be uploaded."""

import glob
import os
import shutil
from pathlib import Path

from lelyc.standin.config import run_script
from lelyc.standin.console import Failure, NotSimulated, say, shell
from lelyc.standin.paths import local_libraries
from lelyc.standin.resources import each
from lelyc.standin.tree import Object, folder_of, get, slots


def prepare(root: Path, config: Object) -> None:
    def absolute(path: str) -> str:
        return os.path.normpath(root / folder_of(path) / path)

    uses_libraries = any(any(local_libraries(resource)) for _, _, resource in each(config))
    if "artifacts" not in config and uses_libraries and (root / "setup.py").exists():
        raise NotSimulated("building a setup.py that no artifact names")
    for artifact in config.get("artifacts", {}).values():
        artifact["path"] = absolute(artifact.get("path", "."))
        for file in artifact.get("files", []):
            file["source"] = absolute(file["source"])
        if artifact.get("type") == "whl":
            if "files" not in artifact:
                artifact.setdefault("build", "python3 setup.py bdist_wheel")
                artifact["files"] = [{"source": artifact["path"] + "/dist/*.whl"}]
            if get(config, "presets.artifacts_dynamic_version"):
                artifact["dynamic_version"] = True


def build(root: Path, config: Object, cache: Path) -> dict[str, Path]:
    """Run the builds. Returns what a deploy must upload, by workspace path."""
    uploads: dict[str, Path] = {}
    patched: dict[Path, Path] = {}

    def matches(pattern: str) -> list[Path]:
        if not (found := sorted(glob.glob(pattern, root_dir=root))):
            raise Failure(f"no files match pattern: {pattern}")
        return [root / name for name in found]

    def remote(file: Path) -> str:
        file = patched.get(file, file)
        path = f"{config['workspace']['artifact_path']}/.internal/{file.name}"
        uploads[path] = file
        return path

    run_script(root, config, "prebuild")
    for name, artifact in sorted(config.get("artifacts", {}).items()):
        if "build" in artifact:
            say(f"Building {name}...")
            code, out = shell(artifact["build"], Path(artifact["path"]), artifact.get("executable"))
            if code:
                raise Failure(f"build failed {name}, error: exit status {code}, output: {out}")
        for entry in artifact.get("files", []):
            for file in matches(entry["source"]):
                if artifact.get("dynamic_version"):
                    patched[file] = _stamped(file, cache / "patched_wheels", name)
                remote(file)
    run_script(root, config, "postbuild")

    for _, _, resource in each(config):
        # Backwards, because a pattern that matches several files lengthens its list.
        for holder, key in reversed(list(local_libraries(resource))):
            first, *more = map(remote, matches(holder[key]))
            holder[key] = first
            if isinstance(key, int):
                holder[key + 1 : key + 1] = more
            elif more:
                _add_libraries(resource, holder, [{key: path} for path in more])
    return uploads


def _add_libraries(job: Object, after: Object, more: list[Object]) -> None:
    for pattern in ("tasks.*.libraries.*", "tasks.*.for_each_task.task.libraries.*"):
        for libraries, index in list(slots(job, pattern)):
            if libraries[index] is after:
                libraries[index + 1 : index + 1] = more


def _stamped(wheel: Path, folder: Path, artifact: str) -> Path:
    """A copy named for when the wheel was built. Nothing installs it, so its contents stay."""
    distribution, version, tags = wheel.name.split("-", 2)
    folder /= f"{artifact}_{distribution}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    name = f"{distribution}-{version.partition('+')[0]}+{wheel.stat().st_mtime_ns}-{tags}"
    return Path(shutil.copy(wheel, folder / name))
