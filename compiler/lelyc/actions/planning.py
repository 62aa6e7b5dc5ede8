"""`plan`."""

from argparse import Namespace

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


def plan(args: Namespace) -> int:
    review = Review(args.format, github=args.github, ci=args.ci, forks="skip")
    kind: Kind = "destroy" if args.destroy else "apply"
    saved = args.output is not None or args.format == "json"

    def body(console: Console) -> int:
        review.expect(kind, args.target, args.config)
        compiler = loading.compiler_for(args.config, args.var)
        try:
            runtime = loading.runtime(console, compiler, args.target, args.profile, args.jobs)
        finally:
            review.annotate(compiler.report)
        removed = _removed(console, compiler.config, args)
        if not any(step.in_target for step in runtime.project.steps):
            # There will be no plan to say it in.
            console.show([[line] for line in words.removals(runtime.project, removed)], stderr=True)
        made = plan_and_save(
            console,
            runtime,
            kind,
            args.output,
            key=args.sign,
            printed=saved,
            only=args.only,
            removed=removed,
        )
        if not is_stdout(args.output):
            review.show_plan(console, made, saved=saved)
        review.publish_plan(console, made, saved=saved)
        return EXIT_CHANGES if args.detailed_exitcode and _has_changes(made) else 0

    return boundary.run("plan", body, as_json=args.format == "json", view=review)


def _removed(console: Console, config: Config, args: Namespace) -> tuple[Removed, ...]:
    if args.since is None and not detected():
        return ()
    from lelyc.review import removed

    return removed.find(console, config, args.target, args.since)


def _has_changes(plan: Plan) -> bool:
    """A run happens on every deploy, so it is no sign that the workspace differs."""
    waits = any(isinstance(step, Waiting) and not step.every_deploy for step in plan.steps)
    return waits or any(plan.kind == "destroy" or _differs(c) for _, c in plan.changes())


def _differs(change: Change) -> bool:
    # A read-only identity is always told that it would become the owner.
    ownership = change.fields and all(f.by_identity and not f.drift for f in change.fields)
    return change.action != "run" and not ownership
