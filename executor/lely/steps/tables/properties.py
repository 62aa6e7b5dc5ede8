"""The table properties that mean something to Delta or to lely."""

import re
from collections.abc import Collection, Mapping

from lely_ir.tables import Labels

MARKER = "deltaplan.managed"
SEED = "deltaplan.seed"
#: Work that is begun and not finished. It is kept on the table, so that any later plan sees it.
PENDING = "lely.pending."
TO_RESTORE = PENDING + "restore"
TO_BACKFILL = PENDING + "backfill"
TO_SEED = PENDING + "seed"
#: Followed by a function's name. A function has no properties, so a table that uses it lends one.
FOR_FUNCTION = PENDING + "function."
#: Ends the name of the view that holds a function's note when no table can.
NOTE_VIEW = "__deltaplan_restore"
#: On a staging table: the table it is for, and the version of that table it was filled from.
STAGING_OF = "lely.staging.table"
STAGED_AT = "lely.staging.version"

MAPPING = "delta.columnMapping.mode"
WIDENING = "delta.enableTypeWidening"
FEATURE = "delta.feature."
CHECK = "delta.constraints."
TIMESTAMP_NTZ = FEATURE + "timestampNtz"
VARIANT = FEATURE + "variantType-preview"
DEFAULTS = FEATURE + "allowColumnDefaults"
READER, WRITER = "delta.minReaderVersion", "delta.minWriterVersion"
#: Delta's own, which no spec may set.
RESERVED = (READER, WRITER, "delta.columnMapping.maxColumnId")

_BOOKKEEPING = re.compile(
    r"delta\.(?:feature\.|constraints\.|rowTracking\.materialized)|io\.unitycatalog\."
    r"|lely\.(?:pending|staging)\.|.*\.internal$"
    r"|delta\.last(?:UpdateVersion|CommitTimestamp)$|spark\.sql\.statistics\."
    r"|view\.(?:query\.|catalogAndNamespace\.|referredTemp|sqlConfig\.|schemaMode$)"
    r"|transient_lastDdlTime$"
)
_PLATFORM_DEFAULTS = {
    "delta.enableDeletionVectors": "true",
    "delta.enableRowTracking": "true",
    "delta.checkpointPolicy": "v2",
    "delta.checkpoint.writeStatsAsJson": "false",
    "delta.checkpoint.writeStatsAsStruct": "true",
    "delta.parquet.compression.codec": "zstd",
    "delta.parquet.format.version": "2.12.0",
}
_NEEDS_MAPPING = re.compile(r"[ \t\n,;{}()=]")


def is_bookkeeping(key: str) -> bool:
    return key in (MARKER, SEED, MAPPING, WIDENING, *RESERVED) or bool(_BOOKKEEPING.match(key))


def is_switch(key: str) -> bool:
    """Whether setting it turns on a table feature."""
    return key in (MAPPING, WIDENING) or key.startswith(FEATURE)


def visible(properties: Mapping[str, str | None]) -> Labels:
    """The properties that somebody chose."""
    return {
        key: value
        for key, value in properties.items()
        if not is_bookkeeping(key) and _PLATFORM_DEFAULTS.get(key) != value
    }


def is_managed(properties: Mapping[str, str | None]) -> bool:
    return (properties.get(MARKER) or "").lower() == "true"


def features_for(kinds: Collection[object], present: Mapping[str, str | None]) -> dict[str, str]:
    """The features that a table needs for these types. Only a new table gets them by itself."""
    variant = VARIANT.removesuffix("-preview")
    keys = {"timestamp_ntz": TIMESTAMP_NTZ, "variant": variant if variant in present else VARIANT}
    return {key: "supported" for kind, key in keys.items() if kind in kinds}


def needs_mapping(name: str) -> bool:
    return bool(_NEEDS_MAPPING.search(name))


def with_value(values: Labels) -> Labels:
    return {key: value for key, value in values.items() if value is not None}
