"""The commands' answers, for a terminal."""

import difflib
import os
from collections import Counter
from collections.abc import Sequence

from lely.render.text import Line, Style, count
from lely.secrets import vault
from lelyc.tables.api import Access, Adoption, Finding, Imported, Listing, Verification

_STYLES = {
    "ok": Style.GOOD,
    "held": Style.GOOD,
    "exists": Style.GOOD,
    "warning": Style.WARN,
    "missing": Style.WARN,
    "skipped": Style.DIM,
    "problem": Style.BAD,
    "failed": Style.BAD,
}
_INDENT = " " * 9


def _verdict(word: str, text: str) -> Line:
    return [(_STYLES[word], word.ljust(len(_INDENT))), vault.scrub(text)]


def imported(done: Imported) -> list[Line]:
    paths = [*filter(None, [done.project]), *done.written.values()]
    lines: list[Line] = [[(Style.GOOD, "+ "), os.path.relpath(path)] for path in paths]
    lines += (_verdict("skipped", f"{name}: {why}") for name, why in done.skipped.items())
    lines += (_verdict("warning", note) for note in done.notes)
    lines += (_verdict("failed", f"{name}: {why}") for name, why in done.failed.items())
    said = f"Wrote {count(len(done.written), 'spec')}."
    if done.written:
        said += " `lely stevin plan` shows the claim on each table and view; `apply` makes it."
    return [*lines, [said]]


def adopted(found: Sequence[Adoption], *, dry_run: bool, diff: bool) -> list[Line]:
    lines: list[Line] = []
    for one in found:
        lines.append([(Style.BOLD, one.name), f"  {os.path.relpath(one.path)}"])
        lines += ([f"  no longer planned: {words}"] for words in one.adopted)
        lines += ([(Style.WARN, "  still planned: "), words] for words in one.left)
        if one.failed:
            lines.append([(Style.BAD, "  not edited: "), one.failed])
        edits = difflib.unified_diff(one.before.split("\n"), one.after.split("\n"), lineterm="")
        for line in list(edits)[2:] if diff else ():
            style = {"+": Style.GOOD, "-": Style.BAD}.get(line[0], Style.DIM)
            lines.append(["    ", (style, vault.scrub(line))])
    edited = count(sum(one.after != one.before for one in found), "spec")
    said = f"{'Would edit' if dry_run else 'Edited'} {edited}."
    return [*lines, [said if found else "No drift in what has a spec."]]


def listing(found: Listing) -> list[Line]:
    objects = found.objects
    lines = [_verdict("exists" if o.exists else "missing", f"{o.kind:9}{o.name}") for o in objects]
    missing = sum(not one.exists for one in objects)
    return [*lines, [f"{count(len(objects), 'spec')} for {found.target}, {missing} missing."]]


def access(found: Access) -> list[Line]:
    bound = found.row_filter
    policies = []
    for policy in found.policies:
        policies.append(f"{policy.name}: {policy.type}, on {policy.level} {policy.on}")
        policies += (f"  {key}: {value}" for key, value in policy.details.items())
    sections = {
        "Owner": [found.owner or "unknown"],
        "Grants": [
            f"{g.principal}: {g.privilege}" + f", from {g.level} {g.on}" * g.inherited
            for g in found.grants
        ],
        "Row filter": [f"{bound.function}({', '.join(bound.columns)})"] if bound else [],
        "Masks": [
            f"{m.column}: {m.function}({', '.join((m.column, *m.using_columns))})"
            for m in found.masks
        ],
        "Policies": [f"not read: {found.policies_unread}"] if found.policies_unread else policies,
        "This does not": list(found.does_not),
    }
    lines: list[Line] = [[(Style.BOLD, found.table)]]
    for title, rows in sections.items():
        lines += [[(Style.BOLD, title)], *([f"  {vault.scrub(r)}"] for r in rows or ["none"])]
    return lines


def findings(found: Sequence[Finding]) -> list[Line]:
    lines = []
    for one in found:
        lines.append(_verdict(one.verdict, f"{one.about}: {one.found}"))
        if one.remedy:
            lines.append([_INDENT, (Style.DIM, one.remedy)])
    return lines


def verification(found: Verification) -> list[Line]:
    versions = f"lely {found.lely}, Databricks SQL {found.databricks or 'of unknown version'}"
    lines: list[Line] = [[(Style.BOLD, versions)]]
    for probe in found.probes:
        lines.append(_verdict(probe.verdict, f"{probe.name}: {probe.claim}"))
        if probe.found:
            lines += [[f"{_INDENT}found: {probe.found}"], [f"{_INDENT}so: {probe.cost}"]]
    tally = Counter(probe.verdict for probe in found.probes)
    lines.append([", ".join(f"{number} {verdict}" for verdict, number in tally.items()) + "."])
    if not found.held:
        lines.append(["Please send this report to lely's maintainers."])
    return lines
