"""JSON Schemas for editors. Their keys are the lists that the readers check against."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from lely_ir.tables import Manage
from lelyc.tables import columns, project, specs
from lelyc.tables.api import site
from lelyc.tables.api.site import DEFAULTS, Options

_Schema = dict[str, Any]
_TEXT: _Schema = {"type": "string"}
_FLAG: _Schema = {"type": "boolean"}
_WHOLE: _Schema = {"type": "integer"}
_NULL: _Schema = {"type": "null"}
_TYPE: _Schema = {"$ref": "#/definitions/type"}


def schema(kind: Literal["spec", "project"] = "spec", options: Options = DEFAULTS) -> _Schema:
    """In a project, the schema of specs leaves out the keys that `manage` switches off."""
    body = (
        _project() if kind == "project" else _spec(site.read_project(options, optional=True).manage)
    )
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": f"stevin {kind}", **body}


def _object(keys: Mapping[str, _Schema], *required: str) -> _Schema:
    closed = {"type": "object", "properties": dict(keys), "additionalProperties": False}
    return closed | ({"required": list(required)} if required else {})


def _one(keys: Mapping[str, _Schema]) -> _Schema:
    return _object(keys) | {"minProperties": 1, "maxProperties": 1}


def _list(item: _Schema) -> _Schema:
    return {"type": "array", "items": item}


def _map(value: _Schema) -> _Schema:
    return {"type": "object", "additionalProperties": value}


def _any(*forms: _Schema) -> _Schema:
    return {"anyOf": list(forms)}


def _said(about: str, form: _Schema = _TEXT) -> _Schema:
    return {"description": about, **form}


def _offered(choices: Iterable[str]) -> _Schema:
    """Letter case is free and a variable may stand here, so the choices are only offered."""
    return _any({"enum": list(choices)}, _TEXT)


def _project() -> _Schema:
    mode = _said(
        "In a strict schema, a table whose spec is gone is dropped.", _offered(project.MODES)
    )
    target = {
        "vars": _said("Values for ${name} in specs.", _map(_TEXT)),
        "profile": _said("A profile in ~/.databrickscfg."),
        "warehouse_id": _said("The SQL warehouse."),
        "mode": mode,
        "default": _said("Used when no -t is given.", _FLAG),
    }
    targets = _map(_any(_object({key: target[key] for key in project.TARGET_KEYS}), _NULL))
    switches = _object(dict.fromkeys(Manage.__struct_fields__, _FLAG))
    top = {
        "version": _said("Not checked.", {}),
        "specs": _said("Spec files and folders.", _any(_list(_TEXT), _TEXT)),
        "targets": _said("The places to deploy to.", targets),
        "schemas": _said("A mode per catalog.schema.", _map(mode)),
        "history_schema": _said("The catalog.schema for the lock and the record of runs."),
        "bundle": _said("A databricks.yml that supplies targets and variables."),
        "manage": _said("What is false is left to another tool.", switches),
        "owned_elsewhere": _said("Table patterns, each with its owner.", _map(_TEXT)),
        "dbt": _said("dbt's tables are left alone.", _object({"manifest": _TEXT}, "manifest")),
        "contract_roles": _said("Who has a contract's role.", _map(_any(_TEXT, _list(_TEXT)))),
    }
    return _object({key: top[key] for key in (*project.KEYS, *project.KEYS_ABOUT_OTHERS)})


def _spec(manage: Manage) -> _Schema:
    off, known = columns.switched_off(manage), _keys()

    def having(names: Iterable[str], *required: str, **own: _Schema) -> _Schema:
        return _object({n: (known | own)[n] for n in names if n not in off}, *required)

    known["columns"] = _list(having(columns.COLUMN_KEYS, "name"))
    kinds = []
    for kind, names in specs.KEYS.items():
        grant = {"principal": _TEXT, "privileges": _list(_offered(specs.PRIVILEGES[kind]))}
        own = {
            kind: _said(f"The {kind}'s full name."),
            "grants": _said("Each principal gets exactly these.", _list(_object(grant, *grant))),
        }
        required = (kind, *specs.REQUIRED.get(kind, ()))
        kinds.append(having((kind, *names, *specs.COMMON_KEYS), *required, **own))
    nested = {
        "struct": _list(having(columns.FIELD_KEYS, "name", "type")),
        "array": _any(_TYPE, _object({"element": _TYPE, "contains_null": _FLAG}, "element")),
        "map": _object({"key": _TYPE, "value": _TYPE}, "key", "value"),
    }
    return {**_any(*kinds), "definitions": {"type": _any(_TEXT, _one(nested))}}


def _keys() -> dict[str, _Schema]:
    names, removable = _list(_TEXT), _any(_TEXT, _NULL)
    when = _offered(("always", "by_default"))
    counted = _object({"generated": when, "start": _WHOLE, "increment": _WHOLE})
    mask = _object({"function": _TEXT, "using_columns": names}, "function")
    row_filter = _object({"function": _TEXT, "columns": names}, "function", "columns")
    link = {"columns": names, "references": removable, "referenced_columns": names, "name": _TEXT}
    rules = {
        "primary_key": _any(names, _object({"columns": names, "name": _TEXT}, "columns"), _NULL),
        "check": _object({"name": _TEXT, "expression": removable}, "name", "expression"),
        "foreign_key": _object(link, "references"),
    }
    return {
        "name": _TEXT,
        "type": _TYPE,
        "returns": _TYPE,
        "nullable": _FLAG,
        "comment": _TEXT,
        "owner": _said("A user, group or service principal."),
        "renamed_from": _said("The former name. It counts only while that still exists."),
        "using": _said("SQL over the live row: a conversion, or a new column's values."),
        "tags": _said("null removes one.", _map(removable)),
        "properties": _said("null removes one.", _map(removable)),
        "mask": _said("A function. null removes the mask.", _any(_TEXT, mask, _NULL)),
        "row_filter": _said("null removes it.", _any(row_filter, _NULL)),
        "identity": _any(when, counted),
        "generated": _said("A SQL expression."),
        "default": _said("A SQL expression."),
        "constraints": _list(_one({key: rules[key] for key in columns.CONSTRAINT_KEYS})),
        "cluster_by": _said("Up to four columns, or auto.", _any(names, _offered(["auto"]))),
        "partitioned_by": _said("[] removes the partitioning.", names),
        "seed": _said("The whole content: a CSV file, or rows.", _any(_TEXT, _list(_map({})))),
        "from_contract": _said("An ODCS contract that gives the table its shape."),
        "port": _said("Which object of the contract's `schema`."),
        "query": _said("The view's SELECT."),
        "body": _said("What follows RETURN."),
        "parameters": _list(_object({"name": _TEXT, "type": _TYPE}, "name", "type")),
    }
