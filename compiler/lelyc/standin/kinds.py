"""What differs between resource types, as tables."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from lelyc.standin.console import Failure
from lelyc.standin.tree import REFERENCE, Object, Steps, as_text


class Kind(NamedTuple):
    """Fields are globs over dotted paths without list indices, and cover what lies under them."""

    url: str
    # The fields whose values, joined with dots, are the id. Without any, the service picks one.
    named_by: tuple[str, ...] = ()
    renames: bool = False
    # Field -> the reason a plan gives for recreating the resource.
    immutable: Mapping[str, str] = {}
    # Field -> the reason a plan gives for ignoring what the workspace holds.
    not_drift: Mapping[str, str] = {}
    # Fields the service fills in when the config leaves them out.
    filled_in: tuple[str, ...] = ()
    defaults: Mapping[str, Any] = {}
    holds_data: bool = False
    # The object type in the permissions API, and what each bundle-wide level means for it.
    acl: str = ""
    levels: Mapping[str, str] = {}
    # The object type in the grants API.
    securable: str = ""


def _all(reason: str, fields: str) -> dict[str, str]:
    return dict.fromkeys(fields.split(), reason)


def _levels(view: str, run: str | None = None) -> dict[str, str]:
    return {"CAN_MANAGE": "CAN_MANAGE", "CAN_VIEW": view} | ({"CAN_RUN": run} if run else {})


_IN_SCHEMA = ("catalog_name", "schema_name", "name")

KINDS = {
    "jobs": Kind(
        "jobs/{id}",
        filled_in=("format", "run_as", "tasks.run_if", "tasks.*.source"),
        defaults={"name": "Untitled", "max_concurrent_runs": 1, "queue": {"enabled": True}},
        acl="jobs",
        levels=_levels("CAN_VIEW", "CAN_MANAGE_RUN"),
    ),
    "job_runs": Kind(
        "jobs/{job_id}/runs/{id}",
        immutable={"*": "immutable"},
        not_drift={"job_id": "immutable"}
        | _all("effective_vs_requested", "job_parameters *_params dbt_commands")
        | _all("not_returned_by_api", "only performance_target queue"),
    ),
    "pipelines": Kind(
        "pipelines/{id}",
        immutable=_all(
            "immutable",
            "storage ingestion_definition.connection_name ingestion_definition.ingestion_gateway_id"
            " ingestion_definition.ingest_from_uc_foreign_catalog gateway_definition.connection_*"
            " gateway_definition.gateway_storage_catalog gateway_definition.gateway_storage_schema",
        ),
        filled_in=("storage",),
        defaults={"edition": "ADVANCED", "channel": "CURRENT"},
        holds_data=True,
        acl="pipelines",
        levels=_levels("CAN_VIEW", "CAN_RUN"),
    ),
    "schemas": Kind(
        "explore/data/{path}",
        named_by=("catalog_name", "name"),
        immutable=_all("id_field", "catalog_name name") | {"storage_root": "immutable"},
        holds_data=True,
        securable="schema",
    ),
    "volumes": Kind(
        "explore/data/volumes/{path}",
        named_by=_IN_SCHEMA,
        renames=True,
        immutable=_all("id_field", "catalog_name schema_name")
        | _all("immutable", "storage_location volume_type"),
        filled_in=("storage_location",),
        defaults={"volume_type": "MANAGED"},
        holds_data=True,
        securable="volume",
    ),
    "secrets": Kind(
        "explore/data/{path}",
        named_by=_IN_SCHEMA,
        immutable=dict.fromkeys(_IN_SCHEMA, "spec:immutable"),
        securable="secret",
    ),
    "registered_models": Kind(
        "explore/data/models/{path}",
        named_by=_IN_SCHEMA,
        immutable=_all("id_field", "catalog_name schema_name")
        | {"name": "terraform_compat", "storage_location": "immutable"},
        securable="function",
    ),
    "model_serving_endpoints": Kind(
        "ml/endpoints/{id}",
        named_by=("name",),
        immutable={"name": "id_field"}
        | _all(
            "immutable",
            "description route_optimized config.auto_capture_config.*_name"
            " config.auto_capture_config.table_name_prefix",
        ),
        not_drift={"*_plaintext": "input_only"},
        acl="serving-endpoints",
        levels=_levels("CAN_VIEW", "CAN_QUERY"),
    ),
    "experiments": Kind(
        "ml/experiments/{id}",
        immutable={"artifact_location": "immutable", "trace_location": "spec:immutable"},
        not_drift={"tags": "terraform_compat"},
        filled_in=("artifact_location",),
        acl="experiments",
        levels=_levels("CAN_READ"),
    ),
}

# The real CLI converts each value to its field's type in the API. Here the field's name decides,
# and a field that is not listed keeps the type it was written with.
MAPS = {
    *("tags", "custom_tags", "spark_conf", "spark_env_vars", "configuration", "properties"),
    *("base_parameters", "named_parameters", "job_parameters", "notebook_params"),
    *("environment_vars", "parameters"),
}
_TEXTS = {
    *("name", "description", "comment", "default", "value", "catalog", "schema", "client"),
    *("catalog_name", "schema_name", "entity_version", "environment_version", "pipeline_id"),
}
_NUMBERS = {
    *("job_id", "max_concurrent_runs", "timeout_seconds", "max_retries", "interval"),
    *("min_retry_interval_millis", "num_workers", "min_workers", "max_workers", "concurrency"),
    "traffic_percentage",
}
_SWITCHES = {
    *("enabled", "serverless", "development", "photon", "continuous", "prevent_destroy"),
    *("scale_to_zero_enabled", "route_optimized", "retry_on_timeout", "on_bundle_deploy"),
}


def in_map(steps: Steps) -> bool:
    """Whether the last step is a key that the user chose, or a place in a list of parameters."""
    return len(steps) > 1 and steps[-2] in MAPS


def typed(steps: Steps, value: Any) -> Any:
    if value is None:
        return None
    if in_map(steps) or steps[-1] in _TEXTS:
        return as_text(value)
    if not isinstance(value, str) or REFERENCE.fullmatch(value):
        return value
    if steps[-1] in _NUMBERS:
        if not value.removeprefix("-").isdecimal():
            raise Failure(f'cannot parse "{value}" as an integer')
        return int(value)
    return value.lower() in ("true", "yes", "y", "on") if steps[-1] in _SWITCHES else value


def placeholder(steps: Steps, text: str) -> Any:
    """What a plan shows in a field that waits for another resource."""
    if in_map(steps):
        return text
    return 0 if steps[-1] in _NUMBERS else False if steps[-1] in _SWITCHES else text


def name_of(kind: str, settings: Object) -> str:
    return ".".join(settings.get(field, "") for field in KINDS[kind].named_by)


def split(node: str) -> tuple[str, str]:
    """A plan key's type, and its child: "permissions", "grants" or nothing."""
    _, kind, _, *child = node.split(".")
    return kind, "".join(child)
