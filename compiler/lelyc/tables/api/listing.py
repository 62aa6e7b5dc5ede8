"""`list`: which specs have their object."""

from collections.abc import Sequence

from msgspec import Struct

from lely.steps.tables import ownership, reading
from lely_ir.tables import kind_of
from lelyc.tables.api import site
from lelyc.tables.api.site import DEFAULTS, Options


class Listed(Struct, frozen=True):
    name: str
    kind: str
    exists: bool


class Listing(Struct, frozen=True):
    target: str
    objects: tuple[Listed, ...]


def list_objects(options: Options = DEFAULTS, *, select: Sequence[str] = ()) -> Listing:
    """Whether each spec has an object of its kind under its name. Nothing is compared."""
    with site.opened(site.load(options), options) as at, at.console.working("listing"):
        specs = sorted(ownership.selected(at.desired, select), key=lambda spec: spec.name)
        there = reading.existing(at.warehouse, specs)
        found = (Listed(spec.name, kind_of(spec), spec.name in there) for spec in specs)
        return Listing(at.desired.target, tuple(found))
