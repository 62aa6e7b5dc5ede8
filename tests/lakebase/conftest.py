import itertools

import pytest

from lakebase import postgres as real
from lely import testing
from lely.model import Secret
from lely.steps.lakebase.step import LakebaseSchema
from lelyc import loading

CONFIG = """
steps:
  - name: db
    uses: lakebase.schema
    with:
      schemas: [app]
      dsn: $<env.DSN>
"""
_numbers = itertools.count()


@pytest.fixture(scope="session")
def postgres():
    for module in LakebaseSchema.requires:
        pytest.importorskip(module)
    if real.programs() is None:
        pytest.skip("needs Postgres's initdb, and openssl")
    with real.started() as server:
        # Lakebase has no superuser, so the step is never run as one.
        for role in ("deployer createdb", "reader", '"jane@example.com" createdb'):
            server.run(f"create role {role} login password '{real.PASSWORD}'")
        yield server


class Database:
    """A database of its own, and a project whose step keeps the schema `app` in it."""

    def __init__(self, server, project):
        self.server, self.project, self.name = server, project, f"shop{next(_numbers)}"
        server.run(f"create database {self.name} owner deployer")
        self.dsn = project.env["DSN"] = server.dsn(self.name, "deployer")
        project.config(CONFIG)

    def run(self, sql, user="deployer"):
        return self.server.run(sql, self.name, user)

    def has(self, sql):
        self.run(f"create schema if not exists app; set search_path = app, public; {sql}")

    def context(self, sql, **options):
        self.project.write("schema/tables.sql", sql)
        compiler = loading.compiler_for(self.project.root / "lely.yml", ())
        steps = compiler.check("dev")
        assert not compiler.report.errors, compiler.report.summary()
        options = {"schemas": ("app",), "dsn": Secret(self.dsn)} | options
        return testing.context(LakebaseSchema.Options(**options), compiled=steps[0].compiled)

    def plan(self, sql, **options):
        return LakebaseSchema().plan(self.context(sql, **options))

    def deploy(self, sql, **options):
        """The plan that was applied, after which a new one must be empty."""
        ctx = self.context(sql, **options)
        plan = LakebaseSchema().plan(ctx)
        LakebaseSchema().apply(ctx, plan)
        assert not LakebaseSchema().plan(ctx).changes
        return plan


@pytest.fixture
def db(postgres, project):
    database = Database(postgres, project)
    yield database
    postgres.run(f"drop database {database.name} with (force)")
    assert postgres.run("select datname from pg_database where datname like 'lely%'") == []
