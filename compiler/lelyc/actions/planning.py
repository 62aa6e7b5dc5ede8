"""`plan`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from lely.cli import boundary
from lely.cli.saving import plan_and_save
from lely.engine.session import Runtime
from lely.system import files, signing
from lely.system.console import Console
from lely_ir import codec
from lely_ir.plan import Kind, Plan, Removed, Waiting
from lelyc import loading
from lelyc.config.model import Config
from lelyc.review import detected
from lelyc.review.view import Review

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
    since: str | None = None
    github: bool = False
    ci: bool = False

    @property
    def kind(self) -> Kind:
        return "destroy" if self.destroy else "apply"

    @property
    def saved(self) -> bool:
        return self.output is not None or self.format == "json"

    @property
    def piped(self) -> bool:
        return str(self.output) in ("-", "/dev/stdout")


def plan(request: Request) -> int:
    review = Review(request.format, github=request.github, ci=request.ci, forks="skip")

    def body(console: Console) -> int:
        review.expect(request.kind, request.target, request.config)
        compiler = loading.compiler_for(request.config, request.variables)
        try:
            runtime = loading.runtime(
                console, compiler, request.target, request.profile, request.jobs
            )
        finally:
            review.annotate(compiler.report)
        made = _make(console, runtime, request, _removed(console, compiler.config, request))
        if not request.piped:
            review.show_plan(console, made, saved=request.saved)
        review.publish_plan(console, made, saved=request.saved)
        return EXIT_CHANGES if request.detailed_exitcode and _has_changes(made) else 0

    return boundary.run("plan", body, as_json=request.format == "json", view=review)


def _removed(console: Console, config: Config, request: Request) -> tuple[Removed, ...]:
    if request.since is None and not detected():
        return ()
    from lelyc.review import removed

    return removed.find(console, config, request.target, request.since)


def _make(
    console: Console, runtime: Runtime, request: Request, removed: tuple[Removed, ...]
) -> Plan:
    kind, output, key = request.kind, request.output, request.sign
    if not removed:
        return plan_and_save(console, runtime, kind, output, key=key, printed=request.saved)
    # The removed steps are part of the plan, so the file and its signature are written again.
    first, first_key = (None, None) if request.piped else (output, key)
    made = plan_and_save(console, runtime, kind, first, key=first_key, printed=request.saved)
    made = replace(made, removed=removed)
    if output:
        data = codec.encode_plan(made, as_json=output.suffix.lower() == ".json")
        console.write_file(output, data)
        if key:
            files.write(signing.signature_of(output), signing.sign(data, key))
    return made


def _has_changes(plan: Plan) -> bool:
    """A run happens on every deploy, so it is no sign that the workspace differs."""
    waits = any(isinstance(step, Waiting) and not step.every_deploy for step in plan.steps)
    return waits or any(c.action != "run" or plan.kind == "destroy" for _, c in plan.changes())
