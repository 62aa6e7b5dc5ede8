"""Showing a saved plan in each format. The plan of three changes is the start-up time."""

import projects
from group_core import sides


def review(bench):
    lelyc, _, lely = sides(bench)
    for jobs in (3, 5000, 50_000):
        root = bench.home / f"review{jobs}"
        projects.bundles(root, 1, jobs)
        ours, theirs = root.with_suffix(".lp"), root.with_suffix(".json")
        # The peer refuses a plan of the largest size.
        peer_too = jobs <= 5000
        bench.once([lelyc, "plan", "-t", "dev", "-o", ours], root)
        if peer_too:
            bench.once([lely, "plan", "-t", "dev", "-o", theirs], root)
        summary = {"GITHUB_STEP_SUMMARY": "/dev/null"}
        for verb, *flags in (
            ["show"],
            ["show", "-f", "json"],
            ["show", "-f", "md"],
            ["show", "-f", "json", "--github"],
            ["ui", "-o", "-"],
        ):
            work = f"`{' '.join([verb, *flags])}`, {jobs:,} changes"
            peers = peer_too and [lely, verb, theirs, *flags]
            bench.row(work, root, [lelyc, verb, ours, *flags], peers, summary)


GROUPS = (review,)
