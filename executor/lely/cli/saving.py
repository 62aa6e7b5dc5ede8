"""Makes a plan and saves it, for every command that plans."""

from pathlib import Path

from lely.cli import boundary, setup
from lely.engine.planning import make_plan
from lely.engine.session import Runtime
from lely.errors import Refused
from lely.system import files, signing
from lely.system.console import Console
from lely_ir import codec
from lely_ir.plan import Kind, Plan


def plan_and_save(
    console: Console,
    runtime: Runtime,
    kind: Kind,
    output: Path | None,
    *,
    key: Path | None = None,
    printed: bool = False,
) -> Plan:
    """`key` signs the file. A plan `printed` as JSON can be run too, so it records the checkout."""
    if key and not output:
        raise Refused("--sign needs -o: it signs the saved plan")
    if output is None:
        return make_plan(
            runtime, kind, setup.work_tree(runtime.root, console, ()) if printed else None
        )
    boundary.check_output(output, [*(runtime.root / path for path in runtime.project.files), key])
    beside = signing.signature_of(output)
    plan = make_plan(runtime, kind, setup.work_tree(runtime.root, console, (output, beside)))
    data = codec.encode_plan(plan, as_json=output.suffix.lower() == ".json")
    # Signed first, so that a key that does not work leaves no unsigned plan behind.
    signature = signing.sign(data, key) if key else None
    console.write_file(output, data)
    if signature:
        files.write(beside, signature)
    return plan
