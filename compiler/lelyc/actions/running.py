"""What `lely` adds to `lelyc`: the executor's commands, with or without a plan, and the demo."""

from argparse import Namespace

from lely.cli import commands
from lely.engine.session import Runtime
from lely.errors import Refused
from lely.system.console import Console
from lelyc.review.view import Review


def run(args: Namespace) -> int:
    view = Review(args.format, github=args.github, ci=args.ci)

    def load(console: Console, target: str) -> Runtime:
        # Imported here: a plan file needs none of the compiler.
        from lelyc import loading

        compiler = loading.compiler_for(args.config or args.project, args.var)
        return loading.runtime(console, compiler, target, args.profile, args.jobs)

    def settle(console: Console) -> None:
        if not (args.plan.suffix or args.plan.exists()):
            raise Refused(f"there is no plan file {args.plan}; for a target, write -t {args.plan}")
        if args.var or args.only:
            raise Refused("a plan file has settled --var and --only; they go with `lely plan`")
        if args.config:
            args.project = args.config if args.config.is_dir() else args.config.parent

    if args.plan is None:
        return commands.run_unsaved(args, load, view)
    return commands.run_saved(args, view, first=settle)


def demo(args: Namespace) -> int:
    from lelyc.demo import run

    return run(args.folder)
