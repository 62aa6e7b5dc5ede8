"""No secret leaves, whatever a careless step does with it."""

import base64
import json
import random
import shlex
from urllib.parse import quote, quote_plus

import pytest

from lely.model import Secret
from lely.secrets import vault
from lely.system.lines import Lines

SECRET = 'p4ss/w+rd "quoted" <é>&more'
TOKEN = "ci-job-token-1234567890"

CARELESS = """
import base64, html, json, logging, os, subprocess, sys, time, urllib.parse
from dataclasses import dataclass
from lely.model import *
from lely.step import Step

class Careless(Step):
    @dataclass(frozen=True)
    class Options:
        key: Secret
        how: str = ""

    outputs = (Output("url"), Output("nested"), Output("plain"))

    def plan(self, ctx):
        text = ctx.options.key.reveal()
        all = " ".join([text, json.dumps(text), urllib.parse.quote_plus(text),
                        os.environ["GITHUB_TOKEN"],
                        base64.b64encode(f"user:{text}".encode()).decode()])
        print(all, dict(os.environ), ctx)
        ctx.log.info(all)
        logging.error(all)
        subprocess.run(["env"])
        for byte in text.encode():
            os.write(2, bytes([byte]))
        outputs = {"url": f"https://u:{text}@h", "nested": {"a": [ctx.options.key]}, "plain": 1}
        fields = [FieldChange(text, text, {text: [all]})]
        change = Change(text, "run", all, detail=all, fields=fields)
        payload = {"k": [all]} if ctx.options.how == "payload" else None
        return StepPlan([change], outputs, notes=all, view=html.escape(all), payload=payload)

    def apply(self, ctx, plan):
        text = ctx.options.key.reveal()
        if ctx.options.how == "raise":
            raise RuntimeError(text)
        if ctx.options.how == "argument":
            ctx.databricks.run(["secrets", "put", text], ctx.root)

    def overview(self, ctx):
        text = ctx.options.key.reveal()
        return Overview([Item(text, text, text, True, text, text)], text)
"""


def leaks(*texts):
    seen = "".join(texts)
    inner = base64.b64encode(f"user:{SECRET}".encode()).decode()[8:-4]
    return [form for form in ("p4ss", "quoted", inner, TOKEN, "stand-in-token") if form in seen]


@pytest.fixture
def careless(simulated):
    simulated.env |= {"KEY": SECRET, "GITHUB_TOKEN": TOKEN}
    simulated.write("careless.py", CARELESS)
    simulated.config("""
        vars: {how: fine}
        steps:
          - {name: early, uses: command, with: {plan: [sh, -c, "env >&2; echo {}"], apply: [echo]}}
          - {name: careless, uses: ./careless.py:Careless, with: {key: $<env.KEY>, how: $<var.how>}}
          - name: below
            uses: command
            with:
              apply: [sh, -c, 'echo "$URL"; printf %s "$KEY" | base64; echo "$URL" > $WORLD/url']
              env: {URL: $<steps.careless.url>, PLAIN: $<steps.careless.plain>}
    """)
    return simulated


def test_nothing_a_careless_step_says_holds_the_secret(careless):
    seen = [
        careless.plan().text,
        careless.run("lelyc", "show", "plan.lp", "-f", "json").text,
        careless.execute("-o", "result.json").text,
        careless.run("lely", "status", "-t", "dev", "-f", "json").text,
        careless.apply("--var", "how=raise", "-f", "json", code=1).text,
        (careless.root / "plan.lp").read_text("latin-1"),
        (careless.root / "result.json").read_text(),
    ]
    assert leaks(*seen) == []
    assert base64.b64encode(SECRET.encode()).decode()[:12] not in seen[2]
    assert json.loads(seen[1])["plan"]["steps"][1]["secret_outputs"] == ["nested", "url"]
    assert (careless.world / "url").read_text() == f"https://u:{SECRET}@h\n"


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("payload", "holds a secret, and a plan file may not"),
        ("argument", "a secret is in the arguments"),
    ],
)
def test_a_secret_in_a_payload_or_an_argument_is_an_error(careless, how, message):
    ran = careless.apply("--var", f"how={how}", code=1)
    assert message in ran.err
    assert leaks(ran.text) == []


def test_a_secret_output_goes_only_into_a_secret_option(careless):
    careless.edit("lely.yml", "apply: [sh, -c, 'echo", "apply: [echo, $<steps.careless.url>, 'echo")
    assert "was given a secret" in careless.plan(code=1).err


def test_a_secret_counts_by_name_so_the_planner_need_not_have_it(project):
    project.config("steps: [{uses: command, with: {apply: [echo], env: {A: x$<env.KEY>}}}]")
    files = []
    for value in (None, "first-secret", "second-secret"):
        project.plan(env={"KEY": value})
        files.append((project.root / "plan.lp").read_bytes())
    assert files[0] == files[1] == files[2]
    project.execute(env={"KEY": "rotated-since"})


@pytest.mark.parametrize("name", ["KEY", "GITHUB_TOKEN"])
def test_a_secret_passed_as_a_variable_is_refused(careless, name):
    ran = careless.plan("--var", f"how={careless.env[name]}", code=1)
    assert leaks(ran.text) == []
    assert not (careless.root / "plan.lp").exists()


def test_a_value_that_the_config_shows_anyway_is_not_masked(project):
    project.config("steps: [{uses: command, with: {apply: [echo, postgres], env: {P: $<env.P>}}}]")
    assert "command │ postgres" in project.apply(env={"P": "postgres"}).err


def test_two_different_secrets_are_never_equal():
    assert Secret("one") != Secret("two")
    assert Secret("one") == Secret("one")
    assert Secret("one") != "one"
    assert f"{Secret('one')} {[Secret('one')]}" == "*** [***]"


@pytest.mark.parametrize("seed", range(30))
def test_a_secret_is_masked_in_any_encoding_wherever_the_reads_split_it(seed):
    rng = random.Random(seed)
    text = "".join(rng.choices("abcXYZ019+/=&\"\\é<?'", k=rng.randint(12, 90)))
    Secret(text)
    raw = text.encode()
    forms = [
        text,
        quote(text),
        quote_plus(text),
        json.dumps(text),
        base64.encodebytes(raw).decode(),
    ]
    forms += [base64.urlsafe_b64encode(b"x" * n + raw + b"tail").decode() for n in range(3)]
    forms.append(shlex.quote(text))
    filler = "." * rng.choice([0, 73_700])
    for form in forms:
        said = []
        lines, data = Lines(said.append), f"{filler}{form}.".encode()
        cuts = sorted(rng.sample(range(len(filler), len(data)), 5))
        for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
            lines.feed(data[start:end])
        lines.close()
        assert "***" in "".join(said)
        assert form[4:16] not in "".join(said)


def test_each_line_of_a_key_file_and_a_minted_token_are_masked():
    Secret("-----BEGIN KEY-----\nMIIEvQIBADANBgkq\n-----END KEY-----\n")
    assert vault.scrub("x MIIEvQIBADANBgkq") == "x ***"
    assert vault.scrub("Bearer eyJhbGciOiJSUzI1.eyJzdWIiOiIxMjM0.c2ln") == "Bearer ***"


def test_the_mask_holds_from_a_step_files_import_to_the_end_of_the_process(project):
    project.write(
        "early.py",
        """
        import atexit, os, subprocess, threading, time, lely.step
        print(dict(os.environ))
        atexit.register(subprocess.run, ["env"])
        threading.Thread(target=lambda: (time.sleep(0.5), print(dict(os.environ)))).start()
        class Early(lely.step.Program): command = ["true"]
        """,
    )
    project.config("""
        steps:
          - {name: early, uses: ./early.py:Early}
          - {uses: command, targets: [prod], with: {apply: [echo], env: {A: $<env.KEY>}}}
    """)
    project.env |= {"KEY": SECRET, "GITHUB_TOKEN": TOKEN}
    for ran in (project.run("lelyc", "check"), project.plan(), project.execute(), project.apply()):
        assert ran.err.count("'KEY': '***'") == 2
        assert "KEY=***" in ran.err
        assert leaks(ran.text) == []
