"""The tables that a dbt manifest says are dbt's."""

from pathlib import Path

import msgspec

from lely_grammar.nodes import Node
from lelyc.tables.reader import Reader


class _Config(msgspec.Struct):
    materialized: str | None = None


class _DbtNode(msgspec.Struct):
    resource_type: str = ""
    database: str | None = None
    schema: str | None = None
    name: str = ""
    alias: str | None = None
    config: _Config = msgspec.field(default_factory=_Config)


class _Manifest(msgspec.Struct):
    nodes: dict[str, _DbtNode]


def dbt_tables(file: Path, reader: Reader, at: Node) -> tuple[str, ...]:
    """The manifest is not held to the plan: dbt writes the time into it at every run."""
    try:
        manifest = msgspec.json.decode(file.read_text("utf-8-sig"), type=_Manifest)
    except (OSError, ValueError, msgspec.DecodeError, RecursionError) as error:
        reader.error(at, f"this is not a dbt manifest: {error}", "`dbt parse` writes one")
        return ()
    names = {
        f"{node.database}.{node.schema}.{node.alias or node.name}".replace("`", "").lower()
        for node in manifest.nodes.values()
        if node.resource_type in ("model", "seed", "snapshot")
        and node.config.materialized != "ephemeral"
        and node.database
    }
    return tuple(sorted(names))
