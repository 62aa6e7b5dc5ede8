"""Table specs and migrations, beside the published stevin."""

import sys
from contextlib import closing
from functools import partial

from measure import REPOSITORY

LATENCY = 0.2
KINDS = ("string", "int", "decimal(9,2)", "timestamp", "array<struct<a:int,b:string>>")


def sides(bench):
    ours = bench.install("lelyc", f"{REPOSITORY}[sdk]")
    return ours / "lelyc", ours / "lely", bench.install("stevin", "stevin==0.4.0a4") / "stevin"


def write_project(root, count, *, history=False, more=""):
    """`count` tables of eleven columns, in one schema. `more` is a further column."""
    (root / "tables").mkdir(parents=True, exist_ok=True)
    (root / "lely.yml").write_text("steps: [{name: tables, uses: stevin}]\n")
    project = "targets: {dev: {vars: {catalog: main}}}\n" + "history_schema: main.log\n" * history
    (root / "stevin.yml").write_text(project)
    columns = "".join(
        f'  - {{name: c{n}, type: "{KINDS[n % len(KINDS)]}", comment: column {n}}}\n'
        for n in range(10)
    )
    for number in range(count):
        (root / "tables" / f"t{number}.yml").write_text(
            f"table: ${{catalog}}.fleet.t{number}\ncomment: table {number}\ncolumns:\n"
            f"  - {{name: id, type: bigint, nullable: false}}\n{columns}"
            + f"  - {{name: {more}, type: int}}\n" * bool(more)
            + "constraints: [{primary_key: [id]}]\n"
        )


def deployed(bench, root, count, **options):
    """A simulated warehouse that holds the project's tables, and then answers slowly."""
    sys.path.append(str(REPOSITORY / "tests"))
    from tables.workspace.memory import Memory
    from tables.workspace.server import Workspace

    workspace = Workspace(Memory())
    # Without a Databricks CLI on the path, both sides sign in through the SDK.
    workspace.env["PATH"] = "/usr/bin:/bin"
    write_project(root, count, **options)
    bench.once([sides(bench)[1], "apply", "-t", "dev", "--yes"], root, workspace.env)
    workspace.latency = LATENCY
    return workspace


def table_specs(bench):
    lelyc, _, stevin = sides(bench)
    for count in (5, 500, 1000, 5000):
        write_project(root := bench.home / f"specs{count}", count)
        peers, runs = count <= 1000 and [stevin, "validate"], 1 if count > 500 else None
        bench.row(f"`check`, {count:,} table specs", root, [lelyc, "check"], peers, runs=runs)


def table_plans(bench):
    lelyc, _, stevin = sides(bench)
    for count in (5, 100, 500, 5000):
        root = bench.home / f"plans{count}"
        with closing(deployed(bench, root, count)) as workspace:
            work = f"`plan`, {count:,} unchanged tables, 200 ms per request"
            peers = count <= 500 and [stevin, "plan"]
            bench.row(work, root, [lelyc, "plan", "-t", "dev"], peers, workspace.env, runs=1)


def table_applies(bench):
    _, lely, stevin = sides(bench)
    for count, history in ((10, False), (100, False), (100, True), (1000, False)):
        root = bench.home / f"applies{count}{history}"
        with closing(deployed(bench, root, count, history=history)) as workspace:
            write_project(root, count, history=history, more="a")
            bench.row(
                f"plan and apply, a new column on {count:,} tables" + ", with history" * history,
                root,
                [lely, "apply", "-t", "dev", "--yes"],
                count <= 100 and [stevin, "apply", "--yes"],
                workspace.env,
                runs=1,
                before=partial(_without_new_column, workspace, count),
            )


def _without_new_column(workspace, count):
    if any("ADD COLUMN" in sql for sql in workspace.statements):
        for table in (f"ALTER TABLE main.fleet.t{number}" for number in range(count)):
            mapping = "SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"
            workspace.sql(f"{table} {mapping}", f"{table} DROP COLUMN a")


GROUPS = (table_specs, table_plans, table_applies)
