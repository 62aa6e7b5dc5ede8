"""`plan`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lely.cli import boundary
from lely.cli.saving import plan_and_save
from lely.render import words
from lely.system.console import Console, is_stdout
from lely_ir.plan import Change, Kind, Plan, Removed, Waiting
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
    only: Sequence[str] = ()

    @property
    def kind(self) -> Kind:
        return "destroy" if self.destroy else "apply"

    @property
    def saved(self) -> bool:
        return self.output is not None or self.format == "json"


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
        removed = _removed(console, compiler.config, request)
        if not any(step.in_target for step in runtime.project.steps):
            # There will be no plan to say it in.
            console.show([[line] for line in words.removals(runtime.project, removed)], stderr=True)
        made = plan_and_save(
            console,
            runtime,
            request.kind,
            request.output,
            key=request.sign,
            printed=request.saved,
            only=request.only,
            removed=removed,
        )
        if not is_stdout(request.output):
            review.show_plan(console, made, saved=request.saved)
        review.publish_plan(console, made, saved=request.saved)
        return EXIT_CHANGES if request.detailed_exitcode and _has_changes(made) else 0

    return boundary.run("plan", body, as_json=request.format == "json", view=review)


def _removed(console: Console, config: Config, request: Request) -> tuple[Removed, ...]:
    if request.since is None and not detected():
        return ()
    from lelyc.review import removed

    return removed.find(console, config, request.target, request.since)


def _has_changes(plan: Plan) -> bool:
    """A run happens on every deploy, so it is no sign that the workspace differs."""
    waits = any(isinstance(step, Waiting) and not step.every_deploy for step in plan.steps)
    return waits or any(plan.kind == "destroy" or _differs(c) for _, c in plan.changes())


def _differs(change: Change) -> bool:
    # A read-only identity is always told that it would become the owner.
    ownership = change.fields and all(f.by_identity and not f.drift for f in change.fields)
    return change.action != "run" and not ownership
