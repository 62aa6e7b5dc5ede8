"""Steps and bundles, beside the published lely."""

import os
import shutil
from pathlib import Path

import projects
from measure import REPOSITORY

SNAPSHOT_TEST = """
def test_it(lely, lely_snapshot):
    assert lely.compile("dev") == lely_snapshot
    assert lely.plan("dev") == lely_snapshot
"""


def sides(bench):
    ours = bench.install("lelyc", f"{REPOSITORY}[sdk]")
    executor = bench.install("lely-exec", REPOSITORY / "executor")
    return ours / "lelyc", executor / "lely-exec", bench.install("lely", "lely==0.4.1") / "lely"


def plan_and_apply(bench, name, root, *, env=None, runs=None, peer_too=True):
    lelyc, lely_exec, lely = sides(bench)
    ours, theirs = root.parent / f"{root.name}.lp", root.parent / f"{root.name}.json"

    def row(verb, mine, peers):
        bench.row(f"`{verb}`, {name}", root, mine, peer_too and [lely, *peers], env, runs)

    row("plan", [lelyc, "plan", "-t", "dev", "-o", ours], ["plan", "-t", "dev", "-o", theirs])
    row("apply", [lely_exec, "apply", ours, "--yes"], ["apply", theirs, "--yes"])
    return row, ours, theirs


def steps(bench):
    lelyc, _, lely = sides(bench)
    for count in (5, 1000, 10_000):
        root = bench.home / f"steps{count}"
        projects.steps(root, count)
        peer_too, runs = count <= 1000, 1 if count > 1000 else None
        check = [lelyc, "check"], peer_too and [lely, "validate"]
        bench.row(f"`check`, {count:,} steps", root, *check, runs=runs)
        if count > 5:
            plan_and_apply(bench, f"{count:,} steps", root, runs=runs, peer_too=peer_too)


def bundles(bench):
    lelyc, lely_exec, _ = sides(bench)
    front = lelyc.with_name("lely")
    for jobs in (3, 2000, 20_000):
        root = bench.home / f"jobs{jobs}"
        projects.bundles(root, 1, jobs)
        name = "one bundle" if jobs == 3 else f"{jobs:,} changed jobs"
        # The peer refuses a plan of the largest size.
        large = {"runs": 1, "peer_too": False} if jobs > 2000 else {}
        row, ours, theirs = plan_and_apply(bench, name, root, **large)
        row("show", [lelyc, "show", ours], ["show", theirs])
        bench.row(f"`lelyc verify`, {name}", root, [lelyc, "verify", ours], runs=large.get("runs"))
        row("status", [lely_exec, "status", ours], ["status", "-t", "dev"])
        for verb in ("apply", "destroy"):
            args = [verb, "-t", "dev", "--yes"]
            row(f"lely {verb} -t dev", [front, *args], args)


def slow_cli(bench):
    root = bench.home / "six"
    projects.bundles(root, 6, 3)
    plan_and_apply(bench, "six bundles, 1 s per call", root, env={"BENCH_DELAY": "1"}, runs=1)


def authoring(bench):
    lelyc, lely_exec, lely = sides(bench)
    for count in (5, 50):
        root = bench.home / f"plugins{count}"
        projects.plugins(root, count)
        for verb in ("schema", "steps", "doctor"):
            bench.row(f"`{verb}`, {count} step classes", root, [lelyc, verb], [lely, verb])
    for count in (100, 1000):
        alone = ["step0.py", "plan", "-t", "dev", "--value", "v", "--size", str(count)]
        # The peer's own `main` does not start with the typer that it installs.
        work = f"`plan`, a step on its own, {count:,} changes"
        bench.row(work, root, [lely_exec.with_name("python"), *alone])
    bench.row("`lely-exec --version`", root, [lely_exec, "--version"])


def snapshots(bench):
    pytest = bench.install("lelyc", f"{REPOSITORY}[testing]") / "pytest"
    for count in (5, 50):
        root = bench.home / f"snapshots{count}"
        projects.steps(root, count)
        (root / "test_it.py").write_text(SNAPSHOT_TEST)
        argv = [pytest, "-q", "--snapshot-update"]
        bench.row(f"pytest with a compile and a plan snapshot, {count} steps", root, argv)


def real_cli(bench):
    """With LELY_TEST_DATABRICKS set, on the workspace that the environment is signed in to."""
    if not (binary := os.environ.get("LELY_TEST_DATABRICKS")):
        return
    lelyc, _, lely = sides(bench)
    env = {name: value for name, value in os.environ.items() if name.startswith("DATABRICKS_")}
    env["PATH"] = f"{Path(shutil.which(binary)).parent}:/usr/bin:/bin"
    root = bench.home / "real"
    projects.bundles(root, 1, 3, name=f"lely_bench_{os.getpid()}_")
    for verb, flags in (("plan", []), ("apply", ["--yes"]), ("status", []), ("destroy", ["--yes"])):
        args = [verb, "-t", "dev", *flags]
        ours, peers = [lelyc.with_name("lely"), *args], [lely, *args]
        if verb == "destroy":
            # Each side needs something to destroy, and the peer trips over a stale CLI cache.
            script = 'rm -rf ./*/.databricks; "$0" apply -t dev --yes && "$0" "$@"'
            ours, peers = (["/bin/sh", "-c", script, *argv] for argv in (ours, peers))
            verb = "apply`, then `destroy"
        bench.row(f"`{verb}`, one bundle, the real CLI", root, ours, peers, env)


def install(bench):
    cells = []
    for program in sides(bench)[1:]:
        site = next((program.parents[1] / "lib").glob("python*/site-packages"))
        files = [f for f in site.rglob("*") if f.is_file() and f.suffix != ".pyc"]
        size = sum(file.stat().st_size for file in files) / 1e6
        cells.append(f"{len(list(site.glob('*.dist-info')))} packages, {size:.1f} MB")
    print(f"| Executor install, without bytecode | {' | '.join(cells)} | |")


GROUPS = (steps, bundles, slow_cli, authoring, snapshots, real_cli, install)
