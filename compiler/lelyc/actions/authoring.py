"""`steps`, `schema` and `init`."""

from argparse import Namespace
from pathlib import Path

from lely.cli import boundary
from lely.errors import LelyError, Refused
from lely.system.console import STDOUT, Console
from lely_ir import codec
from lely_ir.project import YAML_NAME
from lelyc import loading
from lelyc.authoring import catalog, starter
from lelyc.authoring.schema import build
from lelyc.config import files, model
from lelyc.config.model import Config
from lelyc.diagnostics import Report
from lelyc.halves.bundle_files import BundleFiles


def steps(args: Namespace) -> int:
    def body(console: Console) -> int:
        found = catalog.plugins(_config_if_any(args.config))
        for uses, plugin in found.items():
            console.show([*catalog.describe(uses, plugin), []])
        return int(any(isinstance(plugin, LelyError) for plugin in found.values()))

    return boundary.run("check", body)


def schema(args: Namespace) -> int:
    def body(console: Console) -> int:
        data = _schema(console, _config_if_any(args.config))
        output = args.output or STDOUT
        boundary.check_output(output, ())
        console.write_file(output, data)
        return 0

    return boundary.run("check", body)


def init(args: Namespace) -> int:
    folder: Path = args.folder

    def body(console: Console) -> int:
        if not (found := starter.bundles_in(folder)):
            raise LelyError(
                f"there is no databricks.yml in {folder.resolve()} or just below it; "
                "name the bundle's folder, or make one with `databricks bundle init`"
            )
        if existing := files.config_in(folder):
            raise Refused(f"{existing} is a lely config already, and init overwrites nothing")
        report = Report()
        read = files.Files(folder, report)
        bundles = {path: BundleFiles(file, read) for path, file in found.items()}
        console.show(report.lines(), stderr=True)
        if report.errors:
            return 1
        contents = {
            YAML_NAME: starter.config_for(bundles).encode(),
            starter.SCHEMA_NAME: _schema(console, None),
        }
        for name, data in contents.items():
            try:
                with (folder / name).open("xb") as file:
                    file.write(data)
                console.show([[f"Wrote {folder / name}."]])
            except FileExistsError:
                console.show([[f"Kept {folder / name} as it was."]])
        where = "" if folder.samefile(".") else f", in {folder}"
        first = next(iter(starter.targets_of(bundles.values())), "TARGET")
        console.show([[f"Next{where}: `lelyc check`, then `lelyc plan -t {first}`."]])
        return 0

    return boundary.run("check", body)


def _schema(console: Console, config: Config | None) -> bytes:
    found = catalog.plugins(config)
    for uses, plugin in found.items():
        if isinstance(plugin, LelyError):
            console.log(f"warning: {uses} is left out of the schema: {plugin}")
    return codec.pretty(build({uses: p for uses, p in found.items() if isinstance(p, type)}))


def _config_if_any(given: Path | None) -> Config | None:
    """Its mistakes are for `check`: these commands are what one uses to mend them."""
    try:
        path = loading.config_path(given)
    except files.NoConfig:
        return None
    return model.read(path, files.Files(path.parent, Report()))
