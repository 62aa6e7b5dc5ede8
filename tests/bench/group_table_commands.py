"""The `lely stevin` commands, beside the published stevin."""

import shutil
import subprocess
import sys
from contextlib import closing

from group_tables import deployed, sides
from measure import REPOSITORY


def table_commands(bench):
    _, lely, stevin = sides(bench)
    for count in (500, 5000):
        root = bench.home / f"commands{count}"
        with closing(deployed(bench, root, count)) as workspace:
            env, about = workspace.env, f"{count:,} tables, 200 ms per request"
            for verb, runs in (("list", None), ("drift", 1)):
                peers = count <= 500 and [stevin, verb]
                bench.row(f"`{verb}`, {about}", root, [lely, "stevin", verb], peers, env, runs)
            figures = []
            for program in ([lely, "stevin"], [stevin])[: 1 + (count <= 500)]:
                (empty := bench.home / "imported").mkdir()
                figures.append(bench.once([*program, "import", "main.fleet"], empty, env))
                assert len(list(empty.glob("tables/t*.yml"))) == count
                shutil.rmtree(empty)
        cells = [f"{f.seconds:.2f} s, {f.megabytes:.0f} MB" for f in figures]
        cells += [f"{figures[1].seconds / figures[0].seconds:.1f}x"] if figures[1:] else ["", ""]
        print(f"| `import`, {about} | {' | '.join(cells)} |", flush=True)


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


GROUPS = (table_commands, table_agreement)
