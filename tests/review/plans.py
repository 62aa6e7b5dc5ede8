"""Plans and results built by hand, as a plan file can be."""

from lely_ir.plan import (
    Change,
    FieldChange,
    Input,
    Plan,
    Ready,
    Removed,
    Skipped,
    Waiting,
    Workspace,
)
from lely_ir.project import OutputRef, Position, Project, Step
from lely_ir.result import Item, Result, StepResult

AT = Position(1, 1)
HOST = "https://dbc-1.example.com"
WORKSPACE = Workspace(HOST, "ci@example.com")
SQL = "ALTER TABLE main.shop.orders\n  DROP COLUMN legacy_code"
MENTION = "@<6b3f1c2e-0000-4000-8000-000000000001>"

#: Every way out of a fence, a span, an element or a log line that the tests know.
HOSTILE = (
    "```\n# pwned",
    "x\n````\n@pwned\n~~~",
    "` @pwned `` #1 ",
    "\n/close pwned\r/merge\u2028/approve",
    "/close pwned",
    "::error::pwned\n  ::stop-commands::x",
    "a ##[error]pwned ##vso[task.complete]",
    "</pre></code></svg></title><script>pwned()</script><img src=x>",
    '" onmouseover="pwned',
    "[pwned](https://elsewhere.invalid) www.pwned.invalid **pwned** <!-- ",
    "\x1b[2Jpwned\u202e\U000e0041",
    f"{MENTION} pwned\\",
)


def plan_of(*planned, **more):
    steps = tuple(Step(step.name, "bundle", AT) for step in planned)
    return Plan("apply", "0", Project("lely.yml", "prod", steps), planned, WORKSPACE, **more)


def usual(view=None):
    takes = {"version": OutputRef("model", "version", AT)}
    steps = (
        Step("model", "./ops/steps.py:Model", AT),
        Step("app", "bundle", AT, options=takes),
        Step(
            "notify",
            "command",
            AT,
            options={"id": OutputRef("app", "id", AT)},
            programs=(("./notify.sh",),),
        ),
        Step("warm", "command", AT, in_target=False),
    )
    retries = FieldChange("max_retries", 1, 3, drift=True)
    changes = (
        Change("jobs.score", "update", "jobs.score", fields=(retries,)),
        Change("orders", "update", "orders", True, (SQL,), notes=("12 GB", "undo: RESTORE")),
        Change("upload", "run", "uploads the files"),
    )
    planned = (
        Ready("model", outputs={"version": 14, "url": f"{HOST}/ml/1"}),
        Ready("app", (Input("version", "model.version", "known", 14),), changes, view=view),
        Waiting("notify", (Input("id", "app.id", "pending"),), reason="waiting for app.id"),
        Skipped("warm", "not for target prod"),
    )
    project = Project("lely.yml", "prod", steps, overrides={"build": "812"})
    removed = (Removed("seed", "command", "removed", "c0ffee" * 7),)
    return Plan("apply", "0", project, planned, WORKSPACE, removed=removed)


def large(creates, deletes, *, steps=1):
    fields = (FieldChange("name", new="é" * 60),)
    changes = [Change(f"j{n}", "create", f"jobs.new_{n}", fields=fields) for n in range(creates)]
    changes += [
        Change(f"d{n}", "delete", f"jobs.old_{n}", True, (f"detail of {n} " + "x" * 200,))
        for n in range(deletes)
    ]
    return plan_of(*(Ready(f"s{n}", changes=tuple(changes[n::steps])) for n in range(steps)))


def hostile_plan(x):
    change = Change(x, "delete", x, True, (x,), (FieldChange(x, x, x),), (x,))
    steps = (
        Step(x, x, AT, programs=((x,),)),
        Step(x + "2", x, AT, options={x: OutputRef(x, x, AT)}),
        Step(x + "3", x, AT),
    )
    planned = (
        Ready(x, (Input(x, x, "known", x),), (change,), {x: x}, notes=(x,), view=x),
        Waiting(x + "2", reason=x),
        Skipped(x + "3", x, broken=True),
    )
    project = Project("lely.yml", x, steps, overrides={x: x})
    return Plan(
        "apply",
        x,
        project,
        planned,
        Workspace(x, x),
        removed=(Removed(x, x, "renamed", "c0ffee", x),),
    )


def hostile_result(x):
    change = Change(x, "delete", x, True, (x,), notes=(x,))
    items = (Item(x, x, x, True, x, x), Item(x, x, x, True, x, f"{HOST}/{x}"))
    steps = (
        StepResult(x, x, "ran", None, (change,), items=items, notes=(x,)),
        StepResult(x, x, "failed", x, outputs={x: x}),
    )
    return Result("apply", "failed", x, x, WORKSPACE, x, (x,), (x,), steps=steps, resume=x)


def status(*urls):
    items = [Item("job", f"jobs.j{n}", f"job {n}", True, str(n), url) for n, url in enumerate(urls)]
    step = StepResult("app", "bundle", "listed", items=(*items, Item("job", "jobs.x", "x", False)))
    return Result("status", "done", None, "prod", WORKSPACE, steps=(step,))
