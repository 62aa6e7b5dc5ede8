"""The options of `lakebase.schema`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lely.model import Secret

ONE_WAY = "give exactly one of `endpoint` and `dsn`"


@dataclass(frozen=True, slots=True)
class SchemaOptions:
    #: The Postgres schemas this step owns. A name without a schema is in the first.
    schemas: tuple[str, ...]
    #: A SQL file, or a folder of them, that says how the schemas should be.
    path: str = "schema"
    #: The Lakebase endpoint, as projects/P/branches/B/endpoints/E.
    endpoint: str | None = None
    #: The database at the endpoint; databricks_postgres by default.
    database: str | None = None
    #: A connection string, in place of an endpoint.
    dsn: Secret | None = None
    #: A step above will make the endpoint or database: wait while it is not there.
    wait: bool = False
    #: New names, by old schema.table, schema.table.column or schema.sequence.
    renames: Mapping[str, str] = field(default_factory=dict)
    #: Tables, columns and sequences whose data may be lost, where lely would otherwise stop.
    discard: tuple[str, ...] = ()
    #: How many seconds a statement may wait for a lock.
    lock_timeout: float = 5.0
    #: Another server on which to load the files, for a planner that may not create databases.
    scratch_dsn: Secret | None = None
