"""`check` and `compile`."""

from collections.abc import Sequence
from pathlib import Path

from lely.cli import boundary
from lely.cli.flags import check_target
from lely.errors import Refused
from lely.system.console import Console
from lely_ir import codec
from lelyc import loading
from lelyc.review.view import Review
from lelyc.wiring_view import wiring_data, wiring_lines


def check(
    target: str | None,
    config: Path | None,
    variables: Sequence[str] | None,
    format: str,
    *,
    github: bool = False,
    ci: bool = False,
) -> int:
    review = Review(format, github=github, ci=ci, forks="skip")

    def body(console: Console) -> int:
        check_target(target)
        compiler = loading.compiler_for(config, variables)
        steps, report = compiler.check(target), compiler.report
        review.annotate(report)
        if not (steps or report.errors):
            raise Refused(f'no step runs for target "{target}"')
        if format == "json":
            wiring = [] if report.errors else wiring_data(steps)
            found = {"ok": not report.errors, "diagnostics": report.diagnostics, "steps": wiring}
            console.data(codec.pretty({"format": "lely-check", "version": codec.VERSION, **found}))
            return int(bool(report.errors))
        console.show(report.lines(), stderr=True)
        if report.errors:
            return 1
        only = {step.name: list(step.targets) for step in compiler.config.steps if step.targets}
        console.show(wiring_lines(steps, only, compiler.config.source.name))
        return 0

    return boundary.run("check", body, as_json=format == "json", view=review)


def print_compiled(target: str, config: Path | None, variables: Sequence[str] | None) -> int:
    # Imported here: it loads the engine, which a check does not need.
    from lely.cli.setup import guard_secrets

    def body(console: Console) -> int:
        project = loading.compiled(console, loading.compiler_for(config, variables), target)
        guard_secrets(project)
        console.data(codec.encode_project(project))
        return 0

    return boundary.run("check", body)
