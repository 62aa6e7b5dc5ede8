"""The `bundle.run` step."""

import re
import shlex
from dataclasses import dataclass

from lely.errors import LelyError
from lely.model import Change, FieldChange, Linked, Outputs, StepPlan
from lely.step import Context
from lely.steps.bundle.calls import Calls
from lely.steps.bundle.options import BundleOptions
from lely.suggest import Mistake, hint

RUNNABLE = ("jobs", "pipelines", "apps")
_ENDED = re.compile(r'" (?:TERMINATED|INTERNAL_ERROR) ([A-Z_]+)\b')


class BundleRun:
    """Runs a job, pipeline or app of a bundle step."""

    @dataclass(frozen=True, slots=True)
    class Options:
        #: The bundle step it belongs to.
        bundle: Linked
        #: What to run, such as jobs.backfill.
        resource: str
        #: Passed on to the job.
        args: tuple[str, ...] = ()

    requires = ("databricks",)
    plans_concurrently = True
    nothing_to_list = "a run has nothing to list"
    nothing_to_destroy = "a run leaves nothing to destroy"

    def plan(self, ctx: Context[Options]) -> StepPlan:
        key, args = _key(ctx.options), ctx.options.args
        summary = f"runs {key}" + (f" with {shlex.join(args)}" if args else "")
        # With --from, the bundle step is not held to the plan, so this says whose job it is.
        where = FieldChange(
            "state_path", new=ctx.options.bundle.outputs.get("workspace.state_path")
        )
        return StepPlan((Change(key, "run", summary, fields=(where,)),))

    def apply(self, ctx: Context[Options], plan: StepPlan) -> Outputs:
        bundle, args = ctx.options.bundle, ctx.options.args
        key = _key(ctx.options)
        calls = Calls(ctx, bundle.options, bundle.compiled)
        with calls.open():
            argv = [key, "--", *args] if args else [key]
            done = calls.run("run", argv, calls.new_cache(), log=ctx.log)
        # The CLI exits with 0 on results it has no rule for, such as UPSTREAM_FAILED.
        for result in _ENDED.findall(done.stderr)[-1:]:
            if not result.startswith("SUCCESS"):
                raise LelyError(f"{key} ended as {result}")
        return {}


def full_key(resource: str, keys: list[str]) -> str:
    """`resource` with its type. A bare name could otherwise run a script of that name."""
    runnable = [key for key in keys if key.partition(".")[0] in RUNNABLE]
    fitting = [key for key in runnable if resource in (key, key.partition(".")[2])]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise Mistake(f'"{resource}" could be {" or ".join(fitting)}', "write which")
    raise Mistake(
        f'the bundle has no job, pipeline or app "{resource}"',
        hint(resource, runnable, "resources that can run"),
    )


def _key(options: BundleRun.Options) -> str:
    bundle = options.bundle
    if not isinstance(bundle.options, BundleOptions):
        raise LelyError(f'"{bundle.name}" is not a bundle step')
    ids = (
        n
        for n in (*bundle.outputs, *bundle.later)
        if n.startswith("resources.") and n.endswith(".id")
    )
    return full_key(
        options.resource, [n.removeprefix("resources.").removesuffix(".id") for n in ids]
    )
