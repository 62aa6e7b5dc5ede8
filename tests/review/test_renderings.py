"""The terminal, Markdown and the page say the same, and other people's text stays text."""

import fcntl
import html
import os
import pty
import random
import re
import struct
import termios
from contextlib import suppress

import pytest

from lely.engine.own_files import MARK
from lely.render import words
from lely.render.terminal import plan_lines, result_lines
from lely.render.text import paint
from lely.secrets import vault
from lely_ir import codec
from lely_ir.plan import Change, Ready
from lely_ir.result import Result, StepResult
from lelyc.review import markup
from lelyc.review.markdown import plan_markdown, result_markdown
from lelyc.review.page import plan_page, result_page
from review import plans

LOG_COMMAND = re.compile(r"^\s*::|##\[|##vso\[", re.MULTILINE)
HIDDEN = re.compile("[\x1b\r\u2028\u202e\U000e0041]")


def as_github_draws(markdown):
    cmark = pytest.importorskip("cmarkgfm")
    return cmark.github_flavored_markdown_to_html(markdown, cmark.Options.CMARK_OPT_UNSAFE)


def text_of(document):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", document)).split())


def hostile_texts():
    pieces = re.findall(r"\w+|.", "".join(plans.HOSTILE), re.DOTALL) + ["`", "```", "\n"] * 10
    chance = random.Random(5)
    return [*plans.HOSTILE, *("".join(chance.choices(pieces, k=8)) + "@pwned" for _ in range(300))]


def test_every_rendering_of_a_plan_says_the_same():
    plan = plans.usual()
    terminal = " ".join(paint(plan_lines(plan, saved=True)).split())
    facts = [
        "Plan: 2 changes · 1 run · 1 destructive · 1 waiting",
        "https://dbc-1.example.com as ci@example.com",
        '--var build = "812"',
        "→ version = 14",
        "version = 14 ← model.version",
        "max_retries: 1 → 3 (drift: changed outside this project)",
        "~ orders destructive",
        "ALTER TABLE main.shop.orders DROP COLUMN legacy_code",
        "12 GB",
        "undo: RESTORE",
        "can start ./notify.sh",
        "waiting for app.id",
        "skipped: not for target prod",
        f"Digest: {codec.digest(plan)}",
        *words.warnings(plan, saved=True),
    ]
    for shown in (
        terminal,
        text_of(as_github_draws(plan_markdown(plan))),
        text_of(plan_page(plan)),
    ):
        assert [fact for fact in facts if fact not in shown] == []


def test_every_rendering_of_a_result_says_the_same():
    changes = plans.usual().steps[1].changes
    steps = (
        StepResult("app", "bundle", "ran", changes=changes, outputs={"id": 7}),
        StepResult("seed", "command", "failed", "exit 3"),
        StepResult("warm", "command", "not_started"),
    )
    names = ("app",), ("seed",), (), ("warm",)
    start = "apply", "failed", "no table", "prod", plans.WORKSPACE, "sha256:ab"
    result = Result(*start, *names, steps, "lely-exec apply p --from seed")
    facts = [
        "Failed · ran: app · failed: seed · never started: warm",
        "Nothing was rolled back.",
        "To finish the job: lely-exec apply p --from seed",
        "Digest: sha256:ab",
        *("no table", "exit 3", "→ id = 7", "DROP COLUMN legacy_code", "undo: RESTORE"),
    ]
    terminal = paint(result_lines(result, alone=True))
    for shown in (terminal, as_github_draws(result_markdown(result)), result_page(result)):
        assert [fact for fact in facts if fact not in text_of(shown)] == []


def test_a_long_step_is_folded_in_markdown_and_its_destructive_changes_are_not():
    before, folded = as_github_draws(plan_markdown(plans.large(50, 1))).split("<details>")
    assert "delete jobs.old_0" in before
    assert re.search(r"<code>.*jobs.new_49.*</code>.*</details>", folded, re.DOTALL)


def test_markdown_puts_destructive_changes_before_the_steps(snapshot):
    assert plan_markdown(plans.usual()) == snapshot


def test_a_status_links_only_to_https_addresses_on_its_workspace():
    host = plans.HOST
    others = (f"{host}.evil.invalid/", f"{host}@evil.invalid/", f"{host}:8443/", "javascript:x()")
    status = plans.status(f"{host}/jobs/1?o=2&x=(3)", host.replace("https", "http") + "/", *others)
    for document in (as_github_draws(result_markdown(status)), result_page(status)):
        assert re.findall(r'<a href="([^"]*)"', document) == [f"{host}/jobs/1?o=2&amp;x=%283%29"]
        assert "6 of 7 deployed" in text_of(document)
        assert "not deployed" in text_of(document)


def test_no_text_leaves_its_code_in_markdown():
    for text in hostile_texts():
        for markdown in (
            plan_markdown(plans.hostile_plan(text)),
            plan_markdown(plans.hostile_plan(text), limit=1500),
            result_markdown(plans.hostile_result(text)),
        ):
            assert not re.search(r"^/", markdown, re.MULTILINE), text
            assert not (LOG_COMMAND.search(markdown) or HIDDEN.search(markdown)), text
            assert plans.MENTION not in markdown
            drawn = as_github_draws(markdown.removeprefix(MARK))
            drawn = re.sub(r"<code[^>]*>.*?</code>", "", drawn, flags=re.DOTALL)
            drawn = re.sub(f'<a href="{plans.HOST}/[^"]*"></a>', "", drawn)
            tags = {"h3", "h4", "p", "strong", "pre", "blockquote", "ul", "li"}
            assert set(re.findall(r"</?([^\s>]+)", drawn)) <= tags, text
            assert not re.search(r"[@#`\[]", drawn), text


def test_no_text_acts_on_a_terminal_a_log_or_the_page():
    for text in hostile_texts():
        plan, result = plans.hostile_plan(text), plans.hostile_result(text)
        pages = plan_page(plan), result_page(result)
        lines = [*plan_lines(plan, saved=True), *result_lines(result, alone=True)]
        for shown in (*pages, paint(lines), paint(lines, width=30)):
            assert not (LOG_COMMAND.search(shown) or HIDDEN.search(shown)), text
        for page in pages:
            assert not re.search(r"<script|<img|<[^>]* on\w+=", page), text


def test_a_secret_is_masked_in_every_rendering():
    vault.add("hunter2<&>hunter2")
    plan, result = (
        plans.hostile_plan("hunter2<&>hunter2"),
        plans.hostile_result("hunter2<&>hunter2"),
    )
    for shown in (
        plan_markdown(plan),
        plan_page(plan),
        result_markdown(result),
        result_page(result),
    ):
        assert "hunter2" not in shown


@pytest.mark.parametrize(
    ("sizes", "said", "kept", "gone"),
    [
        ((10, 3, 1), "Plan:", ["é", "detail of 2"], "Shortened"),
        ((1000, 3, 1), "keep their details", ["jobs.new_999", "detail of 2"], "é"),
        ((5000, 3, 1), "only destructive changes are listed", ["detail of 2"], "jobs.new_0"),
        ((5000, 1000, 1), "only summed up", ["`s0`"], "detail of"),
        ((5000, 1000, 3000), "steps are left out", [], "`s0`"),
    ],
)
def test_an_oversized_plan_is_shortened_in_stages(sizes, said, kept, gone):
    creates, deletes, steps = sizes
    plan = plans.large(creates, deletes, steps=steps)
    markdown = plan_markdown(plan, limit=65_536)
    assert len(markdown.encode()) <= 65_536
    for text in (said, *kept, words.totals(plan), codec.digest(plan)):
        assert text in markdown
    assert gone not in markdown
    assert len(re.findall(r"^- s\d+: delete jobs.old_", markdown, re.MULTILINE)) == deletes


def test_destructive_changes_that_cannot_fit_are_counted():
    markdown = plan_markdown(plans.large(0, 5000), limit=65_536)
    assert 65_000 < len(markdown.encode()) <= 65_536
    listed = markdown.count("s0: delete")
    assert f"and {5000 - listed} more destructive changes" in markdown
    assert "5000 destructive" in markdown


def test_one_enormous_line_does_not_push_out_the_rest():
    changes = (Change("a", "delete", "a" * 100_000, True), Change("b", "delete", "jobs.b", True))
    markdown = plan_markdown(plans.plan_of(Ready("app", changes=changes)), limit=65_536)
    assert "app: delete jobs.b" in markdown


def test_a_view_keeps_only_the_listed_elements_and_classes():
    view = (
        '<div id="x"><h1>a</h1><h4 class="dim box" style="color:red" title="t">b</h4></div>'
        '<script>c</script><style>d</style><a href="https://e.invalid">e</a><img src="f">'
        '</section><table><tr><td colspan="2" rowspan="1>" class="num" onclick="g">'
        "1 &#35;&#35;[h&#x202e;"
    )
    assert markup.view(view) == (
        'a<h4 class="dim">b</h4>e<table><tbody><tr>'
        '<td colspan="2" class="num">1 ## [h\\u202e</td></tr></tbody></table>'
    )
    assert "too deeply nested" in markup.view("<ul>" * 100_000)


@pytest.fixture
def saved(project):
    (project.root / "plan.lp").write_bytes(codec.encode_plan(plans.usual(), as_json=False))
    return project


def on_a_terminal(project, columns, env):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, columns, 0, 0))
    project.run("lelyc", "show", "plan.lp", stdout=theirs, env=env)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while data := os.read(ours, 65536):
            shown += data
    os.close(ours)
    return shown.decode()


def test_a_terminal_gets_colour_unless_it_is_declined_and_lines_that_fit(saved):
    assert "\x1b[1;31m" in on_a_terminal(saved, 100, {})
    narrow = on_a_terminal(saved, 40, {"NO_COLOR": "1"})
    assert "\x1b" not in narrow
    assert [line for line in narrow.splitlines() if len(line) > 40 and "sha256" not in line] == []


def test_a_pipe_that_is_not_utf8_gets_plain_marks(saved):
    out = saved.run("lelyc", "show", "plan.lp", env={"PYTHONIOENCODING": "ascii"}).out
    assert out.isascii()
    assert "max_retries: 1 -> 3" in out
    assert "\x1b" not in out


def test_ui_replaces_its_own_page_and_nothing_else(saved):
    page = saved.write("plan.html", "<p>mine")
    assert "name another file" in saved.run("lelyc", "ui", "plan.lp", code=2).err
    assert page.read_text() == "<p>mine"
    saved.run("lelyc", "ui", "plan.lp", "-o", "plan.lp", code=2)
    page.write_text(MARK)
    saved.run("lelyc", "ui", "plan.lp")
    assert page.read_text() == saved.run("lely", "ui", "plan.lp", "-o", "-").out


def test_ui_opens_a_browser_only_when_asked_or_at_a_terminal(saved):
    browser = saved.script("browser", 'echo "$1" >> "$WORLD/opened"')
    saved.run("lelyc", "ui", "plan.lp", env={"BROWSER": str(browser)})
    saved.run("lelyc", "ui", "plan.lp", "--open", env={"BROWSER": str(browser)})
    assert (saved.world / "opened").read_text() == (saved.root / "plan.html").as_uri() + "\n"


def test_a_run_prints_one_markdown_document_whatever_its_end(project):
    project.config("steps: [{name: a, uses: ./files.py:Files, with: {want: {x: y}}}]")
    refused = project.run("lely", "apply", "-t", "dev", "-f", "md", code=2).out
    assert refused.startswith(MARK)
    assert "pass --yes" in refused
    done = project.apply("-f", "md", "-o", "result.json").out
    assert done.startswith(MARK)
    assert "**Done · ran: a**" in done
    assert project.run("lelyc", "show", "result.json", "-f", "md").out == done
    assert "Done" in project.run("lelyc", "ui", "result.json", "-o", "-").out
    assert "**1 of 1 deployed**" in project.run("lely", "status", "-t", "dev", "-f", "md").out


@pytest.mark.parametrize("format", ["text", "json"])
def test_the_executor_issues_no_log_command_for_a_program(project, format):
    project.script(
        "say.sh", "printf ' ::error::a\\nb\\r::warning::c ##[group]d ##vso[task.x]\\n'; exit 1"
    )
    project.config("steps: [{uses: command, with: {apply: [./say.sh, '##vso[task.y]']}}]")
    project.plan()
    ran = project.execute("-f", format, code=1)
    assert "task.x" in ran.err
    assert not LOG_COMMAND.search(ran.text.replace("\r", "\n"))


def test_each_format_on_stdout_shows_a_command_line_as_it_is_and_no_log_command(project):
    project.config('steps: [{uses: command, with: {apply: [echo, "##version", "##VSO[x]é"]}}]')
    project.plan()
    markdown = project.run("lelyc", "show", "plan.lp", "-f", "md").out
    page = project.run("lelyc", "ui", "plan.lp", "-o", "-").out
    data = project.run("lelyc", "show", "plan.lp", "-f", "json")
    for shown in (markdown, text_of(page)):
        assert "echo '##version' '## VSO[x]é'" in shown
    assert "##VSO[" not in data.out
    assert data.json["plan"]["project"]["steps"][0]["programs"] == [
        ["echo", "##version", "##VSO[x]é"]
    ]


def test_bytes_that_are_not_utf8_are_shown_as_escapes_in_every_rendering():
    result = Result("apply", "failed", "cannot read caf\udce9", target="caf\udce9")
    for shown in (result_markdown(result), result_page(result)):
        assert shown.encode().count(b"caf\\udce9") >= 2


def test_a_plain_check_and_plan_load_none_of_the_reviewing(project):
    project.config("steps: [{uses: command, with: {apply: [echo]}}]")
    for verb in ("check", "plan"):
        err = project.run("lelyc", verb, "-t", "dev", env={"PYTHONPROFILEIMPORTTIME": "1"}).err
        assert re.findall(r"lelyc\.review\.\w+|nh3|urllib\.request", err) == ["lelyc.review.view"]
