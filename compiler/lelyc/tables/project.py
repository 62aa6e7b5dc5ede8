"""Finds and reads `stevin.yml`."""

import os
from itertools import product
from pathlib import Path
from typing import cast, get_args

import msgspec

from lely.errors import LelyError
from lely.suggest import Mistake, hint
from lely_grammar.nodes import Map, Node, Scalar, Seq, Span, point
from lely_ir.tables import Manage, Mode
from lelyc.config.files import Files
from lelyc.config.model import is_null
from lelyc.diagnostics import Source
from lelyc.halves.bundle_files import ROOT_NAMES, BundleFiles
from lelyc.tables import bundles
from lelyc.tables.dbt import dbt_tables
from lelyc.tables.reader import Reader
from lelyc.tables.variables import Variables

NAMES = ("stevin.yml", "stevin.yaml", "deltaplan.yml", "deltaplan.yaml")
SUFFIXES = (".yml", ".yaml", ".sql")
KEYS = ("version", "specs", "targets", "schemas", "history_schema", "bundle", "manage")
KEYS_ABOUT_OTHERS = ("owned_elsewhere", "dbt", "contract_roles")
TARGET_KEYS = ("vars", "profile", "warehouse_id", "mode", "default")
MODES: tuple[Mode, ...] = get_args(Mode)
_START = point(1, 1)


class Target(msgspec.Struct, frozen=True):
    vars: dict[str, str] = {}
    profile: str | None = None
    warehouse_id: str | None = None
    mode: Mode = "additive"


class Project(msgspec.Struct):
    """`nodes` are the file's top-level values, for those that hold variables."""

    path: Path
    files: Files
    source: Source
    nodes: dict[str, Node] = {}
    specs: list[Path] = []
    targets: dict[str, Target] = {}
    default_target: str | None = None
    manage: Manage = Manage()
    bundle_file: Path | None = None
    bundle: BundleFiles | None = None
    dbt_tables: tuple[str, ...] = ()


def find(start: Path) -> Path:
    """`start` itself if it is a file, or else the project file in it or above it."""
    if start.is_file():
        return start
    if not start.is_dir():
        raise LelyError(f"there is no {os.path.relpath(start)}")
    start = Path(os.path.abspath(start))
    for folder in (start, *start.parents):
        for name in NAMES:
            if (folder / name).is_file():
                return folder / name
    raise LelyError(f"there is no {NAMES[0]} in {start} or above it")


def read(path: Path, files: Files, *, needs_specs: bool = True) -> Project:
    """Mistakes go to `files.report`."""
    source = files.source(path)
    project, reader = Project(path, files, source), Reader(source, Variables({}))
    keys = (*KEYS, *KEYS_ABOUT_OTHERS)
    top = project.nodes = reader.mapping(files.parse(source), "a stevin project", keys)
    project.specs = _specs(project, reader, top.get("specs"), needs_specs)
    switches = reader.mapping(top.get("manage"), "`manage`", Manage.__struct_fields__)
    project.manage = Manage(
        *(reader.flag(switches.get(key), f"`{key}`", True) for key in Manage.__struct_fields__)
    )
    if "contract_roles" in top and not project.manage.grants:
        reader.error(top["contract_roles"], "`contract_roles` grants, and `manage.grants` is false")
    if file := _file(project, reader, top.get("bundle"), "`bundle`", ROOT_NAMES):
        project.bundle_file, project.bundle = file, BundleFiles(file, files)
    _targets(project, reader, top.get("targets"))
    dbt = reader.mapping(top.get("dbt"), "`dbt`", ("manifest",), ("manifest",))
    if file := _file(project, reader, dbt.get("manifest"), "`manifest`", ("manifest.json",)):
        project.dbt_tables = dbt_tables(file, reader, dbt["manifest"])
    return project


def target_name(project: Project, wanted: str | None) -> str:
    name = wanted or project.default_target
    if name is None:
        listed = hint("", project.targets, "targets")
        raise Mistake(f"{project.path.name} has no default target", f"name one, as {listed}")
    if name not in project.targets:
        near = hint(name, project.targets, "targets")
        raise Mistake(f'{project.path.name} has no target "{name}"', near)
    return name


def _file(
    project: Project, reader: Reader, node: Node | None, what: str, names: tuple[str, ...]
) -> Path | None:
    if node is None or (written := reader.raw(node, what)) is None:
        return None
    path = project.path.parent / written
    found = next((p for p in (path, *(path / name for name in names)) if p.is_file()), None)
    if found is None:
        reader.error(node, f'there is no file "{written}"', f"paths start at {project.path.name}")
    return found


def _specs(project: Project, reader: Reader, node: Node | None, needed: bool) -> list[Path]:
    listed: list[Node] = [Scalar(_START, "tables", False)]
    if node is not None:
        listed = reader.items(node, "`specs`") if isinstance(node, Seq | Map) else [node]
    found: dict[Path, None] = {}
    for item in listed:
        if (written := reader.raw(item, "each of `specs`")) is None:
            continue
        path = Path(os.path.normpath(project.path.parent / written))
        if path.is_dir():
            found |= dict.fromkeys(sorted(_below(path, project.files, reader, item.span)))
        elif path.is_file():
            found[path] = None
        elif needed:
            help = f"`specs` lists files and folders, from the folder of {project.path.name}"
            reader.error(item, f'there is no file or folder "{written}"', help)
    for path in found:
        if path.name in NAMES:
            project.files.hold(path)
    return [path for path in found if path.name not in NAMES]


def _below(folder: Path, files: Files, reader: Reader, span: Span) -> list[Path]:
    """A spec that is silently missed would turn its table into an orphan."""

    def unreadable(error: OSError) -> None:
        reader.error(span, f"{error.filename} cannot be read: {error.strerror}")

    found: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        # `._x.yml` is what macOS leaves beside `x.yml` on other file systems.
        wanted = (n for n in names if n.lower().endswith(SUFFIXES) and not n.startswith("._"))
        found += (Path(parent, name) for name in wanted)
        # So would one that is added after the plan, here or in a new folder.
        for below, suffix in product(("", "*/", "*/*/"), SUFFIXES):
            any_case = "".join(f"[{c}{c.upper()}]" for c in suffix[1:])
            files.hold_matches(Path(parent), f"{below}[!.]*.{any_case}")
    return found


def _targets(project: Project, reader: Reader, node: Node | None) -> None:
    bundle, defaults = project.bundle, list[str]()
    project.targets = {name: Target() for name in (bundle.targets or ["default"] if bundle else ())}
    for name, body in reader.mapping(node, "`targets`").items():
        assert isinstance(node, Map)
        if bundle and bundle.complete and name not in project.targets:
            near = hint(name, project.targets, "bundle's targets")
            reader.error(node.keys[name], f'the bundle has no target "{name}"', near)
        keys = {} if is_null(body) else reader.mapping(body, f'target "{name}"', TARGET_KEYS)
        values = reader.mapping(keys.get("vars"), "`vars`")
        project.targets[name] = Target(
            {key: reader.raw(value, f'variable "{key}"') or "" for key, value in values.items()},
            reader.raw(keys.get("profile"), "`profile`"),
            reader.raw(keys.get("warehouse_id"), "`warehouse_id`"),
            cast(Mode, reader.choice(keys.get("mode"), "`mode`", MODES) or "additive"),
        )
        if reader.flag(keys.get("default"), "`default`", False):
            if defaults:
                reader.error(keys["default"], f'target "{defaults[0]}" is the default already')
            defaults.append(name)
    sole = next(iter(project.targets)) if len(project.targets) == 1 else None
    inherited = bundles.default_target(bundle) if bundle else None
    project.default_target = defaults[0] if defaults else inherited or sole
