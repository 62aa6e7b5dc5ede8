"""Brings the IR, the version and the licence in from outside this folder.

An sdist already holds them, so there the hooks find everything in place.
"""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface


def _ir_folder(root: str) -> Path:
    inside = Path(root, "lely_ir")
    return inside if inside.is_dir() else Path(root).parent / "ir" / "lely_ir"


class Version(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        metadata["version"] = runpy.run_path(str(_ir_folder(self.root) / "__init__.py"))[
            "__version__"
        ]


class SharedFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here, ir = Path(self.root), _ir_folder(self.root)
        if ir.parent == here:
            return
        build_data["force_include"][str(ir)] = "lely_ir"
        build_data["force_include"][str(here.parent / "LICENSE")] = "lely/LICENSE"
