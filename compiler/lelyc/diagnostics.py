"""A mistake as a value: what it is, where it was written, and what to do."""

import re
import unicodedata
from bisect import bisect
from functools import cached_property
from itertools import accumulate
from typing import Literal

import msgspec

from lely.render.text import Line, Style, count, visible
from lely.secrets import MASK, vault
from lely_grammar.nodes import Span

_WIDEST = 160
_MOST_SHOWN = 200
# YAML counts these as line ends too, and its line numbers are the ones shown.
_LINE_END = re.compile("[\n\x85\u2028\u2029]")


class Diagnostic(msgspec.Struct, frozen=True):
    severity: Literal["error", "warning"]
    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    message: str
    help: str | None = None


class Source:
    """A file's text, and the list that its mistakes go to. `name` is how messages call it."""

    def __init__(self, name: str, text: str, report: "Report") -> None:
        self.name, self.text, self._report = name, text, report
        self._hidden: list[Span] = []
        report.sources[name] = self

    def error(self, span: Span, message: str, help: str | None = None) -> None:
        self._add("error", span, message, help)

    def warning(self, span: Span, message: str, help: str | None = None) -> None:
        self._add("warning", span, message, help)

    def hide(self, span: Span) -> None:
        """Keeps a secret that was written in the file out of the lines that are quoted."""
        self._hidden.append(span)

    @cached_property
    def _lines(self) -> list[str]:
        return _LINE_END.split(self.text)

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self._lines[:-1]), initial=0))

    def span(self, start: int, end: int | None = None) -> Span:
        """Of the text between two offsets, or of one character."""

        def place(at: int) -> tuple[int, int]:
            line = bisect(self._line_starts, at)
            return line, at - self._line_starts[line - 1] + 1

        return Span(*place(start), *place(end or start + 1))

    def line(self, number: int) -> str:
        return self._lines[number - 1] if 0 < number <= len(self._lines) else ""

    def quoted(self, number: int) -> str:
        line = self.line(number)
        for span in self._hidden:
            if span.line <= number <= span.end_line:
                start = span.column - 1 if span.line == number else 0
                end = span.end_column - 1 if span.end_line == number else len(line)
                line = line[:start] + MASK[0] * (end - start) + line[end:]
        return line

    def within(self, span: Span, text: str, skip: int = 0) -> Span:
        """Where `text` stands inside a scalar, after `skip` earlier occurrences."""
        for number in range(span.line, span.end_line + 1):
            line = self.line(number)
            at = line.find(text, span.column - 1 if number == span.line else 0)
            while at >= 0 and skip:
                at, skip = line.find(text, at + 1), skip - 1
            if at >= 0:
                return Span(number, at + 1, number, at + 1 + len(text))
        return span

    def _add(
        self, severity: Literal["error", "warning"], span: Span, message: str, help: str | None
    ) -> None:
        place = span.line, span.column, span.end_line, span.end_column
        found = Diagnostic(
            severity, self.name, *place, vault.scrub(message), help and vault.scrub(help)
        )
        self._report.errors_so_far += severity == "error"
        self._report.found.setdefault((self.name, span, found.message), found)


class Report:
    """One mistake is reported once, however many targets meet it."""

    def __init__(self) -> None:
        self.found: dict[tuple[str, Span, str], Diagnostic] = {}
        self.sources: dict[str, Source] = {}
        #: Repeats count too, so a caller can tell whether its own part had a mistake.
        self.errors_so_far = 0

    @property
    def diagnostics(self) -> list[Diagnostic]:
        order = {name: number for number, name in enumerate(self.sources)}
        return sorted(self.found.values(), key=lambda d: (order[d.file], d.line, d.column))

    @property
    def errors(self) -> int:
        return sum(found.severity == "error" for found in self.found.values())

    def summary(self) -> str:
        """Every error on a line of its own, for a result's message."""
        errors = [d for d in self.diagnostics if d.severity == "error"][:_MOST_SHOWN]
        return "\n".join(f"{d.file}:{d.line}:{d.column}: {d.message}" for d in errors)

    def lines(self) -> list[Line]:
        found = self.diagnostics
        lines = [line for d in found[:_MOST_SHOWN] for line in (*self._lines(d), [])]
        if self.errors:
            rest = f"; the first {_MOST_SHOWN} are shown" if len(found) > _MOST_SHOWN else ""
            lines.append([(Style.BAD, count(self.errors, "error") + rest)])
        return lines

    def _lines(self, found: Diagnostic) -> list[Line]:
        style = Style.BAD if found.severity == "error" else Style.WARN
        first, *more = found.message.split("\n")
        lines: list[Line] = [
            [
                (Style.BOLD, f"{found.file}:{found.line}:{found.column}: "),
                (style, f"{found.severity}: "),
                first,
            ],
            *([f"  {line}"] for line in more),
        ]
        text = self.sources[found.file].quoted(found.line)
        if text.strip():
            start = found.column - 1
            end = found.end_column - 1 if found.end_line == found.line else len(text)
            before, marked = (_shown(part) for part in (text[:start], text[start:end]))
            whole = _shown(vault.scrub(text))
            if len(before) > _WIDEST // 2 and len(whole) > _WIDEST:
                whole, before = "…" + whole[len(before) - 40 :], "…" + before[-40:]
            whole = whole if len(whole) <= _WIDEST else whole[:_WIDEST] + "…"
            carets = "^" * max(1, min(_width(marked.rstrip()), _WIDEST - len(before)))
            gutter = " " * len(str(found.line))
            lines.append([(Style.DIM, f"  {found.line} | "), whole])
            lines.append([(Style.DIM, f"  {gutter} | "), " " * _width(before), (style, carets)])
        if found.help:
            lines.append(["  ", (Style.RUN, "help: "), found.help])
        return lines


def _shown(text: str) -> str:
    return visible(text.replace("\t", " "))


def _width(text: str) -> int:
    wide = (unicodedata.east_asian_width(c) in ("W", "F") for c in text)
    return len(text) + sum(wide) - sum(bool(unicodedata.combining(c)) for c in text)
