"""The statements between the database and what the SQL files describe."""

from __future__ import annotations

import hashlib
import re
from typing import TYPE_CHECKING

import msgspec

from lely.errors import LelyError
from lely.steps.lakebase import (
    column_types,
    dependents,
    differ,
    judging,
    losses,
    names,
    ordering,
    views,
)
from lely.steps.lakebase.differ import Catalog
from lely.steps.lakebase.files import Wanted
from lely.steps.lakebase.judging import Statement
from lely.steps.lakebase.options import SchemaOptions

if TYPE_CHECKING:
    from lely.steps.lakebase.server import Session


class Migration(msgspec.Struct, frozen=True):
    """`digest` covers the database's structure as well as the statements."""

    statements: list[Statement]
    renames: list[Statement]
    digest: str


def compute(session: Session, wanted: Wanted, options: SchemaOptions) -> Migration:
    live, after = differ.inspect(session), wanted.catalog
    differ.keep(live, wanted.schemas)
    fingerprint = differ.fingerprint(live)
    _check_possible(live, after)
    new_types, new_values, old_types = column_types.take_over(live, after)
    dropped = views.to_drop(live, after)
    differ.forget(live, (view.quoted_full_name for view in dropped))
    in_the_way = dependents.take_off(session, live, after, (view.oid for view in dropped))
    diff = differ.statements(live, after)
    discard = {names.owned(name, wanted.schemas) for name in options.discard}
    losses.check_drops(diff, live, after, discard)

    rest = [Statement(sql) for sql in diff if sql.startswith("create schema ")]
    rest += map(Statement, [*new_types, *in_the_way])
    access = []
    for view in dropped:
        again = (after.views | after.materialized_views).get(view.quoted_full_name)
        remarks = views.remarks(session, view, again) if again else ()
        rest.append(Statement(view.drop_statement, remarks))
        access += views.access(session, view, again) if again else []
    rest += (losses.guarded(s, live, discard) for s in diff if not s.startswith("create schema "))
    for key, view in (after.views | after.materialized_views).items():
        rest += map(Statement, views.column_comments(live.relations.get(key), view))
    rest = ordering.in_order(rest)
    rest += map(Statement, [*losses.counters(live, after), *access, *old_types])
    statements = [_adding(sql, *added, rest) for sql, added in new_values.items()] + rest
    renaming = list(map(Statement, wanted.renames))
    dependents.check_own(session, statements + renaming, wanted.schemas)
    held = msgspec.json.encode([session.info.dbname, fingerprint, statements, renaming])
    return Migration(statements, renaming, hashlib.sha256(held).hexdigest())


def _adding(sql: str, enum: str, value: str, rest: list[Statement]) -> Statement:
    """Postgres lets nothing use a new enum value until it is committed.

    It can stand alone, in an array or a record, or in the rows of a column that becomes the enum.
    """
    written = re.compile(rf"""['{{(,"]{re.escape(names.literal(value)[1:-1])}['}}),"]""")
    casts = (found["cast"] for other in rest if (found := judging.RETYPE.fullmatch(other.sql)))
    if any(written.search(other.sql) for other in rest) or any(
        enum in names.split(cast) for cast in casts
    ):
        return Statement(sql, ("committed before the rest, which uses the value",), early=True)
    return Statement(sql)


def _check_possible(live: Catalog, wanted: Catalog) -> None:
    """For these the differ writes nothing, or statements that would not give what is wanted."""
    for key, after in wanted.functions.items():
        if live.functions.get(key, after).result_string != after.result_string:
            raise LelyError(f"the function {key} returns something else; give it a new name")
    for key, after in wanted.tables.items():
        before = live.tables.get(key, after)
        if before.partition_def and after.partition_def not in (None, before.partition_def):
            raise LelyError(f"the differ cannot change how {key} is partitioned")
        if after.partition_def and after.parent_table != before.parent_table and after.parent_table:
            raise LelyError(f"the differ cannot attach {key}; run ALTER TABLE … ATTACH first")
        if after.is_partitioned and after.parent_table and key not in live.tables:
            raise LelyError(f"the differ cannot partition the partition {key}; create it first")
