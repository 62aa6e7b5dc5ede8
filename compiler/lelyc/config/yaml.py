"""Reads YAML into nodes, from the parser's events, so that nothing is expanded or converted."""

import re
from typing import Any

import msgspec
import yaml

from lely.suggest import hint
from lely_grammar.nodes import MAX_DEPTH, Map, Node, ParseError, Scalar, Seq, Span, point
from lelyc.diagnostics import Source

#: How many values aliases may add to a file. A long text counts for more than one.
MAX_FROM_ALIASES = 250_000
TEXT_PER_VALUE = 64
_TAGS = {
    "tag:yaml.org,2002:" + name for name in ("str", "int", "float", "bool", "null", "map", "seq")
}


class _Open(msgspec.Struct):
    """A list or mapping that has not ended yet."""

    node: Seq | Map
    anchor: str | None
    size_before: int
    height: int = 0
    key: Scalar | None = None
    merges: tuple[Node, ...] = ()


def parse(source: Source, *, strict: bool = True) -> Node | None:
    """None for an empty file. Only a `strict` reading reports repeated keys and tags."""
    try:
        return _Builder(source, strict).build()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(source, error) from None
    except yaml.reader.ReaderError as error:
        before = source.text.encode()[: error.position].decode(errors="ignore")
        at = point(before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1)
        raise ParseError("YAML does not allow this control character", at, "remove it") from None


class _Builder:
    def __init__(self, source: Source, strict: bool) -> None:
        self._source, self._strict = source, strict
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._stack: list[_Open] = []
        self._size = self._aliased = 0

    def build(self) -> Node | None:
        root: Node | None = None
        parser = yaml.CSafeLoader(self._source.text)
        stack = self._stack
        event: Any
        while event := parser.get_event():
            kind, height = type(event), 0
            if kind is yaml.ScalarEvent:
                node: Node = self._scalar(event)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                self._open(event, kind is yaml.MappingStartEvent)
                continue
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                node, height = self._close(event)
            elif kind is yaml.AliasEvent:
                node, height = self._alias(event)
            else:
                continue
            if stack:
                self._add(stack[-1], node, height)
            elif not (isinstance(node, Scalar) and node.bare and not node.text):
                if root is not None:
                    raise ParseError(
                        "a second YAML document begins here", node.span, "remove the ---"
                    )
                root = node
        return root

    def _scalar(self, event: Any) -> Scalar:
        size = 1 + len(event.value) // TEXT_PER_VALUE
        self._size += size
        node = Scalar(_span(event), event.value, bare=not event.style)
        if event.tag:
            self._check_tag(event)
            node.bare = not event.tag.endswith(("str", "!"))
        if event.anchor:
            self._anchors[event.anchor] = node, size, 0
        return node

    def _open(self, event: Any, is_map: bool) -> None:
        span = _span(event)
        self._check_depth(span, 1)
        if event.tag:
            self._check_tag(event)
        node = Map(span, {}, {}) if is_map else Seq(span, [])
        self._stack.append(_Open(node, event.anchor, self._size))
        self._size += 1

    def _close(self, event: Any) -> tuple[Node, int]:
        done = self._stack.pop()
        node, end = done.node, event.end_mark
        node.span = Span(node.span.line, node.span.column, end.line + 1, end.column + 1)
        if done.merges and isinstance(node, Map):
            self._merge(node, done.merges)
        if done.anchor:
            self._anchors[done.anchor] = node, self._size - done.size_before, done.height + 1
        return node, done.height + 1

    def _alias(self, event: Any) -> tuple[Node, int]:
        span = _span(event)
        if event.anchor not in self._anchors:
            if any(open.anchor == event.anchor for open in self._stack):
                raise ParseError(f"*{event.anchor} stands inside its own anchor", span)
            raise ParseError(
                f"there is no anchor &{event.anchor} above",
                span,
                hint(event.anchor, self._anchors, "anchors") + " (quote text that starts with *)",
            )
        node, size, height = self._anchors[event.anchor]
        self._size += size
        self._aliased += size
        if self._aliased > MAX_FROM_ALIASES * (1 if self._strict else 20):
            raise ParseError("aliases expand this file past the limit on its size", span)
        self._check_depth(span, height)
        return node, height

    def _add(self, parent: _Open, node: Node, height: int) -> None:
        if height > parent.height:
            parent.height = height
        holder, key = parent.node, parent.key
        if isinstance(holder, Seq):
            holder.items.append(node)
        elif key is None:
            if not isinstance(node, Scalar):
                help = "quote a value that starts with { or ["
                raise ParseError("a key must be plain text", node.span, help)
            parent.key = node
        elif key.text == "<<" and key.bare:
            parent.key = None
            parent.merges += tuple(node.items) if isinstance(node, Seq) else (node,)
        else:
            parent.key = None
            if self._strict and key.text in holder.keys:
                first = holder.keys[key.text].line
                self._source.error(
                    key.span, f'"{key.text}" is set twice', f"it is also on line {first}"
                )
            holder.entries[key.text], holder.keys[key.text] = node, key.span

    def _merge(self, into: Map, merges: tuple[Node, ...]) -> None:
        for other in merges:
            if not isinstance(other, Map):
                raise ParseError("<< merges mappings only", other.span)
            for key, value in other.entries.items():
                if key not in into.entries:
                    into.entries[key], into.keys[key] = value, other.keys[key]

    def _check_depth(self, span: Span, added: int) -> None:
        if len(self._stack) + added > MAX_DEPTH:
            raise ParseError(f"this is nested more than {MAX_DEPTH} deep", span)

    def _check_tag(self, event: Any) -> None:
        if self._strict and event.tag not in _TAGS:
            help = "quote text that starts with !"
            self._source.error(_span(event), f"the YAML tag {event.tag} has no meaning here", help)


def _span(event: Any) -> Span:
    start, end = event.start_mark, event.end_mark
    return Span(start.line + 1, start.column + 1, end.line + 1, end.column + 1)


def _syntax_error(source: Source, error: yaml.MarkedYAMLError) -> ParseError:
    mark = error.problem_mark
    at = point(mark.line + 1, mark.column + 1) if mark else point(1, 1)
    if error.context_mark and not source.line(at.line).strip():
        at = point(error.context_mark.line + 1, error.context_mark.column + 1)
    if "nesting depth" in str(error.problem):
        return ParseError(f"this is nested more than {MAX_DEPTH} deep", at)
    line, help = source.line(at.line), None
    indent = line[: len(line) - len(line.lstrip())]
    if "\t" in indent:
        help = "indent with spaces, not tabs"
    elif indent.strip(" "):
        help = "the indent holds a no-break space; type it again with plain spaces"
    elif line[: at.column].endswith("${") or re.search(r"\$\{[^}]*$", line[: at.column - 1]):
        help = "inside [ ] or { }, write $<…> or put the ${…} in quotes"
    elif re.search(r"\$<[^>]*\[$", line[: at.column]):
        help = "inside [ ] or { }, write an index as .0"
    elif "mapping values" in str(error.problem):
        help = 'check the indent, and quote text that holds ": "'
    elif error.context_mark:
        help = f"this is {error.context} that begins on line {error.context_mark.line + 1}"
    return ParseError(f"this is not valid YAML: {error.problem}", at, help)
