"""What an option's type accepts. The compiler and the executor read values by the same rules."""

import dataclasses
import json
import math
import re
import types
import typing
from collections import abc
from typing import Any, Literal

import msgspec

from lely.errors import LelyError
from lely.model import Linked, Secret, Withheld
from lely.suggest import closest

NULL_WORDS = frozenset({"", "~", "null", "Null", "NULL"})
_BOOL_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_WHOLE = re.compile(r"[-+]?(?:0|[1-9](?:_?[0-9]){0,30})")
_DECIMAL = re.compile(r"[-+]?(?:(?:0|[1-9](?:_?[0-9])*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_LARGEST = 2**63 - 1
_NOUNS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


class Misfit(Exception):
    """A value the shape does not accept."""

    def __init__(self, found: str, help: str | None = None) -> None:
        super().__init__(found)
        self.help = help


class Shape(msgspec.Struct, eq=False):
    """A type annotation with its unions flattened. `item` and `entry` are set for containers."""

    scalars: tuple[type, ...] = ()
    choices: tuple[Any, ...] = ()
    null: bool = False
    secret: bool = False
    linked: bool = False
    item: "Shape | None" = None
    entry: "Shape | None" = None
    sequence: type = tuple

    def __str__(self) -> str:
        if self is ANYTHING:
            return "any plain value"
        nouns = [_NOUNS[kind] for kind in self.scalars]
        if self.choices:
            nouns.append("one of " + ", ".join(map(text_of, self.choices)))
        nouns += ["a secret"] * self.secret + ["the name of a step"] * self.linked
        nouns += ["a list"] * bool(self.item) + ["a mapping"] * bool(self.entry)
        return " or ".join(nouns) or "nothing"

    @property
    def takes_text(self) -> bool:
        return bool(self.scalars or self.choices)

    def holds_secrets(self) -> bool:
        inner = (s for s in (self.item, self.entry) if s and s is not ANYTHING)
        return self.secret or any(shape.holds_secrets() for shape in inner)

    def read(self, text: str, *, bare: bool) -> Any:
        """The value of a scalar as it was written. `bare` means without quotes."""
        if bare and self.null and text in NULL_WORDS:
            return None
        for choice in self.choices:
            if text_of(choice) == text:
                return choice
        if str in self.scalars:
            # Text is always a right reading, so take another only where it is beyond doubt.
            exact = _exact(text) if bare else text
            return exact if type(exact) in self.scalars else text
        if bool in (*self.scalars, *map(type, self.choices)) and text.lower() in _BOOL_WORDS:
            truth = _BOOL_WORDS[text.lower()]
            if bool in self.scalars or any(choice is truth for choice in self.choices):
                return truth
        if int in self.scalars and _WHOLE.fullmatch(text) and abs(int(text)) <= _LARGEST:
            return int(text)
        if float in self.scalars and _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
            return float(text)
        near = closest(text, map(text_of, self.choices)) if self.choices else None
        help = f'did you mean "{near}"?' if near else None
        if {int, float} & {*self.scalars} and re.fullmatch(r"[-+]?0[0-9]+", text):
            help = "a leading zero could mean octal; write the number without it"
        raise Misfit(json.dumps(text[:60], ensure_ascii=False) if text else "nothing", help)

    def fit(self, value: Any) -> Any:
        """A value from another step, or from a plan, as the option holds it."""
        match value:
            case Secret() if self.secret:
                return value
            case Secret():
                raise Misfit("a secret", "a secret goes only into an option of type Secret")
            case Linked() if self.linked:
                return value
            case None if self.null:
                return None
            case list() | tuple() if self.item:
                return self.sequence(self.item.fit(item) for item in value)
            case dict() if self.entry:
                return {key: self.entry.fit(item) for key, item in value.items()}
            case str() | int() | float():
                if type(value) in self.scalars:
                    return value
                if self.secret and not self.takes_text:
                    return Secret(text_of(value))
                return self.read(text_of(value), bare=False)
        raise Misfit(noun_of(value))


ANYTHING = Shape(scalars=(str, int, float, bool), null=True, sequence=list)
ANYTHING.item = ANYTHING.entry = ANYTHING


class Option(msgspec.Struct, frozen=True):
    name: str
    shape: Shape
    required: bool


def text_of(scalar: object) -> str:
    return scalar if isinstance(scalar, str) else json.dumps(scalar)


def noun_of(value: object) -> str:
    if isinstance(value, list | tuple):
        return "a list"
    if isinstance(value, dict):
        return "a mapping"
    return "nothing" if value is None else _NOUNS.get(type(value), "a step")


def _exact(text: str) -> Any:
    """The boolean or number that is written exactly this way, else the text."""
    if text in ("true", "True", "TRUE", "false", "False", "FALSE"):
        return text.lower() == "true"
    if _WHOLE.fullmatch(text):
        return int(text) if str(int(text)) == text and abs(int(text)) <= _LARGEST else text
    if _DECIMAL.fullmatch(text) and repr(float(text)) == text:
        return float(text)
    return text


def options_of(plugin: type) -> dict[str, Option]:
    if plugin not in _read:
        _read[plugin] = _options_of(plugin)
    return _read[plugin]


_read: dict[type, dict[str, Option]] = {}


def _options_of(plugin: type) -> dict[str, Option]:
    declared = getattr(plugin, "Options", None)
    if not (isinstance(declared, type) and dataclasses.is_dataclass(declared)):
        raise LelyError(f"{plugin.__name__}.Options must be a dataclass")
    try:
        hints = typing.get_type_hints(declared, localns={**vars(plugin), plugin.__name__: plugin})
    except Exception as error:
        raise LelyError(f"the types of {plugin.__name__}.Options cannot be read: {error}") from None
    options = {}
    for field in dataclasses.fields(declared):
        if not field.init:
            continue
        try:
            shape = _shape(hints[field.name], Shape())
        except Misfit as error:
            raise LelyError(
                f"{plugin.__name__}.Options.{field.name} has a type no option can have: {error}. "
                "Use str, int, float, bool, Secret, Literal, Linked, object, tuple[T, ...], "
                "Mapping[str, T] or a union of them"
            ) from None
        required = field.default is field.default_factory is dataclasses.MISSING
        options[field.name] = Option(field.name, shape, required)
    return options


def _shape(hint: Any, into: Shape) -> Shape:
    origin, args = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint in (object, Any) or isinstance(hint, typing.ForwardRef):  # a recursive alias: Json
        return ANYTHING
    if origin in (typing.Union, types.UnionType):
        return ANYTHING if ANYTHING in [_shape(arg, into) for arg in args] else into
    if hint in _NOUNS:
        into.scalars += (hint,)
    elif hint is type(None):
        into.null = True
    elif hint is Secret:
        into.secret = True
    elif hint is Linked:
        into.linked = True
    elif origin is Literal and all(type(arg) in (*_NOUNS, type(None)) for arg in args):
        into.choices += tuple(arg for arg in args if arg is not None)
        into.null |= None in args
    elif origin in (list, abc.Sequence) or (origin is tuple and args[1:] == (...,) * bool(args)):
        into.item = _shape(args[0], Shape()) if args else ANYTHING
        into.sequence = list if origin is list else tuple
    elif origin in (dict, abc.Mapping) and args[:1] in ((), (str,)):
        into.entry = _shape(args[1], Shape()) if args else ANYTHING
    elif hint is not Withheld:  # part of the alias Value, but never an option's value
        raise Misfit(hint.__name__ if isinstance(hint, type) else str(hint))
    return into
