"""The wiring of a checked project: per step, what it takes and what it gives."""

from collections.abc import Mapping, Sequence
from typing import Any

from lely.render.text import Line, Style, count
from lely_ir.project import KNOWN_WORDS, OutputRef, Step


def wiring_lines(
    steps: Sequence[Step], targets: Mapping[str, Sequence[str]], name: str
) -> list[Line]:
    """`targets` holds the steps that do not run for every target."""
    lines: list[Line] = []
    every_deploy: set[str] = set()
    for step in steps:
        only = f"  (for {', '.join(targets[step.name])})" if step.name in targets else ""
        lines.append(["  ", (Style.BOLD, step.name), (Style.DIM, f"  {step.uses}{only}")])
        refs = step.references()
        for option, ref in refs:
            when = f"  ({KNOWN_WORDS[ref.known]})" if isinstance(ref, OutputRef) else ""
            lines.append([f"    takes {option} ← {ref.source}", (Style.DIM, when)])
        for known, words in KNOWN_WORDS.items():
            if names := [declared.name for declared in step.gives if declared.known == known]:
                lines.append([f"    gives {', '.join(names)}", (Style.DIM, f"  ({words})")])
        by_run = any(isinstance(ref, OutputRef) and ref.known == "run" for _, ref in refs)
        if by_run or step.needs() & every_deploy:
            every_deploy.add(step.name)
            lines.append([(Style.WARN, "    ⏸ waits on every deploy: a saved plan stops here")])
    return [*lines, [], [(Style.GOOD, f"✓ {name}: {count(len(steps), 'step')}, no mistakes")]]


def wiring_data(steps: Sequence[Step]) -> list[dict[str, Any]]:
    return [
        {
            "name": step.name,
            "uses": step.uses,
            "takes": [{"option": option, "from": ref.source} for option, ref in step.references()],
            "gives": [{"name": declared.name, "known": declared.known} for declared in step.gives],
        }
        for step in steps
    ]
