"""From resources as written to resources as deployed: types, presets, defaults, permissions."""

import posixpath
from collections.abc import Iterator

from lelyc.standin.auth import identifier, principal_field
from lelyc.standin.console import Failure, NotSimulated
from lelyc.standin.kinds import KINDS, in_map, typed
from lelyc.standin.tree import Object, get, leaves, mapped, merged, put, slots, substitute

_MERGED_BY = {
    "tasks": "task_key",
    "job_clusters": "job_cluster_key",
    "parameters": "name",
    "clusters": "label",
    "grants": "principal",
}
_PRINCIPALS = ("user_name", "service_principal_name", "group_name")
_STRENGTH = (
    *("CAN_READ", "CAN_VIEW", "CAN_QUERY", "CAN_RUN", "CAN_MANAGE_RUN", "CAN_EDIT"),
    *("CAN_MANAGE", "IS_OWNER"),
)


def each(config: Object) -> Iterator[tuple[str, str, Object]]:
    """The type, key and settings of every resource."""
    for kind, group in config["resources"].items():
        for key, resource in group.items():
            if resource is None:
                raise Failure(f"{kind.removesuffix('s')} {key} is not defined")
            yield kind, key, resource


def prepare(config: Object, target: Object) -> None:
    _apply_mode(config, target)
    for kind, key, resource in each(config):
        _tidy(resource)
        if get(resource, "config.served_models"):
            raise NotSimulated(f"served_models in {kind}.{key}")
    # Before the presets, which put a prefix on the schema's name.
    for kind, _, resource in each(config):
        _depend_on_schema(config, kind, resource)
    for kind, _, resource in each(config):
        _apply_presets(config, kind, resource)
        _apply_defaults(config, kind, resource)
        _apply_permissions(config, kind, resource)
    for volume in config["resources"].get("volumes", {}).values():
        parts = (volume.get(field, "") for field in KINDS["volumes"].named_by)
        path = "/".join(("/Volumes", *parts))
        volume["volume_path"] = substitute(path, lambda reference: get(config, reference))
    config["resources"] = mapped(
        config["resources"],
        lambda leaf: substitute(leaf, lambda p: get(config, p) if "volume_path" in p else None),
    )


def _tidy(resource: Object) -> None:
    for steps, value in leaves(resource):
        if value in (None, "") and isinstance(steps[-1], str) and not in_map(steps):
            del get(resource, steps[:-1])[steps[-1]]
        else:
            put(resource, steps, typed(steps, value))
    for field, key in _MERGED_BY.items():
        if isinstance(resource.get(field), list):
            items: Object = {}
            for item in resource[field]:
                name = item.get(key, "default")
                items[name] = merged(items.get(name), item)
            resource[field] = [items[k] for k in (sorted(items) if field == "tasks" else items)]
    for grant, key in slots(resource, "grants.*.privileges"):
        grant[key] = list(dict.fromkeys(grant[key]))


def _depend_on_schema(config: Object, kind: str, resource: Object) -> None:
    catalog = resource.get("catalog" if kind == "pipelines" else "catalog_name")
    for key, schema in config["resources"].get("schemas", {}).items():
        for field in ("schema_name", "schema", "target"):
            named = (catalog, resource.get(field))
            if all(named) and named == (schema.get("catalog_name"), schema.get("name")):
                resource[field] = f"${{resources.schemas.{key}.name}}"


def _apply_mode(config: Object, target: Object) -> None:
    mode, workspace = config["bundle"].get("mode"), config["workspace"]
    user, short = workspace["current_user"]["userName"], workspace["current_user"]["short_name"]
    if mode == "development":
        for key in ("root_path", "file_path", "resource_path", "artifact_path", "state_path"):
            if user not in workspace[key] and short not in workspace[key]:
                raise Failure(f"{key} must start with '~/' or contain the current username")
        presets = {
            "name_prefix": f"[dev {short}] ",
            "tags": {"dev": short},
            "jobs_max_concurrent_runs": 4,
            "trigger_pause_status": "PAUSED",
            "pipelines_development": True,
        }
        config["presets"] = merged(presets, config.get("presets"))
        if not any(name in config["presets"]["name_prefix"] for name in (user, short)):
            raise Failure("prefix should contain the current username")
        config["bundle"] = merged({"deployment": {"lock": {"enabled": False}}}, config["bundle"])
    elif mode == "production":
        if any(kind == "pipelines" and one.get("development") for kind, _, one in each(config)):
            raise Failure("target with 'mode: production' cannot include a development pipeline")
        jobs = [one for kind, _, one in each(config) if kind == "jobs"]
        runs_as_other = "run_as" in config or all("run_as" in job for job in jobs)
        personal = principal_field(user) == "user_name" and not runs_as_other
        if personal and not get(target, "workspace.root_path"):
            raise Failure("target with 'mode: production' must set 'workspace.root_path'")
    elif mode:
        raise Failure(f"unsupported value '{mode}' specified for 'mode'")


def _apply_presets(config: Object, kind: str, resource: Object) -> None:
    presets = config.get("presets", {})
    prefix, tags = presets.get("name_prefix", ""), mapped(presets.get("tags", {}), str)
    name, pause = resource.get("name", ""), presets.get("trigger_pause_status")
    if kind in ("jobs", "pipelines"):
        name = prefix + name
        if tags:
            resource["tags"] = tags | resource.get("tags", {})
    elif kind == "experiments":
        name = posixpath.join(posixpath.dirname(name), prefix + posixpath.basename(name))
        for key in sorted(tags.keys() - {tag["key"] for tag in resource.get("tags", [])}):
            resource.setdefault("tags", []).append({"key": key, "value": tags[key]})
    elif kind in ("registered_models", "model_serving_endpoints") or (
        kind == "schemas" and not get(config, "experimental.skip_name_prefix_for_schema")
    ):
        name = identifier(prefix) + "_" * prefix.strip().endswith("]") + name
    if name:
        resource["name"] = name
    if kind == "jobs":
        if limit := presets.get("jobs_max_concurrent_runs"):
            resource.setdefault("max_concurrent_runs", limit)
        for field in resource.keys() & {"schedule", "trigger", "continuous"}:
            resource[field].setdefault("pause_status", pause or "UNPAUSED")
    if kind == "pipelines":
        if presets.get("pipelines_development"):
            resource["development"] = True
        if pause == "PAUSED" and resource.get("continuous"):
            resource["continuous"] = False


def _apply_defaults(config: Object, kind: str, resource: Object) -> None:
    for field, value in KINDS[kind].defaults.items():
        resource.setdefault(field, mapped(value))
    if kind in ("jobs", "pipelines"):
        metadata = config["workspace"]["state_path"] + "/metadata.json"
        resource["deployment"] = {"kind": "BUNDLE", "metadata_file_path": metadata}
        if "run_as" in config:
            resource.setdefault("run_as", config["run_as"])
    if kind == "jobs":
        resource.setdefault("edit_mode", "UI_LOCKED")
        resource["format"] = "MULTI_TASK"


def _apply_permissions(config: Object, kind: str, resource: Object) -> None:
    def principal(entry: Object) -> tuple[str, str]:
        return next((field, entry[field]) for field in _PRINCIPALS if field in entry)

    levels: dict[tuple[str, str], list[str]] = {}
    for entry in resource.pop("permissions", []):
        levels.setdefault(principal(entry), []).append(entry["level"])
    own = set(levels)
    for entry in config.get("permissions", []):
        if entry["level"] not in ("CAN_MANAGE", "CAN_VIEW", "CAN_RUN"):
            raise Failure(f"invalid permission level: {entry['level']}")
        if (level := KINDS[kind].levels.get(entry["level"])) and principal(entry) not in own:
            levels.setdefault(principal(entry), []).append(level)
    if levels and KINDS[kind].acl:
        # Whoever deploys keeps control, as the owner where there can be one and nobody else is.
        user = config["workspace"]["current_user"]["userName"]
        owns = kind in ("jobs", "pipelines") and not any("IS_OWNER" in v for v in levels.values())
        implied = "IS_OWNER" if owns else "CAN_MANAGE"
        levels.setdefault((principal_field(user), user), []).append(implied)
        resource["permissions"] = [
            {"level": max(held, key=_STRENGTH.index), field: name}
            for (field, name), held in levels.items()
        ]
