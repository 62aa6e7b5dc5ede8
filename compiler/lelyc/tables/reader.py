"""Takes typed values out of one file's nodes, and reports each that does not fit."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import yaml

from lely.suggest import Mistake, hint
from lely_grammar.nodes import Map, Node, Scalar, Seq, Span
from lelyc.config.model import is_null, noun
from lelyc.diagnostics import Source
from lelyc.tables.variables import REFERENCE, Variables

_BOOLS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NOUNS = {"bool": "true or false", "int": "a number", "float": "a number", "timestamp": "a date"}
#: Unity Catalog refuses these in a name; a dot would also split it.
_NOT_IN_NAMES = re.compile(r"[\s./\x00-\x1f\x7f]")
_PART = re.compile(r"`((?:[^`]|``)+)`(?:\.|$)|([^.]*)(?:\.|$)")
_LONGEST_NAME = 255
_resolver: Any = yaml.resolver.Resolver()


@lru_cache(maxsize=8192)
def _read_as(text: str) -> str | None:
    """What YAML takes unquoted text for, if that is not text."""
    return _NOUNS.get(_resolver.resolve(yaml.ScalarNode, text, (True, False)).rpartition(":")[2])


class Reader:
    """A method answers None, or an empty value, for a node that is missing or was reported."""

    def __init__(self, source: Source, variables: Variables) -> None:
        self.source, self.variables = source, variables

    def error(self, at: Node | Span, message: str, help: str | None = None) -> None:
        span = at if isinstance(at, Span) else at.span
        self.source.error(span, self.variables.restored(message), help)

    def mapping(
        self,
        node: Node | None,
        what: str,
        keys: Collection[str] | None = None,
        required: Collection[str] = (),
    ) -> dict[str, Node]:
        if not isinstance(node, Map):
            if node is not None:
                self.error(node, f"{what} must be a mapping, not {noun(node)}")
            return {}
        for key in node.entries if keys is not None else ():
            if keys is not None and key not in keys:
                self.error(node.keys[key], f'{what} has no key "{key}"', hint(key, keys, "keys"))
        for key in required:
            if key not in node.entries:
                self.error(node, f"{what} needs `{key}`")
        return node.entries

    def items(self, node: Node | None, what: str) -> list[Node]:
        if isinstance(node, Seq):
            return node.items
        if node is not None:
            self.error(node, f"{what} must be a list, not {noun(node)}", "write [a, b], or []")
        return []

    def raw(self, node: Node | None, what: str) -> str | None:
        """Text, with no variable filled in."""
        if node is None:
            return None
        if not isinstance(node, Scalar) or is_null(node):
            self.error(node, f"{what} must be text, not {noun(node)}")
        elif node.bare and (kind := _read_as(node.text)):
            self.error(node, f"{what} must be text, and YAML reads this as {kind}", "quote it")
        else:
            return node.text
        return None

    def text(self, node: Node | None, what: str) -> str | None:
        text = self.raw(node, what)
        return text if node is None or text is None else self.filled(text, node.span)

    def words(self, node: Node | None, what: str) -> str | None:
        """Text that says something."""
        text = self.text(node, what)
        if node is not None and text is not None and not text.strip():
            self.error(node, f"{what} is empty")
            return None
        return text

    def filled(self, text: str, span: Span, *, in_parts: bool = False) -> str | None:
        """`in_parts`: each reference stands for one part of a name."""
        if "${" not in text:
            return text
        failed = False

        def value(match: re.Match[str]) -> str:
            nonlocal failed
            try:
                found = self.variables.get(match[1])
                if in_parts and (not found or "." in found or "*" in found):
                    raise Mistake(f'{match[0]} is "{found}", which is not one part of a name')
                return found
            except Mistake as error:
                self.error(self.source.within(span, match[0]), error.problem, error.help)
                failed = True
                return ""

        filled = REFERENCE.sub(value, text)
        return None if failed else filled

    def texts(self, node: Node | None, what: str) -> tuple[str, ...]:
        found = (self.words(item, f"each of {what}") for item in self.items(node, what))
        return tuple(filter(None, found))

    def flag(self, node: Node | None, what: str, default: bool) -> bool:
        if isinstance(node, Scalar) and node.bare and node.text.lower() in _BOOLS:
            return _BOOLS[node.text.lower()]
        if node is not None:
            self.error(node, f"{what} must be true or false, without quotes")
        return default

    def whole(self, node: Node | None, what: str, default: int) -> int:
        if isinstance(node, Scalar) and re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,17})", node.text):
            return int(node.text)
        if node is not None:
            self.error(node, f"{what} must be a whole number")
        return default

    def choice(self, node: Node | None, what: str, choices: Collection[str]) -> str | None:
        text = self.text(node, what)
        chosen = text and re.sub(r"[ _]+", "_", text.lower())
        if node is not None and text is not None and chosen not in choices:
            self.error(node, f'{what} cannot be "{text}"', hint(text, choices, "choices"))
            return None
        return chosen

    def name(self, node: Node | None, what: str, size: int = 3, within: str = "") -> str | None:
        """A full name, in lower case. With `within`, a name of one part is in that schema."""
        text = self.text(node, what)
        return None if node is None or text is None else self.named(text, node.span, size, within)

    def named(self, text: str, span: Span, size: int, within: str = "") -> str | None:
        found = [m for m in _PART.finditer(text.strip()) if m[0]]
        parts = [(m[1].replace("``", "`") if m[1] else m[2]).lower() for m in found]
        if within and len(parts) == 1:
            parts = [*within.split("."), *parts]
        if len(parts) != size or not all(parts) or text.endswith("."):
            shape = ".".join(("catalog", "schema", "name")[:size])
            self.error(span, f'"{text}" is not a name of {size} parts', f"write it as {shape}")
        elif any(_NOT_IN_NAMES.search(part) or len(part) > _LONGEST_NAME for part in parts):
            help = f"a part has up to {_LONGEST_NAME} characters, and no space, dot or slash"
            self.error(span, f'Unity Catalog does not allow the name "{text}"', help)
        else:
            return ".".join(parts)
        return None
