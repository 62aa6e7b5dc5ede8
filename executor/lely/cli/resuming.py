"""The command that finishes a failed run."""

import shlex
from collections.abc import Sequence

from lely_ir.plan import Plan, Skipped
from lely_ir.project import OutputRef
from lely_ir.result import Result


def resume_command(
    words: Sequence[str], plan: Plan, result: Result, start: str | None
) -> str | None:
    """`words` are the run's command line, and `start` its --from."""
    skipped = {step.name for step in plan.steps if isinstance(step, Skipped)}
    failed = [name for name in result.failed if name not in skipped]
    if not failed or result.refused:
        return None
    kept = [
        word
        for before, word in zip(["", *words], words, strict=False)
        if "--from" not in (before, word.partition("=")[0])
    ]
    end = kept.index("--") if "--" in kept else len(kept)
    return shlex.join([*kept[:end], "--from", resume_at(plan, failed[0], start), *kept[end:]])


def resume_at(plan: Plan, failed: str, start: str | None = None) -> str:
    """The latest step a new run can start from, and still have everything it takes."""
    steps = plan.project.steps
    number = {step.name: n for n, step in enumerate(steps)}
    first = number[failed]
    if plan.kind == "apply":
        # A step that failed while it was passed over was not going to run.
        first = max(first, number[start or failed])
        needed: set[str] = set()
        for step in reversed(steps):
            if step.name in needed or number[step.name] >= first:
                needed |= step.needs()
                # What only a run gives went with that run, so its step has to run again.
                for _, ref in step.references():
                    if isinstance(ref, OutputRef) and ref.known == "run":
                        first = min(first, number[ref.step])
    return steps[first].name
