"""Planning, approval, locks and credentials, on a real Postgres."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import changes_of, wait_for
from lakebase.postgres import PASSWORD
from lely import testing
from lely.errors import LelyError, Refused
from lely.model import Secret
from lely.steps.lakebase import differ
from lely.steps.lakebase.step import LakebaseSchema
from mlflow_steps.manual import example
from mlflow_steps.workspace import serving

USERS = "create table users (id int primary key, name text);"
ROWS = "insert into users values (1, 'ann'), (2, null);"
MORE = USERS + "alter table users add city text;"


def columns(db):
    sql = "select attname from pg_attribute where attrelid = 'app.users'::regclass and attnum > 0"
    return [name for (name,) in db.run(sql + " and not attisdropped order by attnum")]


def test_the_step_keeps_the_contract(db):
    ctx, other = db.context(USERS), db.context("create table t (n int)", schemas=("other",))

    assert testing.check_plan(LakebaseSchema, ctx).changes
    testing.check_no_state(LakebaseSchema, ctx)
    testing.check_overview(LakebaseSchema, ctx)
    testing.check_only_its_own(LakebaseSchema, db.context(MORE), other)


def test_a_deploy_from_plan_to_status_and_destroy(db):
    project = db.project
    db.has(USERS + ROWS + "alter table users add old int;")
    project.write("schema/users.sql", USERS + "create table orders (id int);")

    shown = project.plan()
    first = (project.root / "plan.lp").read_bytes()
    project.plan()

    assert (project.root / "plan.lp").read_bytes() == first
    assert 'alter table "app"."users" drop column "old";' in shown.out
    assert "db:drop-column.app.users.old" in project.execute(code=2).err
    assert columns(db) == ["id", "name", "old"]
    ran = project.execute("--allow-destructive=db:drop-column.app.users.old")
    assert "app.orders" in project.run("lely-exec", "status", "plan.lp").out
    assert "data are left alone" in project.destroy().text
    assert db.run("select * from app.users order by id") == [(1, "ann"), (2, None)]
    assert PASSWORD not in shown.text + ran.text + first.decode("latin-1")


def test_a_schema_that_moved_since_the_review_is_refused(db):
    db.has(USERS + "create table old (n int);")
    db.project.write("schema/users.sql", USERS)
    db.project.plan()
    # The statement stays the same, but what it would drop does not.
    db.run("alter table app.old add precious text")

    ran = db.project.execute("--allow-destructive", code=2)

    assert "schema has changed since the review" in ran.err
    assert db.run("select precious from app.old") == []


def test_new_rows_are_no_move_but_a_change_just_before_the_run_is(db):
    db.has("create table users (id serial);")
    ctx = db.context("create table users (id serial, city text);")
    plan = LakebaseSchema().plan(ctx)
    db.run("insert into app.users default values; create index late on app.users (id)")

    with pytest.raises(Refused, match="schema has changed"):
        LakebaseSchema().apply(ctx, plan)
    db.run("drop index app.late")
    LakebaseSchema().apply(ctx, plan)

    assert columns(db) == ["id", "city"]


def test_a_failing_statement_takes_the_others_back_and_quotes_no_row(db):
    db.has(USERS + "insert into users values (1, 'private'), (2, 'private');")

    with pytest.raises(
        LelyError, match=r"(?s)could not create unique.*Nothing was changed"
    ) as raised:
        db.deploy(MORE + "create unique index on users (name);")

    assert "private" not in str(raised.value)
    assert columns(db) == ["id", "name"]


def test_statements_that_do_not_give_the_files_are_taken_back(db, monkeypatch):
    db.has(USERS)
    real = differ.statements
    monkeypatch.setattr(differ, "statements", lambda *both: real(*both)[:1])

    with pytest.raises(LelyError, match="do not give what the files say"):
        db.deploy(MORE + "alter table users add zip text;")

    assert columns(db) == ["id", "name"]


def test_a_busy_table_fails_the_run_after_the_lock_timeout(db):
    import psycopg

    db.has(USERS)
    with psycopg.connect(db.dsn) as reading:
        reading.execute("select from app.users")
        with pytest.raises(LelyError, match="lock timeout; try again, or raise `lock_timeout`"):
            db.deploy(MORE, lock_timeout=0.2)

    assert columns(db) == ["id", "name"]


def test_a_role_with_no_rights_plans_the_same_with_a_scratch_server(db):
    shop = USERS + "create function f(a int) returns int return a; create sequence s;"
    db.has(shop + "revoke all on function f from public; grant select on users to public;")
    after, reader = (
        shop + "alter table users add city text;",
        Secret(db.server.dsn(db.name, "reader")),
    )

    with pytest.raises(LelyError, match="CREATEDB, or name another server in `scratch_dsn`"):
        db.plan(after, dsn=reader)
    plan = db.plan(after, dsn=reader, scratch_dsn=Secret(db.server.dsn()))

    assert plan == db.plan(after)
    assert columns(db) == ["id", "name"]


def function(body, name="f", returns="int"):
    return f"""create function {name}() returns {returns} language plpgsql
        as ${name}$ begin {body}; return null; end ${name}$;"""


#: Where Postgres calls `f` although no table has a row.
CALLS = {
    "bound": "create table t (n int) partition by list (n);"
    "create table p partition of t for values in (f());",
    "default": "create function g() returns int stable return f();"
    "create table t (); alter table t add n int default g();",
    "index": "create function g() returns int immutable language plpgsql"
    " as 'begin return app.f(); end'; create table t (n int); create index on t ((n + g()));",
}
SETS = "alter role deployer set work_mem = '9MB'"


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("planner", ["deployer", "admin"])
def test_a_function_that_runs_while_planning_lacks_the_planners_rights(db, call, planner):
    import psycopg

    with psycopg.connect(db.dsn) as working:
        ends = function(f"perform pg_terminate_backend({working.info.backend_pid})")
        with pytest.raises(LelyError, match=r"^schema/tables.sql:\d.*terminate"):
            db.plan(ends + CALLS[call], scratch_dsn=Secret(db.server.dsn(user=planner)))

        assert working.execute("select 1").fetchall() == [(1,)]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (SETS, "permission denied"),
        (f"reset role; {SETS}", 'cannot set parameter "role"'),
        ("alter role current_user set work_mem = '9MB'", "changes a role"),
        ("insert into app.later default values", "cannot fire deferred trigger"),
        ("execute 'declare c cursor with hold for select 1'", "cannot create a cursor"),
        ("create temporary table pg_class ()", "cannot create temporary"),
    ],
)
def test_a_function_that_runs_while_planning_cannot_get_those_rights_later(db, body, said):
    later = f"""{function(f"reset role; {SETS}", "at_commit", "trigger")} create table later ();
        create constraint trigger t after insert on later initially deferred
        for each row execute function at_commit();"""

    with pytest.raises(LelyError, match=said):
        db.plan(later + function(body) + CALLS["bound"])

    assert db.run("select setconfig from pg_db_role_setting") == []


def test_only_the_statement_that_changes_a_role_is_blamed(db):
    lines = [
        "create table ok ();",
        function("alter role current_user set work_mem = '9MB'").replace("\n", ""),
        *(f"{statement};" for statement in CALLS["bound"].split(";")[:2]),
        "create table fine ();",
    ]

    with pytest.raises(LelyError, match=r"\Aschema/tables.sql:4:1: this changes a role.*\Z"):
        db.plan("\n".join(lines))


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("create extension citext\n  with shema public", "2:8: syntax error"),
        ("create extension citext schema nowhere", '1:1: schema "nowhere" does not exist'),
    ],
)
def test_a_mistake_in_an_extension_is_found_at_plan_and_has_its_place(db, sql, said):
    with pytest.raises(LelyError, match=said):
        db.plan(sql)


def test_an_extension_is_installed_as_the_role_that_the_login_starts_in(db):
    db.server.run(
        f"create role ci login noinherit password '{PASSWORD}' in role deployer;"
        "alter role ci set role = deployer"
    )

    plan = db.plan("create extension citext", dsn=Secret(db.server.dsn(db.name, "ci")))

    assert "create-extension.citext" in {change.key for change in plan.changes}


def test_planning_fills_no_view_and_comments_on_no_database(db):
    db.plan(function("raise 'called'") + "create materialized view m as select f() with data -- x")

    with pytest.raises(LelyError, match="must be owner of database"):
        db.plan(f"comment on database {db.name} is 'planned'")


def test_a_function_may_work_out_a_bound_or_a_default(db):
    db.deploy("create function f() returns int immutable return 7;" + CALLS["bound"])
    db.run("insert into app.t values (7)")

    assert db.run("select n from app.p") == [(7,)]


def test_the_planner_itself_installs_the_extensions_in_any_order(db):
    db.run("create schema extras")
    # Only a superuser may install earthdistance.
    plan = db.plan(
        """create table t (at extras.earth); comment on extension cube is 'as pg_dump writes';
        create extension earthdistance with schema extras; create extension cube schema extras;
        create schema extras;""",
        scratch_dsn=Secret(db.server.dsn()),
    )

    assert {"create-extension.earthdistance", "create-table.app.t"} < {c.key for c in plan.changes}


def test_a_row_written_while_the_run_waits_for_its_lock_is_checked_too(db):
    import psycopg

    db.has(USERS)
    db.run(f"alter database {db.name} set default_transaction_isolation = 'repeatable read'")
    with psycopg.connect(db.dsn) as writing, ThreadPoolExecutor() as pool:
        writing.execute("insert into app.users values (1, 'abcdef')")
        run = pool.submit(db.deploy, USERS.replace("text", "varchar(3)"), lock_timeout=60)
        waiting = "select pid from pg_locks where not granted and locktype = 'relation'"
        wait_for(lambda: run.done() or db.run(waiting))
        writing.commit()
        with pytest.raises(Refused, match="would change 1 of its values"):
            run.result()


def test_a_mistake_that_postgres_finds_has_its_place(db):
    with pytest.raises(LelyError, match=r'^schema/tables.sql:4:7: type "txet" does not exist'):
        db.plan(
            "create view v as select * from t; -- é\n  create table t (\n    a int,\n    b txet\n);"
        )


@pytest.mark.parametrize(
    "dsn",
    [
        "hunter2-hunter2",
        "postgresql://u:hunter2@hunter2@127.0.0.1/db",
        "postgresql://127.0.0.1:hunter2/x@127.0.0.1/db",
        "postgresql://127.0.0.1:1/hunter2@127.0.0.1/db",
        "postgresql://u:hunter2%zz@127.0.0.1/db",
    ],
)
def test_a_malformed_dsn_is_not_quoted(db, dsn):
    with pytest.raises(LelyError, match="is not a connection string") as raised:
        db.plan(USERS, dsn=Secret(dsn))

    assert "hunter2" not in str(raised.value)


def test_the_manuals_endpoint_is_waited_for_then_reached_over_verified_tls(db, simulated):
    project = simulated
    example("lakebase.md", "## Example", project)
    project.edit("lely.yml", "database: shop", f"database: {db.name}")
    db.run(f'grant create on database {db.name} to "jane@example.com"')
    with serving() as workspace:
        project.env |= workspace.env | {"PGPORT": str(db.server.port)}
        project.edit("lely.yml", "schemas:", "wait: true\n      schemas:")
        assert "there is no endpoint" in project.planned()["db"]["reason"]

        workspace.database_token = PASSWORD
        assert "certificate verify failed" in project.plan(code=1).err
        project.env["PGSSLROOTCERT"] = str(db.server.certificate)
        ran = project.apply("-f", "json")

    assert "create-table.app.users" in changes_of(ran.json["steps"][0])
    assert db.run("select distinct tableowner from pg_tables where schemaname = 'app'") == [
        ("jane@example.com",)
    ]
    assert PASSWORD not in ran.text


def test_a_database_that_is_not_there_yet_is_waited_for(db):
    with pytest.raises(LelyError, match="add `wait: true`"):
        db.plan(USERS, database="later")
    ctx = db.context(USERS, database="later", wait=True)

    assert 'database "later" does not exist' in LakebaseSchema().plan(ctx).waiting
    assert LakebaseSchema().plan(dataclasses.replace(ctx, purpose="destroy")).waiting is None
