"""`plan` and `show`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lely.cli import boundary, gate, setup
from lely.engine.planning import make_plan
from lely.errors import Refused
from lely.render.terminal import plan_lines, result_lines
from lely.system import files, signing
from lely.system.console import Console
from lely_ir import codec
from lely_ir.plan import Plan, Waiting
from lelyc import loading

#: With --detailed-exitcode. 1 and 2 keep their meaning.
EXIT_CHANGES = 3


@dataclass(frozen=True)
class Request:
    target: str
    config: Path | None
    variables: Sequence[str] | None
    profile: str | None
    jobs: int | None
    destroy: bool
    output: Path | None
    sign: Path | None
    format: str
    detailed_exitcode: bool


def plan(request: Request) -> int:
    output = request.output

    def body(console: Console) -> int:
        if request.sign and not output:
            raise Refused("--sign needs -o: it signs the saved plan")
        compiler = loading.compiler_for(request.config, request.variables)
        runtime = loading.runtime(console, compiler, request.target, request.profile, request.jobs)
        if output:
            read = (runtime.root / path for path in runtime.project.files)
            boundary.check_output(output, [*read, request.sign])
        saved = output is not None or request.format == "json"
        own = (output, output and signing.signature_of(output))
        tree = setup.work_tree(runtime.root, console, own) if saved else None
        made = make_plan(runtime, "destroy" if request.destroy else "apply", tree)
        if output:
            _save(console, made, output, request.sign)
        if str(output) not in ("-", "/dev/stdout"):
            _show(console, made, request.format, saved=saved)
        return EXIT_CHANGES if request.detailed_exitcode and _has_changes(made) else 0

    return boundary.run("plan", body, as_json=request.format == "json")


def show(path: Path, format: str) -> int:
    def body(console: Console) -> int:
        if not _is_result(path):
            _show(console, gate.read_plan(path)[0], format, saved=True)
            return 0
        try:
            result = codec.decode_result(path.read_bytes())
        except codec.FormatError as error:
            raise Refused(f"cannot use {path}: {error}") from None
        if format == "json":
            console.data(codec.encode_result(result))
        else:
            console.show(
                [*result_lines(result), *([row] for row in (result.message or "").splitlines())]
            )
        return 0

    return boundary.run("plan", body, as_json=format == "json")


def _is_result(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b'"lely-result"' in file.read(64)


def _save(console: Console, plan: Plan, path: Path, key: Path | None) -> None:
    data = codec.encode_plan(plan, as_json=path.suffix.lower() == ".json")
    # Signed first, so that a key that does not work leaves no unsigned plan behind.
    signature = key and signing.sign(data, key)
    console.write_file(path, data)
    if signature:
        files.write(signing.signature_of(path), signature)


def _show(console: Console, plan: Plan, format: str, *, saved: bool) -> None:
    if format == "json":
        console.data(codec.encode_plan(plan, as_json=True))
    else:
        console.show(plan_lines(plan, saved=saved))


def _has_changes(plan: Plan) -> bool:
    """A run happens on every deploy, so it is no sign that the workspace differs."""
    waits = any(isinstance(step, Waiting) and not step.every_deploy for step in plan.steps)
    return waits or any(c.action != "run" or plan.kind == "destroy" for _, c in plan.changes())
