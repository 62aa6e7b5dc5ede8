"""Checks what a config says about a bundle against the names in the bundle's own files."""

import os
import posixpath
from pathlib import Path

import msgspec

from lely.errors import LelyError
from lely.steps.bundle.run import full_key
from lely.suggest import Mistake, closest, hint
from lely.workspace.signin import normal_host
from lely_ir.bundle import BundleFacts
from lely_ir.project import Entries, Items, Text, Uploads
from lelyc.halves import Compiled, StepSource
from lelyc.halves.bundle_files import ROOT_NAMES, BundleFiles


class Names(msgspec.Struct, frozen=True):
    """None stands for names that the files do not all show."""

    resources: dict[str, None] | None = None
    variables: dict[str, bool] | None = None
    in_any_target: tuple[str, ...] = ()
    target: str | None = None

    def check_output(self, output: str) -> tuple[str, str | None] | None:
        space, _, rest = output.partition(".")
        if space == "var" and self.variables is not None and rest not in self.variables:
            return f'the bundle has no variable "{rest}"', hint(rest, self.variables, "variables")
        key = rest.rpartition(".")[0]
        if space != "resources" or self.resources is None or key in self.resources:
            return None
        if key in self.in_any_target:
            help = "add it to that target, or give this step `targets`"
            return f'the bundle has no "{key}" in its target "{self.target}"', help
        return f'the bundle has no resource "{key}"', hint(key, self.resources, "resources")


def compile_bundle(source: StepSource) -> Compiled:
    path = source.constant("path", ".")
    file = _root_file(source, path) if isinstance(path, str) else None
    if file is None:
        return Compiled(names=Names())
    if file not in source.shared:
        source.shared[file] = BundleFiles(file, source.files)
    bundle: BundleFiles = source.shared[file]
    target = source.target
    targets = bundle.targets or ["default"]
    if bundle.complete and target is not None and target not in targets:
        message = f'the bundle in "{path}" has no target "{target}"'
        source.error(source.at_target(), message, hint(target, targets, "bundle's targets"))
        target = None
    if (file, target) not in source.shared:
        source.shared[file, target] = _names(bundle, target)
    names: Names = source.shared[file, target]
    _check_variables(source, names.variables)
    facts = _facts(source, bundle, target)
    uploads = _uploads(bundle, target, Path(os.path.relpath(file.parent, source.files.root)))
    return Compiled(facts, uploads, names.check_output, names)


def compile_run(source: StepSource) -> Compiled:
    linked, resource = source.linked("bundle"), source.constant("resource")
    if linked and not isinstance(linked.names, Names):
        source.error(
            source.at("bundle"), "this is not a bundle step", "name one with `uses: bundle`"
        )
    elif linked and resource is not None and linked.names.resources is not None:
        try:
            full_key(resource, list(linked.names.resources))
        except Mistake as error:
            source.error(source.at("resource"), error.problem, error.help)
    return Compiled()


def _root_file(source: StepSource, path: str) -> Path | None:
    root = source.files.root
    if os.path.isabs(path):
        help = "a plan is applied in another checkout; write the path from the config's folder"
        source.error(source.at("path"), "`path` is absolute", help)
        return None
    found = [root / path / name for name in ROOT_NAMES if os.path.isfile(root / path / name)]
    if found:
        return found[0]
    folders = [
        f.parent.relative_to(root).as_posix()
        for p in ("", "*/", "*/*/")
        for f in root.glob(p + ROOT_NAMES[0])
    ]
    near = closest(path, folders) or next(iter(folders), None)
    help = f"did you mean `path: {near}`?" if near else "`path` is the folder that holds it"
    source.error(source.at("path"), f'there is no databricks.yml in "{path}"', help)
    return None


def _names(bundle: BundleFiles, target: str | None) -> Names:
    if not bundle.complete:
        return Names()
    if bundle.has_python(target):
        return Names(variables=bundle.variables())
    resources = dict.fromkeys(bundle.resources(target))
    return Names(resources, bundle.variables(), tuple(bundle.resources(None)), target)


def _check_variables(source: StepSource, declared: dict[str, bool] | None) -> None:
    plain = source.entries("vars")
    for option in ("vars", "secret_vars"):
        for name, value in source.entries(option).items():
            at = source.at(option, name, key=True)
            if option == "secret_vars" and name in plain:
                source.error(at, f'"{name}" is in both `vars` and `secret_vars`', "keep one")
            elif declared is None:
                continue
            elif name not in declared:
                source.error(
                    at, f'the bundle has no variable "{name}"', hint(name, declared, "variables")
                )
            elif isinstance(value, list | dict | Items | Entries) and not declared[name]:
                help = "declare it with `type: complex` in the bundle"
                source.error(at, f'the bundle\'s variable "{name}" takes no list or mapping', help)
            elif declared[name] and (
                option == "secret_vars" or isinstance(value, str) or _is_text(value)
            ):
                help = "give it a list or a mapping, in `vars`"
                source.error(at, f'the bundle\'s variable "{name}" is of type complex', help)


def _is_text(value: object) -> bool:
    # Text without a position stands for a value that is not known.
    return isinstance(value, Text) and value.at.line > 0


def _facts(source: StepSource, bundle: BundleFiles, target: str | None) -> BundleFacts:
    host = profile = None
    if target is not None and bundle.complete:
        profile = bundle.last(target, "workspace", "profile")
        try:
            host = normal_host(bundle.last(target, "workspace", "host") or "")
        except LelyError:
            host = None  # not set, or for the CLI to explain
        wanted = getattr(source.config.targets.get(target), "host", None)
        if host and wanted and host != wanted:
            source.error(
                source.at_target(),
                f'target "{target}" is for {wanted}, and the bundle\'s is for {host}',
                "one run talks to one workspace; make them agree",
            )
    scripted = bundle.has(target, "experimental", "scripts") or not bundle.complete
    wrapper = (bundle.last(target, "experimental", "python_wheel_wrapper") or "").lower() == "true"
    return BundleFacts(host, profile, scripted or bundle.has_python(target), wrapper)


def _uploads(bundle: BundleFiles, target: str | None, base: Path) -> Uploads:
    builds = bundle.build_folders(target)
    # What a build leaves behind is made again by the deploy, from files that are held.
    built = [
        f"{folder}/{name}" for folder in builds for name in ("dist/", "build/", "**/*.egg-info/")
    ]
    hooks = ("preinit", "postinit", "prebuild", "postbuild")
    rebuilt = any(bundle.has(target, "experimental", "scripts", hook) for hook in hooks)
    folders = bundle.paths(target, "sync", "paths") or ["."]
    return Uploads(
        base=base.as_posix(),
        folders=tuple(dict.fromkeys(posixpath.normpath(base / folder) for folder in folders)),
        include=(
            *bundle.paths(target, "sync", "include"),
            *(() if rebuilt else dict.fromkeys(bundle.local_libraries())),
        ),
        exclude=(*bundle.paths(target, "sync", "exclude"), *built),
    )
