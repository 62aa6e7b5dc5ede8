"""One comment, a summary and annotations, on each of the three hosts."""

import json
import re
from pathlib import Path

import pytest

from lely.errors import LelyError
from lely_ir import codec
from lelyc.review import hosts
from lelyc.review.api import Api
from lelyc.review.publishing import Publisher
from review import plans
from review.servers import TOKEN, GitHub

CONFIG = "steps: [{name: a, uses: ./files.py:Files, with: {want: {first: y}}}]"
only_github = pytest.mark.parametrize("server", ["github"], indirect=True)


class Log(list):
    log = list.append


@pytest.fixture
def publish(server, monkeypatch):
    """Publishes in this process, and gives what was logged."""

    def publish(plan=None, **env):
        monkeypatch.setattr("os.environ", server.env() | env)
        log = Log()
        Publisher(hosts.named(server.name)).plan(log, plan or plans.usual(), saved=True)
        return "\n".join(log)

    return publish


def test_one_comment_follows_the_plan_and_a_failure_leaves_only_a_link(project, server):
    project.env |= server.env()
    project.config(CONFIG)
    ran = project.plan("--ci")
    assert "+ first" in server.texts[0]
    assert re.search("sha256:.*", ran.out)[0] in server.texts[0]

    project.edit("lely.yml", "first", "second")
    project.plan("--ci")
    project.run("lelyc", "show", "plan.lp", "--ci")
    (text,) = server.texts
    assert "+ second" in text

    project.edit("lely.yml", "want", "private_word")
    assert "private_word" in project.plan("--ci", code=1).err
    (text,) = server.texts
    assert re.search(r"Planning failed.*\(http.*99\)", text)
    assert "private_word" not in text
    assert "second" not in text


@only_github
def test_each_kind_target_and_project_has_its_own_comment(project, server):
    project.env |= server.env()
    for folder in ("one", "two"):
        project.write(f"{folder}/lely.yml", "steps: [{uses: command, with: {apply: [echo]}}]")
    project.commit()
    for flags in (["one"], ["two"], ["one", "--destroy"], ["one", "-t", "prod"], ["one/lely.yml"]):
        project.plan("--github", "-c", *flags)
    project.run("lelyc", "show", "plan.lp", "--github")
    assert len(server.texts) == 4


def test_our_comment_is_found_past_the_first_pages_and_no_other_is_edited(server, publish):
    publish(plans.large(1, 0))
    copy = server.comments.pop()["text"]
    for author in ("mallory", "other-app[bot]"):
        server.add(copy, author)
    server.add(f"> {copy}")
    for _ in range(230):
        server.add("fine", "someone")
    others = server.texts
    publish(plans.large(1, 0))
    assert "Updated" in publish()
    assert server.texts[:-1] == others
    assert "orders" in server.texts[-1]


@only_github
@pytest.mark.parametrize("me", ["a-person", "deploy-app[bot]"])
def test_any_kind_of_github_token_finds_its_own_comment(server, publish, me):
    server.me = me
    publish(plans.large(1, 0))
    assert "Updated" in publish()


def test_a_plan_over_the_hosts_limit_is_posted_shortened(server, publish):
    assert "Commented" in publish(plans.large(9000, 20))
    assert "Shortened to fit" in server.texts[0]
    assert "delete jobs.old_19" in server.texts[0]


def test_hostile_text_is_posted_as_text(server, publish):
    for text in plans.HOSTILE:
        assert "Commented" in publish(plans.hostile_plan(text))


def test_a_busy_host_is_tried_again_without_a_second_comment(server, publish):
    now = {"Retry-After": "0"}
    server.faults = [("GET", 429, now, False), ("POST", 502, now, True)]
    assert "warning" not in publish()
    assert len(server.texts) == 1
    server.faults = [("GET", 429, {"Retry-After": "3600"}, False)]
    assert "429" in publish()


def test_a_refused_token_is_explained(server, publish):
    name = next(name for name, value in server.env().items() if value == TOKEN)
    assert f"{name} is not set" in publish(**{name: ""})
    assert "characters that no token has" in publish(**{name: "two\nlines"})
    assert f"`{name}" in publish(**{name: "wrong"})
    server.may_write = False
    assert server.forbidden in publish()
    assert server.texts == []


@only_github
def test_the_token_goes_nowhere_but_to_the_host(project, server, publish):
    elsewhere = GitHub(project.home)
    server.faults = [("GET", 307, {"Location": f"{elsewhere.url}/user"}, False)]
    assert "307" in publish()
    server.next_page = elsewhere.url
    for _ in range(101):
        server.add("fine", "someone")
    assert "where the token is not sent" in publish()
    assert "not an https address" in publish(GITHUB_API_URL=elsewhere.url.replace("http", "ftp"))
    elsewhere.close()
    assert elsewhere.calls == []


def test_plain_http_is_only_for_loopback():
    with pytest.raises(LelyError, match="not an https address"):
        Api("http://ci.invalid", TOKEN)


@only_github
def test_failing_to_post_changes_no_exit_code(project, server):
    project.env |= server.env() | {"GITHUB_STEP_SUMMARY": str(project.home / "no/such/file")}
    project.config(CONFIG)
    server.close()
    ran = project.plan("--github", "--detailed-exitcode", "-f", "json", code=3)
    assert "could not comment" in ran.err
    assert "could not write the run's summary" in ran.err
    assert ran.json["format"] == "lely-plan"
    assert TOKEN not in ran.text


def test_a_fork_gets_none_of_its_code_run(project, server):
    project.env |= server.env(fork=True)
    project.write("step.py", "open('loaded', 'w')")
    project.config("steps: [{name: a, uses: ./step.py:Step}]")
    assert "fork" in project.plan("--ci", "-f", "json").json["message"]
    project.run("lelyc", "check", "--ci")
    assert "fork" in project.apply("--ci", code=2).err
    assert sorted(path.name for path in project.root.iterdir()) == ["lely.yml", "step.py"]
    assert server.calls == []


@only_github
@pytest.mark.parametrize("event", ["", '{"pull_request": {"number": 7, "head": {"repo": null}}}'])
def test_a_pull_request_of_unknown_origin_counts_as_a_fork(server, event):
    env = server.env()
    Path(env["GITHUB_EVENT_PATH"]).write_text(event)
    assert hosts.GitHub(env).fork


@only_github
def test_the_summary_takes_plans_and_results_and_stays_within_its_limit(project, server):
    project.env |= server.env() | {"GITHUB_EVENT_NAME": "push"}
    (project.home / "event.json").write_text(json.dumps({"ref": "refs/heads/main"}))
    summary = project.home / "summary.md"
    summary.write_text("x" * 1_000_000)
    (project.root / "big.lp").write_bytes(codec.encode_plan(plans.large(5000, 1), as_json=False))
    project.run("lelyc", "show", "big.lp", "--github")
    project.config(CONFIG)
    project.apply("--github")
    assert summary.stat().st_size <= 1024 * 1024
    assert "delete jobs.old_0" in summary.read_text()
    assert "Done · ran: a" in summary.read_text()
    assert server.calls == []


@pytest.mark.parametrize("server", ["azure"], indirect=True)
def test_azure_is_handed_the_summary_as_a_file(project, server):
    project.config(CONFIG)
    ran = project.plan("--ci", env=server.env())
    file = re.search(r"^##vso\[task.uploadsummary\](/.*)$", ran.err, re.MULTILINE)[1]
    assert "+ first" in Path(file).read_text()


@pytest.mark.parametrize(
    ("server", "start"),
    [
        ("github", "::error file=a%2Cb;c/lely.yml,line=3,col=5,endColumn=23,title=lely::"),
        (
            "azure",
            "##vso[task.logissue type=error;sourcepath=a,b%3Bc/lely.yml;"
            "linenumber=3;columnnumber=5;]",
        ),
    ],
    indirect=["server"],
)
def test_mistakes_are_annotated_on_their_lines_from_the_top_of_the_repository(
    project, server, start
):
    keys = "".join(f"    key{n}: 1\n" for n in range(12))
    config = 'steps:\n  - uses: command\n    "5%\\n::x::##vso[y]": 1\n' + keys
    file = project.write("a,b;c/lely.yml", config)
    project.commit()
    ran = project.run(
        "lelyc", "check", "--ci", "-f", "json", env=server.env(), cwd=file.parent, code=1
    )
    assert not ran.json["ok"]
    marks = [line for line in ran.err.splitlines() if re.match("::|##", line)]
    assert len(marks) == 10
    (mark,) = [mark for mark in marks if mark.startswith(start)]
    assert re.search(r"5%(AZP)?25%0A: :x::## vso\[y\]", mark)


def test_ci_outside_any_host_says_so_and_plans(project):
    project.config(CONFIG)
    assert "--ci does nothing" in project.plan("--ci").err
