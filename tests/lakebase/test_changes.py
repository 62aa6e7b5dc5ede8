"""What each kind of change does to a real database with rows in it."""

import random
from decimal import Decimal

import pytest

from lely.errors import LelyError, Refused
from lely.steps.lakebase import judging

USERS = "create table users (id serial primary key, name varchar(10) unique, score numeric(5,2));"
ROWS = "insert into users (name, score) values ('abcdef', 1.75), ('bo', 2);"

EVERYTHING = """
create schema app;
create extension citext;
create view app.happy with (security_barrier) as
    select id, email from people where kind in ('a', 'b');
create table orders (
    id bigint generated always as identity primary key,
    person int not null references people on delete cascade,
    total numeric check (total between 0 and 100 and total <> 13),
    doubled numeric generated always as (total * 2) stored,
    during tstzrange, exclude using gist (during with &&),
    note text default 'a; b -- 100% :c'
);
create table people (id serial primary key, email citext unique, kind varchar(3), mood mood);
create type mood as enum ('ok', 'it''s bad');
create type pair as (a int, b int);
create index by_person on orders (person) where total between 1 and 2 and person > 0;
create materialized view totals as select person, sum(total) from orders group by 1;
create unique index on totals (person);
create materialized view kinds as select id from people where kind in ('a', 'b');
create policy few on orders using (total between 1 and 2 and person > 0);
create function touch() returns trigger language plpgsql as $$ begin return new; end; $$;
create function sign_of(n int) returns int language sql
begin atomic select case when n < 0 then -1 else 1 end; end;
create trigger touched before update on orders for each row execute function touch();
create table events (day date, n int) partition by range (day);
create table events_old partition of events for values from (minvalue) to ('2020-01-01');
create table "Odd {name}" ("drop column x" int);
alter table people enable row level security;
create policy own on people to "jane@example.com" using (email = current_user::text);
comment on table people is 'who buys';
comment on column happy.email is 'where to write';
"""


def destructive(plan):
    return [change.key for change in plan.changes if change.destructive]


def test_every_kind_of_object_is_made_from_files_in_any_order(db):
    plan = db.deploy(EVERYTHING, schemas=("app",))

    assert destructive(plan) == []
    assert db.run("select ((1, 2)::app.pair).b") == [(2,)]
    db.run("insert into app.people (mood) values ('it''s bad')")
    assert db.run(
        "insert into app.orders (person, total) values (1, 4) returning doubled, note"
    ) == [(8, "a; b -- 100% :c")]


def test_additions_keep_the_rows_and_are_not_destructive(db):
    db.has(USERS + ROWS)

    plan = db.deploy(
        USERS + "alter table users add city text not null default 'x', alter score set not null;"
        "create index by_city on users (city);"
    )

    assert [change.detail[0] for change in plan.changes] == [
        """alter table "app"."users" add column "city" text not null default 'x'::text;""",
        'alter table "app"."users" alter column "score" set not null;',
        "CREATE INDEX by_city ON app.users USING btree (city);",
    ]
    assert destructive(plan) == []
    assert db.run("select name, city from app.users order by id") == [("abcdef", "x"), ("bo", "x")]


def test_drops_are_destructive(db):
    db.has(USERS + "create table old (n int); create type mood as enum ('ok');")

    plan = db.deploy("create table users (id serial primary key, name varchar(10) unique)")

    assert destructive(plan) == [
        "drop-table.app.old",
        "drop-column.app.users.score",
        "drop-type.app.mood",
    ]


@pytest.mark.parametrize(
    "sql",
    [
        'alter table "app"."t" set unlogged;',
        'alter table "app"."t" disable row level security;',
        'alter table "app"."t" detach partition "app"."p";',
        'alter table "app"."t" alter column "id" add generated always as identity;',
        'alter table "app"."t" alter column " set default " drop identity;',
        "do $$ begin end $$;",
        "truncate app.t;",
    ],
)
def test_a_statement_lely_does_not_recognise_is_destructive(sql):
    (change,) = judging.changes([judging.Statement(sql)])

    assert change.destructive
    assert change.summary.startswith("unrecognised change")


@pytest.mark.parametrize(
    ("old", "new", "column"),
    [("varchar(10)", "varchar(3)", "name"), ("numeric(5,2)", "int", "score")],
)
def test_a_type_that_would_change_values_is_refused_until_they_are_discarded(db, old, new, column):
    db.has(USERS + ROWS)
    narrow = USERS.replace(old, new)

    with pytest.raises(Refused, match=f"app.users.{column} would change 1 of its values"):
        db.deploy(narrow)
    assert db.run("select name, score from app.users where id = 1") == [("abcdef", Decimal("1.75"))]

    plan = db.deploy(narrow, discard=(f"app.users.{column}",))
    assert destructive(plan) == [f"retype-column.app.users.{column}"]


def test_a_widened_serial_keeps_counting(db):
    db.has(USERS + ROWS)

    plan = db.deploy(USERS.replace("serial", "bigserial"))

    assert destructive(plan) == ["retype-column.app.users.id"]
    assert db.run("insert into app.users default values returning id") == [(3,)]


@pytest.mark.parametrize(
    ("after", "advice"),
    [
        (USERS.replace("name", "nick"), "renames: {app.users.name: nick}"),
        (USERS.replace("users", "people"), "renames: {app.users: people}"),
        (USERS.replace("(5,2)", "(5,2) generated always as (1) stored"), "made again, empty"),
        (
            USERS.replace(" unique", "").replace(";", " partition by hash (id);"),
            "made again, empty",
        ),
    ],
)
def test_a_drop_beside_an_add_stops_the_plan(db, after, advice):
    db.has(USERS + ROWS)

    with pytest.raises(LelyError, match=advice):
        db.plan(after)


def test_a_discarded_column_may_go_beside_a_new_one(db):
    db.has(USERS + ROWS)

    plan = db.deploy(USERS.replace("score", "rank"), discard=("App.Users.Score",))

    assert destructive(plan) == ["drop-column.app.users.score"]


@pytest.mark.parametrize("table", ["users", "people"])
def test_renames_keep_rows_keys_and_counters(db, table):
    shop = USERS + "create index on users (score, name); create view ids as select id from users;"
    db.has(shop + ROWS)
    after = shop.replace("users", "people").replace("name", "nick")

    plan = db.deploy(after, renames={f"app.{table}.name": "nick", "app.users": "people"})

    assert {change.key.partition("-")[0] for change in plan.changes} == {"rename"}
    assert db.run("insert into app.people default values returning id") == [(3,)]
    assert db.run("select nick from app.people where id = 1") == [("abcdef",)]


@pytest.mark.parametrize(
    ("more", "after", "said"),
    [
        ("", USERS, "the SQL files have no app.users.nick"),
        ("", USERS + "alter table users add nick text", "the SQL files have both"),
        ("alter table users add nick text", USERS.replace("name", "nick"), "the database has both"),
    ],
)
def test_an_ambiguous_rename_stops_the_plan(db, more, after, said):
    db.has(USERS + more)

    with pytest.raises(LelyError, match=said):
        db.plan(after, renames={"app.users.name": "nick"})


def test_a_column_that_gets_a_new_counter_counts_on_from_its_rows(db):
    db.has("create table t (id int primary key); insert into t values (7);")

    for number, kind in enumerate(("serial", "int generated always as identity", "serial"), 8):
        db.deploy(f"create table t (id {kind} primary key)")
        assert db.run("insert into app.t default values returning id") == [(number,)]


def test_a_swap_of_names_stops_the_plan(db):
    db.has(USERS)

    with pytest.raises(LelyError, match="both gives and takes"):
        db.plan(USERS, renames={"app.users.name": "score", "app.users.score": "name"})


def test_a_table_once_renamed_by_hand_keeps_its_counter(db):
    db.has(USERS + ROWS + "alter table users rename to people;")

    plan = db.deploy(USERS.replace("users", "people"))

    assert destructive(plan) == []
    assert db.run("insert into app.people default values returning id") == [(3,)]


def test_a_value_that_does_not_fit_is_not_quoted(db):
    db.has(USERS + ROWS)

    with pytest.raises(LelyError, match="invalid input syntax for type integer: …"):
        db.deploy(USERS.replace("varchar(10)", "int"))


@pytest.mark.parametrize("seed", range(3))
def test_random_changes_converge_and_keep_every_value_that_stays(db, seed):
    chance = random.Random(seed)
    #: Each column's name and type, by the value its one row holds.
    table, columns = "t", {n: [f"c{n}", "int"] for n in range(1, 5)}

    def sql():
        names = [name for name, _ in columns.values()]
        parts = [
            f"{name} {kind} "
            + chance.choice(["", "unique", "not null", f"check ({name} is not null)"])
            + f" default '{value}'"
            for value, (name, kind) in columns.items()
        ]
        some = chance.sample(names, 2)
        return f"""create table {table} (id serial primary key, {", ".join(parts)});
            create table child (parent int references {table}); create index on {table} ({some[0]});
            create view v as select {", ".join(some)} from {table};
            create materialized view m as select {some[0]} from v;"""

    db.has(sql() + "insert into t default values; grant select on v to reader;")
    for turn in range(5, 9):
        renames, discard = {}, []
        retyped, renamed, dropped = chance.sample(sorted(columns), 3)
        columns[retyped][1] = chance.choice(
            ["bigint", "text", "varchar(5)", "varchar(9)", "numeric"]
        )
        renames[f"app.{table}.{columns[renamed][0]}"] = columns[renamed][0] = f"r{turn}"
        if chance.random() < 0.5:
            discard.append(f"app.{table}.{columns.pop(dropped)[0]}")
            columns[turn] = [f"c{turn}", "int"]
        if chance.random() < 0.5:
            renames[f"app.{table}"] = table = f"t{turn}"

        db.deploy(sql(), renames=renames, discard=tuple(discard))

        (row,) = db.run(f"select {', '.join(c[0] for c in columns.values())} from app.{table}")
        assert list(map(str, row)) == list(map(str, columns))
        assert db.run("select has_table_privilege('reader', 'app.v', 'select')") == [(True,)]


def test_rebuilt_views_keep_their_grants_comments_and_indexes_and_gain_no_grant(db):
    shop = f"""{USERS}
        create view names as select id, name from users; comment on view names is 'public';
        create view a_top as select name from names;
        create materialized view copied as select name from names; create index on copied (name);
    """
    db.has(f"""{shop} {ROWS}
        grant select on names, copied to reader with grant option;
        grant select (name) on a_top to public;
        alter default privileges grant select on tables to "jane@example.com";
    """)
    acls = """select relname, relacl::text, array(select attacl::text from pg_attribute
              where attrelid = c.oid and attacl is not null), obj_description(c.oid)
              from pg_class c where relname in ('names', 'copied') order by 1"""
    before = db.run(acls)

    plan = db.deploy(shop.replace("varchar(10)", "varchar(20)"))

    assert "drop-view.app.names" in destructive(plan)
    assert db.run(acls) == before
    assert db.run("select has_column_privilege('reader', 'app.a_top', 'name', 'select')") == [
        (True,)
    ]
    assert db.run("select count(*) from app.copied") == [(2,)]


def test_a_view_that_stops_reading_a_column_lets_it_be_dropped(db):
    db.has(USERS + "create view v as select id from users where score > 0;")

    db.deploy(USERS.replace(", score numeric(5,2)", "") + "create view v as select id from users;")


def test_a_column_under_a_view_of_a_partitioned_table_can_be_widened(db):
    shop = """create table e (id int primary key, s varchar(3)) partition by range (id);
        create table e_all partition of e default; create view v as select s from e;"""
    db.has(shop + "insert into e values (1, 'abc');")

    db.deploy(shop.replace("(3)", "(9)"))

    assert db.run("select s from app.v") == [("abc",)]


def test_an_enum_gains_values_in_place_and_never_loses_one(db):
    shop = "create type mood as enum ({}); create table t (m mood default '{}');"
    db.has(shop.format("'ok'", "ok") + "insert into t default values;")

    plan = db.deploy(shop.format("'sad', 'meh', 'ok', 'glad'", "glad"))

    assert destructive(plan) == []
    assert db.run("select m::text from app.t") == [("ok",)]
    with pytest.raises(LelyError, match="loses or reorders values"):
        db.plan(shop.format("'ok', 'glad'", "glad"))


def test_other_schemas_and_extensions_are_left_alone(db):
    db.run("create extension citext; create extension hstore; create table public.theirs (n int)")
    db.has(USERS + "create view public.report as select name from users;")

    plan = db.deploy(USERS + "create extension citext; create table t (e citext);")

    assert [change.key for change in plan.changes] == ["create-table.app.t"]
    with pytest.raises(LelyError, match=r'depends on it: "public"."report"'):
        db.plan("create table t (n int)")
    with pytest.raises(LelyError, match="outside this step's `schemas`"):
        db.plan(USERS + "create table public.mine (n int)")


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        (
            "",
            "create table t (id int generated always as identity (start 100))",
            "identity options",
        ),
        ("", "create table t (n int) with (fillfactor = 50)", "storage option fillfactor"),
        (
            "create table p (n int) partition by list (n); create table c (n int)",
            "create table p (n int) partition by list (n); create table c partition of p default",
            "cannot attach",
        ),
        (
            "",
            "create table p (n int) partition by list (n);"
            "create table c partition of p default partition by list (n)",
            "cannot partition the partition",
        ),
        ("", "create type r as range (subtype = float8)", "the range type app.r"),
        ("create type p as (a int)", "create type p as (a text)", "cannot change the type"),
        (
            "create function f() returns int return 1",
            "create function f() returns text return 'a'",
            "returns something else",
        ),
    ],
)
def test_what_the_differ_would_get_wrong_stops_the_plan(db, before, after, said):
    db.has(before)

    with pytest.raises(LelyError, match=said):
        db.plan(after)


def test_what_names_a_later_kind_of_object_is_made_after_it(db):
    db.has(USERS)

    db.deploy(f"""{USERS} alter table users add city text;
        create function cities() returns bigint begin atomic select count(city) from users; end;
        create table z (n int) partition by list (n); create table a partition of z default;
        create function rows_of() returns setof z language sql as 'select * from app.z';
        create type wrapped as (one z); create view v as select * from rows_of();
        create function counted() returns bigint begin atomic select count(*) from v; end;
        create function counted(n int) returns int return n;
        comment on function counted(int) is 'the other one';
        create procedure p() language sql as 'select 1'; comment on procedure p is 'idle';
    """)

    assert db.run("select app.counted(), app.cities()") == [(0, 0)]


TOUCH = "create function touch() returns trigger language plpgsql as $$ begin return new; end $$;"


def test_partitions_come_and_go_under_their_parents_keys_indexes_and_triggers(db):
    parent = f"""{USERS} {TOUCH}
        create table e (id int primary key, n int check (n > 0), who int references users)
        partition by list (id);
        create index on e (n);
        create trigger touched before insert on e for each row execute function touch();"""
    one, two = (f"create table e{n} partition of e for values in ({n});" for n in (1, 2))
    db.deploy(parent + one)

    added = db.deploy(parent + one + two)
    db.run("insert into app.e values (1, 1), (2, 2)")
    dropped = db.deploy(parent + two)
    db.deploy(parent + "create table e2 (id int primary key, n int, who int)")

    assert [change.key for change in added.changes] == ["create-table.app.e2"]
    assert [change.key for change in dropped.changes] == ["drop-table.app.e1"]
    assert db.run("select id from app.e2") == [(2,)]


def test_no_change_reaches_a_partition_or_a_parent_in_another_schema(db):
    shop = "create table e (id int, s text) partition by list (id); create table c (id int);"
    db.has(shop + "create table public.archive partition of e default;")

    assert db.plan(shop).empty
    with pytest.raises(LelyError, match=r"would change public\.archive, outside"):
        db.plan(shop.replace(", s text", ""))
    db.has("create table public.p (id int); alter table c inherit public.p")
    with pytest.raises(LelyError, match=r"would change public\.p, outside"):
        db.plan(shop)


def test_a_column_is_retyped_under_triggers_and_policies_that_hide_its_rows(db):
    shop = f"""{USERS} {TOUCH}
        create trigger touched before update of name on users for each row execute function touch();
        create table other (s text); create policy known on other using (s in (table users_named));
        create policy direct on other using (s in (select name from users));
        create view users_named as select name from users;"""
    forced = "alter table users enable row level security, force row level security;"
    db.has(USERS + ROWS)
    db.deploy(shop + forced)

    with pytest.raises(Refused, match="would change 1 of its values"):
        db.deploy(shop.replace("(10)", "(3)") + forced)
    db.deploy(shop.replace("(10)", "(20)") + forced)

    assert db.run("select id from app.users") == []


def test_a_sequence_under_a_new_name_never_counts_from_the_start(db):
    shop = "create sequence old; create table t (n int default nextval('old'));"
    db.has(shop + "insert into t default values")

    with pytest.raises(LelyError, match=r"renames: {app\.old: new}"):
        db.plan(shop.replace("old", "new"))
    db.deploy(shop.replace("old", "new"), renames={"app.old": "new"})

    assert db.run("insert into app.t default values returning n") == [(2,)]


def test_the_plan_names_what_a_rebuilt_view_does_not_keep(db):
    db.has(f"""{USERS} create view v as select id, name from users;
        grant select (name) on v to reader; alter view v alter id set default 1;
        create rule quiet as on delete to v do instead nothing;""")

    plan = db.plan(USERS + "create view v as select id, name as nick from users")

    assert plan.changes[0].detail[2:] == (
        '-- not kept: the grant of select ("name") to reader',
        "-- not kept: the default of id",
        "-- not kept: the rule quiet",
    )


@pytest.mark.parametrize("table", ["(s mood)", "(s text, many mood[] default '{glad}')"])
def test_a_new_enum_value_is_committed_before_rows_or_arrays_use_it(db, table):
    db.has(
        "create type mood as enum ('ok'); create table t (s text); insert into t values ('glad')"
    )

    db.deploy(f"create type mood as enum ('ok', 'glad'); create table t {table}")

    assert db.run("select s::text from app.t") == [("glad",)]


def test_if_exists_hides_neither_a_column_nor_a_second_definition(db):
    db.has("create table t (a int, b int); create index i on t (a)")
    table = "create table if not exists t (a int); create index concurrently i on t (a);"

    assert db.plan("alter table if exists t add b int;" + table).empty
    with pytest.raises(LelyError, match='"t" already exists'):
        db.plan(table + "create table if not exists t (a int, b int)")
