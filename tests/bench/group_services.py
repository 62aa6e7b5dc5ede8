"""The MLflow and Lakebase steps. No peer has them, so each is set beside its own floor."""

import sys
from functools import cache

from measure import REPOSITORY

sys.path.append(str(REPOSITORY / "tests"))

from lakebase import postgres
from mlflow_steps.workspace import MODEL, serving

# The differ alone, from the same SQL files to statements. The row for one table is start-up.
DIFFER = """
import os, pathlib, results
server, live = os.environ["SERVER"], results.db(os.environ["DSN"])
import psycopg
from results.database import close_pool
with psycopg.connect(server, autocommit=True) as admin:
    admin.execute("create database scratch template template0")
    address = server.replace("/postgres?", "/scratch?")
    with psycopg.connect(address, autocommit=True) as scratch:
        scratch.execute("create schema app; set search_path = app")
        for file in sorted(pathlib.Path("schema").iterdir()):
            scratch.execute(file.read_text())
    print(live.schemadiff_as_sql(results.db(address), schema="app"))
    close_pool(address)
    admin.execute("drop database scratch with (force)")
"""
TABLE = """
create table t{n} (
    id bigint generated always as identity primary key,
    name text not null,
    amount numeric(12, 2) default 0,
    made timestamptz default now(){more}
);
create index on t{n} (name);
"""


@cache
def installed(bench):
    return bench.install("lelyc", f"{REPOSITORY}[sdk,lakebase]")


def lookups(bench):
    lelyc = installed(bench) / "lelyc"
    plans = []
    for count in (20, 1, 200):
        step = f"uses: mlflow.lookup, with: {{model: {MODEL}, alias: champion}}"
        config = bench.home / f"lookups{count}" / "lely.yml"
        config.parent.mkdir()
        config.write_text("steps:\n" + "".join(f"- {{name: s{n}, {step}}}\n" for n in range(count)))
        plans.append([lelyc, "plan", "-t", "dev", "-c", config])
    with serving() as workspace:
        workspace.register()
        workspace.aliases[MODEL]["champion"], workspace.delay = 1, 0.2
        for count, plan in ((20, plans[0]), (200, plans[2])):
            work = f"`plan`, {count} look-ups at 200 ms a request, beside one look-up"
            bench.row(work, bench.home, plan, plans[1], workspace.env)


def lakebase(bench):
    programs = installed(bench)
    with postgres.started() as server:
        for count in (1, 500, 5000):
            root, name = bench.home / f"tables{count}", f"tables{count}"
            (root / "schema").mkdir(parents=True)
            (root / "lely.yml").write_text(
                "steps:\n"
                "- {name: db, uses: lakebase.schema, with: {schemas: [app], dsn: $<env.DSN>}}"
            )
            server.run(f"create database {name}")
            server.run("create schema app", name)
            for start in range(0, count, 50):
                numbers = range(start, min(count, start + 50))
                before = "".join(TABLE.format(n=n, more="") for n in numbers)
                server.run(f"set search_path = app; {before}", name)
                after = (TABLE.format(n=n, more=", note text" * (n % 10 == 0)) for n in numbers)
                (root / f"schema/{start}.sql").write_text("".join(after))
            bench.row(
                f"`plan`, {count:,} Lakebase table{'s' * (count > 1)}, beside its differ alone",
                root,
                [programs / "lelyc", "plan", "-t", "dev"],
                # Alone, the differ takes many minutes on the largest.
                count <= 500 and [programs / "python", "-c", DIFFER],
                {"DSN": server.dsn(name), "SERVER": server.dsn()},
                runs=1 if count > 500 else None,
            )


GROUPS = (lookups, lakebase)
