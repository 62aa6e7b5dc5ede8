"""`verify`: tries the probes in a scratch schema."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from lely.errors import LelyError
from lely.secrets import vault
from lely.steps.tables import quoting, reading
from lely.steps.tables.live import Live
from lely.steps.tables.warehouse import Failed, Warehouse
from lely.system import signals
from lely_ir import __version__
from lelyc.tables.api import site
from lelyc.tables.api.probes import PROBES, Gives, Probe, Refused
from lelyc.tables.api.site import DEFAULTS, Options

#: Emails, URLs, workspace hosts, IP addresses, and the ids of workspaces and service principals.
_PERSONAL = re.compile(
    r"[\w.+-]+@[\w.-]+|\w+://\S+|[\w.-]*databricks\.(?:com|net|us|cn)\b"
    r"|\b\d{1,3}(?:\.\d{1,3}){3}\b|\b\d{12,}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
)
_MOST_SAID = 300


class Outcome(Struct, frozen=True):
    """`found` and `cost` are set where the claim did not hold."""

    name: str
    claim: str
    verdict: Literal["held", "failed", "skipped"]
    found: str | None = None
    cost: str | None = None


class Verification(Struct, frozen=True):
    """It names no host, catalog, principal or user, so that it can be sent on as it is."""

    lely: str
    databricks: str | None
    probes: tuple[Outcome, ...]

    @property
    def held(self) -> bool:
        return all(probe.verdict != "failed" for probe in self.probes)


def verify(
    schema: str,
    options: Options = DEFAULTS,
    *,
    principal: str = "account users",
    slow: bool = False,
    undrop: bool = True,
    keep: bool = False,
) -> Verification:
    """`schema` is a `catalog.schema` that does not exist yet, or a catalog to make one in."""
    chosen = [p for p in PROBES if {"slow": slow, "undrop": undrop}.get(p.needs or "", True)]
    with site.opened(site.load(options, optional=True, specs=False), options) as at:
        (schema,) = at.filled([schema])
        name = at.name(schema if "." in schema else f"{schema}.lely_{uuid.uuid4().hex[:8]}", 2)
        warehouse = at.warehouse
        with _scratch(warehouse, name, keep), at.console.working("probing"):
            faults = warehouse.each(
                lambda p: _tried(warehouse, p, name, principal), chosen, "probes"
            )
            found = dict(zip((probe.name for probe in chosen), faults, strict=True))
            unread = [probe for probe in chosen if probe.reads and not found[probe.name]]
            found |= _read(warehouse, name, unread)
        workspace = at.runtime.connection.workspace
        host = (workspace and urlsplit(workspace.host).hostname) or ""
        private = [name, quoting.full(name), host, principal, warehouse.id, *name.split(".")]
        outcomes = tuple(_outcome(probe, found, private) for probe in PROBES)
        return Verification(__version__, _version(warehouse), outcomes)


@contextmanager
def _scratch(warehouse: Warehouse, name: str, keep: bool) -> Iterator[None]:
    """Only a schema with this run's mark is dropped, whatever became of the CREATE."""
    catalog, short = name.split(".")
    mark = f"Scratch of lely stevin verify, {uuid.uuid4().hex}"

    def comments() -> list[str | None]:
        rows = warehouse.query(
            f"SELECT comment FROM {quoting.word(catalog)}.information_schema.schemata "
            f"WHERE schema_name = {quoting.text(short)}"
        )
        return [row["comment"] for row in rows]

    if comments():
        raise LelyError(f"{name} exists, and verify drops its schema; name a new one")
    create = f"CREATE SCHEMA {quoting.full(name)} COMMENT {quoting.text(mark)}"
    drop = f"DROP SCHEMA IF EXISTS {quoting.full(name)} CASCADE"
    try:
        # In a thread, so that an interrupt waits for the answer.
        warehouse.each(warehouse.execute, [create])
        yield
    finally:
        with signals.shielded():
            try:
                is_ours = comments() == [mark]
                if is_ours and keep:
                    warehouse.log.info(f"{name} is kept; remove it with {drop}")
                elif is_ours:
                    warehouse.query(drop)
            except LelyError as error:
                advice = f'If its comment is "{mark}", remove it with {drop}'
                raise LelyError(f"{name} may be left behind: {error}\n{advice}") from None


def _tried(warehouse: Warehouse, probe: Probe, schema: str, principal: str) -> str | None:
    """What went against the claim, if anything did."""
    own = f"{schema}.{probe.name}"
    names = {"t": own, "t2": f"{own}_2", "f": f"{own}_f", "schema": schema}
    quoted = {key: quoting.full(name) for key, name in names.items()}
    for step in probe.steps:
        written = step if isinstance(step, str) else step.sql
        try:
            rows = warehouse.execute(
                written.format(**quoted, who=quoting.word(principal)), slow=True
            )
        except Failed as error:
            if isinstance(step, Refused):
                continue
            return f"{written}: {error}"
        if isinstance(step, Refused):
            return f"{written}: it was accepted"
        cells = [next(iter(row.values())) for row in rows]
        if isinstance(step, Gives) and cells != [step.cell]:
            return f"{written}: it gave {cells}, not {step.cell}"
    return None


def _read(warehouse: Warehouse, schema: str, probes: list[Probe]) -> dict[str, str | None]:
    wanted = {f"{schema}.{probe.name}" for probe in probes}
    try:
        live = reading.read(warehouse, [schema], lambda n: "full" if n in wanted else "name")
    except LelyError as error:
        return {probe.name: f"the schema could not be read: {error}" for probe in probes}
    return {probe.name: _compared(probe, live, f"{schema}.{probe.name}") for probe in probes}


def _compared(probe: Probe, live: Live, name: str) -> str | None:
    assert probe.reads
    if (facts := live.facts.get(name)) and facts.unreadable:
        return f"its definition could not be read: {facts.unreadable}"
    try:
        found = probe.reads(live.relations.get(name))
    except (AttributeError, IndexError):
        return "what was made is missing from what was read"
    return None if found == probe.expected else f"read {found!r}, not {probe.expected!r}"


def _outcome(probe: Probe, found: dict[str, str | None], private: list[str]) -> Outcome:
    if probe.name not in found:
        return Outcome(probe.name, probe.claim, "skipped")
    if (fault := found[probe.name]) is None:
        return Outcome(probe.name, probe.claim, "held")
    words = "|".join(map(re.escape, sorted(filter(None, private), key=len, reverse=True)))
    # Patterns first: a catalog named after the company would break up its emails and hosts.
    said = re.sub(rf"(?i)(?<!\w)(?:{words})(?!\w)", "…", _PERSONAL.sub("…", vault.scrub(fault)))
    return Outcome(
        probe.name, probe.claim, "failed", " ".join(said.split())[:_MOST_SAID], probe.cost
    )


def _version(warehouse: Warehouse) -> str | None:
    try:
        rows = warehouse.query("SELECT current_version().dbsql_version AS version")
    except LelyError:
        return None
    return str(rows[0]["version"]) if rows else None
