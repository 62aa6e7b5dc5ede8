"""`lely stevin`: tables on their own, with no lely.yml."""

from lely.cli import flags
from lelyc.tables.commands.parser import build


def main(argv: list[str]) -> int:
    args = flags.parse(build(), argv, ["stevin"])
    # Imported here: --help and a mistyped flag need none of it.
    from lelyc.tables.commands import running

    return running.run(args)
