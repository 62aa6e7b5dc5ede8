"""`doctor`. It sends no SQL, so it starts no warehouse."""

from collections.abc import Callable, Iterator
from typing import Literal
from urllib.parse import quote

from msgspec import Struct

from lely.errors import LelyError
from lely.render.text import count
from lely.render.words import place
from lely.secrets import vault
from lelyc.tables.api import site
from lelyc.tables.api.site import DEFAULTS, Options, Site
from lelyc.tables.loading import Loaded

_CATALOG = "/api/2.1/unity-catalog"
_NEARLY_FULL = 0.9
_SIGN_IN = "pass --profile, or set DATABRICKS_HOST and its credentials"

Verdict = Literal["ok", "warning", "problem"]


class Finding(Struct, frozen=True):
    """Only a problem stops a run."""

    about: str
    verdict: Verdict
    found: str
    remedy: str | None = None


def doctor(options: Options = DEFAULTS) -> list[Finding]:
    """Checks the project, the bundle, the workspace, the warehouse, the quota and the history."""
    found = []
    loaded: Loaded | None = None
    try:
        loaded = site.load(options)
        specs = count(len(loaded.specs), "spec")
        said = f"{loaded.project.source.name}: {specs}, target {loaded.desired.target}"
        found.append(Finding("project", "ok", said))
    except LelyError as error:
        remedy = "`lely stevin validate` shows each mistake; `lely stevin import` starts a project"
        found.append(_failed("project", "problem", error, remedy))
    try:
        loaded = loaded or site.load(options, optional=True, specs=False)
    except LelyError:
        return found
    try:
        with site.opened(loaded, options) as at, at.console.working("checking"):
            found += _connected(at)
    except LelyError as error:
        found.append(_failed("workspace", "problem", error, _SIGN_IN))
    return found


def _failed(about: str, verdict: Verdict, error: LelyError, remedy: str | None) -> Finding:
    return Finding(about, verdict, vault.scrub(str(error)).partition("\n")[0], remedy)


def _connected(at: Site) -> Iterator[Finding]:
    if (workspace := at.runtime.connection.workspace) is None:
        raise LelyError("no workspace is configured")
    yield Finding("workspace", "ok", place(workspace))
    needed: list[tuple[str, Callable[[Site], Finding], str]] = [
        ("target", _target, "check the target's profile, and `databricks bundle validate`"),
        ("warehouse", _warehouse, "name one that this identity can use, with --warehouse-id"),
    ]
    for about, check, remedy in needed:
        try:
            yield check(at)
        except LelyError as error:
            yield _failed(about, "problem", error, remedy)
            return
    try:
        yield _quota(at)
    except (LelyError, KeyError) as error:
        yield _failed("metastore", "warning", LelyError(f"its quota is unknown: {error}"), None)
    yield _history(at)


def _target(at: Site) -> Finding:
    link = at.desired.bundle
    return Finding("target", "ok", at.desired.target + (", with a bundle" if link else ""))


def _warehouse(at: Site) -> Finding:
    found = at.warehouse.get(f"/api/2.0/sql/warehouses/{quote(at.warehouse.id, '')}")
    state = str(found.get("state"))
    said = f"{found.get('name')} is {state.lower()}"
    if state.startswith("DELET"):
        raise LelyError(said)
    if state == "RUNNING":
        return Finding("warehouse", "ok", said)
    return Finding("warehouse", "warning", said, "the first statement starts it, and waits")


def _quota(at: Site) -> Finding:
    metastore = at.warehouse.get(f"{_CATALOG}/current-metastore-assignment")["metastore_id"]
    path = f"{_CATALOG}/resource-quotas/metastore/{quote(metastore, '')}/table-quota"
    quota = at.warehouse.get(path)["quota_info"]
    used, limit = quota.get("quota_count", 0), quota["quota_limit"]
    said = f"{used:,} of {limit:,} tables"
    if used < limit * _NEARLY_FULL:
        return Finding("metastore", "ok", said)
    remedy = "creating a table may be refused; dropped tables still count for some days"
    return Finding("metastore", "warning", said, remedy)


def _history(at: Site) -> Finding:
    schema = at.desired.history_schema
    if schema is None:
        remedy = "set `history_schema`; its lock also keeps two identities' applies apart"
        return Finding("history", "warning", "runs are not recorded", remedy)
    try:
        at.warehouse.get(f"{_CATALOG}/schemas/{quote(schema, '')}")
    except LelyError:
        remedy = "the first apply creates it, which takes CREATE SCHEMA on its catalog"
        return Finding("history", "warning", f"{schema} is not there, or cannot be seen", remedy)
    return Finding("history", "ok", f"runs are recorded in {schema}")
