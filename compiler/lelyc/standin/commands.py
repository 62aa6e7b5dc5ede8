"""`bundle summary`, `plan`, `deploy` and `destroy`: the order of their steps is the point."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lelyc.standin import VERSION, apply, artifacts, plan, sync
from lelyc.standin.bundle import Bundle
from lelyc.standin.config import run_script
from lelyc.standin.console import Failure, NotSimulated, say, show
from lelyc.standin.kinds import KINDS, split
from lelyc.standin.resources import each
from lelyc.standin.tree import Object, get
from lelyc.standin.workspace import NOW, WORKSPACE_ID

_PLAN_FIELDS = {"plan_version", "cli_version", "lineage", "serial", "plan", "not_selected"}
_STALE = {
    "lineage": "the state may have been modified by another process",
    "serial": "the state has been modified since the plan was created. "
    "Please run 'bundle plan' again",
}


def summary(bundle: Bundle, *, force_pull: bool) -> None:
    bundle.pull_state(force=force_pull)
    config = bundle.config
    for _, _, resource in each(config):
        resource["modified_status"] = "created"
    for node, entry in bundle.state["state"].items():
        _, kind, key, *child = node.split(".")
        if child:
            continue
        group = config["resources"].setdefault(kind, {})
        resource = group.setdefault(key, {"modified_status": "deleted"})
        if resource["modified_status"] == "created":
            del resource["modified_status"]
        id = resource["id"] = entry["__id__"]
        if job := entry["state"].get("job_id"):
            resource["resolved_job_id"] = job
        page = KINDS[kind].url.format(id=id, path=id.replace(".", "/"), job_id=job)
        resource["url"] = f"{bundle.workspace.host}/{page}?w={WORKSPACE_ID}"
    for secret in config["resources"].get("secrets", {}).values():
        secret["value"] = plan.REDACTED
        for variable in config.get("variables", {}).values():
            if isinstance(variable["value"], str):
                variable["value"] = plan.REDACTED
    show(config | {"sync": config.get("sync", {}) | {"paths": ["."]}})


def show_plan(bundle: Bundle) -> None:
    bundle.pull_state()
    _build(bundle, force=False)
    entries = plan.calculate(bundle)
    if bundle.uses_terraform:
        actions = {node: {"action": entries[node]["action"]} for node in sorted(entries)}
        show({"cli_version": VERSION, "plan": actions}, sort=False)
    else:
        show(plan.document(bundle, entries), sort=False)


def _build(bundle: Bundle, *, force: bool) -> dict[str, Path]:
    """Everything that `plan` and `deploy` do, and `deploy --plan` leaves out."""
    bundle.make_cache()
    uploads = artifacts.build(bundle.root, bundle.config, bundle.cache)
    sync.pull(bundle)
    git = bundle.config["bundle"]["git"]
    if not force and git.get("actual_branch") not in (None, git.get("branch")):
        raise Failure(f"not on the right Git branch: expected {git['branch']}")
    return uploads


def deploy(
    bundle: Bundle, plan_file: str | None, *, approved: bool, force: bool, force_lock: bool
) -> None:
    bundle.pull_state()
    if bundle.uses_terraform:
        if plan_file:
            raise Failure("--plan is only supported with direct engine")
        raise NotSimulated("deploying with the terraform engine")
    saved = _read_plan(bundle, plan_file) if plan_file else None
    uploads = _build(bundle, force=force) if saved is None else {}
    bundle.make_cache()
    workspace = bundle.workspace
    run_script(bundle.root, bundle.config, "predeploy")
    with _deploy_lock(bundle, force=force_lock):
        workspace.remove(bundle.remote("artifact", ".internal"))
        workspace.mkdirs(bundle.remote("artifact", ".internal"))
        for path, file in uploads.items():
            say(f"Uploading {os.path.relpath(file, bundle.root)}...")
            workspace.upload(path, file.read_bytes())
        files = sync.push(bundle)
        entries = plan.calculate(bundle) if saved is None else saved
        apply.check(bundle, entries, approved=approved)
        try:
            apply.apply(bundle, entries)
        finally:
            if bundle.state["lineage"]:
                workspace.upload(bundle.remote("state", "resources.json"), bundle.state)
        workspace.upload(bundle.remote("state", "metadata.json"), {"version": 1})
        run_script(bundle.root, bundle.config, "postdeploy")

    actions = {node: entries[node]["action"].removesuffix("_id") for node in sorted(entries)}
    for node, action in actions.items():
        if action != "skip":
            say(f"{action.capitalize()}d {node.removeprefix('resources.')}")
    count = Counter(actions.values())
    say(files)
    say(
        f"Resources: {count['create'] + count['recreate']} created, {count['update']} changed, "
        f"{count['delete'] + count['recreate']} deleted, {count['skip']} unchanged"
    )


def _read_plan(bundle: Bundle, file: str) -> Object:
    try:
        saved = dict(json.loads(Path(file).read_bytes()))
    except OSError as error:
        raise Failure(f"reading plan file: {error}") from None
    except (ValueError, TypeError) as error:
        raise Failure(f"parsing plan JSON: {error}") from None
    entries: Object = saved.get("plan") or {}
    unknown = saved.keys() - _PLAN_FIELDS
    unknown |= {key for entry in entries.values() for key in entry} - {"id", *plan.ENTRY_FIELDS}
    if unknown:
        raise Failure(f'parsing plan JSON: json: unknown field "{min(unknown)}"')
    if (version := saved.get("plan_version", 0)) != 2:
        raise Failure(
            f"plan version mismatch: plan has version {version}, but current version is 2"
        )
    if (writer := saved.get("cli_version")) != VERSION:
        say(f"Warn: Plan was created with CLI version {writer} but current version is {VERSION}")
    # A plan made before the first deploy has no lineage, and is never found stale.
    for key in ("lineage", "serial") if saved.get("lineage") else ():
        if saved.get(key) != bundle.state[key]:
            planned, actual = json.dumps(saved.get(key, 0)), json.dumps(bundle.state[key])
            raise Failure(
                f"plan {key} {planned} does not match state {key} {actual}; {_STALE[key]}"
            )
    return entries


def destroy(bundle: Bundle, *, approved: bool, force_lock: bool) -> None:
    if not approved:
        raise Failure("this command will destroy all resources. To proceed, use --auto-approve.")
    bundle.pull_state()
    if not bundle.workspace.exists(bundle.remote("root")):
        say("No active deployment found to destroy!")
        return
    with _deploy_lock(bundle, force=force_lock):
        entries = plan.calculate(bundle, destroy=True)
        apply.check(bundle, entries, approved=True)
        nodes = [node for node in sorted(entries) if not split(node)[1]]
        if present := [node for node in nodes if not entries[node]["gone"]]:
            say("The following resources will be deleted:")
            say("".join(f"  delete {node}\n" for node in present))
        root = bundle.remote("root")
        say(f"All files and directories at the following location will be deleted: {root}\n")
        apply.apply(bundle, entries)
        bundle.workspace.remove(root)
        sync.forget(bundle)
    say(f"Destroy: {len(nodes)} deleted")


@contextmanager
def _deploy_lock(bundle: Bundle, *, force: bool) -> Iterator[None]:
    """The lock file in the workspace. Nothing waits for it, and it outlives a killed deploy."""
    if get(bundle.config, "bundle.deployment.lock.enabled") is False:
        yield
        return
    workspace, path = bundle.workspace, bundle.remote("state", "deploy.lock")
    with workspace.locked():
        if (held := workspace.read_json(path)) and not force:
            raise Failure(
                f"deploy lock acquired by {held.get('User')} at {held.get('AcquisitionTime')}. "
                "Use --force-lock to override"
            )
        mine = {
            "ID": workspace.new_uuid("lock"),
            "AcquisitionTime": NOW.replace(" ", "T") + "Z",
            "IsForced": force,
            "User": workspace.user,
        }
        workspace.upload(path, mine)
    try:
        yield
    finally:
        with workspace.locked():
            if workspace.read_json(path) == mine:
                workspace.remove(path)
