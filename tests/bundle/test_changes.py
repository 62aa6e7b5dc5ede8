"""The CLI's plan, read without the CLI."""

import json

import pytest
from msgspec import UNSET

from lely.engine import answers, approval
from lely.errors import LelyError
from lely.model import StepPlan
from lely.steps.bundle import changes, masking
from lely.steps.bundle.summary import Summary

SUMMARY = Summary({"workspace": {"root_path": "/r"}, "bundle": {"git": {"commit": "c0ffee" * 6}}})


def read(entry, key="jobs.j", version=2, **more):
    text = json.dumps({"plan_version": version, "plan": {f"resources.{key}": entry}, **more})
    return changes.read(text, SUMMARY, {}, has_secrets=False).changes[:-1]


def created(**value):
    return read({"action": "create", "new_state": {"value": value}})


def updated(path, **row):
    (change,) = read({"action": "update", "changes": {path: {"action": "update", **row}}})
    return [(f.path, f.old, f.new, f.drift) for f in change.fields]


def differences(approved, fresh):
    return approval.differences(*(answers.recorded(StepPlan(c), "") for c in (approved, fresh)))


def test_an_unknown_action_is_destructive():
    (change,) = read({"action": "teleport"})
    assert change.destructive
    assert "teleport" in change.detail[0]


def test_a_newer_plan_of_the_same_shape_is_read_and_another_shape_is_not():
    entry = {"action": "delete", "added_later": 1}
    assert read(entry, version=7, added_later={})[0].action == "delete"
    with pytest.raises(LelyError, match="cannot read"):
        read({"verb": "delete"}, version=7)


@pytest.mark.parametrize(
    ("row", "fields"),
    [
        ({"old": 1, "new": 2, "remote": 1}, [("a", 1, 2, False)]),
        ({"old": 1, "new": 2, "remote": 7}, [("a", 7, 2, True)]),
        ({"old": 1, "new": 2}, [("a", 1, 2, False)]),
        ({"old": 1, "new": 1}, [("a", UNSET, 1, True)]),
        ({"remote": "x"}, [("a", "x", UNSET, True)]),
        ({"new": {"b": [1]}}, [("a.b[0]", UNSET, 1, False)]),
        ({"old": {"b": 1}, "remote": {"b": 1, "default": 0}}, [("a.b", 1, UNSET, False)]),
        ({"remote": {"x.y": 1}}, [("a['x.y']", 1, UNSET, True)]),
    ],
)
def test_old_is_what_the_workspace_has_now(row, fields):
    assert updated("a", **row) == fields


@pytest.mark.parametrize(
    "value",
    [
        {"spark_env_vars": {"DB_PASSWORD": "hidden"}},
        {"spark_conf": {"fs.azure.account.key.x.dfs.core.windows.net": "hidden"}},
        {"base_parameters": {"apiKey": "hidden"}},
        {"base_parameters": {"STRIPE_KEY": "hidden"}},
        {"env": [{"name": "SLACK_TOKEN", "value": "hidden"}]},
        {"parameters": [{"name": "client_secret", "default": "hidden"}]},
        {"parameters": ["--password", "hidden"]},
        {"parameters": ["--token=hidden"]},
        {"url": "postgres://app:hidden@db/shop"},
        {"url": "jdbc:sqlserver://db;user=a;Password=hidden"},
        {"note": "sk-hiddenhiddenhidden"},
        {"json": '{"api_key": "hidden"}'},
    ],
)
def test_key_like_fields_are_masked(value):
    assert "hidden" not in repr(created(**value))
    assert masking.holds_secret(value)
    gone = {"action": "update", "remote_state": {"a": value}}
    gone["changes"] = {"a": {"action": "update", "old": value, "remote": value}}
    assert "hidden" not in repr(read(gone))


@pytest.mark.parametrize(
    "value",
    [
        {"job_cluster_key": "plain"},
        {"secret_scope": "plain"},
        {"tags": [{"key": "plain", "value": "plain"}]},
        {"openai_api_key": "{{secrets/plain/key}}"},
        {"primary_key": "plain"},
        {"tokenizer": "plain"},
        {"base_parameters": {"merge_key": "plain"}},
    ],
)
def test_ordinary_fields_are_not(value):
    assert "***" not in repr(created(**value))


def test_a_create_that_gains_or_loses_a_field_is_not_the_reviewed_one():
    plain, with_run_as = created(name="a"), created(name="a", run_as={"user_name": "admin"})
    assert differences(plain, with_run_as) == [
        'jobs.j run_as.user_name: reviewed as not set, now "admin"'
    ]
    assert differences(with_run_as, plain) == [
        'jobs.j run_as.user_name: reviewed as "admin", now not set'
    ]


def test_a_replacement_that_got_as_far_as_the_delete_may_finish_with_the_reviewed_values():
    row = {"action": "recreate", "old": "a", "new": "b", "remote": "a"}
    entry = {"action": "recreate", "new_state": {"value": {"at": "b", "size": 1}}}
    approved = read(entry | {"changes": {"at": row}})
    assert differences(approved, created(at="b", size=1)) == []
    assert differences(approved, created(at="b", size=True)) == [
        "jobs.j size: reviewed as 1, now true"
    ]


def test_the_commit_is_no_part_of_what_is_approved():
    (change,) = created(tag="v-" + SUMMARY.commit)
    assert change.fields[0].new == "v-<this commit>"


@pytest.mark.parametrize(
    ("path", "new", "has_secrets", "old"),
    [
        ("tasks[0].base_parameters.conn", "{{secrets/s/k}}", False, "***"),
        ("tasks[0].parameters[0]", "verbose", True, "***"),
        ("tasks[0].parameters[0]", "verbose", False, "earlier"),
        ("name", "later", True, "earlier"),
    ],
)
def test_an_old_value_that_may_be_an_earlier_secret_is_masked(path, new, has_secrets, old):
    row = {"action": "update", "old": "earlier", "remote": "earlier", "new": new}
    entries = {"resources.jobs.j": {"action": "update", "changes": {path: row}}}
    text = json.dumps({"plan_version": 2, "plan": entries})
    assert changes.read(text, SUMMARY, {}, has_secrets=has_secrets).changes[0].fields[0].old == old
