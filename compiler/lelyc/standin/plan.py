"""The plan: one entry per resource, and one for its permissions or grants."""

import os
from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from lelyc.standin import VERSION, service
from lelyc.standin.bundle import Bundle
from lelyc.standin.changes import compare
from lelyc.standin.console import Failure, NotSimulated
from lelyc.standin.kinds import KINDS, placeholder, split, typed
from lelyc.standin.resources import each
from lelyc.standin.tree import REFERENCE, Object, get, leaves, mapped, parse, put, spell, substitute

REDACTED = "[redacted]"
_BY_WEIGHT = ("skip", "update", "update_id", "recreate")
ENTRY_FIELDS = ("depends_on", "action", "gone", "new_state", "remote_state", "changes")


def calculate(bundle: Bundle, *, destroy: bool = False) -> Object:
    """The entries, by node. Secrets are in the clear until `document` masks them."""
    entries = {} if destroy else dict(_wanted(bundle))
    deployed = bundle.state["state"]
    for node in deployed.keys() - entries.keys():
        entries[node] = {"action": "delete", "depends_on": deployed[node].get("depends_on")}

    def lookup(reference: str) -> Any:
        node, field = target(reference)
        entry, (kind, _) = entries[node], split(node)
        if field == "id":
            return deployed[node]["__id__"] if entry["action"] in ("skip", "update") else None
        if field in entry["new_state"]["vars"]:
            return None
        if (value := get(entry["new_state"]["value"], field)) is not None:
            return value
        if parse(field)[0] not in (*service.outputs(kind, "0", "", ""), *KINDS[kind].filled_in):
            raise NotSimulated(f"${{{reference}}}")
        return get(entry.get("remote_state"), field) if entry["action"] == "skip" else None

    with bundle.workspace.locked():
        for node in ordered(entries):
            entry, (kind, child) = entries[node], split(node)
            if entry["action"] != "delete":
                fill(entry["new_state"], lookup)
            if node not in deployed:
                continue
            record = read(bundle, node, deployed[node]["__id__"])
            if record:
                entry["remote_state"] = _answer(kind, child, record)
            if entry["action"] == "delete":
                entry["gone"] = not record
                continue
            old, new = deployed[node]["state"], entry["new_state"]["value"]
            entry["changes"] = compare(kind, child, old, new, get(record, "settings"))
            if record:
                actions = [change["action"] for change in entry["changes"].values()]
                entry["action"] = max(["skip", *actions], key=_BY_WEIGHT.index)
    return entries


def _wanted(bundle: Bundle) -> Iterator[tuple[str, Object]]:
    for kind, key, resource in each(bundle.config):
        node, value = f"resources.{kind}.{key}", mapped(resource)
        lifecycle = value.pop("lifecycle", {})
        value.pop("volume_path", None)
        if permissions := value.pop("permissions", None):
            id = "endpoint_id" if kind == "model_serving_endpoints" else "id"
            acl = {"object_id": f"/{KINDS[kind].acl}/${{{node}.{id}}}", "__embed__": permissions}
            yield f"{node}.permissions", _entry(acl, "object_id")
        grants = value.pop("grants", None)
        if grants or (grants is not None and f"{node}.grants" in bundle.state["state"]):
            on = {"securable_type": KINDS[kind].securable, "full_name": f"${{{node}.id}}"}
            grants = [one | {"privileges": sorted(one.get("privileges", []))} for one in grants]
            yield (
                f"{node}.grants",
                _entry(on | ({"__embed__": grants} if grants else {}), "full_name"),
            )
        if kind == "job_runs":
            value["result_state"] = "SUCCESS"
            if any(trigger.get("on_bundle_deploy") for trigger in lifecycle.get("triggers", [])):
                nonce = "-".join(os.urandom(size).hex() for size in (4, 2, 2, 2, 6))
                value["lifecycle"] = {"triggers": {"on_bundle_deploy": nonce}}
        yield node, _entry(value)


def _entry(value: Object, blank: str = "") -> Object:
    waiting = {}
    for steps, leaf in leaves(value):
        if isinstance(leaf, str) and REFERENCE.search(leaf):
            waiting[spell(steps)] = leaf
            put(value, steps, "" if steps == (blank,) else placeholder(steps, leaf))
    references = {name for text in waiting.values() for name in REFERENCE.findall(text)}
    needs = [{"node": target(name)[0], "label": f"${{{name}}}"} for name in sorted(references)]
    return {"depends_on": needs, "action": "create", "new_state": {"value": value, "vars": waiting}}


def target(reference: str) -> tuple[str, str]:
    """The node that a reference points at, and the field within it."""
    parts = reference.split(".", 3)
    return ".".join(parts[:3]), "".join(parts[3:])


def fill(new_state: Object, lookup: Callable[[str], Any]) -> None:
    """Resolve what `lookup` knows of the references that the desired state still waits for."""
    waiting = new_state.get("vars", {})
    for path, text in list(waiting.items()):
        steps, value = parse(path), substitute(text, lookup)
        if not isinstance(value, str) or not REFERENCE.search(value):
            put(new_state["value"], steps, typed(steps, value))
            del waiting[path]
        elif value != text:
            put(new_state["value"], steps, value)
            waiting[path] = value


def prerequisites(entries: Object) -> dict[str, list[str]]:
    """What must be done before each node. Deletes go the other way: dependants first."""
    graph: dict[str, list[str]] = {node: [] for node in sorted(entries)}
    for node in graph:
        for need in entries[node].get("depends_on") or []:
            if entries[node]["action"] == "delete":
                graph.get(need["node"], []).append(node)
            elif need["node"] in graph and entries[need["node"]]["action"] != "delete":
                graph[node].append(need["node"])
            else:
                raise Failure(
                    f'invalid dependency "{need["label"]}", no such node "{need["node"]}"'
                )
    return graph


def ordered(entries: Object) -> list[str]:
    try:
        return list(TopologicalSorter(prerequisites(entries)).static_order())
    except CycleError as error:
        raise Failure(f"cycle detected: {' -> '.join(error.args[1])}") from None


def read(bundle: Bundle, node: str, id: str) -> Object | None:
    kind, child = split(node)
    return service.read(bundle.workspace, f"{kind}.{child}" if child else kind, id)


def _answer(kind: str, child: str, record: Object) -> Object:
    answer: Object = record["outputs"] | record["settings"]
    if kind == "secrets" and not child:
        answer |= {"value": REDACTED, "effective_value": REDACTED}
    return answer


def document(bundle: Bundle, entries: Object) -> Object:
    """The plan as `bundle plan -o json` prints it."""
    shown = {}
    for node, entry in sorted(mapped(entries).items()):
        if entry["action"] == "skip":
            del entry["new_state"]
        if split(node) == ("secrets", ""):
            _mask(bundle, node, entry)
        if "new_state" in entry and not entry["new_state"]["vars"]:
            del entry["new_state"]["vars"]
        shown[node] = {field: entry[field] for field in ENTRY_FIELDS if entry.get(field)}
    state = {key: bundle.state[key] for key in ("lineage", "serial") if bundle.state[key]}
    return {"plan_version": 2, "cli_version": VERSION, **state, "plan": shown}


def _mask(bundle: Bundle, node: str, entry: Object) -> None:
    change = get(entry, "changes.value") or {}
    change |= {side: REDACTED for side in ("new", "remote") if change.get(side)}
    if "new_state" in entry:
        # The CLI masks the value first and resolves references afterwards, from the unmasked
        # copy. So a secret that refers to anything already known, such as its schema, is exposed.
        written = _entry(mapped(get(bundle.config, node)))["new_state"]["vars"]
        own = {path: text for path, text in written.items() if not path.startswith("grants")}
        if own == entry["new_state"]["vars"]:
            entry["new_state"]["value"]["value"] = REDACTED
