"""What a spec leaves alone, and so must still be there when its object has been changed.

lely's own statements never alter this part for good. That makes its digest a fingerprint that
still holds halfway through a plan, and that only somebody else's change can move.
"""

import hashlib
from collections.abc import Iterable
from typing import Annotated, Any, TypeAlias, TypeVar

import msgspec
from msgspec.structs import replace

from lely.steps.tables import datatypes, properties
from lely.steps.tables.constraints import constraint_name, same_constraint, uses
from lely.steps.tables.datatypes import lower
from lely_ir.base import Node
from lely_ir.tables import (
    REMOVED,
    Binding,
    Constraint,
    Field,
    ForeignKey,
    Labels,
    Manage,
    Object,
    PrimaryKey,
    Schema,
    Table,
    View,
    Volume,
)

_Object = TypeVar("_Object", bound=Object)
#: A privilege cannot be quoted, and a note comes from a property that others can write.
_Privilege: TypeAlias = Annotated[str, msgspec.Meta(pattern=r"^(?!.*\bON\b)[A-Z ]+\Z")]


class Kept(Node, frozen=True):
    """Columns are keyed by their path in the spec, dotted and in lower case.

    `swapped` is set only in the note that a rewrite's own replacement leaves on the table.
    """

    comment: str | None = None
    owner: str | None = None
    grants: dict[str, tuple[_Privilege, ...]] = {}
    tags: Labels = {}
    properties: Labels = {}
    constraints: tuple[Constraint, ...] = ()
    row_filter: Binding | None = None
    masks: dict[str, Binding] = {}
    column_tags: dict[str, Labels] = {}
    comments: dict[str, str] = {}
    swapped: bool = False

    def text(self) -> str:
        return msgspec.json.encode(self, order="sorted").decode()

    def listed(self) -> list[str]:
        """For a reader of the plan. Every object has an owner, so that is not worth a line."""
        return [
            *(f"property {key}" for key in self.properties),
            *(f"tag {key}" for key in self.tags),
            *(f"tag {key} on {name}" for name, tags in self.column_tags.items() for key in tags),
            *(f"constraint {constraint.name}" for constraint in self.constraints),
            *(f"mask on {name}" for name in self.masks),
            *(["row filter"] if self.row_filter else []),
            *(f"grants to {principal}" for principal in self.grants),
        ]


def fingerprint(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def principal(name: str) -> str:
    """The catalog keeps emails in lower case. A group's name is compared as it is."""
    return name.lower() if "@" in name else name


def pending(live: Object | None, key: str = properties.TO_RESTORE) -> Kept | None:
    """What an unfinished run noted on the object before it had to take it away."""
    text = live.properties.get(key) if isinstance(live, Table | View) else None
    try:
        return msgspec.json.decode(text, type=Kept) if text else None
    except msgspec.DecodeError:
        return Kept()


def kept(spec: Object, live: Object, manage: Manage, noted: Kept | None = None) -> Kept:
    noted = noted or pending(live) or Kept()
    if isinstance(live, Table):
        # A table never loses these, and whoever may write to it could forge such a note.
        noted = replace(noted, owner=None, grants={}, tags={})
    named = set(map(principal, spec.grants))
    grants = live.grants | noted.grants if manage.grants or not isinstance(live, Table) else {}
    governed = isinstance(spec, Table) and spec.governed
    silent = not manage.comments or governed or isinstance(spec, Schema | Volume)
    found = Kept(
        comment=live.comment if silent and spec.comment is None else None,
        owner=None if spec.owner else noted.owner or live.owner,
        grants={who: held for who, held in grants.items() if principal(who) not in named},
        tags=_undeclared(noted.tags | live.tags, spec.tags),
    )
    if isinstance(spec, Table | View) and isinstance(live, Table | View) and not governed:
        chosen = _undeclared(properties.visible(live.properties), spec.properties)
        found = replace(found, properties=chosen)
    if isinstance(live, View):
        return _with_view_columns(found, live, noted)
    if not (isinstance(spec, Table) and isinstance(live, Table)):
        return found
    masks, tags, comments = {}, {}, {}
    for path, want, have in _paired(spec.columns, live.columns):
        if want.mask is None and isinstance(have.mask, Binding):
            masks[path] = have.mask
        if left := _undeclared(noted.column_tags.get(path, {}) | have.tags, want.tags):
            tags[path] = left
        if silent and want.comment is None and (said := have.comment or noted.comments.get(path)):
            comments[path] = said
    row_filter = live.row_filter if spec.row_filter is None else None
    return replace(
        found,
        masks=masks,
        column_tags=tags,
        comments=comments,
        row_filter=row_filter if isinstance(row_filter, Binding) else None,
        constraints=() if governed else _constraints(spec, live, noted),
    )


def _with_view_columns(found: Kept, live: View, noted: Kept) -> Kept:
    columns = datatypes.by_name(live.columns)
    tags = {name: column.tags for name, column in columns.items() if column.tags}
    # A replaced view starts with its sources' comments, which must not displace its own.
    comments = {name: column.comment for name, column in columns.items() if column.comment}
    return replace(
        found,
        column_tags=tags | {n: old | tags.get(n, {}) for n, old in noted.column_tags.items()},
        comments=comments | noted.comments,
    )


def _undeclared(live: Labels, declared: Labels) -> Labels:
    return {key: live[key] for key in sorted(live) if key not in declared}


def _paired(
    wanted: Iterable[Field], live: Iterable[Field], above: str = ""
) -> Iterable[tuple[str, Field, Field]]:
    present = datatypes.by_name(live)
    for want in wanted:
        if have := datatypes.source_of(want, present):
            path = above + want.name.lower()
            yield path, want, have
            if not isinstance(want.type, str) and type(want.type) is type(have.type):
                inner = datatypes.parts(want.type), datatypes.parts(have.type)
                yield from _paired(*inner, path + ".")


def _constraints(spec: Table, live: Table, noted: Kept) -> tuple[Constraint, ...]:
    staying = {(name or "").lower() for c in spec.columns for name in (c.name, c.renamed_from)}
    dropped = [c.name for c in live.columns if c.name.lower() not in staying]
    removed = lower(spec.removed_constraints)
    found = {(c.name or "").lower(): c for c in (*live.constraints, *noted.constraints)}
    return tuple(
        constraint
        for name, constraint in sorted(found.items())
        if name not in removed
        and not (isinstance(constraint, PrimaryKey) and "" in removed)
        and not any(_takes_place(spec, declared, constraint) for declared in spec.constraints)
        and not any(uses(constraint, (column,)) for column in dropped)
    )


def _takes_place(spec: Table, declared: Constraint, live: Constraint) -> bool:
    return (
        (isinstance(declared, PrimaryKey) and isinstance(live, PrimaryKey))
        or constraint_name(spec.name, declared).lower() == (live.name or "").lower()
        or (isinstance(live, ForeignKey) and same_constraint(declared, live))
    )


def completed(spec: _Object, left: Kept) -> _Object:
    """The object as it is to be, whole: the spec, and all that the spec leaves alone."""
    whole: dict[str, Any] = {
        "comment": spec.comment or left.comment,
        "owner": spec.owner or left.owner,
        "grants": left.grants | spec.grants,
        "tags": left.tags | spec.tags,
    }
    if isinstance(spec, Table | View):
        whole["properties"] = left.properties | spec.properties
    if isinstance(spec, View):
        names = sorted({*left.column_tags, *left.comments})
        whole["columns"] = tuple(_completed_field(Field(name), left, "") for name in names)
    if isinstance(spec, Table):
        whole["constraints"] = spec.constraints + left.constraints
        whole["row_filter"] = _bound(spec.row_filter, left.row_filter)
        whole["columns"] = tuple(_completed_field(c, left, "") for c in spec.columns)
    return replace(spec, **whole)


def _bound(declared: Binding | str | None, left: Binding | None) -> Binding | None:
    return declared if isinstance(declared, Binding) else None if declared == REMOVED else left


def _completed_field(field: Field, left: Kept, above: str) -> Field:
    if not (field.mask or left.masks or left.column_tags or left.comments):
        return field
    path = above + field.name.lower()
    inner = (_completed_field(part, left, path + ".") for part in datatypes.parts(field.type))
    return replace(
        field,
        type=datatypes.with_parts(field.type, inner),
        comment=field.comment or left.comments.get(path),
        tags=left.column_tags.get(path, {}) | field.tags,
        mask=_bound(field.mask, left.masks.get(path)),
    )
