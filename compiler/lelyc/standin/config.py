"""Reading databricks.yml: includes, the target, variables and interpolation."""

import glob
import json
import os
import posixpath
import re
from pathlib import Path
from typing import Any

import yaml

from lelyc.standin import auth
from lelyc.standin.console import Failure, NotSimulated, execute, say, shell
from lelyc.standin.kinds import KINDS
from lelyc.standin.tree import REFERENCE, Object, get, located, mapped, merged, substitute

# Any other key changes what the real CLI does in a way that is not simulated.
_KNOWN = {
    "": "bundle include workspace variables resources artifacts sync permissions presets run_as"
    " experimental",
    "bundle": "name uuid target environment mode git engine deployment databricks_cli_version",
    "workspace": "host profile root_path file_path artifact_path state_path resource_path",
    "resources": " ".join(KINDS),
    "sync": "include exclude",
    "presets": "name_prefix tags trigger_pause_status jobs_max_concurrent_runs"
    " pipelines_development artifacts_dynamic_version",
    "experimental": "scripts skip_name_prefix_for_schema",
}


class _Loader(yaml.CSafeLoader):
    """As in the CLI, `yes`, `12:30` and dates are text, and `010` is ten."""

    yaml_implicit_resolvers: Any = {}


for _tag, _pattern in {
    "null": "~|null|",
    "bool": "true|false|True|False|TRUE|FALSE",
    "int": r"[-+]?\d+",
    "float": r"[-+]?\d+\.\d+",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))


def load(root: Path, target: str | None) -> tuple[Object, Object]:
    """All that is known before authenticating: the merged config, and the target's own part."""
    main = next(iter(sorted(root.glob("databricks.y*ml"))), None)
    if main is None:
        raise Failure(f"databricks.yml not found in {root}")
    config = _read(root, main.name)
    run_script(root, config, "preinit")
    included: list[str] = []
    for pattern in config.get("include") or []:
        matches = sorted(glob.glob(pattern.replace("**", "*"), root_dir=root))
        if not matches and not re.search(r"[*?\[]", pattern):
            raise Failure(f"{pattern} defined in 'include' section does not match any files")
        for name in map(posixpath.normpath, matches):
            if name != main.name and name not in included:
                included.append(name)
                config = _with_file(config, _read(root, name))
    config["include"] = included
    if not get(config, "bundle.name"):
        raise Failure("unable to define default workspace root: bundle name not defined")
    config, own = _with_target(config, target or os.environ.get("DATABRICKS_BUNDLE_TARGET"))
    for section, known in _KNOWN.items():
        for key in (config.get(section) or {}) if section else config:
            if key not in known.split():
                raise NotSimulated(f'"{section}.{key}" in a bundle'.replace('".', '"'))
    groups = {kind: group for kind, group in (config.get("resources") or {}).items() if group}
    return {"workspace": {}} | {k: v for k, v in config.items() if v} | {"resources": groups}, own


def _read(root: Path, name: str) -> Object:
    folder = posixpath.dirname(name) or "."
    try:
        document = yaml.load((root / name).read_bytes(), _Loader) or {}
    except yaml.YAMLError as error:
        raise Failure(f"failed to load {root / name}: {error}") from None
    if not isinstance(document, dict):
        raise Failure(f"failed to load {root / name}: expected a map")
    return dict(mapped(document, lambda v: located(v, folder) if isinstance(v, str) else v))


def _with_file(config: Object, more: Object) -> Object:
    taken = {key for group in (config.get("resources") or {}).values() for key in group or {}}
    for group in (more.get("resources") or {}).values():
        for key in taken.intersection(group or {}):
            raise Failure(f"multiple resources or scripts have been defined with the key: {key}")
    return dict(merged(config, more))


def _with_target(config: Object, name: str | None) -> tuple[Object, Object]:
    targets = config.pop("targets", None) or {"default": {}}
    if not name:
        defaults = [key for key, one in targets.items() if len(targets) == 1 or get(one, "default")]
        if len(defaults) > 1:
            raise Failure(f"multiple targets are marked as default ({', '.join(defaults)})")
        if not defaults:
            raise Failure("please specify target")
        name = defaults[0]
    if name not in targets:
        raise Failure(f"{name}: no such target. Available targets: {', '.join(targets)}")
    target = targets[name] or {}
    target.pop("default", None)
    variables = {key: one or {} for key, one in (config.get("variables") or {}).items()}
    for key, value in (target.pop("variables", None) or {}).items():
        if key not in variables:
            raise Failure(f"variable {key} is not defined but is assigned a value")
        spelled_out = isinstance(value, dict) and value.keys() & {"default", "lookup"}
        # A complex value is replaced whole, where any other map would be merged.
        variables[key] |= value if spelled_out else {"default": value}
    moved = {key: target.pop(key) for key in ("mode", "git") if key in target}
    moved |= {"target": name, "environment": name}
    if "run_as" in target:
        config.pop("run_as", None)
    config = merged(merged(config, target), {"bundle": moved}) | {"variables": variables}
    return config, target


def resolve(root: Path, config: Object, user: str, assignments: list[str]) -> Object:
    """Fill in the identity, paths and variables, then every reference but `${resources…}`."""
    bundle, workspace = config["bundle"], config["workspace"]
    short = auth.identifier(user.partition("@")[0])
    names = {"short_name": short, "domain_friendly_name": short.replace("_", "-").lower()}
    workspace["current_user"] = auth.identity(user) | names
    base = workspace.get("root_path") or f"~/.bundle/{bundle['name']}/{bundle['target']}"
    workspace["root_path"] = base = re.sub("^~/", lambda _: f"/Workspace/Users/{user}/", base)
    for key in ("root", "file", "artifact", "resource", "state"):
        default = posixpath.join(base, key if key == "state" else f"{key}s")
        path = workspace.get(f"{key}_path") or default
        workspace[f"{key}_path"] = re.sub("^/(?!Workspace/|Volumes/)", "/Workspace/", path)
    bundle["git"] = _git_details(root) | bundle.get("git", {})
    _assign(root, config, assignments)

    def lookup(path: str, trail: tuple[str, ...] = ()) -> Any:
        if path in trail:
            raise Failure(f"cycle detected in field resolution: {' -> '.join((*trail, path))}")
        full = re.sub(r"^var\.([\w-]+)", r"variables.\1.value", path)
        if full.startswith("artifacts."):
            raise NotSimulated(f"${{{path}}}")
        if not full.startswith(("bundle.", "workspace.", "variables.")):
            return None
        if (value := get(config, full)) is None:
            if not full.startswith("bundle.git.") and full != "workspace.host":
                raise Failure(f"reference does not exist: ${{{path}}}")
            return ""
        return mapped(value, lambda leaf: substitute(leaf, lambda p: lookup(p, (*trail, path))))

    return dict(mapped(config, lambda leaf: substitute(leaf, lookup)))


def _assign(root: Path, config: Object, assignments: list[str]) -> None:
    variables = config.get("variables", {})
    flags: dict[str, str] = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise Failure(f"unexpected flag value for variable assignment: {assignment}")
        if name not in variables:
            raise Failure(f"variable {name} has not been defined")
        if name in flags:
            raise Failure(f"variable has already been assigned value: {flags[name]}")
        flags[name] = value
    # Always under the bundle root, wherever DATABRICKS_BUNDLE_TMP puts the cache.
    file = root / ".databricks/bundle" / config["bundle"]["target"] / "variable-overrides.json"
    overrides = json.loads(file.read_bytes()) if file.exists() else {}
    for name, variable in variables.items():
        is_complex = variable.get("type") == "complex"
        given = flags.get(name, os.environ.get(f"BUNDLE_VAR_{name}"))
        if given is not None and is_complex:
            raise Failure(f"setting a value this way is not supported for complex variable {name}")
        if given is None and "lookup" in variable:
            raise NotSimulated(f"the lookup of variable {name}")
        if given is None and (given := overrides.get(name)) is not None:
            if is_complex != isinstance(given, dict | list):
                raise Failure(f"variable {name} and its value in {file} differ in being complex")
        elif given is None and (given := variable.get("default")) is None:
            raise Failure(f"no value assigned to required variable {name}")
        variable["value"] = given
    for secret in (get(config, "resources.secrets") or {}).values():
        if not (reference := REFERENCE.fullmatch(str(secret.get("value")))):
            raise Failure("Secret value must be a variable reference")
        if "default" in variables.get(reference[1].removeprefix("var."), {}):
            raise Failure("Variable used for secret value must not have a default value")


def work_tree(root: Path) -> Path | None:
    return next((one for one in (root, *root.parents) if (one / ".git").exists()), None)


def _git_details(root: Path) -> Object:
    top = work_tree(root)
    details = {"bundle_root_path": root.relative_to(top or root).as_posix()}
    questions = {
        "branch": "branch --show-current",
        "commit": "rev-parse --verify --quiet HEAD",
        "origin_url": "config remote.origin.url",
    }
    for key, question in questions.items() if top else ():
        if answer := execute(["git", *question.split()], root)[1].strip():
            details[key] = answer
    return details | ({"actual_branch": details["branch"]} if "branch" in details else {})


def run_script(root: Path, config: Object, hook: str) -> None:
    if script := get(config, f"experimental.scripts.{hook}"):
        say(f"Executing '{hook}' script")
        code, output = shell(script, root)
        for line in output.splitlines():
            say(line.strip())
        if code:
            raise Failure(f"failed to execute script: exit status {code}")
