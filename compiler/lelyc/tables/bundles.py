"""What a bundle's own files say of its targets, variables and Unity Catalog resources."""

from collections.abc import Mapping
from pathlib import Path

from lely_grammar.nodes import Node, Scalar
from lelyc.config.files import Files
from lelyc.halves.bundle_files import BundleFiles, child, entries, texts
from lelyc.tables.variables import REFERENCE

#: The fields that make up each kind's full name.
_NAME_FIELDS = {
    "catalogs": ("name",),
    "schemas": ("catalog_name", "name"),
    "volumes": ("catalog_name", "schema_name", "name"),
}
_MOST_NESTED = 12


def default_target(bundle: BundleFiles) -> str | None:
    marked = (
        name
        for name in bundle.targets
        if any(texts(d.root, "targets", name, "default") == ["true"] for d in bundle.documents)
    )
    return next(marked, None)


class BundleTarget:
    """A value is None where only the CLI can tell. `given` are a bundle step's `vars`."""

    def __init__(
        self,
        bundle: BundleFiles,
        file: Path,
        target: str,
        files: Files,
        given: Mapping[str, str | None],
        env: Mapping[str, str],
    ) -> None:
        self._bundle, self._target = bundle, target
        self._variables: dict[str, str | None] = dict.fromkeys(bundle.variables())
        self._lookups: dict[str, str] = {}
        for node, _ in bundle.sections(target):
            for name, variable in entries(node, "variables").items():
                self._set(name, variable)
        overrides = file.parent / ".databricks" / "bundle" / target / "variable-overrides.json"
        if overrides.is_file():
            root = files.parse(files.source(overrides, hold=False), strict=False)
            for name, value in entries(root).items():
                self._set(name, value)
        for name in self._variables:
            if name in given or f"BUNDLE_VAR_{name}" in env:
                self._variables[name] = given[name] if name in given else env[f"BUNDLE_VAR_{name}"]
                self._lookups.pop(name, None)
        self._renames = bundle.last(target, "mode") == "development" or bundle.has(
            target, "presets", "name_prefix"
        )
        self._resources = bundle.resources(target)

    def _set(self, name: str, node: Node) -> None:
        value = node if isinstance(node, Scalar) else child(node, "default")
        if child(node, "lookup"):
            self._variables[name] = None
            self._lookups[name] = "".join(texts(node, "lookup", "warehouse"))
        elif value is not None:
            self._variables[name] = value.text if isinstance(value, Scalar) else None
            self._lookups.pop(name, None)

    def names(self) -> list[str]:
        named = (key for key in self._resources if key.partition(".")[0] in _NAME_FIELDS)
        return [*self._variables, *(f"resources.{key}.name" for key in named)]

    def value(self, reference: str, depth: int = 0) -> str | None:
        """Raises KeyError for a reference that the bundle does not have."""
        match reference.split("."):
            case ["var", name]:
                text = self._variables[name]
            case ["bundle", "target" | "environment"]:
                return self._target
            case ["bundle", "name"]:
                text = self._bundle.last(self._target, "bundle", "name")
            case ["resources", kind, key, field] if field in _NAME_FIELDS.get(kind, ()):
                if self._bundle.has_python(self._target):
                    return None
                if f"{kind}.{key}" not in self._resources:
                    raise KeyError(reference)
                if self._renames and field != "catalog_name":
                    return None
                text = self._bundle.last(self._target, "resources", kind, key, field)
            case _:
                raise KeyError(reference)
        return self._expanded(text, depth)

    def _expanded(self, text: str | None, depth: int = 0) -> str | None:
        if text is None or depth > _MOST_NESTED:
            return None
        try:
            values = {name: self.value(name, depth + 1) for name in REFERENCE.findall(text)}
        except KeyError:
            return None
        if None in values.values():
            return None
        return REFERENCE.sub(lambda match: values[match[1]] or "", text)

    def workspace(self, key: str) -> str | None:
        return self._expanded(self._bundle.last(self._target, "workspace", key))

    def warehouse_lookup(self) -> str | None:
        return self._expanded(self._lookups.get("warehouse_id") or None)

    def declared(self) -> list[list[str]]:
        """Per catalog, schema and volume, the references that give the parts of its name."""
        return [
            [f"resources.{key}.{field}" for field in _NAME_FIELDS[kind]]
            for key in self._resources
            if (kind := key.partition(".")[0]) in _NAME_FIELDS
        ]
