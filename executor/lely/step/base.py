"""The base class for steps."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn


@dataclass(frozen=True, slots=True)
class _NoOptions:
    pass


class Step:
    """A base class for steps. It takes no options and gives no outputs until it says so."""

    Options: Any = _NoOptions
    outputs: Any = ()

    @classmethod
    def main(cls, argv: Sequence[str] | None = None) -> NoReturn:
        """Runs the step as a command of its own, with its options as flags."""
        from lely.cli import own_the_process

        if argv is None and cls.__module__ == "__main__":
            own_the_process()
        from lely.standalone import main

        sys.exit(main(cls, sys.argv[1:] if argv is None else argv))
