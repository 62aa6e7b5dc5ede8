"""Seeded: whatever the project, the world and the failure, only approved changes run."""

import json
import random
import signal

import pytest


def random_project(project, rng):
    steps, wanted = [], {}
    for number in range(rng.randint(2, 5)):
        want = {}
        for name in (f"f{number}{letter}" for letter in "abc"[: rng.randint(1, 3)]):
            want[name] = wanted[name] = rng.choice(["one", "two", None])
            if number and rng.random() < 0.3:
                giver = rng.randrange(number)
                want[name], wanted[name] = f"$<steps.s{giver}.id>", f"id-s{giver}"
            if rng.random() < 0.6:
                (project.world / name).write_text(rng.choice(["one", "two"]))
        steps.append({"name": f"s{number}", "uses": "./files.py:Files", "with": {"want": want}})
    project.config(json.dumps({"steps": steps}))
    return wanted


def world(project):
    return {file.name: file.read_text() for file in project.world.iterdir()}


@pytest.mark.parametrize("seed", range(40))
def test_nothing_outside_the_approved_changes_runs_and_running_again_converges(project, seed):
    rng = random.Random(seed)
    wanted = random_project(project, rng)
    plan = project.plan("-f", "json").json["plan"]
    approved = {c["key"]: c for step in plan["steps"] for c in step.get("changes", ())}
    for name in rng.sample(sorted(wanted), rng.choice([0, 0, 1, 2])):
        (project.world / name).write_text(rng.choice(["one", "two", "theirs"]))
        if rng.random() < 0.3:
            (project.world / name).unlink()
    failing = project.home / f"fail-{rng.choice([*wanted, 'none', 'none'])}"
    failing.touch()
    allowed = rng.random() < 0.8

    before = world(project)
    project.execute(*["--allow-destructive"] * allowed, code=None)
    after = world(project)
    for name in wanted:
        if before.get(name) != after.get(name):
            assert approved[name]["detail"] == [f"{before.get(name)} to {after.get(name)}"]
            assert allowed or name in after

    failing.unlink()
    project.apply("--allow-destructive")
    assert world(project) == {name: text for name, text in wanted.items() if text is not None}
    assert len(project.ran) == len(set(project.ran))


KILLER = """
import os, pathlib, signal
from files import Files

class Killer(Files):
    def boundary(self, ctx, when):
        if os.environ.get("KILL_AT") == f"{when} {ctx.name}":
            os.kill(os.getpid(), signal.SIGKILL)
    def plan(self, ctx):
        self.boundary(ctx, "planning")
        return super().plan(ctx)
    def apply(self, ctx, plan):
        self.boundary(ctx, "before")
        outputs = super().apply(ctx, plan)
        self.boundary(ctx, "after")
        return outputs
"""


@pytest.mark.parametrize("step", ["a", "b", "c"])
@pytest.mark.parametrize("when", ["planning", "before", "after"])
def test_killed_at_any_step_boundary_the_same_plan_finishes_the_job(project, when, step):
    project.write("killer.py", KILLER)
    steps = [f"{{name: {n}, uses: ./killer.py:Killer, with: {{want: {{{n}: x}}}}}}" for n in "abc"]
    project.config(f"# builds on ./files.py:Files\nsteps: [{', '.join(steps)}]")
    project.plan()
    project.execute(env={"KILL_AT": f"{when} {step}"}, code=-signal.SIGKILL)
    project.execute()
    assert project.ran == ["create a", "create b", "create c"]
