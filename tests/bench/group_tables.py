"""Table specs and migrations, beside the published stevin."""

import sys
from contextlib import closing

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
    for count in (100, 500, 5000):
        root = bench.home / f"plans{count}"
        with closing(deployed(bench, root, count)) as workspace:
            work = f"`plan`, {count:,} unchanged tables, 200 ms per request"
            peers = count <= 500 and [stevin, "plan"]
            bench.row(work, root, [lelyc, "plan", "-t", "dev"], peers, workspace.env, runs=1)


def table_applies(bench):
    _, lely, stevin = sides(bench)
    for history in (False, True):
        root, figures = bench.home / f"applies{history}", []
        with closing(deployed(bench, root, 100, history=history)) as workspace:
            for argv in ([lely, "apply", "-t", "dev", "--yes"], [stevin, "apply", "--yes"]):
                write_project(root, 100, history=history, more="a")
                figures.append(bench.once(argv, root, workspace.env))
                for number in range(100):
                    table = f"ALTER TABLE main.fleet.t{number}"
                    mapping = "SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"
                    workspace.sql(f"{table} {mapping}", f"{table} DROP COLUMN a")
        cells = " | ".join(f"{f.seconds:.2f} s, {f.megabytes:.0f} MB" for f in figures)
        work = "plan and apply, a new column on 100 tables" + ", with history" * history
        print(f"| {work} | {cells} | {figures[1].seconds / figures[0].seconds:.1f}x |", flush=True)


GROUPS = (table_specs, table_plans, table_applies)
