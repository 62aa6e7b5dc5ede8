"""The one terminal renderer, for plans, results and status."""

from lely.render import words
from lely.render.text import Line, Style
from lely_ir import codec
from lely_ir.plan import Change, Plan, PlannedStep, Skipped, Waiting, Workspace
from lely_ir.project import Step
from lely_ir.result import Result, StepResult

_STYLES = {
    "create": Style.GOOD,
    "update": Style.WARN,
    "delete": Style.BAD,
    "replace": Style.BAD,
    "run": Style.RUN,
}
_STATE_STYLES = {"ran": Style.GOOD, "failed": Style.BAD, "refused": Style.BAD}


def plan_lines(plan: Plan, *, saved: bool) -> list[Line]:
    project = plan.project
    lines = [_header(words.title(plan), project.target, plan.workspace)]
    lines += ([(Style.DIM, override)] for override in words.overrides(project))
    lines.append([])
    taken = project.taken()
    for step, planned in words.in_order(plan):
        lines += step_lines(step, planned, taken.get(step.name, set()))
    lines += [[], [(Style.BOLD, f"Plan: {words.totals(plan)}")]]
    lines += ([(Style.WARN, warning)] for warning in words.warnings(plan, saved=saved))
    if saved:
        lines.append([(Style.DIM, f"Digest: {codec.digest(plan)}")])
    return lines


def step_lines(step: Step, planned: PlannedStep, taken: set[str]) -> list[Line]:
    head: Line = ["  ", (Style.BOLD, step.name), (Style.DIM, f"  {step.uses}")]
    idle: Line = [(Style.DIM, f"    {words.NOTHING_TO_DO}")]
    return [head, *(step_body(step, planned, taken) or [idle])]


def step_body(step: Step, planned: PlannedStep, taken: set[str]) -> list[Line]:
    lines: list[Line] = []
    if isinstance(planned, Skipped):
        style = Style.BAD if planned.broken else Style.DIM
        lines += _text("    ", f"– skipped: {planned.reason}", style)
        return lines + [[(Style.DIM, f"    can start {p}")] for p in words.programs(step, None)]
    for given in planned.inputs:
        if given.state != "pending":
            lines.append([f"    {words.takes(given)}", (Style.DIM, f"  ← {given.source}")])
    lines += ([(Style.DIM, f"    can start {line}")] for line in words.programs(step, planned))
    if isinstance(planned, Waiting):
        lines += _text("    ", f"⏸ {planned.reason}", Style.WARN)
    for change in planned.changes:
        lines += change_lines(change)
    lines += ([f"    → {line}"] for line in words.gives(planned, taken))
    for note in planned.notes:
        lines += _text("    note: ", note, Style.DIM)
    return lines


def result_lines(result: Result, *, alone: bool = False) -> list[Line]:
    """`alone`: no plan was shown before it and no error follows, so it says those as well."""
    lines = [_header(f"lely {result.kind}", result.target or "", result.workspace), []]
    for step in result.steps:
        head, *rest = _step_result_lines(step)
        changes = (line for change in step.changes for line in change_lines(change))
        lines += [head, *(changes if alone else ()), *rest]
    if alone or result.kind != "status":
        style = Style.BOLD if result.outcome == "done" else Style.BAD
        lines += [[], [(style, words.verdict(result))]]
    lines += ([line] for line in words.aftermath(result))
    if alone:
        lines += _text("", result.message) if result.message else []
        lines += [[words.TO_FINISH + result.resume]] if result.resume else []
        lines += [[(Style.DIM, f"Digest: {result.plan}")]] * bool(result.plan)
    return lines


def _header(title: str, target: str, workspace: Workspace | None) -> Line:
    return [(Style.BOLD, title), f" · target {target} · {words.place(workspace)}"]


def change_lines(change: Change) -> list[Line]:
    head = _STYLES[change.action], f"{words.MARKS[change.action]} {change.summary}"
    lines: list[Line] = [["    ", head, (Style.BAD, "  destructive" * change.destructive)]]
    for detail in change.detail:
        lines += _text("        ", detail)
    for field in words.shown_fields(change):
        line, remark = (
            f"        {field.path}: {words.field_values(change, field)}",
            words.field_remark(field),
        )
        style = Style.WARN if field.drift else Style.DIM
        lines.append([line, (style, f"  ({remark})")] if remark else [line])
    for note in change.notes:
        lines += _text("        ", note, Style.DIM)
    return lines


def _step_result_lines(step: StepResult) -> list[Line]:
    style = _STATE_STYLES.get(step.state, Style.DIM)
    state = "" if step.state == "listed" else f"  {words.state(step)}"
    lines: list[Line] = [
        ["  ", (Style.BOLD, step.name), (Style.DIM, f"  {step.uses}"), (style, state)]
    ]
    if step.message:
        # The error itself follows on stderr, whole.
        stopped = step.state in ("failed", "refused")
        lines += _text(
            "    ", step.message.partition("\n")[0].rstrip(":") if stopped else step.message
        )
    columns = ("kind", "key", "name")
    widths = [min(max((len(getattr(i, c)) for i in step.items), default=0), 48) for c in columns]
    for item in step.items:
        where = "  ".join(filter(None, (item.id, item.url))) if item.deployed else "not deployed"
        row = f"    {item.kind:{widths[0]}}  {item.key:{widths[1]}}  {item.name:{widths[2]}}  "
        lines.append([row, (Style.DIM, where or "deployed")])
    lines += ([f"    → {line}"] for line in words.made(step))
    for note in step.notes:
        lines += _text("    ", note, Style.DIM)
    return lines


def _text(start: str, text: str, style: Style | None = None) -> list[Line]:
    """Further lines are set in deeper, so that none can pass for a step or a change."""
    first, *rest = text.split("\n")
    rows = [start + first, *(" " * max(len(start), 8) + row for row in rest)]
    return [[(style, row)] if style else [row] for row in rows]
