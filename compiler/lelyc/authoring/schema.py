"""A JSON Schema of the config, for editors.

It is built from option shapes rather than by msgspec: wherever a value can stand, so can a
reference, and a scalar is read by its option's type whatever type the editor's YAML gives it.
"""

from collections.abc import Mapping
from typing import Any

from lely import declarations
from lely.shapes import ANYTHING, Shape, options_of, text_of
from lelyc.authoring.catalog import defaults

_SCALAR = ["string", "number", "boolean"]
_NULL = {"type": "null"}
_OPENS = r"(^|[^$])\$[<{]"
_NAME = r"^[^\s!-,./:-@\[-^`{-~-][^\s!-,./:-@\[-^`{-~]*$"
_TARGET = {"type": _SCALAR, "pattern": r"^[^\s!-/:-@\[-^`{-~][^\s!-,/:-@\[-^`{-~]*$"}
_AS_TEXT = {
    int: r"^[-+]?(0|[1-9][0-9_]*)$",
    float: r"^[-+]?((0|[1-9][0-9_]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?$",
    bool: "^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]|[Yy][Ee][Ss]|[Nn][Oo]|[Oo][Nn]|[Oo][Ff][Ff])$",
}
_TYPES = {int: "integer", float: "number", bool: "boolean"}


def build(plugins: Mapping[str, type[Any]]) -> dict[str, Any]:
    variables = {
        "description": "Plain values, taken with $<var.NAME>.",
        "type": ["object", "null"],
        "propertyNames": {"pattern": _NAME},
    }
    host = {
        "description": "The workspace this target must run against.",
        "type": ["string", "null"],
    }
    target = _closed({"vars": variables, "host": host})
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "lely config",
        **_closed(
            {
                "steps": {
                    "description": "The steps, in the order they are applied.",
                    "type": "array",
                    "minItems": 1,
                    "items": _step(plugins),
                },
                "vars": variables,
                "targets": {
                    "description": "If present, the only targets there are.",
                    "type": ["object", "array", "null"],
                    "additionalProperties": target,
                    "items": _TARGET,
                },
                "lock": {
                    "description": "A workspace folder for a lock that identities share.",
                    "type": ["string", "null"],
                    "pattern": "^/[^$]+$",
                },
            }
        ),
        "type": "object",
        "required": ["steps"],
        "patternProperties": {"^x-": {}},
    }


def _step(plugins: Mapping[str, type[Any]]) -> dict[str, Any]:
    named = [
        {"const": uses, "description": declarations.summary(cls)} for uses, cls in plugins.items()
    ]
    keys = {
        "name": {
            "description": "What references call it.",
            "type": [*_SCALAR, "null"],
            "pattern": _NAME,
        },
        "uses": {
            "description": "A plugin's name, package.module:Class or ./file.py:Class.",
            "anyOf": [*named, {"type": "string", "pattern": r"^.+:[\w.]+$"}],
        },
        "with": {"description": "The plugin's options.", "type": ["object", "null"]},
        "targets": {
            "description": "The targets it runs for. Without the key, all.",
            "anyOf": [_TARGET, {"type": "array", "minItems": 1, "items": _TARGET}],
        },
        "timeout": {
            "description": "Such as 90s, 10m or 1h30m.",
            "type": ["string", "null"],
            "pattern": r"^([0-9]+(\.[0-9]+)? ?[hmsHMS] ?)+$",
        },
    }
    rules = [_when({"const": uses}, _with(plugin)) for uses, plugin in plugins.items()]
    rules.append(_when({"not": {"pattern": _NAME}}, {"required": ["name"]}))
    return {**_closed(keys), "type": "object", "required": ["uses"], "allOf": rules}


def _when(uses: dict[str, Any], then: dict[str, Any]) -> dict[str, Any]:
    return {"if": {"properties": {"uses": uses}, "required": ["uses"]}, "then": then}


def _with(plugin: type[Any]) -> dict[str, Any]:
    docs, usual = declarations.option_docs(plugin.Options), defaults(plugin)
    options, described = options_of(plugin), {}
    for name, option in options.items():
        # Left empty, an option keeps its default.
        described[name] = _value(option.shape, null=not option.required)
        described[name]["description"] = docs.get(name, f"Takes {option.shape}.")
        described[name] |= {"default": usual[name]} if name in usual else {}
    required = [name for name, option in options.items() if option.required]
    if not required:
        return {"properties": {"with": _closed(described)}}
    whole = _closed(described) | {"type": "object", "required": required}
    return {"properties": {"with": whole}, "required": ["with"]}


def _value(shape: Shape, *, null: bool = False) -> dict[str, Any]:
    if shape is ANYTHING:
        return {"not": {"type": "string", "pattern": _OPENS + r"env\."}}
    forms: list[dict[str, Any]] = [_NULL] * (null or shape.null)
    if str in shape.scalars or shape.linked:
        forms.append({"type": _SCALAR})
    if shape.choices:
        forms.append(
            {
                "enum": [
                    *shape.choices,
                    *(text_of(c) for c in shape.choices if not isinstance(c, str)),
                ]
            }
        )
    for kind in shape.scalars:
        if kind is not str:
            forms += [{"type": _TYPES[kind]}, {"type": "string", "pattern": _AS_TEXT[kind]}]
    if shape.item:
        forms.append({"type": "array", "items": _value(shape.item)})
    if shape.entry:
        forms.append({"type": "object", "additionalProperties": _value(shape.entry)})
    if shape.takes_text:
        forms.append({"type": "string", "pattern": _OPENS})
    elif shape.secret:
        forms.append({"type": "string", "pattern": _OPENS + r"(env|steps)\."})
    else:
        forms.append({"type": "string", "pattern": r"^\$[<{][^>}]+[>}]$"})
    if shape.secret:
        return {"anyOf": forms}
    return {"anyOf": forms, "not": {"type": "string", "pattern": _OPENS + r"env\."}}


def _closed(keys: dict[str, Any]) -> dict[str, Any]:
    return {"type": ["object", "null"], "properties": keys, "additionalProperties": False}
