"""Turns the CLI's plan into changes a reviewer can read. Nothing raw is kept."""

from collections.abc import Mapping
from typing import Any

import msgspec

from lely.errors import LelyError, Refused
from lely.model import Change, FieldChange
from lely.secrets import MASK
from lely.steps.bundle import masking, paths
from lely.steps.bundle.calls import decode
from lely.steps.bundle.fields import Entry, Reader
from lely.steps.bundle.summary import Summary
from lely.suggest import listed

FILES = "files"

#: What goes with a resource of each type when it is deleted or replaced.
_DATA = {
    "catalogs": "every schema and table in it",
    "schemas": "its tables and volumes",
    "volumes": "the files in it",
    "pipelines": "its streaming tables and materialized views",
    "dashboards": "its address, and any edits made in the workspace",
    "genie_spaces": "its conversations",
    "experiments": "its runs",
    "models": "its versions",
    "registered_models": "its versions and aliases",
    "secret_scopes": "the secrets in it",
    "secrets": "its value",
    "database_instances": "everything stored in it",
    "synced_database_tables": "the synced rows",
    "postgres_projects": "its branches and databases",
    "postgres_branches": "everything stored in it",
    "postgres_databases": "everything stored in it",
    "postgres_synced_tables": "the synced rows",
    "vector_search_endpoints": "the indexes it serves",
    "vector_search_indexes": "its vectors",
}
_KEEPS_ID = ("skip", "update", "resize")


class _Plan(msgspec.Struct):
    """Unknown fields and a newer `plan_version` are fine, as long as these keep their shape."""

    plan_version: int | None = None
    lineage: str | None = None
    plan: dict[str, Entry] | msgspec.UnsetType | None = msgspec.UNSET


class Planned(msgspec.Struct):
    has_state: bool
    changes: list[Change] = []
    notes: list[str] = []
    #: The resources whose id this deploy gives or changes.
    new_ids: set[str] = set()
    #: The resources this deploy touches at all.
    touched: set[str] = set()


def read(text: str, summary: Summary, outside: Mapping[str, Any], *, has_secrets: bool) -> Planned:
    """`outside` are the variables that were set past the config."""
    plan: _Plan = decode(text, _Plan, "plan")
    if plan.plan_version is None:
        raise LelyError(
            "this bundle uses the Terraform engine, and lely needs the direct engine. Remove "
            "`engine: terraform` and DATABRICKS_BUNDLE_ENGINE if they are set; if the bundle is "
            "deployed, run `databricks bundle deployment migrate` once"
        )
    if plan.plan is msgspec.UNSET and summary.resources:
        raise LelyError("the CLI's bundle plan lists no resources at all; upgrade lely")
    entries = {key.removeprefix("resources."): e for key, e in sorted((plan.plan or {}).items())}
    planned, rebuilt = Planned(has_state=bool(plan.lineage)), []
    for key, entry in entries.items():
        if entry.action == "skip":
            continue
        planned.touched.add(key)
        reader = Reader(summary.commit, summary.user, has_secrets, key.startswith("secrets."))
        parent = entries.get(key.rpartition(".")[0])
        if entry.action not in _KEEPS_ID:
            planned.new_ids.add(key)
        if entry.action == "delete" and parent and parent.action == "delete":
            continue
        if entry.action == "delete" and entry.gone:
            planned.notes.append(
                f"{key} is already gone; only the bundle's record of it is removed"
            )
        elif change := _change(key, entry, parent, summary, reader):
            planned.changes.append(change)
        elif parent is None:
            rebuilt.append(key)
    if rebuilt:
        planned.notes.append(f"the rebuilt wheel goes to {listed(rebuilt)}")
    planned.changes.append(_upload(summary, outside))
    return planned


def destroyed(summary: Summary) -> list[Change]:
    changes = []
    for key, resource in summary.resources.items():
        if resource.get("id"):
            _check_protected(key, resource)
            named = [FieldChange(k, resource[k]) for k in ("name", "id") if resource.get(k)]
            changes.append(
                Change(key, "delete", key, detail=_data_lost(key, resource), fields=named)
            )
    return [
        *changes,
        Change(FILES, "delete", f"the bundle's files, and all else in {summary.root_path}"),
    ]


def _change(
    key: str, entry: Entry, parent: Entry | None, summary: Summary, reader: Reader
) -> Change | None:
    """None where nothing differs but a build's version."""
    config = summary.resources.get(key, {})
    refers = config if "${resources." in str(config) else None
    anew = entry.action == "create" or bool(parent and parent.action in ("create", "recreate"))
    if key.count(".") == 2 and entry.action in ("create", "update", "delete"):
        rows = reader.access(entry, anew=anew)
        if rows is not None and entry.action == "delete":
            return Change(key, "delete", key, fields=rows)
        if rows is not None:
            return Change(key, "create" if anew else "update", key, fields=rows) if rows else None
    if key.startswith("job_runs.") and entry.action in ("create", "recreate"):
        return Change(key, "run", f"runs {key}", fields=reader.whole(entry, refers))
    match entry.action:
        case "create":
            detail = ["drift: it was deleted outside the bundle"] if config.get("id") else []
            return Change(key, "create", key, detail=detail, fields=reader.whole(entry, refers))
        case "update" | "resize":
            fields = reader.changed(entry, refers)
            explained = any(row.action != "skip" for row in entry.changes.values())
            return Change(key, "update", key, fields=fields) if fields or not explained else None
        case "recreate":
            _check_protected(key, config)
            rows_of = entry.changes.items()
            causes = [
                f"{p} ({r.reason or 'changed'})" for p, r in rows_of if r.action == "recreate"
            ]
            detail = [f"replaced: {', '.join(causes)}"] * bool(causes) + _data_lost(
                key, entry.remote_state
            )
            return Change(key, "replace", key, detail=detail, fields=reader.replaced(entry, refers))
        case "delete":
            remote = entry.remote_state if isinstance(entry.remote_state, dict) else {}
            named = {
                "name": remote.get("name") or remote.get("display_name"),
                "id": config.get("id"),
            }
            fields = [FieldChange(path, value) for path, value in named.items() if value]
            return Change(key, "delete", key, detail=_data_lost(key, remote), fields=fields)
        case "update_id":
            why = "renamed: its id changes, and whatever uses the old name breaks"
        case unknown:
            why = f'the CLI plans "{unknown}", which this release of lely does not know'
    return Change(key, "update", key, True, [why], reader.changed(entry, refers))


def _data_lost(key: str, state: Any) -> list[str]:
    kind = key.partition(".")[0]
    state = state if isinstance(state, dict) else {}
    if kind not in _DATA or key.count(".") != 1 or state.get("volume_type") == "EXTERNAL":
        return []
    unless = ", unless it was deployed with cascade_on_destroy: false" * (kind == "pipelines")
    return [f"data is lost: {_DATA[kind]}{unless}"]


def _check_protected(key: str, config: dict[str, Any]) -> None:
    # The CLI checks this too, but only once the steps above have run and the files are up.
    if config.get("lifecycle", {}).get("prevent_destroy"):
        raise Refused(f"{key} would be deleted, and has lifecycle.prevent_destroy set")


def _upload(summary: Summary, outside: Mapping[str, Any]) -> Change:
    """A deploy ships files even when no resource changes, and may run the bundle's scripts."""
    raw, root = summary.raw, summary.root_path
    places = {"root_path": root} | {
        name: path
        for name in ("file_path", "artifact_path", "state_path", "resource_path")
        if not (path := raw.get("workspace", {}).get(name, root)).startswith(root)
    }
    scripts = dict(raw.get("experimental", {}).get("scripts") or {})
    for name, artifact in (raw.get("artifacts") or {}).items():
        if artifact.get("build"):
            scripts[f"build {name}"] = artifact["build"]
    fields = [
        *places.items(),
        *paths.leaves(raw.get("permissions") or msgspec.UNSET, "permissions"),
        *((f"runs {name}", text) for name, text in sorted(scripts.items())),
    ]
    # Any of them may be the value of a `secrets` resource.
    hidden = any(key.startswith("secrets.") for key in summary.resources)
    for name, value in outside.items():
        secret = hidden or masking.holds_secret(value, [name])
        fields.append((f"var.{name} (set outside the config)", MASK if secret else value))
    return Change(
        FILES,
        "run",
        "uploads the bundle's files",
        fields=[FieldChange(p, new=MASK if masking.is_secret(v, ()) else v) for p, v in fields],
    )
