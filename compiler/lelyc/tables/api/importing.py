"""`import`: specs for what is already there."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal

from lely.errors import LelyError
from lely.steps.tables import history, information_schema, properties, reading, rewriting, tokens
from lely.steps.tables.changes import Claim
from lely.steps.tables.live import Live
from lely.steps.tables.ownership import Owners
from lely.system import files
from lely_grammar.nodes import Scalar, Seq
from lely_ir.tables import Desired, Object, Table, Volume
from lelyc.tables import across
from lelyc.tables import project as project_file
from lelyc.tables.api import drafts, dumping, site, writing
from lelyc.tables.api.site import DEFAULTS, Options, Site
from lelyc.tables.api.writing import Unwritable, Writer

_LONGEST_NAME_BYTES = 100
#: Windows cannot check out a file of such a name, whatever its suffix.
_DEVICES = ("con", "prn", "aux", "nul", *(f"{d}{n}" for d in ("com", "lpt") for n in range(10)))


@dataclass
class Imported:
    """All by object name. `skipped` were not ours to write, and `failed` could not be written."""

    written: dict[str, Path] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    project: Path | None = None


def import_schema(
    schema: str,
    options: Options = DEFAULTS,
    *,
    output: Path | None = None,
    format: Literal["yaml", "sql"] = "yaml",
) -> Imported:
    """Writes a spec for each object that has none, and a project file if there is none.

    No file is overwritten, and no spec is written that would change its object.
    """
    loaded, done = site.load(options, optional=True), Imported()
    project, is_new = loaded.project, not loaded.project.path.exists()
    folder = Path(os.path.abspath(output or _first_folder(project)))
    _check_folder(folder, project)
    with site.opened(loaded, options) as at:
        name, manage = at.name(schema, 2), at.desired.manage
        catalog = name.partition(".")[0]
        live = _read(at, name)
        values = {"${catalog}": catalog} if is_new else _values(at)
        writer = writing.writer_for(manage, values, catalog)
        taken = {path.stem.lower() for path in folder.glob("*")}
        taken |= {Path(file).stem for file in (*project_file.NAMES, *_DEVICES)}
        texts: dict[Path, str] = {}
        notes: dict[str, list[str]] = {}
        with at.console.working("writing specs"):
            for thing in _wanted(at.desired, live, done):
                stem = _free_name(thing, taken)
                try:
                    path, text = _spec(thing, folder / stem, format, writer, values, live)
                except Unwritable as error:
                    done.failed[thing.name] = str(error)
                    continue
                texts[path], done.written[thing.name] = text, path
                notes[thing.name] = list(_remarks(thing, live))
            refused = drafts.breaking(loaded, texts, values)
        for name, path in list(done.written.items()):
            if path in refused:
                done.failed[name] = refused[path]
                del done.written[name], texts[path]
            else:
                done.notes += notes[name]
        if is_new:
            texts[project.path] = _project(folder, catalog, options)
            done.project = project.path
        for path, text in texts.items():
            files.write(path, text.encode())
        folder.mkdir(parents=True, exist_ok=True)
    if not (is_new or any(folder.is_relative_to(one) for one in _listed(project))):
        done.notes.append(f"add {os.path.relpath(folder)} to `specs` in {project.source.name}")
    return done


def _check_folder(folder: Path, project: project_file.Project) -> None:
    """A spec there that the project does not read yet would be written a second time."""
    shown = os.path.relpath(folder)
    if folder.is_file() or folder.suffix.lower() in project_file.SUFFIXES:
        raise LelyError(f"-o takes a folder, and {shown} is the name of a file")
    is_listed = project.path.exists() and any(map(folder.is_relative_to, _listed(project)))
    if not is_listed and project.path.parent.is_relative_to(folder):
        raise LelyError("specs need a folder of their own; name one with -o")
    known = set(project.specs)
    for path in () if is_listed else folder.rglob("*"):
        if path.suffix.lower() in project_file.SUFFIXES and path not in known:
            raise LelyError(
                f"{os.path.relpath(path)} is no spec of a project; list {shown} under `specs` in "
                f"{project.source.name}, or name an empty folder with -o"
            )


def _listed(project: project_file.Project) -> list[Path]:
    node = project.nodes.get("specs")
    items = node.items if isinstance(node, Seq) else [node]
    names = [item.text for item in items if isinstance(item, Scalar)] if node else ["tables"]
    return [Path(os.path.normpath(project.path.parent / name)) for name in names]


def _first_folder(project: project_file.Project) -> Path:
    folders = (path for path in _listed(project) if path.suffix not in project_file.SUFFIXES)
    return next(folders, project.path.parent / "tables")


def _values(at: Site) -> dict[str, str]:
    """The target's own variables, and the bundle's that name a catalog or a schema."""
    project = at.loaded.project
    theirs = project.bundle.variables() if project.bundle else ()
    names = [name for name in theirs if name in ("catalog", "catalog_name")]
    declared = project.bundle.resources(at.desired.target) if project.bundle else ()
    names += (f"resources.{key}.name" for key in declared if key.startswith("schemas."))
    return at.values(f"${{{name}}}" for name in names)


def _read(at: Site, schema: str) -> Live:
    desired = at.desired
    owners, described = Owners(desired), {spec.name for spec in desired.objects}
    with at.console.working(f"reading {schema}"):
        live = reading.read(
            at.warehouse,
            [schema],
            lambda name: "name" if name in described or owners.of(name) else "full",
            () if desired.manage.grants else information_schema.GRANT_VIEWS,
        )
    if schema not in live.schemas:
        raise LelyError(f"there is no schema {schema}, or this identity cannot use it")
    return live


def _wanted(desired: Desired, live: Live, done: Imported) -> Iterator[Object]:
    owners, manage = Owners(desired, live), desired.manage
    reasons = {spec.name: "it has a spec" for spec in desired.objects}
    renamed = (spec for spec in desired.objects if isinstance(spec, Table) and spec.renamed_from)
    reasons |= {str(spec.renamed_from): f"it is to become {spec.name}" for spec in renamed}
    reasons |= dict.fromkeys(desired.made_elsewhere, "the bundle declares it")
    reasons |= dict.fromkeys(history.tables_in(desired.history_schema), "it is the record of runs")
    for name in live.relations:
        if owner := owners.of(name):
            reasons[name] = f"it belongs to {owner}"
        elif name.endswith(rewriting.STAGING) or rewriting.BACKUP in name:
            reasons[name] = "a rewrite left it behind"
    done.skipped |= {name: f"it is a {kind}" for name, kind in live.others.items()}
    schemas = (s for s in live.schemas.values() if s.comment or s.tags or s.grants)
    things = chain(schemas, live.relations.values(), live.volumes.values())
    for thing in things:
        yield from _unless(thing, reasons, done)
    # Last, as a function is allowed a spec only if a table that has one uses it.
    used = [
        binding.function
        for name, table in live.relations.items()
        if isinstance(table, Table) and name in done.written
        for binding, _ in across.bindings(table)
        if (manage.row_filters if binding is table.row_filter else manage.masks)
    ]
    for name in used:
        if name in live.functions:
            called = (".".join(parts) for parts in tokens.names_in(live.functions[name].body))
            used += [other for other in called if other not in used]
    for name, function in live.functions.items():
        if name not in used:
            reasons.setdefault(name, "no imported mask or row filter uses it")
        yield from _unless(function, reasons, done)


def _unless(thing: Object, reasons: Mapping[str, str], done: Imported) -> Iterator[Object]:
    if reason := reasons.get(thing.name):
        done.skipped[thing.name] = reason
    elif thing.name in done.written:
        done.skipped[thing.name] = "an object of another kind has a spec under this name"
    else:
        yield thing


def _free_name(thing: Object, taken: set[str]) -> str:
    _, schema, short = (*thing.name.split("."), "_schema")[:3]
    prefix, stem = (
        re.sub(r"[^\w-]", "_", part).encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore")
        for part in (schema, short)
    )
    longer = f"{prefix}_{stem}"
    names = chain((stem, longer), (f"{longer}_{number}" for number in count(2)))
    taken.add(free := next(name for name in names if name not in taken))
    return free


def _spec(
    thing: Object, stem: Path, format: str, writer: Writer, values: Mapping[str, str], live: Live
) -> tuple[Path, str]:
    def checked(suffix: str, text: str) -> Object:
        spec = drafts.read_back(stem.with_suffix(suffix), text, values, writer.manage)
        changes = drafts.differences(spec, writer.manage, live)
        if rest := [change for change in changes if not isinstance(change, Claim)]:
            raise Unwritable(f"its spec would not match it: {drafts.described(rest[0])}")
        return spec

    text = dumping.as_yaml(writer.object(thing))
    spec = checked(".yml", text)
    if format == "sql" and not isinstance(spec, Volume):
        try:
            sql = dumping.as_sql(spec, writer)
            if _governance(checked(".sql", sql)) == _governance(spec):
                return stem.with_suffix(".sql"), sql
        except Unwritable:
            pass  # SQL says less than YAML
    return stem.with_suffix(".yml"), text


def _governance(spec: Object) -> object:
    """What a spec can leave out and still match its object."""
    found: list[object] = [spec.comment, spec.grants, spec.tags, getattr(spec, "properties", {})]
    if isinstance(spec, Table):
        found += [[(c.tags, c.mask) for c in spec.columns], spec.row_filter]
        found += [len(spec.constraints), spec.partitioned_by]
    return found


def _remarks(thing: Object, live: Live) -> Iterator[str]:
    for key in writing.secret_properties(thing):
        yield f"{thing.name}: the property {key} may hold a secret, and is left out"
    for who in sorted(thing.grants.keys() - writing.nameable_grants(thing).keys()):
        yield f"{thing.name}: {who} holds a privilege that specs cannot name, and is left out"
    facts = live.facts.get(thing.name)
    if facts and facts.unreadable:
        yield f"{thing.name}: its defaults, identity and generated columns could not be read"
    if facts and facts.collated:
        yield f"{thing.name}: its spec does not say the collation of its columns"
    if isinstance(thing, Table) and properties.SEED in thing.properties:
        yield f"{thing.name}: it was seeded, and its spec has no `seed`"


def _project(folder: Path, catalog: str, options: Options) -> str:
    target: dict[str, Any] = {"vars": {"catalog": catalog}}
    given = {"profile": options.profile, "warehouse_id": options.warehouse_id}
    target |= {key: value for key, value in given.items() if value}
    specs = [Path(os.path.relpath(folder)).as_posix()]
    return dumping.as_yaml(
        {"specs": specs, "history_schema": "${catalog}.stevin", "targets": {"dev": target}}
    )
