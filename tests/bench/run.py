"""Times lely beside its peers, and prints the table in docs/speed.md.

python tests/bench/run.py [--runs N] [GROUP ...]
"""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

from measure import Bench

# Each group_*.py names its groups: functions that take a Bench and print rows.
GROUPS = {
    group.__name__: group
    for file in sorted(Path(__file__).parent.glob("group_*.py"))
    for group in importlib.import_module(file.stem).GROUPS
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    print(f"Python {sys.version.split()[0]}, {os.cpu_count()} cores\n")
    print("| Work | lely | Peer | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="lely-bench-") as home:
        bench = Bench(Path(home), args.runs)
        for name in args.groups or GROUPS:
            GROUPS[name](bench)


if __name__ == "__main__":
    main()
