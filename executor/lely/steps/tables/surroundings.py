"""What goes before and after a change, whether it makes, replaces, rewrites or alters. No I/O."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from lely.steps.tables import changes as c
from lely.steps.tables import ddl, keeping, properties, rewriting
from lely.steps.tables.altering import Alter
from lely.steps.tables.changes import Change, only
from lely.steps.tables.keeping import Kept
from lely.steps.tables.live import Facts
from lely.steps.tables.quoting import full, word
from lely.steps.tables.statements import Phase, Statement, blocked
from lely_ir.tables import Object, Table, View

PROTECTED = "it cannot be {}: {}, so whoever runs the plan may not see all of it"


class Setting(msgspec.Struct, frozen=True):
    """What the planner has to know beside the two objects.

    `staging` is the live table that has the name of this one's staging table.
    `unlinked` are the tables whose primary key goes for a while, or for good.
    `host` is the table or view that keeps a function's note, and `noted` says that it holds one.
    """

    kept: Kept = Kept()
    facts: Facts = Facts()
    staging: Table | View | None = None
    unlinked: frozenset[str] = frozenset()
    check_order: bool = False
    clone: bool = False
    backups: frozenset[str] = frozenset()
    host: str | None = None
    noted: bool = False


class Surroundings:
    def __init__(self, want: Object, setting: Setting) -> None:
        self._want, self._setting, self._alter = want, setting, Alter(want)

    def setting(self, change: Change) -> Statement:
        """Policies pick data by its tags and its schema's, so a tag that goes can unmask."""
        statement = self._alter.of(change)
        hiding = [policy.name for policy in self._setting.facts.policies or () if policy.hides_data]
        if hiding and c.replaces_a_tag(change):
            widens = f"policy {', '.join(hiding)} may no longer hide what the old tag marked"
            return replace(statement, risk="destructive", widens_access=widens, notes=())
        return statement

    def access(self, live: Object, changes: list[Change], noted: bool) -> Iterator[Statement]:
        """The last statements: grants wait for the masks, and the owner for everything."""
        alter, kept = self._alter, self._setting.kept
        revokes = only(c.Revoke, changes)
        yield from map(alter.of, revokes)
        had_all = {ch.principal for ch in revokes if "ALL PRIVILEGES" in ch.privileges}
        for grant in only(c.Grant, changes):
            gains = f"{grant.principal} gains {', '.join(grant.privileges)}"
            statement = replace(alter.of(grant), widens_access=gains)
            # A schema's grants reach its tables, so they wait for the masks of all of those.
            waits = statement.phase == Phase.SCHEMAS and grant.principal not in had_all
            yield replace(statement, phase=Phase.HAND_OVER) if waits else statement
        owners = [
            replace(
                alter.of(change),
                widens_access=f"{change.now} gains full control",
                undo=f"ALTER {ddl.named(self._want)} OWNER TO "
                + (word(live.owner) if live.owner else "<the owner before>"),
            )
            for change in only(c.SetOwner, changes)
        ]
        done = self.note_to_restore(None)
        if self._setting.host and kept.owner:
            owners = [replace(statement, phase=done.phase) for statement in owners]
        # The note holds the old owner, so it goes last, unless a new owner would lock us out.
        yield from [*owners, *[done] * noted] if kept.owner else [*[done] * noted, *owners]

    def note_to_restore(self, lost: Kept | None) -> Statement:
        """With None, removes the note."""
        title = "note what has to be put back" if lost else "note that all is put back"
        text, name = lost.text() if lost else None, self._want.name
        host = self._setting.host
        if host == name + properties.NOTE_VIEW:
            view = View(host, query="SELECT 1 AS note", properties={properties.TO_RESTORE: text})
            sql = ddl.create(view) if lost else f"DROP VIEW IF EXISTS {full(host)}"
            return self._alter.statement("note" if lost else "drop_note", title, sql)
        if host:
            lent = Alter(Table(host)).note(properties.FOR_FUNCTION + name, text, title)
            return replace(lent, object=name, borrows=True)
        phase = Phase.UNLINK if lost else Phase.FINISH
        return self._alter.note(properties.TO_RESTORE, text, title, phase=phase)

    def backup(self, live: Table) -> list[Statement]:
        want, setting = self._want, self._setting
        name = want.name + rewriting.BACKUP + keeping.fingerprint(want)[:8]
        if not setting.clone or name in setting.backups:
            return []
        if hidden := rewriting.protection(live, setting.facts):
            return [blocked(want.name, "clone", PROTECTED.format("cloned", hidden))]
        # A clone inherits the marker, and would be dropped as an orphan.
        sql = (
            f"CREATE TABLE {full(name)} SHALLOW CLONE {full(want.name)} "
            f"TBLPROPERTIES ('{properties.MARKER}' = 'false')"
        )
        title, undo = f"keep a shallow clone as {name}", f"DROP TABLE {full(name)}"
        return [self._alter.statement("clone", title, sql, action="create", undo=undo)]
