"""`check` and `compile`."""

from argparse import Namespace

from lely.cli import boundary
from lely.errors import Refused
from lely.system.console import Console
from lely_ir import codec
from lelyc import loading
from lelyc.review.view import Review
from lelyc.wiring_view import wiring_data, wiring_lines


def check(args: Namespace) -> int:
    review = Review(args.format, github=args.github, ci=args.ci, forks="skip")

    def body(console: Console) -> int:
        compiler = loading.compiler_for(args.config, args.var)
        steps, report = compiler.check(args.target), compiler.report
        review.annotate(report)
        if not (steps or report.errors):
            raise Refused(f'no step runs for target "{args.target}"')
        if args.format == "json":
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

    return boundary.run("check", body, as_json=args.format == "json", view=review)


def print_compiled(args: Namespace) -> int:
    # Imported here: it loads the engine, which a check does not need.
    from lely.cli.setup import guard_secrets

    def body(console: Console) -> int:
        project = loading.compiled(
            console, loading.compiler_for(args.config, args.var), args.target
        )
        guard_secrets(project)
        console.data(codec.encode_project(project))
        return 0

    return boundary.run("check", body)
