"""Takes a table's shape from an ODCS data contract."""

from collections.abc import Mapping
from pathlib import Path

from lely_grammar.nodes import Node
from lely_ir.tables import Manage, Table
from lelyc.config.files import Files
from lelyc.tables.reader import Reader


def shaped(
    table: Table,
    *,
    path: Path,
    port: str | None,
    roles: Mapping[str, tuple[str, ...]] | None,
    manage: Manage,
    files: Files,
    spec: Reader,
    nodes: Mapping[str, Node],
) -> Table | None:
    """`table` with the contract's shape, or None once a mistake has been reported.

    `table` is what the spec itself says; its columns have no types. `path` is the contract, which
    exists. `roles` is the project's `contract_roles`. `nodes` are the spec's top-level values,
    for `spec.error`. The result is checked like any other table.
    """
    spec.error(nodes["from_contract"], "data contracts are not read", "list `columns` instead")
    return None
