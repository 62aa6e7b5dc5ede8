"""Makes a plan and saves it, for every command that plans."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from lely.cli import boundary, setup
from lely.engine.planning import make_plan
from lely.engine.session import Runtime
from lely.errors import Refused
from lely.system import files, signing
from lely.system.console import Console, is_stdout
from lely_ir import codec
from lely_ir.plan import Kind, Plan, Removed


def plan_and_save(
    console: Console,
    runtime: Runtime,
    kind: Kind,
    output: Path | None,
    *,
    key: Path | None = None,
    printed: bool = False,
    only: Sequence[str] = (),
    removed: tuple[Removed, ...] = (),
) -> Plan:
    """`key` signs the file. A plan `printed` as JSON can be run too, so it records the checkout."""
    if key and not output:
        raise Refused("--sign needs -o: it signs the saved plan")
    own = (output, signing.signature_of(output)) if output else ()
    if output:
        read = (runtime.root / path for path in runtime.project.files)
        boundary.check_output(output, [*read, key])
    tree = setup.work_tree(runtime.root, console, own) if output or printed else None
    plan = replace(make_plan(runtime, kind, tree, only), removed=removed)
    if output:
        data = codec.encode_plan(
            plan, as_json=output.suffix.lower() == ".json" or is_stdout(output)
        )
        # Signed first, so that a key that does not work leaves no unsigned plan behind.
        signature = signing.sign(data, key) if key else None
        console.write_file(output, data)
        if signature:
            files.write(signing.signature_of(output), signature)
    return plan
