"""The `lakebase.schema` step."""

from lely.errors import LelyError
from lely.model import Item, Outputs, Overview, Skip, StepPlan
from lely.step import Context
from lely.steps.lakebase import applying, files, judging, migration, names, server
from lely.steps.lakebase.options import SchemaOptions

_RELATIONS = """
select nspname, relname, case relkind when 'v' then 'view' when 'm' then 'materialized view'
                         else 'table' end
from pg_class join pg_namespace n on n.oid = relnamespace
where nspname = any(%s) and relkind in ('r', 'p', 'v', 'm')
order by 1, 2
"""


class LakebaseSchema:
    """Keeps Postgres schemas in a Lakebase database as a folder of SQL files has them."""

    Options = SchemaOptions
    requires = ("psycopg", "results", "databricks.sdk")
    plans_concurrently = True
    nothing_to_destroy = "its tables and their data are left alone"

    def plan(self, ctx: Context[SchemaOptions]) -> StepPlan:
        if ctx.purpose != "apply":
            return StepPlan()
        try:
            found = server.find(ctx)
            with found.session() as session:
                session.execute("set default_transaction_read_only = on")
                wanted = ctx.memo["wanted"] = files.read_files(ctx, found, session)
                todo = migration.compute(session, wanted, ctx.options)
        except server.Missing as error:
            if ctx.options.wait:
                return StepPlan(waiting=str(error))
            raise LelyError(f"{error}\nIf a step above makes it, add `wait: true`.") from None
        changes = judging.changes([*todo.statements, *todo.renames])
        return StepPlan(changes, payload=todo.digest)

    def apply(self, ctx: Context[SchemaOptions], plan: StepPlan) -> Outputs:
        found = server.find(ctx)
        with found.session() as session:
            wanted = ctx.memo.get("wanted") or files.read_files(ctx, found, session)
            applying.run(ctx, session, wanted, {plan.payload, (ctx.approved or plan).payload})
        return {}

    def overview(self, ctx: Context[SchemaOptions]) -> Overview | Skip:
        try:
            with server.find(ctx).session() as session:
                rows = session.execute(_RELATIONS, [files.schemas_of(ctx.options)]).fetchall()
        except server.Missing as error:
            return Skip(str(error))
        return Overview([Item(kind, names.shown(s, name), name, True) for s, name, kind in rows])
