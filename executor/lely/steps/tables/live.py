"""What was read from the workspace."""

import msgspec

from lely_ir.base import Node
from lely_ir.tables import Function, Object, Schema, Table, View, Volume


class Policy(Node, frozen=True):
    """An ABAC policy in scope of a table or schema. lely reads these and never writes one."""

    name: str
    type: str
    on_kind: str
    on_name: str
    comment: str | None = None

    @property
    def hides_data(self) -> bool:
        return any(word in self.type.upper() for word in ("MASK", "FILTER"))


class Facts(Node, frozen=True):
    """What is known of a table or schema beside its definition.

    `unreadable` says why its columns come from information_schema, which shows less.
    `policies` is None until they have been read; `policies_refused` says why they could not be.
    """

    size: int | None = None
    collated: bool = False
    unreadable: str | None = None
    policies: tuple[Policy, ...] | None = None
    policies_refused: str | None = None


class Live(msgspec.Struct):
    """Every object of the schemas that were read, by full name.

    A table's or view's `properties` include bookkeeping, with its features as `delta.feature.*`.
    A table that was not asked for in full has no columns.
    `others` are the relations that lely cannot manage, each with what it is.
    """

    schemas: dict[str, Schema] = {}
    relations: dict[str, Table | View] = {}
    functions: dict[str, Function] = {}
    volumes: dict[str, Volume] = {}
    others: dict[str, str] = {}
    facts: dict[str, Facts] = {}
    missing_catalogs: set[str] = set()

    def find(self, spec: Object) -> Object | None:
        """The object that a spec describes: under its name, or the one it is renamed from."""
        match spec:
            case Schema():
                return self.schemas.get(spec.name)
            case Function():
                return self.functions.get(spec.name)
            case Volume():
                return self.volumes.get(spec.name)
            case Table(renamed_from=str(old)) if spec.name not in self.relations:
                return self.relations.get(old)
        return self.relations.get(spec.name)
