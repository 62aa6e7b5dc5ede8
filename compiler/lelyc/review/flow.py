"""The page's picture: the steps from top to bottom, and an arrow for each that feeds another."""

from html import escape

from lely.render import words
from lely.render.text import count, one_line
from lely_ir.plan import Input, Plan, PlannedStep, Skipped, Waiting
from lelyc.review.markup import text

_MOST_STEPS = 60
_MOST_VALUES = 3
_WIDTH, _MARGIN, _ROW, _GAP, _LANE = 360, 44, 16, 12, 8
_BOX, _LETTERS = _WIDTH - _MARGIN - 1, 43


def picture(plan: Plan) -> str:
    pairs = words.in_order(plan)
    boxes: list[str] = []
    ends: dict[str, tuple[int, int]] = {}
    top = 1
    for number, (step, planned) in enumerate(pairs[:_MOST_STEPS]):
        values = [] if isinstance(planned, Skipped) else planned.inputs
        rows = [row for taken in values[:_MOST_VALUES] for row in _value(taken)]
        if len(values) > _MOST_VALUES:
            rows.append(f"and {len(values) - _MOST_VALUES} more")
        height = 46 + _ROW * len(rows)
        labels = [("name", step.name), ("sum", words.summary(planned))]
        labels += (("value", row) for row in rows)
        boxes.append(
            f'<a href="#step-{number}" class="{tone(planned)}"><title>{text(step.name)}</title>'
            f'<rect x="{_MARGIN}" y="{top}" width="{_BOX}" height="{height}" rx="6"/>'
            + "".join(
                f'<text class="{kind}" x="{_MARGIN + 10}" y="{top + 19 + _ROW * row}">'
                f"{_clipped(label, 36 if kind == 'name' else _LETTERS)}</text>"
                for row, (kind, label) in enumerate(labels)
            )
            + "</a>"
        )
        ends[step.name] = top + 15, top + height - 12
        top += height + _GAP
    order = {name: number for number, name in enumerate(ends)}
    arrows = [
        _arrow(ends[giver][1], ends[step.name][0], abs(order[step.name] - order[giver]))
        for step, _ in pairs[:_MOST_STEPS]
        for giver in sorted(step.needs() & ends.keys())
    ]
    rest = len(pairs) - _MOST_STEPS
    return (
        f'<svg viewBox="0 0 {_WIDTH} {top}" role="group" aria-label="The steps and what they take">'
        f"{''.join(arrows)}{''.join(boxes)}</svg>"
        + (f'<p class="dim">And {count(rest, "more step")}.</p>' if rest > 0 else "")
    )


def tone(planned: PlannedStep) -> str:
    """The class that colours a step."""
    if isinstance(planned, Skipped):
        return "bad" if planned.broken else "quiet"
    if any(change.destructive for change in planned.changes):
        return "bad"
    return "wait" if isinstance(planned, Waiting) else "busy" if planned.changes else "quiet"


def _value(taken: Input) -> list[str]:
    left, right = words.takes(taken), f"← {taken.source}"
    return [f"{left} {right}"] if len(left + right) < _LETTERS else [left, f"\xa0\xa0{right}"]


def _arrow(start: int, end: int, distance: int) -> str:
    """The further an arrow goes, the further out it runs."""
    lane = _MARGIN - 8 - _LANE * min(distance, 4)
    return (
        f'<path class="arrow" d="M{_MARGIN} {start}H{lane}V{end}H{_MARGIN - 6}"/>'
        f'<path class="head" d="M{_MARGIN} {end}l-7 -4v8z"/>'
    )


def _clipped(label: str, letters: int) -> str:
    label = one_line(label)
    return escape(label if len(label) <= letters else label[: letters - 1] + "…")
