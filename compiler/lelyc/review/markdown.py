"""Plans, results and status as Markdown that GitHub, Azure DevOps and GitLab all draw.

Other people's text stands only in code, where no host finds markup or a mention, and never at
the start of a line, where GitLab finds quick actions.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum

from msgspec.structs import replace

from lely.engine.own_files import MARK
from lely.render import words
from lely.render.terminal import change_lines, step_body
from lely.render.text import Line, count, one_line, paint
from lely_ir import codec
from lely_ir.plan import Change, Plan, PlannedStep, Skipped, Workspace
from lely_ir.project import Step
from lely_ir.result import Item, Result, StepResult
from lelyc.review import links

_BACKTICKS = re.compile(r"`+")
_PLAIN_WORD = re.compile(r"""·|["(-]?[^\W_]+(?:[-_'][^\W_]+)*[")]?[.,:;]?""")
# Azure DevOps writes a mention as @<id>, and is not known to pass over one in code.
_AZURE_MENTION = re.compile(r"@(?=<[0-9a-fA-F-]{36}>)")
_CHANGE = tuple(f"    {mark} " for mark in words.MARKS.values())
_LONGEST = 300
_MOST_UNFOLDED = 40


class _Cut(IntEnum):
    """How much is left out. Each stage also leaves out what those before it do."""

    NOTHING = 0
    DETAILS = 1
    CHANGES = 2
    STEP_CONTENTS = 3
    STEPS = 4


_LEFT_OUT = {
    _Cut.DETAILS: "only destructive changes keep their details",
    _Cut.CHANGES: "only destructive changes are listed",
    _Cut.STEP_CONTENTS: "each step is only summed up",
    _Cut.STEPS: "the steps are left out",
}


def plan_markdown(
    plan: Plan, *, saved: bool = True, limit: int | None = None, run: str | None = None
) -> str:
    """Shortened to `limit` bytes if need be. `run` is the address of the run that made it."""
    project, taken = plan.project, plan.project.taken()
    doomed = words.destructive(plan)
    warnings = words.warnings(plan, saved=saved)
    overrides = words.overrides(project)
    digest = codec.digest(plan) if saved else None
    folder = plan.checkout.project if plan.checkout else "."

    def blocks(cut: _Cut, most: int | None) -> Iterator[str]:
        yield _heading(words.title(plan), project.target, folder)
        yield f"**Plan: {words.totals(plan)}**"
        yield from _destructive(doomed, most)
        yield from (f"> ⚠️ {_prose(line)}" for line in _first(warnings, most, "warning"))
        if overrides:
            yield "With " + ", ".join(map(_code, _first(overrides, most, "variable")))
        for step, planned in words.in_order(plan) if cut < _Cut.STEPS else ():
            yield from _step(step, planned, taken.get(step.name, set()), cut)
        yield _footer(plan.workspace, digest, run)

    return _fitted(blocks, limit, max(len(doomed), len(warnings), len(overrides)))


def result_markdown(result: Result, *, limit: int | None = None, run: str | None = None) -> str:
    """A run's result, or a status."""
    doomed = [(s.name, c) for s in result.steps for c in s.changes if c.destructive]
    message = result.message.split("\n") if result.message else []

    def blocks(cut: _Cut, most: int | None) -> Iterator[str]:
        yield _heading(f"lely {result.kind}", result.target)
        if result.steps or result.outcome != "done":
            yield f"**{_prose(*_first([words.verdict(result)], most))}**"
        if message:
            yield _fence([[f"    {row}"] for row in _first(message, most)], "text")
        yield from words.aftermath(result)
        if result.resume:
            yield words.TO_FINISH + _code(*_first([result.resume], most))
        yield from _destructive(doomed, most)
        for step in result.steps if cut < _Cut.STEPS else ():
            yield from _step_result(step, result.workspace, cut)
        if result.steps or run:
            yield _footer(result.workspace, result.plan, run, placed=bool(result.steps))

    return _fitted(blocks, limit, max(len(doomed), len(message)))


def failure_markdown(kind: str, target: str, run: str | None) -> str:
    """Without the error: more people read a pull request than may read its logs."""
    title = "lely plan" if kind == "apply" else "lely destroy plan"
    log = f"[the run's log]({links.quoted(run)})" if run else "the run's log"
    blocks = _heading(title, target), f"**Planning failed, so there is no plan.** See {log}."
    return _document(blocks)


def _fitted(
    blocks: Callable[[_Cut, int | None], Iterator[str]], limit: int | None, longest: int
) -> str:
    """`longest` is the length of the longest list that only the last resort cuts."""

    def attempt(cut: _Cut, most: int | None = None) -> str | None:
        found, size = [], 0
        for block in blocks(cut, most):
            found.append(block)
            size += len(block)
            if limit is not None and size > limit:
                return None
        if cut:
            note = f"> ✂️ Shortened to fit: {_LEFT_OUT[cut]}. The run's log has all of it."
            found.insert(2, note)
        text = _document(found)
        fits = limit is None or len(text.encode()) <= limit
        return text if fits else None

    for cut in _Cut:
        if text := attempt(cut):
            return text
    best, low, high = None, 1, max(longest, 1)
    while low <= high:
        most = (low + high) // 2
        if text := attempt(_Cut.STEPS, most):
            best, low = text, most + 1
        else:
            high = most - 1
    return best or _document(["This is too large to show here. The run's log has all of it."])


def _document(blocks: Sequence[str]) -> str:
    return _AZURE_MENTION.sub("@ ", "\n\n".join([MARK, *blocks])) + "\n"


def _first(lines: Sequence[str], most: int | None, noun: str = "line") -> Sequence[str]:
    if most is None:
        return lines
    # Masked before it is clipped: half a secret would get past the mask.
    kept = [one_line(line) for line in lines[:most]]
    kept = [line if len(line) <= _LONGEST else line[:_LONGEST] + "…" for line in kept]
    rest = len(lines) - most
    return kept + [f"and {count(rest, f'more {noun}')}"] * (rest > 0)


def _heading(title: str, target: str | None, folder: str = ".") -> str:
    parts = [title, target and f"target {_code(target)}", folder != "." and _code(folder)]
    return "### " + " · ".join(part for part in parts if part)


def _footer(
    workspace: Workspace | None, digest: str | None, run: str | None, *, placed: bool = True
) -> str:
    parts = [
        placed and _code(words.place(workspace)),
        digest and f"Digest: {_code(digest)}",
        run and f"[the run]({links.quoted(run)})",
    ]
    return " · ".join(part for part in parts if part)


def _destructive(doomed: Sequence[tuple[str, Change]], most: int | None) -> Iterator[str]:
    if doomed:
        rows = [f"{step}: {change.action} {change.summary}" for step, change in doomed]
        yield f"#### 🛑 {count(len(doomed), 'destructive change')}"
        yield _fence([[f"    - {row}"] for row in _first(rows, most, "destructive change")])


def _step(step: Step, planned: PlannedStep, taken: set[str], cut: _Cut) -> Iterator[str]:
    yield f"**{_code(step.name)}** {_code(step.uses)} · {words.summary(planned)}"
    if cut >= _Cut.STEP_CONTENTS:
        return
    if not isinstance(planned, Skipped):
        planned = replace(planned, changes=_kept(planned.changes, cut))
    if lines := step_body(step, planned, taken):
        yield _folded(lines)


def _kept(changes: tuple[Change, ...], cut: _Cut) -> tuple[Change, ...]:
    if cut >= _Cut.CHANGES:
        return tuple(change for change in changes if change.destructive)
    if cut >= _Cut.DETAILS:
        return tuple(c if c.destructive else Change(c.key, c.action, c.summary) for c in changes)
    return changes


def _step_result(step: StepResult, workspace: Workspace | None, cut: _Cut) -> Iterator[str]:
    parts = [
        f"**{_code(step.name)}** {_code(step.uses)}",
        words.state(step),
        step.items and f"{sum(item.deployed for item in step.items)} of {len(step.items)} deployed",
    ]
    yield " · ".join(part for part in parts if part)
    if cut >= _Cut.STEP_CONTENTS:
        return
    lines: list[Line] = [[f"      {row}"] for row in (step.message or "").splitlines()]
    lines += (line for change in _kept(step.changes, cut) for line in change_lines(change))
    lines += ([f"    → {line}"] for line in words.made(step))
    lines += ([f"      {row}"] for note in step.notes for row in note.split("\n"))
    if lines:
        yield _folded(lines)
    if step.items and cut < _Cut.CHANGES:
        yield "\n".join(_item(item, workspace) for item in step.items)


def _item(item: Item, workspace: Workspace | None) -> str:
    if not item.deployed:
        where = "not deployed"
    elif url := links.on_workspace(item.url, workspace):
        where = f"[{_code(item.id) if item.id else 'open'}]({url})"
    else:
        where = " ".join(_code(part) for part in (item.id, item.url) if part) or "deployed"
    return f"- {_code(item.kind)} {_code(item.key)} {_code(item.name)} · {where}"


def _folded(lines: list[Line]) -> str:
    if len(lines) <= _MOST_UNFOLDED:
        return _fence(lines)
    return f"<details><summary>{len(lines)} lines</summary>\n\n{_fence(lines)}\n\n</details>"


def _fence(lines: list[Line], language: str = "diff") -> str:
    """A step's lines. A change's mark moves to the margin, where `diff` colours it."""
    rows = paint(lines).split("\n")[:-1]
    marks = _CHANGE if language == "diff" else ()
    text = "\n".join(row[4:] if row.startswith(marks) else row[2:] for row in rows)
    fence = _longer_than_any(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def _code(text: str) -> str:
    text = one_line(text)
    if "`" not in text:
        return f"`{text or ' '}`"
    ticks = _longer_than_any(text, 1)
    return f"{ticks} {text} {ticks}"


def _longer_than_any(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in _BACKTICKS.findall(text))])


def _prose(text: str) -> str:
    """A sentence of lely's with names in it. Any word that could be markup becomes code."""
    found = one_line(text).split()
    return " ".join(word if _PLAIN_WORD.fullmatch(word) else _code(word) for word in found)
