"""A plan, a result or a status as one HTML file, with no script and nothing to fetch."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from lely.engine.own_files import MARK
from lely.render import words
from lely.render.text import count
from lely_ir import codec
from lely_ir.plan import Change, Plan, PlannedStep, Skipped, Waiting, Workspace
from lely_ir.project import Step
from lely_ir.result import Item, Result, StepResult
from lelyc.review import flow, links, markup
from lelyc.review.markup import lines, text

#: A step with more changes than this starts with them folded, but for the destructive ones.
_MOST_UNFOLDED = 20
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'"
_TONES = {"ran": "good", "listed": "busy", "failed": "bad", "refused": "bad"}


def plan_page(plan: Plan, *, saved: bool = True) -> str:
    project, pairs, taken = plan.project, words.in_order(plan), plan.project.taken()
    warnings = words.warnings(plan, saved=saved)
    steps = (
        _step(number, step, planned, taken.get(step.name, set()), plan.workspace)
        for number, (step, planned) in enumerate(pairs)
    )
    changes = [(p.name, () if isinstance(p, Skipped) else p.changes) for _, p in pairs]
    return _document(
        f"{words.title(plan)} · target {project.target}",
        f"Plan: {words.totals(plan)}",
        [
            words.place(plan.workspace),
            *words.overrides(project),
            *([f"Digest: {codec.digest(plan)}"] if saved else []),
        ],
        [
            *_destructive(changes),
            _warnings(warnings),
            f'<div class="columns"><nav aria-label="Steps">{flow.picture(plan)}</nav><div>',
            *steps,
            "</div></div>",
        ],
    )


def result_page(result: Result) -> str:
    after = words.aftermath(result)
    after += [words.TO_FINISH + result.resume] if result.resume else []
    return _document(
        f"lely {result.kind}" + (f" · target {result.target}" if result.target else ""),
        words.verdict(result),
        [
            *([words.place(result.workspace)] if result.steps else []),
            *([f"Digest: {result.plan}"] if result.plan else []),
        ],
        [
            f'<pre class="box bad">{lines(result.message)}</pre>' if result.message else "",
            _warnings(after),
            *_destructive([(step.name, step.changes) for step in result.steps]),
            *(_step_result(n, step, result.workspace) for n, step in enumerate(result.steps)),
        ],
    )


def _document(title: str, verdict: str, facts: Iterable[str], body: Iterable[str]) -> str:
    style = Path(__file__).with_name("page.css").read_text("utf-8")
    # On a phone, the line breaks between the counts and not inside one.
    counts = " · ".join(f"<span>{text(part)}</span>" for part in verdict.split(" · "))
    parts = [
        MARK,
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        # Without an icon of its own, a browser fetches one from wherever the page is served.
        '<link rel="icon" href="data:,">',
        f"<title>{text(title)}</title><style>{style}</style></head><body>",
        f'<header><h1>{text(title)}</h1><p class="verdict">{counts}</p>',
        *(f'<p class="dim mono">{text(fact)}</p>' for fact in facts),
        "</header><main>",
        *body,
        "</main></body></html>\n",
    ]
    return "\n".join(parts)


def _warnings(warnings: Iterable[str]) -> str:
    rows = "".join(f"<p>{text(warning)}</p>" for warning in warnings)
    return rows and f'<section class="box wait">{rows}</section>'


def _destructive(steps: Sequence[tuple[str, Sequence[Change]]]) -> Iterator[str]:
    rows = [
        f'<li><a href="#change-{number}-{index}">{text(name)}: {change.action} '
        f"{text(change.summary)}</a></li>"
        for number, (name, changes) in enumerate(steps)
        for index, change in enumerate(changes)
        if change.destructive
    ]
    if rows:
        yield f'<section class="box bad"><h2>{count(len(rows), "destructive change")}</h2>'
        yield f'<ul class="mono doomed">{"".join(rows)}</ul></section>'


def _card(number: int, name: str, uses: str, state: str, tone: str, body: Iterable[str]) -> str:
    return (
        f'<section class="step {tone}" id="step-{number}"><h2>{text(name)} '
        f'<span class="dim mono">{text(uses)}</span> <span class="state">{state}</span></h2>'
        f"{''.join(body)}</section>"
    )


def _step(
    number: int, step: Step, planned: PlannedStep, taken: set[str], workspace: Workspace | None
) -> str:
    if isinstance(planned, Skipped):
        body = [_note(f"– skipped: {planned.reason}"), *_programs(words.programs(step, None))]
    else:
        body = [
            f'<p class="mono">{text(words.takes(given))} '
            f'<span class="dim">← {text(given.source)}</span></p>'
            for given in planned.inputs
            if given.state != "pending"
        ]
        body += _programs(words.programs(step, planned))
        if isinstance(planned, Waiting):
            body.append(f'<pre class="update">{lines(planned.reason)}</pre>')
        body += _changes(number, planned.changes)
        body += _outputs(words.gives(planned, taken))
        body += (
            f'<p class="mono">{_link(url, name)}</p>'
            for name, given in planned.outputs.items()
            if (url := links.on_workspace(given, workspace))
        )
        body += (_note(f"note: {note}") for note in planned.notes)
        if planned.view:
            body.append(f'<div class="view">{markup.view(planned.view)}</div>')
    return _card(number, step.name, step.uses, words.summary(planned), flow.tone(planned), body)


def _step_result(number: int, step: StepResult, workspace: Workspace | None) -> str:
    body = [f"<pre>{lines(step.message)}</pre>"] if step.message else []
    body += _changes(number, step.changes)
    if step.items:
        head = "".join(f"<th>{name}</th>" for name in ("Kind", "Key", "Name", "Deployed"))
        rows = "".join(_item(item, workspace) for item in step.items)
        body.append(f'<table class="items"><tr>{head}</tr>{rows}</table>')
    body += [*_outputs(words.made(step)), *map(_note, step.notes)]
    tone = _TONES.get(step.state, "quiet")
    return _card(number, step.name, step.uses, words.state(step), tone, body)


def _changes(number: int, changes: Sequence[Change]) -> Iterator[str]:
    for index, change in enumerate(changes):
        anchor = f' id="change-{number}-{index}"' * change.destructive
        head = (
            f'<span class="{change.action}">{words.MARKS[change.action]} {text(change.summary)}'
            "</span>" + ' <b class="destructive">destructive</b>' * change.destructive
        )
        inside = [f"<pre>{lines(detail)}</pre>" for detail in change.detail]
        for field in words.shown_fields(change):
            remark = words.field_remark(field)
            inside.append(
                f'<p><span class="key">{text(field.path)}:</span> '
                + text(words.field_values(change, field))
                + f' <span class="{"update" if field.drift else "dim"}">({remark})</span>'
                * bool(remark)
                + "</p>"
            )
        inside += map(_note, change.notes)
        if inside:
            unfolded = " open" * (change.destructive or len(changes) <= _MOST_UNFOLDED)
            yield (
                f'<details class="change"{anchor}{unfolded}><summary>{head}</summary>'
                f"<div>{''.join(inside)}</div></details>"
            )
        else:
            yield f'<p class="change"{anchor}>{head}</p>'


def _item(item: Item, workspace: Workspace | None) -> str:
    if not item.deployed:
        where = '<span class="dim">not deployed</span>'
    elif url := links.on_workspace(item.url, workspace):
        where = _link(url, item.id or "open")
    else:
        where = text(" ".join(filter(None, (item.id, item.url))) or "deployed")
    cells = text(item.kind), text(item.key), text(item.name), where
    return f"<tr><td>{'</td><td>'.join(cells)}</td></tr>"


def _link(url: str, label: str) -> str:
    return f'<a href="{text(url)}" rel="noreferrer">{text(label)}</a>'


def _programs(commands: Iterable[str]) -> Iterator[str]:
    return (f'<p class="dim mono">can start {text(command)}</p>' for command in commands)


def _outputs(outputs: Iterable[str]) -> Iterator[str]:
    return (f'<p class="mono">→ {text(output)}</p>' for output in outputs)


def _note(note: str) -> str:
    return f'<pre class="dim">{lines(note)}</pre>'
