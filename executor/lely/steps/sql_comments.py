"""SQL's block comments. They nest, which no pattern can follow."""

import re


def end_of(text: str, start: int, marks: re.Pattern[str]) -> int | None:
    """Just past the comment that opens at `start`. `marks` finds each `/*` and `*/` that counts."""
    depth = 0
    for mark in marks.finditer(text, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return None
