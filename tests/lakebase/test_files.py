"""What the compiler reads and reports, with no database."""

import pytest

from lakebase.conftest import CONFIG
from lely.engine import preflight
from lelyc import loading


def compiled(project, sql, config=CONFIG):
    project.config(config)
    project.write("schema/a.sql", "").write_bytes(sql if isinstance(sql, bytes) else sql.encode())
    compiler = loading.compiler_for(project.root / "lely.yml", ())
    steps = compiler.check("dev")
    return compiler.report.summary() or [s["text"] for s in steps[0].compiled["statements"]]


@pytest.mark.parametrize(
    "statement",
    [
        "create table t (a text default 'x;''y', \"b;\" int)",
        r"create table t (a text default E'\';', b text default '\')",
        "create table t (a int /* ; /* ; */ ; */, -- ; '\n b$c$ int)",
        "create function f() returns int as $f$ select 1; $$ ; $f$ language sql",
        "CREATE FUNCTION f() returns int BEGIN ATOMIC select case when true then 1 end; END",
        "create table t (a int generated always as identity, b int generated always as (a) stored)",
        "create view v as select case when true then 1 end",
        "alter table t add \"rename\" text default 'owner to'",
    ],
)
def test_a_semicolon_ends_a_statement_only_where_postgres_says(project, statement):
    sql = f"-- first;\n{statement};;\n/* next */ {statement}\n"

    assert compiled(project, sql) == [statement, statement]


def test_a_file_saved_on_windows_reads_the_same(project):
    sql = "create table t (\n  a int\n);\n"

    assert compiled(project, b"\xef\xbb\xbf" + sql.replace("\n", "\r\n").encode()) == compiled(
        project, sql
    )


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        (
            "create table t (a int);\n  insert into t values (1)",
            "a.sql:2:3: a schema file cannot hold",
        ),
        ("commit; create table t (a int)", "a.sql:1:1: a schema file cannot hold"),
        ("create role r", "a.sql:1:1: a schema file cannot hold"),
        ("grant select on t to r", "a.sql:1:1: a schema file cannot hold"),
        ("alter table t rename a to b", "a.sql:1:1: a rename"),
        ("alter table t owner to r", "a.sql:1:1: an owner"),
        ("create schema app create table t ()", "a.sql:1:1: an object inside CREATE SCHEMA"),
        ("create policy p on t to Current_User using (true)", "a.sql:1:1: a policy for whoever"),
        ("create table t (a) as select 1", "a.sql:1:1: the rows of a query"),
        ("create table t (a text default 'x);", "a.sql:1:32: this is never closed"),
        ("create table t (a int); /* /* */", "a.sql:1:25: this is never closed"),
        ("\\i other.sql\ncreate table t (a int)", "a.sql:1:1: only psql reads"),
        ("-- nothing yet", "the SQL files hold no statement"),
        ("create table t (a int)".encode("utf-16"), "not UTF-8"),
        ("create table t (a int)".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_a_mistake_in_a_file_is_reported_where_it_stands(project, sql, said):
    assert said in compiled(project, sql)


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("endpoint: projects/p/branches/b/endpoints/e", "exactly one of `endpoint` and `dsn`"),
        ("endpoint: shop", '7:17: "shop" is not an endpoint'),
        ("renames: {users: people}", '7:17: "users" must be schema.table or schema.table.column'),
        ("renames: {app.users: app.people}", '"app.people" must be one name'),
        ("discard: [other.t]", "not in one of this step's `schemas`"),
        ("lock_timeout: 0", "7:21: `lock_timeout` is in seconds"),
        ("path: schemas", "7:13: there is no file or folder schemas"),
    ],
)
def test_a_mistake_in_the_options_is_reported_where_it_stands(project, option, said):
    assert said in compiled(project, "create table t (a int)", f"{CONFIG}      {option}\n")


def test_files_in_linked_and_nested_folders_count(project):
    project.write("shared/deep/B.SQL", "create table b ()")
    project.write("schema/.draft.sql", "create table draft ()")
    (project.root / "schema/link").symlink_to("../shared")
    (project.root / "shared/loop").symlink_to("../schema")

    assert compiled(project, "create table a ()") == ["create table a ()", "create table b ()"]


def test_doctor_says_when_the_differ_is_missing(project, monkeypatch, capfd):
    from argparse import Namespace

    from lelyc.actions.doctoring import doctor

    compiled(project, "create table a ()")
    monkeypatch.setattr("os.environ", project.env)
    monkeypatch.setattr(preflight, "find_spec", lambda module: module != "results" or None)

    assert doctor(Namespace(target="dev", config=project.root / "lely.yml", profile=None)) == 1
    assert (
        "results, which is not installed; install lely with its `lakebase`"
        in capfd.readouterr().out
    )


def test_planning_without_the_extra_names_it(project):
    compiled(project, "create table a ()")
    hider = project.write("hidden/sitecustomize.py", "import sys; sys.modules['psycopg'] = None")
    env = {"PYTHONPATH": str(hider.parent), "DSN": "postgresql://127.0.0.1:1/none"}

    assert "install lely with its `lakebase` extra" in project.plan(env=env, code=1).err
