"""Makes what a plugin returns plain JSON, with no secret in the open."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from lely.errors import LelyError
from lely.model import Secret, Withheld
from lely.secrets import vault
from lely_ir.result import Item

MAX_DEPTH = 100
_T = TypeVar("_T")
# Fields that hold lely's own words or names from the config, which masking would break.
_OUR_WORDS = {"action", "state", "option", "source", "later", "secret_outputs"}


class _HoldsSecret(Exception):
    pass


def as_json(value: Any, where: str, depth: int = 0) -> Any:
    """The value as JSON would keep it, so that a plan is the same with or without a file."""
    kind = type(value)
    if kind is str or kind is bool or value is None:
        return value
    if isinstance(value, Secret):
        raise _HoldsSecret
    if depth > MAX_DEPTH:
        raise LelyError(f"{where} is nested more than {MAX_DEPTH} deep")
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise LelyError(f"{where} has a key that is not text")
        return {str.__str__(key): as_json(item, where, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item, where, depth + 1) for item in value]
    if isinstance(value, str):  # a StrEnum, say
        return str.__str__(value)
    if isinstance(value, int) and -(2**63) <= value < 2**64:
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    found = "a number out of range" if isinstance(value, int | float) else f"a {kind.__name__}"
    raise LelyError(f"{where} holds {found}, which is not plain JSON")


def _json(value: Any, where: str) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:
        raise LelyError(f"{where} holds text that is not valid Unicode") from None


def _has_secret(value: Any, where: str) -> bool:
    # One search of the whole is fast, but can also match across the JSON's own punctuation.
    return vault.holds(_json(value, where)) and vault.scrub_data(value) != value


def payload(value: Any, who: str) -> Any:
    where = f"the payload from {who}"
    with suppress(_HoldsSecret):
        if not _has_secret(value := as_json(value, where), where):
            return value
    raise LelyError(
        f"{where} holds a secret, and a plan file may not; "
        "take the secret from the step's options again in apply"
    )


def output(value: Any, where: str) -> Any:
    """An output that holds a secret anywhere becomes one secret, as a whole."""
    if isinstance(value, Secret | Withheld):
        return value
    try:
        value = as_json(value, where)
    except _HoldsSecret:
        return Secret(msgspec.json.encode(value, enc_hook=Secret.reveal).decode())
    if _has_secret(value, where):
        return Secret(value if isinstance(value, str) else _json(value, where))
    return value


def masked(node: _T, who: str) -> _T:
    """The struct as a file would give it back, with every secret in it masked."""
    try:
        text = msgspec.json.encode(node, enc_hook=_mask).decode()
        node = msgspec.json.decode(text, type=type(node))
        msgspec.msgpack.encode(node)
    except (TypeError, ValueError, OverflowError, RecursionError, msgspec.MsgspecError) as error:
        raise LelyError(f"what {who} returned is not plain JSON: {error}") from None
    return _scrubbed(node) if vault.holds(text) else node


def _mask(value: object) -> str:
    if isinstance(value, Secret):
        return str(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def _scrubbed(value: Any) -> Any:
    if isinstance(value, msgspec.Struct):
        names = set(value.__struct_fields__) - _OUR_WORDS
        names -= set() if isinstance(value, Item) else {"name"}
        return msgspec.structs.replace(value, **{n: _scrubbed(getattr(value, n)) for n in names})
    return tuple(map(_scrubbed, value)) if isinstance(value, tuple) else vault.scrub_data(value)
