"""Reads steps at the same time where the wiring and their plugins allow it."""

import queue
import threading
from collections.abc import Callable, Iterable, Sequence
from heapq import heappop, heappush
from typing import TypeVar

from lely.engine.session import Runtime, about
from lely.system import signals
from lely_ir.project import Step

_T = TypeVar("_T")


def feeding(steps: Sequence[Step], takers: Iterable[Step]) -> set[str]:
    """The names of the steps that `takers` take from, directly or not."""
    needed = {name for taker in takers for name in taker.needs()}
    for step in reversed(steps):
        if step.name in needed:
            needed |= step.needs()
    return needed


def each(runtime: Runtime, steps: Sequence[Step], read: Callable[[Step], _T]) -> dict[str, _T]:
    """`read` for every step, each after those it takes from.

    The outcome is that of going down the list: the error raised is the first step's.
    """

    def named(step: Step) -> _T:
        with about(step):
            return read(step)

    done: dict[str, _T] = {}
    together: list[Step] = []
    for step in steps:
        with about(step):
            safe = getattr(runtime.plugin(step), "plans_concurrently", False) is True
        # A timeout is a signal, and only the main thread gets those.
        if safe and runtime.jobs > 1 and step.timeout is None:
            together.append(step)
        else:
            done |= _at_once(together, named, runtime.jobs)
            together = []
            done[step.name] = named(step)
    return done | _at_once(together, named, runtime.jobs)


def _at_once(steps: list[Step], read: Callable[[Step], _T], jobs: int) -> dict[str, _T]:
    if len(steps) < 2:
        return {step.name: read(step) for step in steps}
    index = {step.name: number for number, step in enumerate(steps)}
    takers: list[list[int]] = [[] for _ in steps]
    unmet = [0] * len(steps)
    for number, step in enumerate(steps):
        for name in step.needs() & index.keys():
            takers[index[name]].append(number)
            unmet[number] += 1
    ready = [number for number, count in enumerate(unmet) if not count]
    values: dict[int, _T] = {}
    errors: dict[int, BaseException] = {}
    finished: queue.SimpleQueue[int] = queue.SimpleQueue()
    running: dict[int, threading.Thread] = {}

    def work(number: int) -> None:
        try:
            values[number] = read(steps[number])
        except BaseException as error:
            errors[number] = error
        finished.put(number)

    try:
        while True:
            while (
                ready and len(running) < jobs and ready[0] < min(list(errors), default=len(steps))
            ):
                number = heappop(ready)
                running[number] = threading.Thread(target=work, args=(number,), daemon=True)
                running[number].start()
            if not running:
                break
            number = finished.get()
            del running[number]
            for taker in takers[number]:
                unmet[taker] -= 1
                if not unmet[taker]:
                    heappush(ready, taker)
    except signals.Stopped:
        # Each thread is ending its own program. One that is stuck in Python is left behind.
        for thread in running.values():
            thread.join(signals.GRACE_SECONDS + 1)
        raise
    if errors:
        raise errors[min(errors)]
    return {step.name: values[number] for number, step in enumerate(steps)}
