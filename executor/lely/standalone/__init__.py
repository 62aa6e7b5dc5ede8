"""A step as a command of its own. It makes a one-step project, and the usual engine runs it."""

import os
import sys
from collections.abc import Sequence
from typing import Any

from lely import registry
from lely.errors import LelyError
from lely.standalone import commands, flags


def main(plugin: type[Any], argv: Sequence[str]) -> int:
    environ = dict(os.environ)
    try:
        args = flags.parse(plugin, argv)
        return commands.run(plugin, args)
    except LelyError as error:  # a class that cannot have flags; later errors are reported
        print(f"error: {error}", file=sys.stderr)
        return 1
    finally:
        # A test may call main, and goes on afterwards.
        registry.provided.clear()
        os.environ.clear()
        os.environ.update(environ)
