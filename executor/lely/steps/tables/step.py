"""The `stevin` step."""

import dataclasses
import shutil
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import msgspec

from lely.errors import LelyError, Refused, stale
from lely.model import Item, Linked, Output, Outputs, Overview, StepPlan
from lely.step import Context
from lely.steps.bundle.calls import Calls, decode
from lely.steps.bundle.options import BundleOptions
from lely.steps.tables import (
    MOST_PARALLEL,
    datatypes,
    keeping,
    ownership,
    planning,
    reading,
    resolving,
    running,
    showing,
)
from lely.steps.tables.history import History
from lely.steps.tables.migration import Choices, Migration
from lely.steps.tables.warehouse import PARALLEL, Warehouse
from lely.suggest import listed
from lely.workspace.signin import normal_host, profiles
from lely_ir.tables import Desired, Schema, kind_of


@dataclass(frozen=True, slots=True)
class TablesOptions:
    #: The stevin.yml, or its folder. By default, the first one found from this config upwards.
    config: str | None = None
    #: The target in stevin.yml. By default, the one that lely runs for.
    target: str | None = None
    #: Values for the specs' variables. They beat the target's, and may come from a step above.
    vars: Mapping[str, str] = field(default_factory=dict)
    #: The bundle step whose variables and resources the specs refer to.
    bundle: Linked | None = None
    #: The SQL warehouse. It beats the target's `warehouse_id` and DATABRICKS_WAREHOUSE_ID.
    warehouse_id: str | None = None
    #: Only these specs, as `trips` or `fleet.*`. Nothing is dropped as an orphan.
    select: tuple[str, ...] = ()
    #: Catalogs and schemas that a step above creates. The step waits for them.
    wait_for: tuple[str, ...] = ()
    #: Keep a shallow clone of a table before rewriting it or removing data from it.
    clone: bool = False
    #: Put columns in the spec's order.
    check_order: bool = False
    #: How many statements are sent at once.
    parallel: int = PARALLEL
    #: Ignored, as no program is started. Configs that name a stevin to run still load.
    executable: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not 1 <= self.parallel <= MOST_PARALLEL:
            raise LelyError(f"`parallel` is from 1 to {MOST_PARALLEL}")


class Tables:
    """Brings Unity Catalog tables, views and their governance in line with stevin specs."""

    Options = TablesOptions
    outputs = (Output("tables", doc="The full names of the tables and views that have a spec."),)
    requires = ("databricks.sdk",)
    plans_concurrently = True
    nothing_to_destroy = (
        "tables hold data, so they stay; to drop one, delete its spec in a strict schema"
    )

    def plan(self, ctx: Context[TablesOptions]) -> StepPlan:
        desired = desired_of(ctx)
        names = [s.name for s in desired.objects if kind_of(s) in ("table", "view")]
        outputs = {"tables": names}
        if ctx.purpose != "apply":
            return StepPlan(outputs=outputs)
        migration = ctx.memo["migration"] = _migration(ctx)
        if migration.waiting:
            return StepPlan(waiting=f"there is no {listed(migration.waiting)} yet")
        return StepPlan(
            showing.changes(migration),
            outputs,
            notes=list(showing.notes(migration)),
            payload={"specs": keeping.fingerprint(desired), "state": migration.fingerprints()},
        )

    def apply(self, ctx: Context[TablesOptions], plan: StepPlan) -> Outputs:
        desired, warehouse = desired_of(ctx), warehouse_of(ctx)
        migration: Migration | None = ctx.memo.pop("migration", None)
        running.refuse_blocked(migration.statements if migration else ())
        reviewed = (ctx.approved or plan).payload
        history = None
        if desired.history_schema:
            history = History(warehouse, desired.history_schema, desired.target)
        with history.locked() if history else nullcontext():
            # Another run may have ended between the last read and the lock.
            if migration is None or history or any(s.heavy for s in migration.statements):
                migration = _migration(ctx)
            _hold(migration, plan, reviewed["state"])
            plan_hash = f"{reviewed['specs']}:{keeping.fingerprint(reviewed['state'])}"
            running.Run(warehouse, migration, lambda: _migration(ctx), history).go(plan_hash)
        ctx.memo["applied"] = True
        return plan.outputs

    def overview(self, ctx: Context[TablesOptions]) -> Overview:
        specs = ownership.selected(desired_of(ctx), ctx.options.select)
        applied = ctx.memo.pop("applied", False)
        there = {s.name for s in specs} if applied else reading.existing(warehouse_of(ctx), specs)
        items = []
        for spec in specs:
            short = spec.name.partition(".")[2] if not isinstance(spec, Schema) else spec.name
            items.append(Item(kind_of(spec), short, spec.name, spec.name in there))
        return Overview(items)


def desired_of(ctx: Context[TablesOptions]) -> Desired:
    """The compiled project with its late values filled in."""
    if "desired" not in ctx.memo:
        if ctx.compiled is None:
            raise LelyError("the plan holds no compiled specs; make it again with lelyc")
        compiled = msgspec.convert(ctx.compiled, Desired)
        host = compiled.host or profiles(ctx.env).get(compiled.profile or "", {}).get("host")
        if host and ctx.host and normal_host(host) != ctx.host:
            raise Refused(
                f'the tables\' target "{compiled.target}" is for {normal_host(host)}, but this run '
                f"is for {ctx.host}; choose it with --profile or DATABRICKS_HOST"
            )
        desired = resolving.resolve(compiled, ctx.options.vars, _bundle(ctx, compiled))
        awaited = (*desired.made_elsewhere, *datatypes.lower(ctx.options.wait_for))
        ctx.memo["desired"] = msgspec.structs.replace(desired, made_elsewhere=awaited)
    found: Desired = ctx.memo["desired"]
    return found


def warehouse_of(ctx: Context[TablesOptions]) -> Warehouse:
    if "warehouse" not in ctx.memo:
        desired, options = desired_of(ctx), ctx.options
        named = resolving.warehouse_id(desired, ctx.env, options.warehouse_id)
        warehouse = Warehouse(ctx.workspace, named or "", ctx.log, options.parallel)
        warehouse.id = named or resolving.look_up(warehouse, desired)
        ctx.memo["warehouse"] = warehouse
    found: Warehouse = ctx.memo["warehouse"]
    return found


def _bundle(ctx: Context[TablesOptions], compiled: Desired) -> dict[str, Any] | None:
    link = compiled.bundle
    if not (link and link.asked and shutil.which("databricks", path=ctx.env.get("PATH", ""))):
        return None
    linked = ctx.options.bundle
    target = ctx.target if linked else compiled.target
    options = linked.options if linked else BundleOptions(link.folder)
    calls = Calls(dataclasses.replace(ctx, target=target), options, linked and linked.compiled)
    with calls.open():
        if linked:
            return calls.summary()
        # A bundle that lely does not deploy may have a state that only Terraform can read.
        done = calls.run("validate", ["-o", "json"], calls.new_cache())
    config: dict[str, Any] = decode(done.stdout, dict[str, Any], "validate")
    return config


def _migration(ctx: Context[TablesOptions]) -> Migration:
    options = ctx.options
    choices = Choices(options.select, options.clone, options.check_order)
    return planning.make(warehouse_of(ctx), desired_of(ctx), choices)


def _hold(migration: Migration, plan: StepPlan, state: Mapping[str, str]) -> None:
    """Refuses anything but a part of the plan, on objects that nobody else has changed."""

    def approved(change: Any) -> object:
        return change.key, change.summary, change.destructive, tuple(change.detail)

    planned = set(map(approved, plan.changes))
    moved = [c.key for c in showing.changes(migration) if approved(c) not in planned]
    moved += (n for n, digest in migration.fingerprints().items() if state.get(n, digest) != digest)
    if moved or migration.waiting:
        raise stale(
            f"the plan is stale: {listed([*moved, *migration.waiting])} changed after it was made."
        )
