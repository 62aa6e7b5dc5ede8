"""`access`: who may see a table, and through what."""

from msgspec import Struct

from lely.errors import LelyError
from lely.steps.tables import policies, quoting, reading
from lely.steps.tables.live import Policy
from lely.steps.tables.warehouse import Failed, Warehouse
from lely.suggest import hint
from lely_ir.tables import Binding, Table, schema_of
from lelyc.tables.api import site
from lelyc.tables.api.site import DEFAULTS, Options

_LIMITS = (
    "work out a policy's condition for one reader",
    "say who is in a group",
    "show grants that this identity is not allowed to see",
    "list USE CATALOG and USE SCHEMA, without which no grant lets anyone read",
)


class Grant(Struct, frozen=True):
    """`level` is table, schema or catalog, and `on` is that object's name."""

    principal: str
    privilege: str
    level: str
    on: str
    inherited: bool


class Mask(Struct, frozen=True):
    column: str
    function: str
    using_columns: tuple[str, ...]


class PolicyInScope(Struct, frozen=True):
    """`details` are the rows of DESCRIBE POLICY, where this identity may read them."""

    name: str
    type: str
    level: str
    on: str
    comment: str | None
    details: dict[str, str]


class Access(Struct, frozen=True):
    """`policies_unread` says why `policies` may be incomplete."""

    table: str
    owner: str | None
    grants: tuple[Grant, ...]
    row_filter: Binding | None
    masks: tuple[Mask, ...]
    policies: tuple[PolicyInScope, ...]
    policies_unread: str | None
    does_not: tuple[str, ...] = _LIMITS
    format_version: int = 1


def access(table: str, options: Options = DEFAULTS) -> Access:
    """Who may see a table or view, and through what."""
    loaded = site.load(options, optional=True, specs=False)
    with site.opened(loaded, options) as at, at.console.working("reading"):
        name, warehouse = at.name(table, 3), at.warehouse
        live = reading.read(warehouse, [schema_of(name)], lambda n: "full" if n == name else "name")
        if name in live.others:
            raise LelyError(f"{name} is a {live.others[name]}; lely reads Delta tables and views")
        if (found := live.relations.get(name)) is None:
            near = hint(name, live.relations, "tables")
            raise LelyError(f"there is no {name}, or this identity cannot see it; {near}")
        masks, row_filter = list[Mask](), None
        in_scope, unread = list[PolicyInScope](), None
        if isinstance(found, Table):
            bound = ((c.name, c.mask) for c in found.columns if isinstance(c.mask, Binding))
            masks = [Mask(column, mask.function, mask.columns) for column, mask in bound]
            row_filter = found.row_filter if isinstance(found.row_filter, Binding) else None
            unread = "`manage.policies` is false"
            if at.desired.manage.policies:
                policies.read(warehouse, live, [found])
                facts = live.facts[name]
                in_scope = warehouse.each(lambda p: _described(warehouse, p), facts.policies or ())
                unread = facts.policies_refused
        grants = _grants(warehouse, name)
        return Access(name, found.owner, grants, row_filter, tuple(masks), tuple(in_scope), unread)


def _grants(warehouse: Warehouse, name: str) -> tuple[Grant, ...]:
    rows = warehouse.query(
        "SELECT grantee, privilege_type, inherited_from "
        + quoting.rows_about(name, "table_privileges")
    )
    places = {"table": name, "schema": schema_of(name), "catalog": name.split(".")[0]}
    found = []
    for row in rows:
        origin = (row["inherited_from"] or "none").lower()
        level = "table" if origin == "none" else origin
        privilege = row["privilege_type"].replace("_", " ")
        found.append(
            Grant(row["grantee"], privilege, level, places.get(level, origin), origin != "none")
        )
    return tuple(sorted(found, key=lambda g: (g.principal, g.privilege, g.on)))


def _described(warehouse: Warehouse, policy: Policy) -> PolicyInScope:
    level, details = policy.on_kind.lower(), {}
    if level in ("table", "schema", "catalog"):
        place = f"{level.upper()} {quoting.full(policy.on_name)}"
        try:
            rows = warehouse.query(f"DESCRIBE POLICY {quoting.word(policy.name)} ON {place}")
            details = {r["info_name"].strip(): r["info_value"] for r in rows if r["info_value"]}
        except Failed as error:
            details = {"unread": str(error).partition("\n")[0]}
    return PolicyInScope(policy.name, policy.type, level, policy.on_name, policy.comment, details)
