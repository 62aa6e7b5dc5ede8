"""The `lely stevin` commands as functions. A failure is a `LelyError`."""

from lely_ir import __version__
from lelyc.tables.api.adopting import Adoption, adopt
from lelyc.tables.api.auditing import Access, access
from lelyc.tables.api.doctoring import Finding, doctor
from lelyc.tables.api.exits import Exit
from lelyc.tables.api.importing import Imported, import_schema
from lelyc.tables.api.listing import Listing, list_objects
from lelyc.tables.api.migrating import Applied, Drift, apply, drift, plan
from lelyc.tables.api.schemas import schema
from lelyc.tables.api.site import Invalid, Options
from lelyc.tables.api.unlocking import force_unlock
from lelyc.tables.api.validating import Validation, validate
from lelyc.tables.api.verifying import Verification, verify
from lelyc.tables.api.viewing import show, ui

__all__ = [
    "Access",
    "Adoption",
    "Applied",
    "Drift",
    "Exit",
    "Finding",
    "Imported",
    "Invalid",
    "Listing",
    "Options",
    "Validation",
    "Verification",
    "access",
    "adopt",
    "apply",
    "doctor",
    "drift",
    "force_unlock",
    "import_schema",
    "list_objects",
    "plan",
    "schema",
    "show",
    "ui",
    "validate",
    "verify",
    "version",
]


def version() -> str:
    return __version__
