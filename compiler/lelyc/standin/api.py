"""`databricks api`: the few REST calls that are simulated."""

import base64
import json
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from lelyc.standin import auth, service
from lelyc.standin.console import Failure, NotSimulated
from lelyc.standin.tree import Object, as_text, mapped
from lelyc.standin.workspace import Workspace, refuse_injected


def call(workspace: Workspace, verb: str, url: str, payload: str | None) -> Any:
    path, _, query = url.partition("?")
    if payload and payload.startswith("@"):
        payload = Path(payload[1:]).read_text(encoding="utf-8")
    try:
        body = mapped(json.loads(payload or "{}"), _through_float)
    except ValueError as error:
        raise Failure(f"error decoding JSON: {error}") from None
    if verb == "get":
        body = dict(parse_qsl(query)) | mapped(body, as_text)
    else:
        refuse_injected(payload or "")
    with workspace.locked():
        try:
            return mapped(_route(workspace, f"{verb} {path}", body), _through_float)
        except KeyError as error:
            raise Failure(f"Missing required field: {error.args[0]}") from None


def _through_float(value: Any) -> Any:
    """The command holds every number as a float, in both directions, so large ids are rounded."""
    if not isinstance(value, int) or abs(value) <= 2**53:
        return value
    from decimal import Decimal

    return int(Decimal(repr(float(value))))


def _route(workspace: Workspace, route: str, body: Object) -> Any:
    def found(kind: str, id: object, missing: str) -> Object:
        if not (record := service.read(workspace, kind, str(id))):
            raise Failure(missing.format(id))
        return record

    def job() -> Object:
        return found("jobs", body["job_id"], "Job {} does not exist.")

    parent, _, last = route.rpartition("/")
    if parent == "get /api/2.0/pipelines":
        record = found("pipelines", last, "The specified pipeline {} was not found.")
        spec = record["settings"] | {"id": last}
        facts = {key: value for key, value in record["outputs"].items() if key != "id"}
        return facts | {"name": spec.get("name"), "spec": spec}
    if parent == "get /api/2.1/unity-catalog/secrets":
        record = found("secrets", last, "Secret {} not found")
        secret = record["outputs"] | record["settings"] | {"value": ""}
        asked = body.get("include_value") == "true"
        return secret | ({"effective_value": record["settings"]["value"]} if asked else {})

    match route:
        case "get /api/2.0/preview/scim/v2/Me":
            return auth.identity(workspace.user)
        case "get /api/2.2/jobs/list":
            jobs = [_job(record) for record in service.every(workspace, "jobs").values()]
            name = body.get("name")
            return _page("jobs", [j for j in jobs if name in (None, j["settings"].get("name"))])
        case "get /api/2.2/jobs/get":
            return _job(job())
        case "post /api/2.2/jobs/reset":
            job()
            service.update(workspace, "jobs", str(body["job_id"]), body["new_settings"])
        case "post /api/2.2/jobs/delete":
            job()
            service.delete(workspace, "jobs", str(body["job_id"]))
        case "get /api/2.2/jobs/runs/list":
            runs = [_run(one) for one in reversed(service.every(workspace, "job_runs").values())]
            return _page(
                "runs", [r for r in runs if body.get("job_id") in (None, str(r["job_id"]))]
            )
        case "get /api/2.0/workspace/get-status":
            return workspace.status(body["path"])
        case "get /api/2.0/workspace/list":
            return _page("objects", workspace.children(body["path"]))
        case "get /api/2.0/workspace/export" if body.get("direct_download") != "true":
            return {"content": base64.b64encode(workspace.read(body["path"])).decode()}
        case "post /api/2.0/workspace/import":
            if body.get("format") != "AUTO":
                raise NotSimulated("importing in a format other than AUTO")
            content = base64.b64decode(body.get("content", ""), validate=True)
            workspace.write(body["path"], content, overwrite=bool(body.get("overwrite")))
        case "post /api/2.0/workspace/mkdirs":
            workspace.mkdirs(body["path"])
        case "post /api/2.0/workspace/delete":
            is_folder = workspace.status(path := body["path"])["object_type"] == "DIRECTORY"
            if is_folder and workspace.children(path) and not body.get("recursive"):
                raise Failure(f"Folder ({path}) is not empty")
            workspace.remove(path)
        case _:
            raise NotSimulated(f"api {route}")
    return None


def _page(key: str, items: list[Object]) -> Object:
    return {key: items} if items else {}


def _job(record: Object) -> Object:
    return {**record["outputs"], "settings": record["settings"]}


def _run(record: Object) -> Object:
    settings, declared = record["settings"], record["declared"]
    run = {**record["outputs"], "job_id": settings["job_id"]}
    if overrides := {key: value for key, value in settings.items() if key.endswith("_params")}:
        run["overriding_parameters"] = overrides
    for name, value in settings.get("job_parameters", {}).items():
        default = {"default": declared[name]} if name in declared else {}
        run.setdefault("job_parameters", []).append({"name": name, "value": value, **default})
    return run
