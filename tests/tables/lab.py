"""A stevin project and its workspace, planned and applied in this process."""

import textwrap

from lely.engine import approval
from lely.step import Context
from lely.steps.tables import planning
from lely.steps.tables.step import Tables, TablesOptions, desired_of, warehouse_of
from lely_ir.plan import Change, Ready
from lely_ir.tables import Desired
from lelyc.halves import Compiled
from lelyc.tables import loading
from lelyc.tables.api import site
from lelyc.tables.variables import Variables
from tables.workspace.words import SqlError

PROJECT = "targets: {{dev: {{vars: {{catalog: {catalog}, s: {schema}}}}}}}\n"


def load(root):
    """The project for its default target. Its mistakes are in the report."""
    project = site.read_project(site.Options(root))
    if project.files.report.errors:
        return loading.Loaded(project, Desired(""), {}, Variables({}))
    return loading.compile_target(project, site.target_of(project, site.DEFAULTS))


class Lab:
    """In specs and in `sql`, `$S` stands for the schema under test."""

    def __init__(self, root, workspace, client, schema="main.fleet"):
        self.root, self.workspace, self.client, self.schema = root, workspace, client, schema
        self.options, self.logged = {}, []
        (root / "tables").mkdir(parents=True, exist_ok=True)
        self.configure("")

    def configure(self, text):
        head = PROJECT.format(catalog=self.schema.split(".")[0], schema=self.schema)
        self.write("stevin.yml", head + textwrap.dedent(text))

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n").replace("$S", self.schema), "utf-8")
        return path

    def spec(self, name, text, kind="table"):
        return self.write(f"tables/{name}.yml", f"{kind}: $S.{name}\n" + textwrap.dedent(text))

    def sql(self, *statements):
        return self.workspace.sql(*(sql.replace("$S", self.schema) for sql in statements))

    def rows(self, table, columns="*"):
        return sorted(self.sql(f"SELECT {columns} FROM $S.{table}"), key=repr)

    def entry(self, name):
        return self.workspace.catalog.entries[f"{self.schema}.{name}"]

    def info(self, message):
        self.logged.append(message)

    def load(self):
        loaded = load(self.root)
        assert not loaded.report.errors, loaded.report.summary()
        return loaded.desired

    def context(self, approved=None):
        return Context(
            target="dev",
            name="tables",
            options=TablesOptions(**self.options),
            root=self.root,
            host=self.workspace.host,
            env=self.workspace.env,
            databricks=None,
            connect=lambda: self.client,
            log=self,
            approved=approved,
            compiled=Compiled(self.load()).data(),
        )

    def plan(self):
        return Tables().plan(self.context())

    def migration(self):
        ctx = self.context()
        return planning.make(warehouse_of(ctx), desired_of(ctx))

    def keys(self, plan=None):
        changes = (plan or self.plan()).changes
        return [change.key.removeprefix(self.schema + ".") for change in changes]

    def execute(self, reviewed):
        """As the executor does: plan again, hold that to what was reviewed, and run it."""
        ctx = self.context(reviewed)
        fresh = Tables().plan(ctx)
        if found := approval.differences(_recorded(reviewed), _recorded(fresh)):
            raise approval.refusal(found)
        if fresh.changes:
            Tables().apply(ctx, fresh)

    def apply(self):
        """Plans, applies, and checks that nothing is left to do."""
        self.execute(reviewed := self.plan())
        left = self.plan().changes
        assert not left, left
        return reviewed

    def fail_once(self, words, when="before", error=None):
        """Makes the next statement that holds `words` fail, before or after it takes effect."""

        def hook(sql):
            if words.replace("$S", self.schema) in sql:
                setattr(self.workspace, when, lambda sql: None)
                raise error or SqlError("injected")

        setattr(self.workspace, when, hook)

    def meanwhile(self, words, *statements, when="after"):
        """Has somebody else run `statements` beside the next statement that holds `words`."""

        def hook(sql):
            if words in sql:
                setattr(self.workspace, when, lambda sql: None)
                self.sql(*statements)

        setattr(self.workspace, when, hook)

    def stumble(self, when="before"):
        """Applies one reviewed plan again and again, while each of its statements fails once."""
        reviewed, failures = self.plan(), 0
        left = {line for change in reviewed.changes for line in change.detail}

        def hook(sql):
            if sql in left:
                left.remove(sql)
                raise SqlError("injected")

        setattr(self.workspace, when, hook)
        while True:
            try:
                self.execute(reviewed)
                break
            except Exception as error:
                if "injected" not in str(error):
                    raise
                failures += 1
        setattr(self.workspace, when, lambda sql: None)
        left = self.plan().changes
        assert not left, left
        return failures


def _recorded(plan):
    fields = Change.__struct_fields__
    return Ready("", changes=tuple(Change(*(getattr(c, f) for f in fields)) for c in plan.changes))
