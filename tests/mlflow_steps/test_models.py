"""`mlflow.lookup` and `mlflow.alias`, through the real SDK."""

import pytest

from lely import testing
from lely.errors import LelyError, Refused
from lely.steps.mlflow.alias import Alias
from lely.steps.mlflow.lookup import Lookup
from mlflow_steps.workspace import MODEL


def look_up(client, model=MODEL, **options):
    ctx = testing.context(Lookup.Options(model, **options), connect=client)
    return testing.check_plan(Lookup, ctx)


def aliasing(client, **aliases):
    return testing.context(Alias.Options(MODEL, aliases), connect=client)


@pytest.fixture
def aliases(workspace):
    workspace.register(count=14)
    workspace.aliases[MODEL] |= {"champion": 9, "theirs": 3}
    return workspace.aliases[MODEL]


def test_an_alias_is_found_in_any_letter_case(client, aliases):
    assert look_up(client, alias="Champion").outputs == {"version": 9}


def test_the_latest_is_the_highest_ready_version_on_any_page(client, workspace):
    workspace.register(count=251)
    workspace.register(status="PENDING_REGISTRATION")

    plan = look_up(client, latest=True)

    assert plan.outputs == {"version": 251}
    assert plan.notes == ("version 252 is passed over: it is PENDING_REGISTRATION",)


def test_tags_find_the_newest_version_that_has_them_all(client, workspace):
    workspace.register(count=2, build="812", passed="true")
    workspace.register(build="812")
    workspace.register(count=20)

    assert look_up(client, tag={"build": "812", "passed": "true"}).outputs == {"version": 2}


def test_a_name_stays_one_part_of_the_address(client, workspace, aliases):
    workspace.register(f"{MODEL}#2?%41")

    assert look_up(client, f"{MODEL}#2?%41", latest=True).outputs == {"version": 1}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"model": "main.ml.later", "latest": True}, "there is no model main.ml.later"),
        ({"alias": "champoin"}, 'did you mean "champion"'),
        ({"tag": {"build": "1"}}, "cannot find the newest version tagged build=1"),
    ],
)
def test_what_is_not_there_fails_or_waits(client, aliases, options, said):
    with pytest.raises(LelyError, match=said):
        look_up(client, **options)

    assert said in look_up(client, wait=True, **options).waiting


def test_the_steps_keep_the_contract(client, aliases):
    testing.check_no_state(
        Lookup, testing.context(Lookup.Options(MODEL, latest=True), connect=client)
    )
    ours, other = aliasing(client, champion=14, fresh=1), aliasing(client, other=2)

    testing.check_no_state(Alias, ours)
    assert aliases == {"champion": 14, "fresh": 1, "theirs": 3}
    testing.check_overview(Alias, ours)
    testing.check_destroy(Alias, ours)
    testing.check_only_its_own(Alias, ours, other, untouched=lambda: aliases["theirs"])


def test_an_alias_moved_just_before_the_write_is_left_there(client, workspace, aliases):
    ctx = aliasing(client, champion=14)
    plan = Alias().plan(ctx)
    aliases["champion"] = 11

    with pytest.raises(Refused, match="it was 9 and is 11"):
        Alias().apply(ctx, plan)

    assert workspace.writes == []


def test_an_alias_that_does_not_read_back_fails(client, workspace, aliases):
    ctx = aliasing(client, champion=14)
    workspace.after_write = lambda: aliases.update(champion=2)

    with pytest.raises(LelyError, match="should now be 14, but reads back as 2"):
        Alias().apply(ctx, Alias().plan(ctx))


def test_a_version_that_is_missing_or_not_ready_fails_the_plan(client, workspace, aliases):
    workspace.register(status="FAILED_REGISTRATION")

    for version, said in ((15, "is FAILED_REGISTRATION"), (16, "has no version 16")):
        with pytest.raises(LelyError, match=said):
            Alias().plan(aliasing(client, champion=version))


def test_a_write_that_is_denied_says_what_was_tried(client, workspace, aliases):
    workspace.may_write, ctx = False, aliasing(client, champion=14)

    with pytest.raises(LelyError, match=f"cannot set the alias champion of {MODEL}: User is not"):
        Alias().apply(ctx, Alias().plan(ctx))


def test_destroy_removes_only_listed_aliases_that_point_where_the_config_says(client, aliases):
    aliases["shadow"] = 14
    ctx = aliasing(client, champion=14, Shadow=14)

    plan = Alias().plan_destroy(ctx)
    Alias().destroy(ctx, plan)

    assert aliases == {"champion": 9, "theirs": 3}
    assert plan.notes == ("champion stays: it points to 9, not to 14",)


def test_an_alias_moved_since_the_review_is_refused(signed_in, workspace, aliases):
    signed_in.config(f"""
        steps:
          - {{name: model, uses: mlflow.lookup, with: {{model: {MODEL}, latest: true}}}}
          - name: promote
            uses: mlflow.alias
            with: {{model: {MODEL}, aliases: {{champion: $<steps.model.version>}}}}
    """)
    assert "~ champion: 9 → 14\n" in signed_in.plan().out
    aliases["champion"] = 11

    assert "champion: 11 → 14" in signed_in.execute(code=2).err
    assert workspace.writes == []


def test_mistakes_are_reported_offline_each_in_its_place(project):
    project.config("""
        steps:
          - name: a
            uses: mlflow.lookup
            with: {model: churn, alias: v2, latest: true, wait: true}
          - name: b
            uses: mlflow.alias
            with: {model: a.b.c, aliases: {up: 0, UP: 2, a/b: 1}}
    """)

    said = project.run("lelyc", "check", code=1).text

    for line in (
        '4:19: error: "churn" is not the full name of a model',
        '4:33: error: "v2" cannot name an alias',
        "4:37: error: give exactly one of",
        "4:57: error: there is no step above",
        "7:40: error: versions are counted from 1",
        '7:43: error: the alias "UP" is listed twice',
        '7:50: error: "a/b" cannot name an alias',
    ):
        assert line in said
