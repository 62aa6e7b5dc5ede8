"""`bundle run`."""

from lelyc.standin import service
from lelyc.standin.bundle import Bundle
from lelyc.standin.console import Failure, say, show
from lelyc.standin.resources import each
from lelyc.standin.tree import Object, get
from lelyc.standin.workspace import NOW

_POSITIONAL = {
    "spark_python_task": "python_params",
    "python_wheel_task": "python_params",
    "spark_jar_task": "jar_params",
    "spark_submit_task": "spark_submit_params",
}
# Any other result, SUCCESS_WITH_FAILURES included, exits 0.
_ERRORS = {"FAILED": "run failed", "CANCELED": "run canceled", "TIMEDOUT": "run timed out"}


def run(bundle: Bundle, name: str, args: list[str], *, as_json: bool, wait: bool) -> None:
    bundle.pull_state()
    found = [
        (kind, resource, get(bundle.state, ("state", f"resources.{kind}.{key}", "__id__")))
        for kind, key, resource in each(bundle.config)
        if kind in ("jobs", "pipelines") and name in (key, f"{kind}.{key}")
    ]
    if bundle.state["state"] and not found:
        raise Failure(f'resource with key "{name}" not found')
    if not found or not found[0][2]:
        raise Failure("resource not found or not yet deployed")
    kind, resource, id = found[0]
    workspace = bundle.workspace

    if kind == "pipelines":
        _parameters({}, args)
        if not service.read(workspace, kind, id):
            raise Failure(f"The specified pipeline {id} was not found.")
        update = workspace.new_uuid("updates")
        say(f"Update URL: {workspace.host}/#joblist/pipelines/{id}/updates/{update}\n")
        if as_json:
            show({"update_id": update})
        else:
            print(f"Update ID: {update}")
        return

    request = {"job_id": int(id)} | _parameters(resource, args)
    try:
        run_id = service.start_run(workspace, request)
    except Failure as error:
        raise Failure(f"cannot start job: {error}") from None
    facts = get(service.read(workspace, "job_runs", run_id), "outputs")
    say(f"Run URL: {facts['run_page_url']}\n")
    if not wait:
        return
    result = facts["state"]["result_state"]
    say(f'{NOW} "{facts["run_name"]}" RUNNING')
    say(f'{NOW} "{facts["run_name"]}" TERMINATED {result}')
    if result in _ERRORS:
        raise Failure(f"{_ERRORS[result]}: the job's standin_result tag asks for it")
    if as_json and result == "SUCCESS":
        show({"task_outputs": []})


def _parameters(job: Object, args: list[str]) -> Object:
    """What the arguments after `--` mean depends on the job's parameters and tasks."""
    if not args:
        return {}
    types = {key for task in job.get("tasks", []) for key in task if key.endswith("_task")}
    only = types.pop() if len(types) == 1 else ""
    if not job.get("parameters") and only in _POSITIONAL:
        return {_POSITIONAL[only]: args}
    named, rest = {}, list(args)
    while (job.get("parameters") or only == "notebook_task") and rest and rest[0].startswith("--"):
        key, equals, value = rest[0][2:].partition("=")
        if not equals and len(rest) == 1:
            break
        named[key] = value if equals else rest.pop(1)
        del rest[0]
    if rest:
        raise Failure(f"received {len(rest)} unexpected positional arguments")
    return {"job_parameters" if job.get("parameters") else "notebook_params": named}
