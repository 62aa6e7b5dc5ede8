"""A first lely.yml for a bundle that exists already."""

import json
from contextlib import suppress

from lely.errors import LelyError
from lely.workspace.signin import normal_host
from lely_ir.project import TARGET_NAME
from lelyc.halves.bundle_files import BundleFiles

SCHEMA_NAME = "lely.schema.json"
_STEPS = """
# Applied in this order. A step takes from those above it: $<steps.app.resources.jobs.KEY.id>.
steps:
  - name: app
    uses: bundle
"""


def targets_of(bundle: BundleFiles) -> list[str]:
    return [name for name in bundle.targets or ["default"] if TARGET_NAME.fullmatch(name)]


def config_for(bundle: BundleFiles) -> str:
    rows = [f"# yaml-language-server: $schema={SCHEMA_NAME}"]
    # Where a script writes part of the bundle, it may have more targets than can be seen.
    if bundle.complete and targets_of(bundle):
        rows += ["", "targets:"]
        for name in targets_of(bundle):
            body = "{}"
            with suppress(LelyError):
                host = normal_host(bundle.last(name, "workspace", "host") or "")
                body = f"{{host: {json.dumps(host)}}}"
            rows.append(f"  {name}: {body}")
    return "\n".join(rows) + "\n" + _STEPS
