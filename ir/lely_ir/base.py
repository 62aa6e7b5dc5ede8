"""What every IR struct shares."""

from typing import Any, TypeAlias

import msgspec

#: Plain JSON data. msgspec cannot follow a recursive alias, so the codec checks these values.
Json: TypeAlias = Any


class Node(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Defaults are left out, so a later field with a default keeps stored digests valid."""


def same(left: Json, right: Json) -> bool:
    """Equality by type as well as value: `1`, `true`, `1.0` and `"1"` all differ."""
    if left is msgspec.UNSET or right is msgspec.UNSET:
        return left is right
    return msgspec.json.encode(left, order="sorted") == msgspec.json.encode(right, order="sorted")
