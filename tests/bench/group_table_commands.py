"""The `lely stevin` commands, beside the published stevin."""

import shutil
import subprocess
import sys
from contextlib import closing
from functools import partial

from group_tables import deployed, sides, write_project
from measure import REPOSITORY


def table_commands(bench):
    _, lely, stevin = sides(bench)
    for count in (5, 500, 5000):
        root, empty = bench.home / f"commands{count}", bench.home / "imported"
        with closing(deployed(bench, root, count)) as workspace:
            commands = [["list"], ["drift"], ["access", "main.fleet.t0"], ["doctor"]]
            for words in (*commands, ["import", "main.fleet"], ["adopt", "--dry-run"]):
                if words[0] == "adopt":
                    edit = "ALTER TABLE main.fleet.t{} ALTER COLUMN c0 COMMENT 'by hand'"
                    workspace.sql(*map(edit.format, range(0, count, 5)))
                bench.row(
                    f"`{words[0]}`, {count:,} tables",
                    empty if words[0] == "import" else root,
                    [lely, "stevin", *words],
                    count <= 500 and [stevin, *words],
                    workspace.env,
                    runs=1 if count > 5 else None,
                    before=partial(_emptied, empty),
                )


def _emptied(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


def table_offline(bench):
    _, lely, stevin = sides(bench)
    for count in (50, 500):
        root = bench.home / f"offline{count}"
        with closing(deployed(bench, root, count)) as workspace:
            write_project(root, count, more="a")
            workspace.latency = 0
            for program, file in (([lely, "stevin"], "ours.json"), ([stevin], "theirs.json")):
                bench.once([*program, "plan", "-o", file], root, workspace.env)
        for format in ("rich", "md", "html"):
            ours = [lely, "stevin", "show", "ours.json", "-f", format]
            peers = [stevin, "show", "theirs.json", "-f", format]
            bench.row(f"`show -f {format}`, {count} changed tables", root, ours, peers)
    for verb in ("schema", "version"):
        bench.row(f"`{verb}`", root, [lely, "stevin", verb], [stevin, verb])


def table_agreement(bench):
    """Both sides validate each project. What the peer then creates, lely must find no drift in."""
    sys.path.append(str(REPOSITORY / "tests"))
    from tables.commands.projects import CASES
    from tables.workspace.memory import Memory
    from tables.workspace.server import Workspace

    _, lely, stevin = sides(bench)
    surprises, accepted, shared = [], [0, 0], 0

    def succeeds(argv, root, env):
        env = bench.env | env | {"PATH": "/usr/bin:/bin"}
        return not subprocess.run(argv, cwd=root, env=env, capture_output=True).returncode

    for name, case in CASES.items():
        case.write(root := bench.home / "agreement" / name)
        ours, theirs = (succeeds([*p, "validate"], root, {}) for p in ([lely, "stevin"], [stevin]))
        accepted = [accepted[0] + ours, accepted[1] + theirs]
        if (ours != theirs) != bool(case.differs):
            surprises.append(f"{name}: lely {ours}, the peer {theirs}")
        with closing(Workspace(Memory())) as workspace:
            if ours and theirs and succeeds([stevin, "apply", "--yes"], root, workspace.env):
                shared += 1
                if not succeeds([lely, "stevin", "drift"], root, workspace.env):
                    surprises.append(f"{name}: drift in what the peer made")
    print(f"| projects accepted, of {len(CASES)} | {accepted[0]} | {accepted[1]} | |")
    print(f"| projects applied by the peer, then checked for drift | {shared} | | |", flush=True)
    if surprises:
        raise SystemExit("\n".join(surprises))


GROUPS = (table_commands, table_offline, table_agreement)
