"""Imports a step file, and the neighbours it imports, under a package of their folder's own.

With the folder on `sys.path` instead, two folders that each hold a `helpers.py` would collide.
"""

import builtins
import hashlib
import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_folders: dict[str, Path] = {}


def load(path: Path) -> ModuleType:
    folder = path.resolve().parent
    package = "lely_steps_" + hashlib.sha256(bytes(folder)).hexdigest()[:12]
    if package not in _folders:
        _folders[package] = folder
        spec = ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        sys.modules[package] = module_from_spec(spec)
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    return importlib.import_module(f"{package}.{path.resolve().stem.replace('.', _DOT)}")


def neighbour(folder: Path, name: str) -> Path | None:
    """The file that `import name` gives a step file in `folder`."""
    if name in sys.stdlib_module_names or name == "lely":
        return None
    if file := _source(folder, name):
        return file
    # As for a script, a folder without __init__.py counts only if nothing installed has its name.
    if (folder / name).is_dir() and name.isidentifier():
        others = [path for path in sys.path if Path(path).resolve() != folder]
        if PathFinder.find_spec(name, others) is None and name not in sys.builtin_module_names:
            return folder / name / "__init__.py"
    return None


# A file name may hold a dot, and a module name may not.
_DOT = "\N{ONE DOT LEADER}"


def _source(folder: Path, name: str) -> Path | None:
    candidates = (folder / f"{name.replace(_DOT, '.')}.py", folder / name / "__init__.py")
    return next((file for file in candidates if file.is_file()), None)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] not in _folders or not path:
            return None
        file = _source(Path(next(iter(path))), name.rpartition(".")[2])
        if file is None:
            return None
        return spec_from_file_location(name, file, loader=_Loader(name, str(file)))


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        # Never from bytecode: only the source is held to the plan.
        return self.source_to_code(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        package = self.name.partition(".")[0]

        def import_(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            top = name.partition(".")[0]
            file = None if level else neighbour(_folders[package], top)
            # A step file named after the library it wraps means the library.
            if file is None or str(file) == self.path:
                return builtins.__import__(name, globals, locals, fromlist, level)
            found = builtins.__import__(f"{package}.{name}", globals, locals, fromlist)
            return found if fromlist else sys.modules[f"{package}.{top}"]

        vars(module)["__builtins__"] = {**vars(builtins), "__import__": import_}
        super().exec_module(module)
