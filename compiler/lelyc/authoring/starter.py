"""A first lely.yml for bundles that exist already."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from lely.errors import LelyError
from lely.workspace.signin import normal_host
from lely_ir.project import TARGET_NAME
from lelyc.halves.bundle_files import ROOT_NAMES, BundleFiles

SCHEMA_NAME = "lely.schema.json"


def bundles_in(folder: Path) -> dict[str, Path]:
    """Each root file by its folder: the one that is here, or else those one or two levels down."""
    patterns = [below + name for below in ("", "[!.]*/", "[!.]*/[!.]*/") for name in ROOT_NAMES]
    found: dict[str, Path] = {}
    for file in (file for pattern in patterns for file in sorted(folder.glob(pattern))):
        inside = file.parent.relative_to(folder)
        if file.is_file() and not any(inside.is_relative_to(other) for other in found):
            found[inside.as_posix()] = file
    return found


def targets_of(bundles: Collection[BundleFiles]) -> list[str]:
    """Those that every bundle has."""
    first, *others = (bundle.targets or ["default"] for bundle in bundles)
    return [n for n in first if TARGET_NAME.fullmatch(n) and all(n in one for one in others)]


def config_for(bundles: Mapping[str, BundleFiles]) -> str:
    rows = [f"# yaml-language-server: $schema={SCHEMA_NAME}"]
    targets = targets_of(bundles.values())
    # Where a script writes part of a bundle, it may have more targets than can be seen.
    if targets and all(bundle.complete for bundle in bundles.values()):
        rows += ["", "targets:"]
        rows += (f"  {name}: {_settings(name, bundles.values())}" for name in targets)
    names = _step_names(bundles)
    reference = f"$<steps.{names[0]}.resources.jobs.KEY.id>"
    rows += [
        "",
        f"# Applied in this order. A step takes from those above it: {reference}.",
        "steps:",
    ]
    for name, path in zip(names, bundles, strict=True):
        rows += [f"  - name: {name}", "    uses: bundle"]
        rows += [f"    with: {{path: {json.dumps(path, ensure_ascii=False)}}}"] * (path != ".")
    return "\n".join(rows) + "\n"


def _settings(target: str, bundles: Collection[BundleFiles]) -> str:
    for bundle in bundles:
        with suppress(LelyError):
            host = normal_host(bundle.last(target, "workspace", "host") or "")
            return f"{{host: {json.dumps(host)}}}"
    return "{}"


def _step_names(folders: Iterable[str]) -> list[str]:
    names: list[str] = []
    for folder in folders:
        name = re.sub(r"[^a-z0-9]+", "_", folder.lower()).lstrip("_0123456789").strip("_") or "app"
        names.append(f"{name}_{len(names) + 1}" if name in names else name)
    return names
