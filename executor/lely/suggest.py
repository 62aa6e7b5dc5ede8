"""Wording that points at the name someone meant."""

from collections.abc import Iterable

from lely.errors import LelyError

# Comparing against more names than this costs more than the hint is worth.
_MOST_COMPARED = 200


class Mistake(LelyError):
    """Its two parts are shown apart where the mistake has a place in a file."""

    def __init__(self, problem: str, help: str | None = None) -> None:
        super().__init__("; ".join(filter(None, (problem, help))))
        self.problem, self.help = problem, help


def closest(word: str, names: Iterable[str]) -> str | None:
    # Imported here: only a mistake needs it.
    from difflib import get_close_matches

    word = word.lower()[:100]
    by_lower = {name.lower(): name for name in names}
    near = list(by_lower)
    if len(near) > _MOST_COMPARED:
        near = [n for n in near if n[:3] == word[:3] or n[-3:] == word[-3:]]
        near = sorted(near, key=lambda n: sum(map(str.__ne__, n, word)))[:_MOST_COMPARED]
    found = get_close_matches(word, near, n=1, cutoff=0.65)
    return by_lower[found[0]] if found else None


def listed(names: Iterable[str], most: int = 10) -> str:
    names = list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def hint(word: str, names: Iterable[str], what: str) -> str:
    """`did you mean …?`, or else the names there are. `what` is their plural."""
    names = list(names)
    if near := closest(word, names):
        return f'did you mean "{near}"?'
    return f"the {what} are: {listed(names)}" if names else f"there are no {what}"
