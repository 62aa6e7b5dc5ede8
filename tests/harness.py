"""A project in a temporary folder, driven through the installed commands."""

import json
import os
import pty
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

BIN = Path(sys.executable).parent
REPOSITORY = Path(__file__).parent.parent

#: A step whose world is the project's `world/` folder: it keeps one file per entry of `want`.
FILES_STEP = """
import os, pathlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from lely.model import *
from lely.step import Step

WORLD = pathlib.Path(os.environ["WORLD"])

def note(line):
    with open(WORLD.parent / "ran.log", "a") as log:
        print(line, file=log)

class Files(Step):
    @dataclass(frozen=True)
    class Options:
        want: Mapping[str, str | None] = field(default_factory=dict)

    outputs = (Output("count"), Output("id", "exists"))
    plans_concurrently = True

    def plan(self, ctx):
        changes = []
        for name, text in ctx.options.want.items():
            now = (WORLD / name).read_text() if (WORLD / name).exists() else None
            if now != text:
                action = "create" if now is None else "delete" if text is None else "update"
                changes.append(Change(name, action, name, detail=f"{now} to {text}"))
        outputs = {"count": len(ctx.options.want)}
        if any(change.action == "create" for change in changes):
            return StepPlan(changes, outputs, later="id")
        return StepPlan(changes, {**outputs, "id": f"id-{ctx.name}"})

    def apply(self, ctx, plan):
        for change in plan.changes:
            if (WORLD.parent / f"fail-{change.key}").exists():
                raise RuntimeError(f"cannot write {change.key}")
            note(f"{change.action} {change.key}")
            text = ctx.options.want[change.key]
            (WORLD / change.key).unlink() if text is None else (WORLD / change.key).write_text(text)
        return {"id": f"id-{ctx.name}"}

    def overview(self, ctx):
        return Overview([Item("file", n, n, (WORLD / n).exists()) for n in ctx.options.want])

    def plan_destroy(self, ctx):
        return StepPlan([Change(n, "delete", n) for n in ctx.options.want if (WORLD / n).exists()])

    def destroy(self, ctx, plan):
        for change in plan.changes:
            note(f"destroy {change.key}")
            (WORLD / change.key).unlink()

class Lookup(Step):
    @dataclass(frozen=True)
    class Options:
        file: str

    outputs = (Output("value"),)

    def plan(self, ctx):
        import json
        return StepPlan(outputs={"value": json.loads((WORLD / ctx.options.file).read_text())})

    def apply(self, ctx, plan):
        return plan.outputs
"""


def posting(route, body, is_real):
    """The CLI's arguments for a POST. `api post` would round a job's 64-bit id."""
    if is_real and "job_id" in body:
        typed = body | {"job_id": int(body["job_id"])}
        return "jobs", route.rpartition("/")[2], "--json", json.dumps(typed)
    return "api", "post", route, "--json", json.dumps(body)


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)


class Project:
    """`home` is outside the project, for whatever a test keeps beside it."""

    def __init__(self, home):
        self.home, self.root, self.world = home, home / "project", home / "world"
        self.root.mkdir(parents=True)
        self.world.mkdir()
        (home / "tmp").mkdir()
        # Built from nothing, so that no credential or profile of the developer's gets in.
        self.env = {
            "PATH": os.pathsep.join([str(BIN), "/usr/local/bin", "/usr/bin", "/bin"]),
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "LANG": "C.UTF-8",
            "WORLD": str(self.world),
            "GIT_CEILING_DIRECTORIES": str(home),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        for who in ("AUTHOR", "COMMITTER"):
            self.env |= {f"GIT_{who}_NAME": "test", f"GIT_{who}_EMAIL": "test@example.com"}

    def write(self, name, text, *, executable=False):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), "utf-8")
        if executable:
            path.chmod(0o755)
        return path

    def config(self, text):
        if "./files.py:" in text:
            self.write("files.py", FILES_STEP)
        return self.write("lely.yml", text)

    def script(self, name, body):
        return self.write(name, "#!/bin/sh\n" + textwrap.dedent(body), executable=True)

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))

    def start(self, *argv, env=None, cwd=None, **kwargs):
        return subprocess.Popen(
            [str(word) for word in argv],
            cwd=cwd or self.root,
            env={k: v for k, v in (self.env | (env or {})).items() if v is not None},
            **{"stdin": subprocess.DEVNULL, "stdout": -1, "stderr": -1, **kwargs},
        )

    def run(self, *argv, code=0, **kwargs):
        return self.finish(self.start(*argv, **kwargs), code)

    def finish(self, process, code=0):
        try:
            out, err = process.communicate(timeout=180)
        finally:
            process.kill()
        ran = Ran(process.returncode, (out or b"").decode(), (err or b"").decode())
        assert "Traceback" not in ran.text, ran.text
        assert code is None or ran.code == code, ran.text
        return ran

    def answer(self, *argv, typed, code=0):
        """Runs with a terminal on stdin, at which `typed` has been typed."""
        ours, theirs = pty.openpty()
        os.write(ours, typed.encode())
        try:
            return self.run(*argv, stdin=theirs, code=code)
        finally:
            os.close(ours)
            os.close(theirs)

    def plan(self, *flags, target="dev", **kwargs):
        return self.run("lelyc", "plan", "-t", target, "-o", "plan.lp", *flags, **kwargs)

    def planned(self, *flags, target="dev", **kwargs):
        """The steps of a new plan, by name."""
        ran = self.run("lelyc", "plan", "-t", target, "-f", "json", *flags, **kwargs)
        return {step["name"]: step for step in ran.json["plan"]["steps"]}

    def execute(self, *flags, **kwargs):
        return self.run("lely-exec", "apply", "plan.lp", "--yes", *flags, **kwargs)

    def apply(self, *flags, target="dev", **kwargs):
        return self.run("lely", "apply", "-t", target, "--yes", *flags, **kwargs)

    def destroy(self, *flags, target="dev", **kwargs):
        return self.run("lely", "destroy", "-t", target, "--yes", *flags, **kwargs)

    def git(self, *args, **kwargs):
        return self.run("git", "-c", "protocol.file.allow=always", *args, **kwargs).out.strip()

    def commit(self):
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "change")

    @property
    def ran(self):
        log = self.home / "ran.log"
        return log.read_text().splitlines() if log.exists() else []


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def changes_of(step):
    return {change["key"]: change for change in step.get("changes", ())}


def fields_of(change):
    return {field.pop("path"): field for field in map(dict, change.get("fields", ()))}
