"""Moves an alias, of a model or a prompt, as safely as a registry without compare-and-swap can."""

from collections.abc import Callable

from lely.errors import LelyError, stale


def shown(version: int | None) -> str:
    return "(not set)" if version is None else str(version)


def move(
    name: str,
    old: int | None,
    new: int | None,
    read: Callable[[], int | None],
    write: Callable[[], None],
) -> None:
    """From `old` and no other version, to `new`. None is an alias that is not set."""
    if (now := read()) == new:
        return
    if now != old:
        raise stale(
            f"someone moved {name} since the review: it was {shown(old)} and is {shown(now)}."
        )
    write()
    if (now := read()) != new:
        raise LelyError(f"{name} should now be {shown(new)}, but reads back as {shown(now)}")
