"""Carrying out a plan's entries, and recording them in the state."""

from typing import Any

from lelyc.standin import plan, service
from lelyc.standin.bundle import Bundle
from lelyc.standin.console import Failure, say
from lelyc.standin.kinds import KINDS, split
from lelyc.standin.tree import Object, get


def check(bundle: Bundle, entries: Object, *, approved: bool) -> None:
    """Refuse to destroy what the config protects, or to lose data unasked."""
    doomed = [
        node
        for node, entry in sorted(entries.items())
        if entry["action"] in ("delete", "recreate") and not entry.get("gone")
    ]
    for node in doomed:
        if get(bundle.config, f"{node}.lifecycle.prevent_destroy"):
            raise Failure(f"{node} has lifecycle.prevent_destroy set, but the plan destroys it")
    costly = [node for node in doomed if KINDS[split(node)[0]].holds_data and not split(node)[1]]
    if costly and not approved:
        for node in costly:
            say(f"  {entries[node]['action']} {node}")
        raise Failure(
            "the deployment requires destructive actions, but the current console does not support "
            "prompting. Use --auto-approve."
        )


def apply(bundle: Bundle, entries: Object) -> None:
    """A failure stops only what depends on it: the rest is deployed and stays in the state."""
    state = dict(bundle.state["state"])
    serial = bundle.state["serial"] + 1
    graph = plan.prerequisites(entries)
    failed: set[str] = set()
    errors = []
    for node in plan.ordered(entries):
        entry, before = entries[node], dict(state)
        try:
            if blocker := next((need for need in graph[node] if need in failed), None):
                raise Failure(f"dependency failed: {blocker}")
            if entry["action"] != "skip":
                _one(bundle, state, node, entry)
        except Failure as error:
            failed.add(node)
            if entry["action"] != "skip":
                errors.append(f"cannot {entry['action']} {node}: {error}")
        # Writing an entry counts even when it equals the last one, as after repairing drift.
        if state.get(node) is not before.get(node):
            bundle.save_state(state, serial)
    if errors:
        raise Failure("\n\nError: ".join(errors))


def _one(bundle: Bundle, state: Object, node: str, entry: Object) -> None:
    def lookup(reference: str) -> Any:
        other, field = plan.target(reference)
        id = get(state, (other, "__id__"))
        record = plan.read(bundle, other, id) or {"outputs": {}, "settings": {}}
        value = id if field == "id" else get(record["outputs"] | record["settings"], field)
        if value is None:
            raise Failure(f'cannot resolve "${{{reference}}}"')
        return value

    workspace, action, (kind, child) = bundle.workspace, entry["action"], split(node)
    id = get(state, (node, "__id__"))
    if action != "delete":
        plan.fill(entry["new_state"], lookup)
    if id is None and action not in ("create", "delete"):
        raise Failure("it is missing in the state")
    if action in ("delete", "recreate") and id is not None:
        # Permissions and grants that leave the config stay in force.
        if not child:
            service.delete(workspace, kind, id)
        del state[node]
    if action == "delete":
        return

    value = entry["new_state"]["value"]
    if child:
        on = value["object_id" if child == "permissions" else "full_name"]
        service.store(workspace, f"{kind}.{child}", on, {"settings": value, "outputs": {}})
        # An update keeps the old id even when the parent got a new one, so later plans go on
        # reading the old parent's list, and never come out empty.
        id = on if action == "create" else id
        if "__embed__" not in value:
            state.pop(node, None)
            return
    elif action in ("create", "recreate"):
        id = service.create(workspace, kind, value)
    elif kind != "job_runs":
        id = service.update(workspace, kind, id, value)
    kept = value | {"value": ""} if (kind, child) == ("secrets", "") else dict(value)
    kept.pop("result_state", None)
    state[node] = {"__id__": id, "state": kept, "depends_on": entry.get("depends_on") or []}

    if kind == "job_runs" and action != "update":
        run = get(plan.read(bundle, node, id), "outputs")
        prefix = f"Output from {node.removeprefix('resources.')}: id={id}:"
        say(f"{prefix} Run URL: {run['run_page_url']}")
        if (result := run["state"]["result_state"]) != "SUCCESS":
            raise Failure(f"waiting after creating id={id}: run did not succeed: {result}")
        say(f"{prefix} SUCCESS")
