"""Fills in what the compiler could not know: a bundle's resolved values, and other steps'."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from lely.errors import LelyError, Refused
from lely.steps.tables.warehouse import Warehouse
from lely_ir.tables import Desired

#: Stands for a late value. It reads as a name wherever a spec can hold one.
PLACEHOLDER = "lely0late{}x"
_PLACEHOLDER = re.compile(PLACEHOLDER.format("[0-9]+"))
#: What a late value may hold: it is put into names and SQL that have already been checked.
_PLAIN = re.compile(r"[\w@+-]+")
_NAMES = {"name", "needs", "references", "function", "renamed_from", "history_schema"}
_NAMES |= {"made_elsewhere", "modes", "owned"}


def resolve(desired: Desired, given: Mapping[str, str], config: dict[str, Any] | None) -> Desired:
    """`given` are the step's own `vars`. `config` is from `databricks bundle validate`, if any."""
    for reference, assumed in desired.bundle.assumed.items() if desired.bundle else ():
        if (actual := _in_bundle(config, reference)) not in (None, assumed):
            raise Refused(
                f'the bundle\'s files give {reference} as "{assumed}", and the CLI as "{actual}"; '
                "set the value under the target's `vars` in stevin.yml"
            )
    if not desired.late:
        return desired
    late, desired = desired.late, replace(desired, late={})
    needed = _PLACEHOLDER.findall(msgspec.json.encode(replace(desired, made_elsewhere=())).decode())
    values = {}
    for placeholder, reference in late.items():
        name = reference.removeprefix("var.")
        value = given[name] if name in given else _in_bundle(config, reference)
        if value is not None and _PLAIN.fullmatch(value):
            values[placeholder] = value
        elif placeholder not in needed:
            values[placeholder] = placeholder
        elif value is None:
            why = "the bundle gives it no value" if config else "it needs the Databricks CLI"
            raise LelyError(f"${{{reference}}} cannot be resolved: {why}")
        else:
            raise LelyError(
                f'${{{reference}}} is "{value}". A value that is known only at plan time can be '
                "one part of a name, of letters, digits and _ - + @"
            )
    resolved = msgspec.convert(_filled(msgspec.to_builtins(desired), values, False), Desired)
    seen = set(resolved.made_elsewhere)
    for spec in resolved.objects:
        if spec.name in seen:
            raise LelyError(f"{spec.name} has two specs, or a spec and a place in the bundle")
        seen.add(spec.name)
    return resolved


def _filled(data: Any, values: dict[str, str], is_name: bool) -> Any:
    if isinstance(data, str):
        return _PLACEHOLDER.sub(lambda m: values[m[0]].lower() if is_name else values[m[0]], data)
    if isinstance(data, dict):
        return {
            _filled(key, values, is_name): _filled(value, values, key in _NAMES)
            for key, value in data.items()
        }
    if isinstance(data, list | tuple):
        return [_filled(item, values, is_name) for item in data]
    return data


def _in_bundle(config: dict[str, Any] | None, reference: str) -> str | None:
    found: Any = config
    space, *rest = reference.split(".")
    for part in ("variables", *rest, "value") if space == "var" else (space, *rest):
        found = found.get(part) if isinstance(found, dict) else None
    if isinstance(found, str):
        # The CLI leaves one resource's reference to another for the deploy to fill in.
        inner = re.compile(r"\$\{(resources\.[\w.-]+)\}")
        return inner.sub(lambda m: _in_bundle(config, m[1]) or m[0], found)
    return None if found is None else msgspec.json.encode(found).decode()


def warehouse_id(desired: Desired, env: Mapping[str, str], given: str | None = None) -> str | None:
    """None where only the bundle's lookup by name is left, or nothing."""
    found = given or desired.warehouse_id or env.get("DATABRICKS_WAREHOUSE_ID")
    return found or desired.bundle_warehouse_id


def look_up(warehouse: Warehouse, desired: Desired) -> str:
    """The id of the warehouse that the bundle names."""
    name = desired.bundle.warehouse_lookup if desired.bundle else None
    if name is None:
        raise LelyError(
            "no SQL warehouse is named; set `warehouse_id` on the target in stevin.yml, "
            "or DATABRICKS_WAREHOUSE_ID"
        )
    listed = warehouse.get("/api/2.0/sql/warehouses").get("warehouses") or ()
    ids = [str(found["id"]) for found in listed if found.get("name") == name]
    if len(ids) != 1:
        raise LelyError(f'{len(ids)} warehouses are called "{name}"; set `warehouse_id`')
    return ids[0]
