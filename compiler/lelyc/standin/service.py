"""What the workspace does with resources: ids, the fields it adds, and runs."""

import json

from lelyc.standin.console import Failure
from lelyc.standin.kinds import KINDS, name_of
from lelyc.standin.tree import Object, get, leaves, mapped, slots
from lelyc.standin.workspace import NOW_MS, WORKSPACE_ID, Workspace, refuse_injected


def every(workspace: Workspace, kind: str) -> dict[str, Object]:
    """Id -> `settings`, which a plan compares, and `outputs`, which it does not."""
    with workspace.locked() as document:
        found: dict[str, Object] = document["objects"].get(kind, {})
    return found


def read(workspace: Workspace, kind: str, id: str) -> Object | None:
    return every(workspace, kind).get(id)


def store(workspace: Workspace, kind: str, id: str, record: Object) -> None:
    refuse_injected(json.dumps(record))
    with workspace.locked() as document:
        document["objects"].setdefault(kind, {})[id] = record


def create(workspace: Workspace, kind: str, settings: Object) -> str:
    with workspace.locked():
        if kind == "job_runs":
            return start_run(workspace, settings)
        if KINDS[kind].named_by:
            if read(workspace, kind, id := name_of(kind, settings)):
                raise Failure(f"{KINDS[kind].securable or 'endpoint'} '{id}' already exists")
        else:
            id = str((workspace.new_uuid if kind == "pipelines" else workspace.new_number)(kind))
        uuid = workspace.new_uuid(kind) if KINDS[kind].named_by else id
        record = {"settings": _completed(kind, id, settings)}
        store(workspace, kind, id, record | {"outputs": outputs(kind, id, uuid, workspace.user)})
    return id


def update(workspace: Workspace, kind: str, id: str, settings: Object) -> str:
    """Replace the settings. Returns the id, which a rename changes."""
    with workspace.locked() as document:
        if not (record := read(workspace, kind, id)):
            raise Failure(f"{kind.removesuffix('s').capitalize()} {id} does not exist.")
        if KINDS[kind].renames and (renamed := name_of(kind, settings)) != id:
            del document["objects"][kind][id]
            id = record["outputs"]["full_name"] = renamed
        store(workspace, kind, id, record | {"settings": _completed(kind, id, settings)})
    return id


def delete(workspace: Workspace, kind: str, id: str) -> None:
    with workspace.locked():
        every(workspace, kind).pop(id, None)


def outputs(kind: str, id: str, uuid: str, user: str) -> Object:
    made = {"creator_user_name": user, "run_as_user_name": user}
    owned = {"full_name": id, "owner": user, "created_by": user, "created_at": NOW_MS}
    match kind:
        case "jobs":
            return made | {"job_id": int(id), "created_time": NOW_MS}
        case "job_runs":
            return {"run_id": int(id), "run_type": "JOB_RUN"}
        case "pipelines":
            return made | {"id": id, "pipeline_id": id, "last_modified": NOW_MS, "state": "IDLE"}
        case "schemas" | "volumes":
            return owned | {f"{kind.removesuffix('s')}_id": uuid}
        case "model_serving_endpoints":
            return {"endpoint_id": uuid}
        case "experiments":
            return {"experiment_id": id, "lifecycle_stage": "active"}
    return owned


def _completed(kind: str, id: str, settings: Object) -> Object:
    result: Object = mapped(settings)
    match kind:
        case "jobs":
            quiet: Object = {"email_notifications": {}, "timeout_seconds": 0}
            for tasks, index in slots(result, "tasks.*"):
                tasks[index] = quiet | {"run_if": "ALL_SUCCESS"} | tasks[index]
            for task, key in slots(result, "tasks.*.notebook_task"):
                task[key].setdefault("source", "GIT" if "git_source" in result else "WORKSPACE")
            return quiet | {"webhook_notifications": {}} | result
        case "pipelines" if "catalog" not in result:
            result.setdefault("storage", f"dbfs:/pipelines/{id}")
        case "volumes":
            result.setdefault("storage_location", f"s3://stand-in/volumes/{id}")
        case "experiments":
            result.setdefault("artifact_location", f"dbfs:/databricks/mlflow-tracking/{id}")
        case "model_serving_endpoints":
            for steps, _ in leaves(result):
                if str(steps[-1]).endswith("_plaintext"):
                    del get(result, steps[:-1])[steps[-1]]
    return result


def start_run(workspace: Workspace, request: Object) -> str:
    """Run a job. It has ended, as its `standin_result` tag says, by the time this returns."""
    with workspace.locked():
        if not (job := read(workspace, "jobs", str(request.get("job_id")))):
            raise Failure("Not Found")
        id = str(workspace.new_number("job_runs"))
        result = get(job, "settings.tags.standin_result") or "SUCCESS"
        declared = {one["name"]: one["default"] for one in job["settings"].get("parameters", [])}
        settings = {key: value for key, value in request.items() if key != "lifecycle"}
        if parameters := declared | request.get("job_parameters", {}):
            settings["job_parameters"] = parameters
        page = f"{workspace.host}/jobs/{request['job_id']}/runs/{id}?o={WORKSPACE_ID}"
        facts = outputs("job_runs", id, id, workspace.user) | {
            "run_name": job["settings"].get("name", "Untitled"),
            "run_page_url": page,
            "state": {"life_cycle_state": "TERMINATED", "result_state": result},
        }
        record = {"settings": settings | {"result_state": result}, "outputs": facts}
        store(workspace, "job_runs", id, record | {"declared": declared})
    return id
