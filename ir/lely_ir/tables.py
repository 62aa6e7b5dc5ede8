"""The table model. A spec and a live object are read into the same structs.

Object names are full, dotted and in lower case. Column names keep their case and are compared
without it. In a spec, a tag or property whose value is None is to be removed.
"""

from typing import Final, Literal, TypeAlias

from lely_ir.base import Node

Mode: TypeAlias = Literal["additive", "strict"]
#: What an explicit `null` says of a mask or a row filter. None only means "not mentioned".
Removed: TypeAlias = Literal["removed"]
REMOVED: Final = "removed"
Labels: TypeAlias = dict[str, str | None]


class Array(Node, frozen=True, tag="array"):
    element: "DataType"


class Map(Node, frozen=True, tag="map"):
    key: "DataType"
    value: "DataType"


class Struct(Node, frozen=True, tag="struct"):
    fields: "tuple[Field, ...]"


#: A scalar type is its canonical spelling, such as `int` or `decimal(9,2)`.
DataType: TypeAlias = str | Array | Map | Struct

TYPE_ALIASES: Final = {
    "integer": "int",
    "long": "bigint",
    "short": "smallint",
    "byte": "tinyint",
    "real": "float",
    "dec": "decimal",
    "numeric": "decimal",
    "bool": "boolean",
    "timestamp_ltz": "timestamp",
}


class Binding(Node, frozen=True):
    """A column mask or a row filter: a function, and the further columns it is given."""

    function: str
    columns: tuple[str, ...] = ()


class Identity(Node, frozen=True):
    always: bool = True
    start: int = 1
    increment: int = 1


class Field(Node, frozen=True):
    """A column, or a field of a struct. In a governance-only spec, `type` is empty."""

    name: str
    type: DataType = ""
    nullable: bool = True
    comment: str | None = None
    tags: Labels = {}
    mask: Binding | Removed | None = None
    identity: Identity | None = None
    generated: str | None = None
    default: str | None = None
    renamed_from: str | None = None
    using: str | None = None


class PrimaryKey(Node, frozen=True, tag="primary_key"):
    """Without a name, any key on these columns will do."""

    columns: tuple[str, ...]
    name: str | None = None


class Check(Node, frozen=True, tag="check"):
    name: str
    expression: str


class ForeignKey(Node, frozen=True, tag="foreign_key"):
    columns: tuple[str, ...]
    references: str
    referenced_columns: tuple[str, ...]
    name: str | None = None


Constraint: TypeAlias = PrimaryKey | Check | ForeignKey


class Seed(Node, frozen=True):
    """A table's whole content, with the cells as they were written."""

    columns: tuple[str, ...]
    rows: tuple[tuple[str | None, ...], ...]


class Securable(Node, frozen=True):
    """`grants` maps a principal to its privileges, sorted and spelled with spaces.

    `needs` names the other specs' objects that must exist first.
    """

    name: str
    comment: str | None = None
    owner: str | None = None
    grants: dict[str, tuple[str, ...]] = {}
    tags: Labels = {}
    needs: tuple[str, ...] = ()


class Table(Securable, frozen=True, tag="table"):
    """`governed`: another tool owns the table, and this spec says nothing of its shape.

    `partitioned_by` is None where a spec leaves partitioning alone.
    `removed_constraints` holds names; the empty name stands for the primary key.
    `respelled` maps an expression of a SQL spec to the words in which stevin would have sent it.
    """

    columns: tuple[Field, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    removed_constraints: tuple[str, ...] = ()
    cluster_by: tuple[str, ...] = ()
    cluster_auto: bool = False
    partitioned_by: tuple[str, ...] | None = None
    properties: Labels = {}
    row_filter: Binding | Removed | None = None
    seed: Seed | None = None
    renamed_from: str | None = None
    governed: bool = False
    respelled: dict[str, str] = {}


class View(Securable, frozen=True, tag="view"):
    """No spec has `columns`. They hold the comments and tags that a replacement must put back."""

    query: str = ""
    properties: Labels = {}
    columns: tuple[Field, ...] = ()


class Function(Securable, frozen=True, tag="function"):
    parameters: tuple[Field, ...] = ()
    returns: DataType = ""
    body: str = ""


class Schema(Securable, frozen=True, tag="schema"):
    pass


class Volume(Securable, frozen=True, tag="volume"):
    pass


Object: TypeAlias = Table | View | Function | Schema | Volume


class Manage(Node, frozen=True):
    """What is switched off is left to another tool."""

    grants: bool = True
    tags: bool = True
    owner: bool = True
    properties: bool = True
    comments: bool = True
    masks: bool = True
    row_filters: bool = True
    policies: bool = True


class BundleLink(Node, frozen=True):
    """The bundle that supplies variables. `folder` starts at the project's root.

    `assumed` holds the values that were read from its files, for the CLI to confirm.
    `asked`: the CLI has something to confirm or to resolve.
    """

    folder: str
    assumed: dict[str, str] = {}
    warehouse_lookup: str | None = None
    asked: bool = False


class Desired(Node, frozen=True):
    """A stevin project, compiled for one target.

    `late` maps each placeholder that stands in the other fields to the reference it replaces,
    whose value is known only when the step is planned.
    `owned` pairs a name pattern with the tool that owns those tables; the first match wins.
    `made_elsewhere` names the catalogs, schemas and volumes that a bundle creates.
    """

    target: str
    objects: tuple[Object, ...] = ()
    mode: Mode = "additive"
    modes: dict[str, Mode] = {}
    history_schema: str | None = None
    manage: Manage = Manage()
    owned: tuple[tuple[str, str], ...] = ()
    dbt_tables: tuple[str, ...] = ()
    made_elsewhere: tuple[str, ...] = ()
    warehouse_id: str | None = None
    bundle_warehouse_id: str | None = None
    profile: str | None = None
    host: str | None = None
    bundle: BundleLink | None = None
    late: dict[str, str] = {}


def kind_of(thing: Object) -> str:
    return str(thing.__struct_config__.tag)


def schema_of(name: str) -> str:
    """The `catalog.schema` that an object is in, or is."""
    return ".".join(name.split(".")[:2])
