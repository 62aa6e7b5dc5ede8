"""The `mlflow.lookup` step."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lely.errors import LelyError
from lely.model import Change, Known, Linked, Output, Outputs, StepPlan
from lely.step import Context
from lely.steps.mlflow import names
from lely.steps.mlflow.models import READY, Missing, Model
from lely.suggest import hint

ONE_WAY = "give exactly one of `alias`, `tag` and `latest: true`"


class Lookup:
    """Finds a model version by alias, by tag or as the latest."""

    @dataclass(frozen=True, slots=True)
    class Options:
        #: The model, as catalog.schema.model.
        model: str
        #: The version this alias points to.
        alias: str | None = None
        #: The newest ready version that has all these tags.
        tag: Mapping[str, str] = field(default_factory=dict)
        #: The newest ready version.
        latest: bool = False
        #: A step above will make it: wait while it is not there, rather than fail.
        wait: bool = False
        #: A step above that registers a version on every deploy. The look-up follows its run.
        after: Linked | None = None

    requires = ("databricks.sdk",)
    plans_concurrently = True
    nothing_to_list = "a look-up has nothing to list"
    nothing_to_destroy = "a look-up leaves nothing to destroy"

    @staticmethod
    def outputs(written: Mapping[str, Any]) -> tuple[Output, ...]:
        known: Known = (
            "run" if written.get("after") else "exists" if written.get("wait") else "plan"
        )
        return (Output("version", known, "The version's number."),)

    def plan(self, ctx: Context[Options]) -> StepPlan:
        options = ctx.options
        if (options.alias is not None) + bool(options.tag) + options.latest != 1:
            raise LelyError(ONE_WAY)
        aliases = () if options.alias is None else (options.alias,)
        names.check(names.model_problem(options.model), aliases)
        if options.after and ctx.purpose == "apply":
            # What is there now is the previous deploy's version, and must not be passed on.
            summary = f"looks up {_wanted(options)} of {options.model}"
            return StepPlan((Change("version", "run", summary),), later=("version",))
        try:
            version, notes = _find(ctx)
        except Missing as error:
            if options.wait or options.after:
                return StepPlan(later=("version",), waiting=str(error))
            raise LelyError(f"{error}\nIf a step above makes it, add `wait: true`.") from None
        return StepPlan(outputs={"version": version}, notes=notes)

    def apply(self, ctx: Context[Options], plan: StepPlan) -> Outputs:
        if plan.empty:
            return plan.outputs
        version, notes = _find(ctx)
        for note in notes:
            ctx.log.info(note)
        return {"version": version}


def _wanted(options: Lookup.Options) -> str:
    if options.alias:
        return f"the alias {options.alias}"
    tags = ", ".join(f"{key}={value}" for key, value in options.tag.items())
    return f"the newest version tagged {tags}" if tags else "the newest version"


def _find(ctx: Context[Lookup.Options]) -> tuple[int, list[str]]:
    """The version, and notes on newer ones that are not ready."""
    options = ctx.options
    model = Model(ctx, options.model)
    if options.alias:
        aliases = model.aliases()
        if options.alias.lower() not in aliases:
            near = hint(options.alias, sorted(aliases), "aliases")
            raise Missing(f'{model.name} has no alias "{options.alias}"; {near}')
        return aliases[options.alias.lower()], []
    versions = model.versions()
    ready = [version for version, status in versions.items() if status == READY]
    found = model.first_tagged(ready, options.tag) if options.tag else max(ready, default=None)
    if found is None:
        raise Missing(f"cannot find {_wanted(options)} of {model.name}: no ready version fits")
    return found, [
        f"version {version} is passed over: it is {status}"
        for version, status in versions.items()
        if version > found and status != READY
    ]
