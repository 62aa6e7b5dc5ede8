"""Views that must be dropped and made again, and the owner and grants that they keep."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lely.errors import LelyError
from lely.steps.lakebase.differ import Catalog
from lely.steps.lakebase.names import quoted
from lely.suggest import listed

if TYPE_CHECKING:
    from lely.steps.lakebase.server import Session

_ROLE = "case grantee when 0 then 'public' else quote_ident(pg_get_userbyid(grantee)) end"
_GRANTS = f"""
select attname, lower(privilege_type), {_ROLE}, is_grantable
from (select null as attname, relacl as acl, relowner from pg_class where oid = %(oid)s
      union all
      select attname, attacl, null from pg_attribute where attrelid = %(oid)s) as acls,
     aclexplode(acl)
where grantee is distinct from relowner
order by 1, 2, 3, 4
"""
_BY_DEFAULT = f"""
select distinct {_ROLE} from pg_default_acl, aclexplode(defaclacl), pg_class c
where c.oid = %(oid)s and defaclobjtype = 'r' and defaclnamespace in (0, relnamespace)
  and grantee not in (relowner, defaclrole)
order by 1
"""
_NOT_KEPT = """
select format('the rule %%I', rulename) from pg_rewrite
where ev_class = %(oid)s and rulename <> '_RETURN'
union all
select format('the default of %%I', attname) from pg_attribute
where attrelid = %(oid)s and atthasdef
order by 1
"""
_OWNER = "select pg_get_userbyid(relowner) from pg_class where oid = %(oid)s"


def to_drop(live: Catalog, wanted: Catalog) -> list[Any]:
    """Views that go or are made again, each before those it reads from.

    The differ misses a view over a column that only gets longer, which Postgres then refuses.
    """
    views = live.views | live.materialized_views
    changed = {key for key, view in views.items() if wanted.relations.get(key) != view}
    going = {key for key in changed if not _replaceable(views[key], wanted.views.get(key))}
    for key in live.functions.keys() - wanted.functions.keys():
        going |= views.keys() & live.functions[key].dependents
    for key, table in live.tables.items():
        after = wanted.tables.get(key)
        if after is None or after.is_partitioned != table.is_partitioned:
            _check_own(live, key, table.dependents_all)
            going |= views.keys() & table.dependents
        elif table.dependents and table.columns != after.columns:
            kept = [name for name in table.columns if name in after.columns]
            if any(
                column_type(table.columns[name]) != column_type(after.columns[name])
                for name in kept
            ):
                going |= views.keys() & table.dependents
            elif len(kept) < len(table.columns):
                going |= changed.intersection(table.dependents)
    for key in sorted(going):
        _check_own(live, key, views[key].dependents_all)
        going |= views.keys() & views[key].dependents_all
    order = sorted(going, key=lambda key: (len(set(views[key].dependents_all)), key))
    return [views[key] for key in order]


def remarks(session: Session, before: Any, after: Any) -> tuple[str, ...]:
    """What a reviewer is told of a view that is made again."""
    oid = {"oid": before.oid}
    lost = [
        f"the grant of {privilege} ({quoted(column)}) to {role}"
        for column, privilege, role, _ in session.execute(_GRANTS, oid)
        if column is not None and column not in after.columns
    ]
    lost += (what for (what,) in session.execute(_NOT_KEPT, oid))
    return "it is made again below, with its owner and grants", *(f"not kept: {x}" for x in lost)


def access(session: Session, before: Any, after: Any) -> list[str]:
    """Statements that give the new view the old one's grants, no others, and its owner."""
    name, oid = after.quoted_full_name, {"oid": before.oid}
    found = [f"revoke all on {name} from {role};" for (role,) in session.execute(_BY_DEFAULT, oid)]
    for column, privilege, role, passes_on in session.execute(_GRANTS, oid):
        if column is None or column in after.columns:
            what = privilege if column is None else f"{privilege} ({quoted(column)})"
            found.append(f"grant {what} on {name} to {role}{' with grant option' * passes_on};")
    kind = "view" if after.relationtype == "v" else "materialized view"
    return found + [
        f"alter {kind} {name} owner to {quoted(owner)};"
        for (owner,) in session.execute(_OWNER, oid)
    ]


def column_comments(before: Any, after: Any) -> list[str]:
    """The differ compares these, but never writes them."""
    had = {name: column.comment for name, column in before.columns.items()} if before else {}
    name = after.quoted_full_name
    return [
        column.comment_statement(name) or column.drop_comment_statement(name)
        for column in after.columns.values()
        if column.comment != had.get(column.name)
    ]


def _replaceable(before: Any, after: Any) -> bool:
    """Whether CREATE OR REPLACE will do: it can only add columns at the end."""
    if after is None or before.relationtype != "v":
        return False
    old, new = (
        [(c.name, column_type(c)) for c in view.columns.values()] for view in (before, after)
    )
    return new[: len(old)] == old


def column_type(column: Any) -> tuple[str, str | None]:
    return column.dbtypestr, column.collation


def _check_own(live: Catalog, key: str, dependents: list[str]) -> None:
    others = {name for name in dependents if name not in live.selectables} - live.triggers.keys()
    if others and (others := others - {name for _, name, _ in live.inherited}):
        raise LelyError(
            f"{key} has to be dropped, but what is outside this step's schemas "
            f"depends on it: {listed(sorted(others))}"
        )
