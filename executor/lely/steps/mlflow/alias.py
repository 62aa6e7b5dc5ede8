"""The `mlflow.alias` step."""

from collections.abc import Mapping
from dataclasses import dataclass

from lely.errors import LelyError
from lely.model import Change, Item, Outputs, Overview, Skip, StepPlan
from lely.step import Context
from lely.steps.mlflow import names
from lely.steps.mlflow.models import READY, Missing, Model
from lely.steps.mlflow.moving import move, shown


class Alias:
    """Points a model's aliases at versions, and leaves its other aliases alone."""

    @dataclass(frozen=True, slots=True)
    class Options:
        #: The model, as catalog.schema.model.
        model: str
        #: The version each alias points to.
        aliases: Mapping[str, int]

    requires = ("databricks.sdk",)
    plans_concurrently = True

    def plan(self, ctx: Context[Options]) -> StepPlan:
        if ctx.purpose != "apply":
            return StepPlan()
        model = _model(ctx)
        now = model.aliases()
        moving = {a: new for a, new in _wanted(ctx).items() if now.get(a) != new}
        for version in sorted(set(moving.values())):
            if (status := model.status(version)) != READY:
                raise LelyError(f"version {version} of {model.name} is {status}, not {READY}")
        changes = [
            Change(
                alias,
                "update" if alias in now else "create",
                f"{alias}: {shown(now.get(alias))} → {new}",
                detail=(f"of {model.name}",),
            )
            for alias, new in moving.items()
        ]
        return StepPlan(changes, payload={alias: now.get(alias) for alias in moving})

    def apply(self, ctx: Context[Options], plan: StepPlan) -> Outputs:
        model, wanted = _model(ctx), _wanted(ctx)
        for change in plan.changes:
            _move(model, change.key, plan.payload[change.key], wanted[change.key])
        return {}

    def overview(self, ctx: Context[Options]) -> Overview | Skip:
        try:
            now = _model(ctx).aliases()
        except Missing as error:
            return Skip(str(error))
        name = ctx.options.model
        return Overview(
            [
                Item("model alias", a, f"{name}@{a}", a in now, str(now[a]) if a in now else None)
                for a in _wanted(ctx)
            ]
        )

    def plan_destroy(self, ctx: Context[Options]) -> StepPlan | Skip:
        try:
            now = _model(ctx).aliases()
        except Missing as error:
            return Skip(str(error))
        changes, notes = [], []
        for alias, version in _wanted(ctx).items():
            if now.get(alias) == version:
                summary = f"{alias}: {version} → {shown(None)}"
                changes.append(Change(alias, "delete", summary, detail=f"of {ctx.options.model}"))
            elif alias in now:
                notes.append(f"{alias} stays: it points to {now[alias]}, not to {version}")
        return StepPlan(changes, notes=notes)

    def destroy(self, ctx: Context[Options], plan: StepPlan) -> None:
        model, wanted = _model(ctx), _wanted(ctx)
        for change in plan.changes:
            _move(model, change.key, wanted[change.key], None)


def _model(ctx: Context[Alias.Options]) -> Model:
    names.check(names.model_problem(ctx.options.model), ctx.options.aliases)
    return Model(ctx, ctx.options.model)


def _wanted(ctx: Context[Alias.Options]) -> dict[str, int]:
    return {alias.lower(): version for alias, version in ctx.options.aliases.items()}


def _move(model: Model, alias: str, old: int | None, new: int | None) -> None:
    move(
        f"{model.name}@{alias}",
        old,
        new,
        read=lambda: model.aliases().get(alias),
        write=lambda: model.delete_alias(alias) if new is None else model.set_alias(alias, new),
    )
