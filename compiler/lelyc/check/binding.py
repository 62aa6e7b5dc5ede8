"""Reads a step's `with:` by the types of its plugin's options, into expression trees."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from lely.shapes import ANYTHING, Misfit, Option, Shape
from lely.suggest import closest, hint
from lely_grammar import references
from lely_grammar.nodes import Map, Node, ParseError, Scalar, Seq, Span
from lely_grammar.references import MalformedReference, Reference
from lely_ir.project import (
    Constant,
    Entries,
    EnvRef,
    Expr,
    Items,
    OutputRef,
    Position,
    StepRef,
    Text,
)
from lelyc.check.variables import Unknown, Variables
from lelyc.check.wiring import Wiring
from lelyc.config.model import StepConfig, is_null, noun
from lelyc.config.yaml import TEXT_PER_VALUE
from lelyc.diagnostics import Source

#: How many values a project's options may hold, with aliases and variables expanded.
MAX_VALUES = 500_000
_SPACES = ("steps", "env", "var", "target")
#: Stands for a value that has a mistake, or is not known to this check.
UNKNOWN = Text(("${?}",), Position(0, 0))


class _Place(msgspec.Struct, frozen=True):
    """What is being read. Inside a variable, `use` is where the option takes it."""

    option: str
    use: Span | None = None


class Binder:
    def __init__(
        self, source: Source, target: str | None, variables: Variables, wiring: Wiring
    ) -> None:
        self._source, self._target = source, target
        self._variables, self._wiring = variables, wiring
        self._left = MAX_VALUES
        self._step: StepConfig
        self._declared: Mapping[str, Option] = {}

    def options(self, step: StepConfig, declared: Mapping[str, Option]) -> dict[str, Expr]:
        assert step.uses and step.options is not None
        self._step, self._declared = step, declared
        bound, meant = {}, set()
        for name, node in step.options.entries.items():
            option = declared.get(name)
            if option is None:
                meant.add(closest(name, declared))
                message = f'{step.uses.text} has no option "{name}"'
                self._source.error(
                    step.options.keys[name], message, hint(name, declared, "options")
                )
            elif option.required or option.shape.null or not _left_empty(node, option.shape):
                bound[name] = self._value(node, option.shape, _Place(name))
        for name, option in declared.items():
            if option.required and name not in bound and name not in meant:
                help = f"add `{name}:` under `with:`; it takes {option.shape}"
                self._source.error(step.span, f'this step needs the option "{name}"', help)
        return bound

    def variable(self, name: str, node: Node) -> Any:
        """A variable's value as it is recorded in the plan."""
        return getattr(self._value(node, ANYTHING, _Place(f"var.{name}", node.span)), "value", None)

    def _value(self, node: Node, shape: Shape, place: _Place) -> Expr:
        self._spend(node.span, len(node.text) if isinstance(node, Scalar) else 0)
        try:
            if isinstance(node, Scalar):
                return self._scalar(node, shape, place)
            return self._container(node, shape, place)
        except Misfit as error:
            self._source.error(
                place.use or node.span, f"{place.option} takes {shape}, not {error}", error.help
            )
        except Unknown:
            pass
        return UNKNOWN

    def _container(self, node: Seq | Map, shape: Shape, place: _Place) -> Expr:
        at = position(place.use or node.span)
        if isinstance(node, Seq) and shape.item:
            items = tuple(
                self._value(item, shape.item, _Place(f"{place.option}[{n}]", place.use))
                for n, item in enumerate(node.items)
            )
            constants = [item.value for item in items if isinstance(item, Constant)]
            return Constant(constants, at) if len(constants) == len(items) else Items(items, at)
        if isinstance(node, Map) and shape.entry:
            entries = {}
            for key, entry in node.entries.items():
                if "$<" in key or "${" in key:
                    self._source.error(node.keys[key], "a key cannot hold a reference")
                entries[key] = self._value(
                    entry, shape.entry, _Place(f"{place.option}.{key}", place.use)
                )
            values = {key: e.value for key, e in entries.items() if isinstance(e, Constant)}
            return Constant(values, at) if len(values) == len(entries) else Entries(entries, at)
        raise Misfit(
            noun(node), "to pass it as text, put it in quotes" if shape.takes_text else None
        )

    def _scalar(self, node: Scalar, shape: Shape, place: _Place) -> Expr:
        at = position(place.use or node.span)
        parts = self._parse(node)
        if len(parts) == 1 and isinstance(ref := parts[0], Reference):
            found = self._resolve(node, ref, shape, place)
            if isinstance(found, Scalar | Seq | Map):
                return self._value(found, shape, _Place(place.option, self._span(node, ref)))
            if isinstance(found, str):
                return self._constant(found, False, node, shape, place)
            if shape.linked and not (shape.takes_text or shape.secret):
                raise Misfit("a reference", "write the step's name itself")
            return found
        pieces = self._pieces(node, parts, shape, place)
        if all(isinstance(piece, str) for piece in pieces):
            return self._constant("".join(map(str, pieces)), node.bare, node, shape, place)
        if not (shape.takes_text or shape.secret):
            raise Misfit("text", _as_list(node, shape))
        return Text(tuple(pieces), at)

    def _constant(self, text: str, bare: bool, node: Scalar, shape: Shape, place: _Place) -> Expr:
        span, empty = place.use or node.span, bare and not node.text
        if not (shape.null and is_null(node)):
            if empty:
                raise Misfit("nothing", 'write "" for empty text' if str in shape.scalars else None)
            if shape.linked:
                try:
                    return StepRef(self._wiring.step(self._step, text).step.name, position(span))
                except Unknown as error:
                    raise self._reported(error, span) from None
            if shape.secret and not shape.takes_text:
                self._source.hide(node.span)
                self._source.error(
                    span,
                    f"{place.option} takes a secret, and what is written here goes into the plan",
                    "write $<env.NAME>, and set that variable where lely runs",
                )
                raise Unknown
            if not shape.takes_text:
                raise Misfit("text", _as_list(node, shape))
        return Constant(shape.read(text, bare=bare), position(span))

    def _pieces(
        self, node: Scalar, parts: list[str | Reference], shape: Shape, place: _Place
    ) -> list[str | OutputRef | EnvRef]:
        """The parts of a text, with variables and the target filled in."""
        pieces: list[str | OutputRef | EnvRef] = []
        whole = True
        for part in parts:
            try:
                found = part if isinstance(part, str) else self._resolve(node, part, shape, place)
                if isinstance(found, Scalar):
                    inner = _Place(place.option, node.span)
                    found = "".join(map(str, self._pieces(found, self._parse(found), shape, inner)))
                    self._spend(node.span, len(found))
                elif isinstance(found, Seq | Map):
                    assert isinstance(part, Reference)
                    problem = Unknown(
                        f"this variable is {noun(found)}, which cannot stand inside text"
                    )
                    raise self._reported(problem, self._span(node, part))
                pieces.append(found)
            except Unknown:
                whole = False
        if not whole:
            raise Unknown
        return pieces

    def _resolve(
        self, node: Scalar, ref: Reference, shape: Shape, place: _Place
    ) -> Node | str | OutputRef | EnvRef:
        space, *path = ref.path
        span = self._span(node, ref)
        try:
            if space == "target" and not path:
                if self._target is None:
                    raise Unknown
                return self._target
            if place.use:
                help = "use the reference in the step's option itself"
                raise Unknown("a variable is a plain value; it can refer to $<target> only", help)
            if space == "var" and path:
                return self._variables.get(path)
            if space == "steps" and path:
                return self._wiring.output(self._step, path, span)
            if space == "env" and len(path) == 1:
                if not shape.secret:
                    raise Unknown(
                        f"an environment value is a secret, and {place.option} takes none",
                        self._where_secrets_go(),
                    )
                return EnvRef(path[0], position(span))
            raise Unknown(
                f"{ref.written} is not a reference lely knows", _forms(ref.written, space)
            )
        except Unknown as error:
            raise self._reported(error, span) from None

    def _parse(self, node: Scalar) -> list[str | Reference]:
        try:
            return [node.text] if node.literal else references.parse(node.text)
        except MalformedReference as error:
            span = self._source.within(node.span, error.written)
            problem = Unknown(
                f"{error.written} is not a well-formed reference", _forms(error.written, "")
            )
            raise self._reported(problem, span) from None

    def _span(self, node: Scalar, ref: Reference) -> Span:
        # In a very long text, finding each reference's own place would take quadratic time.
        if len(node.text) > 10_000:
            return node.span
        return self._source.within(
            node.span, ref.written, node.text.count(ref.written, 0, ref.offset)
        )

    def _reported(self, problem: Unknown, span: Span) -> Unknown:
        if problem.message:
            self._source.error(span, problem.message, problem.help)
        return Unknown()

    def _spend(self, span: Span, characters: int) -> None:
        self._left -= 1 + characters // TEXT_PER_VALUE
        if self._left < 0:
            raise ParseError(
                f"the options expand to more than {MAX_VALUES:,} values, the limit", span
            )

    def _where_secrets_go(self) -> str:
        takers = [f"`{o.name}`" for o in self._declared.values() if o.shape.holds_secrets()]
        secret = f"pass a secret in {' or '.join(takers)}; " if takers else ""
        return secret + "for a plain value, declare it under `vars` and pass --var"


def _left_empty(node: Node, shape: Shape) -> bool:
    """An option written without a value, such as `args:`, keeps its default."""
    return is_null(node) and (not shape.takes_text or not getattr(node, "text", ""))


def position(span: Span) -> Position:
    return Position(span.line, span.column)


def _as_list(node: Scalar, shape: Shape) -> str | None:
    if not shape.item or len(node.text) > 80:
        return None
    return f"write it as a list: [{', '.join(node.text.split())}]"


def _forms(text: str, space: str) -> str:
    if space not in _SPACES and (near := closest(space, _SPACES)):
        return f'did you mean "{near}"?'
    literal = f"; to pass {text[:2]} on as it is, write ${text[:2]}"
    if re.fullmatch(r"\$.[A-Z_][A-Z0-9_]*.", text):
        return f"for the environment variable, write $<env.{text[2:-1]}>" + literal
    return "write $<steps.NAME.OUTPUT>, $<var.NAME>, $<env.NAME> or $<target>" + literal
