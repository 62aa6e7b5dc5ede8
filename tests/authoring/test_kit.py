"""Each check of `lely.testing`, proven by a step that breaks its rule."""

import enum
import io
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from subprocess import CompletedProcess
from types import SimpleNamespace

import pytest

from lely import testing
from lely.model import Change, Item, Output, Overview, Secret, StepPlan
from lely.step import Step
from lely.testing import (
    check_apply,
    check_destroy,
    check_no_state,
    check_only_its_own,
    check_overview,
    check_plan,
    context,
)


class Good(Step):
    @dataclass(frozen=True)
    class Options:
        name: str
        key: Secret | None = None

    outputs = (Output("name"), Output("id", "exists"))

    def plan(self, ctx):
        name = ctx.options.name
        if name in ctx.workspace.things.list():
            return StepPlan(outputs={"name": name, "id": 1})
        return StepPlan([Change(name, "create", name)], {"name": name}, "id", payload=(name,))

    def apply(self, ctx, plan):
        ctx.workspace.things.create(plan.payload[0])
        return {"id": 1}

    def overview(self, ctx):
        name = ctx.options.name
        return Overview([Item("thing", name, name, name in ctx.workspace.things.list())])

    def plan_destroy(self, ctx):
        there = {ctx.options.name} & set(ctx.workspace.things.list())
        return StepPlan([Change(name, "delete", name) for name in there])

    def destroy(self, ctx, plan):
        ctx.workspace.things.delete(ctx.options.name)


@pytest.fixture
def world():
    names = {"bystander"}
    things = SimpleNamespace(list=lambda: sorted(names), create=names.add, delete=names.discard)
    cli = SimpleNamespace(run=lambda args, cwd: CompletedProcess(args, 0, "{}", ""))

    def ctx(name="a"):
        options = Good.Options(name, Secret("the-secret-text"))
        return context(options, connect=lambda: SimpleNamespace(things=things), databricks=cli)

    return SimpleNamespace(names=names, ctx=ctx)


def breaking(**methods):
    return type("Bad", (Good,), methods)


def before(method, act):
    def wrapped(self, ctx, *args):
        act(ctx)
        return getattr(Good, method)(self, ctx, *args)

    return breaking(**{method: wrapped})


def swallowing(ctx):
    try:
        ctx.workspace.things.create("x")
    except Exception:
        return


def planning(**parts):
    return breaking(plan=lambda self, ctx: StepPlan(**{"outputs": {"name": "a"}, **parts}))


def remembering(self, ctx):
    self.name = ctx.options.name
    return Good.plan(self, ctx)


def test_a_step_that_keeps_the_rules_passes_and_each_check_returns_what_it_saw(world):
    assert check_plan(Good(), world.ctx()).later == ("id",)
    assert not check_overview(Good, world.ctx()).items[0].deployed
    assert check_apply(Good, world.ctx()) == {"name": "a", "id": 1}
    assert check_no_state(Good, world.ctx("b"))["name"] == "b"
    assert check_destroy(Good, world.ctx()).destructive
    check_only_its_own(Good, world.ctx("c"), world.ctx("d"), untouched=lambda: "b" in world.names)
    assert world.names == {"bystander", "b", "d"}


@pytest.mark.parametrize(
    ("check", "plugin", "message"),
    [
        (
            check_plan,
            before("plan", lambda c: c.databricks.run(["jobs", "delete"], c.root)),
            "jobs delete",
        ),
        (check_plan, before("plan", lambda c: c.workspace.things.create("x")), "things.create"),
        (check_plan, before("plan", swallowing), "things.create"),
        (check_plan, planning(outputs={}), 'does not give "name"'),
        (check_plan, planning(outputs={"name": "a", "more": 1}), "does not declare"),
        (check_plan, planning(outputs={"name": object()}), "not plain JSON"),
        (check_plan, planning(payload={1, 2}), "not plain JSON"),
        (check_plan, planning(payload=["the-secret-text"]), "shows a secret"),
        (check_plan, planning(payload={"k": Secret("x")}), "holds a secret"),
        (check_plan, planning(notes="the-secret-text"), "shows a secret"),
        (check_plan, planning(changes=[Change("a", "run", "a")] * 2), "two changes"),
        (check_plan, breaking(plan=lambda self, ctx: []), "Bad.plan must be a StepPlan"),
        (check_apply, breaking(apply=lambda self, ctx, plan: {"id": 1}), "still shows"),
        (check_apply, breaking(apply=lambda self, ctx, plan: {}), 'did not give the output "id"'),
        (
            check_no_state,
            breaking(plan=remembering, apply=lambda self, c, p: self.name)(),
            "no state",
        ),
        (
            check_overview,
            before("overview", lambda c: c.workspace.things.delete("x")),
            "things.delete",
        ),
        (
            check_overview,
            breaking(overview=lambda s, c: Overview(notes="the-secret-text")),
            "secret",
        ),
        (check_destroy, breaking(destroy=lambda self, ctx, plan: None), "still shows"),
        (
            check_destroy,
            before("plan_destroy", lambda c: c.workspace.things.delete("a")),
            "not a read",
        ),
        (
            check_destroy,
            breaking(plan_destroy=lambda self, ctx: StepPlan()),
            "still there",
        ),
    ],
)
def test_a_step_that_breaks_a_rule_fails_its_check(world, check, plugin, message):
    with pytest.raises(AssertionError, match=message):
        check(plugin, world.ctx())
    assert "x" not in world.names


@pytest.mark.parametrize(
    ("method", "verb", "name", "message"),
    [
        ("apply", "create", "b", "applying the step changed the other step's plan"),
        ("destroy", "delete", "b", "destroying the step changed the other step's plan"),
        ("destroy", "delete", "bystander", "changed `untouched`"),
    ],
)
def test_a_step_that_touches_what_it_does_not_name_is_caught(world, method, verb, name, message):
    plugin = before(method, lambda ctx: getattr(ctx.workspace.things, verb)(name))
    with pytest.raises(AssertionError, match=message):
        check_only_its_own(
            plugin, world.ctx(), world.ctx("b"), untouched=lambda: "bystander" in world.names
        )


def test_a_context_reaches_nothing_unless_it_is_given_it():
    ctx = context(None)
    with pytest.raises(AssertionError, match="connect="):
        _ = ctx.workspace
    with pytest.raises(AssertionError, match="databricks="):
        testing.ReadOnly(ctx.databricks).run(["--version"], ctx.root)


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    requests = []

    class Anything(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append((self.command, self.path))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({}).encode())

        do_POST = do_PUT = do_DELETE = do_GET

        def log_message(self, *args):
            pass

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Anything) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        patch.setenv("DATABRICKS_HOST", f"http://127.0.0.1:{server.server_port}")
        patch.setenv("DATABRICKS_TOKEN", "dummy")
        patch.setenv("DATABRICKS_AUTH_TYPE", "pat")
        patch.delenv("DATABRICKS_CONFIG_PROFILE", raising=False)
        from databricks.sdk import WorkspaceClient

        yield WorkspaceClient(), requests
        server.shutdown()


def sql(text):
    return lambda w: w.statement_execution.execute_statement(text, "warehouse")


@pytest.mark.parametrize(
    ("call", "writes"),
    [
        (lambda w: list(w.secrets.list_scopes()), False),
        (lambda w: list(w.experiments.search_experiments()), False),
        (sql("-- drop\n(SELECT 'insert into x' FROM `delete from`)"), False),
        (sql("SHOW CREATE TABLE t"), False),
        (lambda w: w.secrets.create_scope("a"), True),
        (lambda w: w.registered_models.set_alias("a.b.c", "champion", 1), True),
        (lambda w: w.api_client.do("delete", "/api/2.0/x"), True),
        (lambda w: w.files.upload("/Volumes/a/b/c/d", io.BytesIO(b"x")), True),
        (sql("DROP TABLE t"), True),
        (sql("WITH x AS (SELECT 1) INSERT INTO t SELECT * FROM x"), True),
    ],
)
def test_a_write_through_the_real_sdk_is_stopped_before_it_is_sent(sdk, call, writes):
    client, requests = sdk

    class Calls(Step):
        def plan(self, ctx):
            call(ctx.workspace)
            return StepPlan()

    requests.clear()
    if writes:
        with pytest.raises(AssertionError, match="is not a read"):
            check_plan(Calls, context(Calls.Options(), connect=lambda: client))
    else:
        check_plan(Calls, context(Calls.Options(), connect=lambda: client))
    assert writes or requests
    assert not (writes and any(method != "GET" for method, _ in requests))
    client.secrets.create_scope("afterwards")


def test_a_stand_ins_data_and_other_tests_secrets_do_not_get_in_the_way(tmp_path):
    state = enum.Enum("State", "READY")
    workspace = SimpleNamespace(state=state.READY, root=tmp_path, names={"a"}, nothing=None)
    Secret("scope")

    class Reads(Step):
        def plan(self, ctx):
            w = ctx.workspace
            assert w.state is state.READY and "a" in w.names and w.nothing is None
            return StepPlan([Change("scope", "run", str(w.root / "scope"))], payload="scope")

        def apply(self, ctx, plan):
            assert plan.changes[0].key == plan.payload == "scope"

    check_apply(Reads, context(Reads.Options(), connect=lambda: workspace))


def test_a_step_without_a_destroy_that_wipes_the_others_things_is_caught(world):
    class Wipes(Step):
        outputs, plan = Good.outputs, Good.plan

        def apply(self, ctx, plan):
            world.names.clear()
            return Good.apply(self, ctx, plan)

    with pytest.raises(AssertionError, match="applying the second step changed"):
        check_only_its_own(Wipes, world.ctx("a"), world.ctx("b"))
