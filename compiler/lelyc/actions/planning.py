"""`plan` and `show`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lely.cli import boundary, gate
from lely.cli.saving import plan_and_save
from lely.errors import Refused
from lely.render.terminal import plan_lines, result_lines
from lely.system.console import Console
from lely_ir import codec
from lely_ir.plan import Kind, Plan, Waiting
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
        compiler = loading.compiler_for(request.config, request.variables)
        runtime = loading.runtime(console, compiler, request.target, request.profile, request.jobs)
        saved = output is not None or request.format == "json"
        kind: Kind = "destroy" if request.destroy else "apply"
        made = plan_and_save(console, runtime, kind, output, key=request.sign, printed=saved)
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


def _show(console: Console, plan: Plan, format: str, *, saved: bool) -> None:
    if format == "json":
        console.data(codec.encode_plan(plan, as_json=True))
    else:
        console.show(plan_lines(plan, saved=saved))


def _has_changes(plan: Plan) -> bool:
    """A run happens on every deploy, so it is no sign that the workspace differs."""
    waits = any(isinstance(step, Waiting) and not step.every_deploy for step in plan.steps)
    return waits or any(c.action != "run" or plan.kind == "destroy" for _, c in plan.changes())
