"""The `bundle` step."""

from typing import Any

import msgspec

from lely.errors import LelyError, Refused
from lely.model import Output, Outputs, Overview, Skip, StepPlan
from lely.step import Context
from lely.steps.bundle import changes
from lely.steps.bundle.calls import Cache, Calls
from lely.steps.bundle.deploy_lock import freed_if_cut
from lely.steps.bundle.masking import REDACTED
from lely.steps.bundle.options import BundleOptions
from lely.steps.bundle.summary import Gives, Summary
from lely.system.files import PrivateFolder
from lely.workspace.cli import says_missing


class _Checked(msgspec.Struct, frozen=True):
    """The CLI's own plan. It holds credentials in clear, so it stays in memory."""

    text: str
    cache: Cache
    summary: Summary
    planned: changes.Planned


class Bundle:
    """Deploys a bundle with the Databricks CLI."""

    Options = BundleOptions
    outputs = (
        Output("target"),
        Output("name"),
        Output("workspace.<field>"),
        Output("var.<name>"),
        Output("resources.<type>.<key>.<field>"),
        Output("resources.<type>.<key>.id", "exists"),
        Output("resources.<type>.<key>.url", "exists"),
    )
    requires = ("databricks",)
    plans_concurrently = True

    def plan(self, ctx: Context[BundleOptions]) -> StepPlan:
        calls = _calls(ctx)
        if ctx.purpose != "apply":
            # What exists now is what counts, whatever the next deploy would replace.
            summary = ctx.memo["summary"] = _summary(calls)
            gives = Gives(summary, ctx.options, ctx.host, set())
            return StepPlan(outputs=gives, later=gives.later)
        with calls.open():
            checked = ctx.memo["checked"] = _check(calls)
        planned = checked.planned
        gives = Gives(checked.summary, ctx.options, ctx.host, planned.new_ids)
        return StepPlan(planned.changes, gives, gives.later, notes=planned.notes)

    def apply(self, ctx: Context[BundleOptions], plan: StepPlan) -> Outputs:
        calls = _calls(ctx)
        with calls.open():
            checked = ctx.memo.pop("checked", None)
            if checked is None:
                checked = _check(calls)
                if any(change not in plan.changes for change in checked.planned.changes):
                    raise Refused(
                        "the bundle's plan has changed since it was made; plan again",
                        cause="unusable",
                    )
            args = ["--auto-approve"] if any(c.destructive for c in checked.planned.changes) else []
            stdin = None
            if _plan_is_enough(checked):
                args, stdin = [*args, "--plan", "/dev/stdin"], checked.text.encode()
            with (
                calls.journal.kept_if_cut(checked.cache.path),
                freed_if_cut(ctx, checked.summary.state_path) as log,
            ):
                calls.run("deploy", args, checked.cache, log=log, stdin=stdin)
            summary = ctx.memo["summary"] = Summary(calls.summary())
        return Gives(summary, ctx.options, ctx.host, set())

    def overview(self, ctx: Context[BundleOptions]) -> Overview:
        summary: Summary = ctx.memo.pop("summary", None) or _summary(_calls(ctx))
        return summary.overview()

    def plan_destroy(self, ctx: Context[BundleOptions]) -> StepPlan | Skip:
        summary = ctx.memo["summary"] = _summary(_calls(ctx))
        removed = changes.destroyed(summary)
        if len(removed) == 1 and not _exists(ctx, summary.root_path):
            return Skip(f"nothing is deployed as {summary.user}, under {summary.root_path}")
        return StepPlan(removed)

    def destroy(self, ctx: Context[BundleOptions], plan: StepPlan) -> None:
        calls = _calls(ctx)
        with calls.open():
            summary = ctx.memo.pop("summary", None) or Summary(calls.summary())
            cache = calls.new_cache()
            with (
                calls.journal.kept_if_cut(cache.path),
                freed_if_cut(ctx, summary.state_path) as log,
            ):
                done = calls.run("destroy", ["--auto-approve"], cache, log=log)
        if "No active deployment found" in done.stderr and len(plan.changes) > 1:
            raise LelyError(
                "the CLI deleted nothing, because the bundle's root folder is missing from the "
                "workspace; deploy the bundle once more, then destroy it"
            )


def _calls(ctx: Context[BundleOptions]) -> Calls:
    return Calls(ctx, ctx.options, ctx.compiled)


def _summary(calls: Calls) -> Summary:
    with calls.open():
        return Summary(calls.summary())


def _check(calls: Calls) -> _Checked:
    raw, text, cache = calls.summary_and_plan()
    summary = Summary(raw)
    outside = calls.outside_variables(raw.get("variables") or {})
    planned = changes.read(text, summary, outside, has_secrets=bool(calls.options.secret_vars))
    return _Checked(text, cache, summary, planned)


def _plan_is_enough(checked: _Checked) -> bool:
    """Whether `deploy --plan` deploys this bundle whole.

    It does exactly what was checked, and refuses if anyone deployed since. But on some releases
    it uploads no wheel, writes "[redacted]" into secrets and overwrites an edited dashboard.
    And a first deploy's plan is never stale to it, so a race would make everything twice.
    """
    raw = checked.summary.raw
    artifact_path = raw.get("workspace", {}).get("artifact_path") or "/.internal/"
    return checked.planned.has_state and not (
        raw.get("artifacts")
        or set(raw.get("experimental") or ()) - {"scripts", "python", "skip_name_prefix_for_schema"}
        or any(mark in checked.text for mark in (artifact_path, REDACTED, "code_source_path"))
        or any(key.startswith("secrets.") for key in checked.summary.resources)
        or any(key.startswith("dashboards.") for key in checked.planned.touched)
    )


def _exists(ctx: Context[Any], path: str) -> bool:
    """True unless the workspace says plainly that it does not."""
    outside_any_bundle = PrivateFolder()
    done = ctx.databricks.run(
        ["workspace", "get-status", path, "-o", "json"], outside_any_bundle.path
    )
    return not (done.returncode and says_missing(done.stderr))
