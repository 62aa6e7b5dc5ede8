"""The values one entry of the CLI's plan changes, masked and free of what differs per build."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import UNSET

from lely.model import FieldChange
from lely.secrets import MASK
from lely.steps.bundle import masking, paths
from lely_ir.base import same

# A dynamic wheel version is the time of the build.
_BUILD = re.compile(r"\+[0-9.]{8,}(?=-[^/]*\.whl)")
# The same on every resource, or a nonce. The files change shows where the bundle is kept.
_BOILERPLATE = ("deployment.", "lifecycle.triggers.on_bundle_deploy")
_DEFAULTS = {("edit_mode", "UI_LOCKED"), ("format", "MULTI_TASK"), ("result_state", "SUCCESS")}
_LAST_NAME = re.compile(r"(?:([^.\[\]']+)|\['((?:[^']|'')*)'\])(\[\d+\])?$")
_SECRET_REFERENCE = "{{secrets/"
# The fields that carry values to code, which is where a secret variable goes.
_CARRIER = re.compile(r"param|env\b|env_vars|environment_vars|conf\b|configuration|command|options")
_PRINCIPALS = ("user_name", "service_principal_name", "group_name", "principal")


class Row(msgspec.Struct):
    """`old` is what was last deployed, `remote` what the workspace has now."""

    action: str = ""
    reason: str = ""
    old: Any = UNSET
    new: Any = UNSET
    remote: Any = UNSET


class NewState(msgspec.Struct):
    value: Any = None
    vars: dict[str, str] = {}


class Entry(msgspec.Struct):
    action: str
    gone: bool = False
    new_state: NewState = msgspec.field(default_factory=NewState)
    remote_state: Any = None
    changes: dict[str, Row] = {}


class Reader(msgspec.Struct, frozen=True):
    """`has_secrets`: the step passes secret variables, whose earlier values lely never knew."""

    commit: str | None
    user: str | None
    has_secrets: bool
    #: In a `secrets` resource. The CLI's own mask is lost once it has resolved a reference.
    hides_value: bool = False

    def whole(self, entry: Entry, config: Any) -> list[FieldChange]:
        """Every value of a resource that is made anew."""
        fields = (
            self._field(entry, config, path, UNSET, value)
            for path, value in paths.leaves(entry.new_state.value or UNSET)
            if not path.startswith(_BOILERPLATE)
            and not (isinstance(value, str) and (path, value) in _DEFAULTS)
            and not path.endswith(f"[task_key='{value}'].task_key")
        )
        return [field for field in fields if field]

    def changed(self, entry: Entry, config: Any) -> list[FieldChange]:
        """The values that differ, from what the workspace has now."""
        found = []
        for path, row in sorted(entry.changes.items()):
            if row.action != "skip" and not path.startswith(_BOILERPLATE[1]):
                for leaf, now, new, drift in _leaf_rows(path, row):
                    if field := self._field(entry, config, leaf, now, new, drift):
                        found.append(field)
        return found

    def replaced(self, entry: Entry, config: Any) -> list[FieldChange]:
        """The changed values, and the others as they stay: the new resource is made from all."""
        changed = {field.path: field for field in self.changed(entry, config)}
        kept = (f for f in self.whole(entry, config) if f.path not in changed)
        return [*changed.values(), *(msgspec.structs.replace(f, old=f.new) for f in kept)]

    def access(self, entry: Entry, *, anew: bool) -> list[FieldChange] | None:
        """Permissions or grants by principal. None where they have another shape."""
        now = {} if anew else _by_principal(entry.remote_state)
        new = {} if entry.action == "delete" else _by_principal(entry.new_state.value)
        if now is None or new is None:
            return None
        # The CLI makes whoever runs it an owner or manager of what it deploys.
        own = {f"{kind} {self.user}" for kind in ("user", "service principal")}
        takes_over = any(new.get(who) == "IS_OWNER" for who in own)
        drifted = [p for p, row in entry.changes.items() if row.action != "skip" and _drifted(row)]
        return [
            FieldChange(
                who,
                now.get(who, UNSET),
                new.get(who, UNSET),
                drift=not anew and any(f"'{who.rpartition(' ')[2]}'" in path for path in drifted),
                by_identity=(who in own and new.get(who) in ("IS_OWNER", "CAN_MANAGE"))
                or (takes_over and now.get(who) == "IS_OWNER"),
            )
            for who in sorted(now | new)
            if now.get(who) != new.get(who)
        ]

    def _field(
        self, entry: Entry, config: Any, path: str, old: Any, new: Any, drift: bool = False
    ) -> FieldChange | None:
        origin = None
        if config is not None and (steps := paths.trail(config, path)):
            written = steps[-1][0][steps[-1][1]]
            origin = written if isinstance(written, str) and "${resources." in written else None
        if new in (0, "", UNSET) and origin in entry.new_state.vars.values():
            new = origin  # an id that is not there yet stands as 0 in a number field
        steady_old, steady_new = self._steady(old), self._steady(new)
        if same(steady_old, steady_new) and not same(old, new):
            return None
        always = self.hides_value and path in ("value", "effective_value")
        names = _names(path, entry.new_state.value)
        # A known secret is masked later, in place, and the text around it stays reviewable.
        hide_new = new is not UNSET and (always or masking.is_secret(new, names, known=False))
        hide_old = old is not UNSET and (
            always
            or masking.is_secret(new, names)
            or masking.is_secret(old, _names(path, entry.remote_state))
            or (isinstance(old, str) and self._may_be_an_old_secret(entry, path, old, new))
        )
        return FieldChange(
            path,
            MASK if hide_old else steady_old,
            MASK if hide_new else steady_new,
            drift,
            None if hide_new else origin,
        )

    def _may_be_an_old_secret(self, entry: Entry, path: str, old: str, new: Any) -> bool:
        """lely keeps no state, so it cannot recognise a secret that an earlier run passed."""
        if _SECRET_REFERENCE in old:
            return False
        if _SECRET_REFERENCE in str(new) or (self.has_secrets and new is UNSET):
            return True
        if not _CARRIER.search(path):
            return False
        return self.has_secrets or (
            path.endswith("]") and _SECRET_REFERENCE in str(entry.new_state.value)
        )

    def _steady(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if ".whl" in value:
            value = _BUILD.sub("+<build>", value)
        # A squash merge has another commit than the pull request that was planned.
        return value.replace(self.commit, "<this commit>") if self.commit else value


def _drifted(row: Row) -> bool:
    # A write-only field never has a remote value, so its absence alone is no drift.
    return not same(row.old, row.remote) and (row.remote is not UNSET or same(row.old, row.new))


def _leaf_rows(path: str, row: Row) -> Iterator[tuple[str, Any, Any, bool]]:
    if not any(isinstance(side, dict | list) for side in (row.old, row.new, row.remote)):
        drift = _drifted(row)
        yield path, row.remote if drift else row.old, row.new, drift
        return
    old, new, remote = (dict(paths.leaves(side, path)) for side in (row.old, row.new, row.remote))
    # The service fills in defaults under a mapping, so those count only when nothing else does.
    for leaf in old | new | (remote if same(row.old, row.new) else {}):
        part = Row("", "", old.get(leaf, UNSET), new.get(leaf, UNSET), remote.get(leaf, UNSET))
        drift = _drifted(part) and (row.remote is not UNSET or same(row.old, row.new))
        now = part.remote if drift else part.old
        if not same(now, part.new):
            yield leaf, now, part.new, drift


def _names(path: str, state: Any) -> list[str]:
    last = _LAST_NAME.search(path)
    names = [last[1] or last[2] or ""] if last else []
    if last and (last[3] or names[0] in masking.VALUE_FIELDS):
        steps = paths.trail(state, path)
        names += masking.names_in(*steps[-1]) if steps else []
    return names


def _by_principal(state: Any) -> dict[str, Any] | None:
    if not state:
        return {}
    if not isinstance(state, dict) or not {"object_id", "full_name", "__embed__"} & state.keys():
        return None
    found: dict[str, Any] = {}
    for row in state.get("__embed__") or ():
        kind = next((kind for kind in _PRINCIPALS if row.get(kind)), None)
        if kind is None or not row.keys() <= {kind, "level", "privileges"}:
            return None
        label = "" if kind == "principal" else kind.removesuffix("_name").replace("_", " ") + " "
        if level := row.get("level") or sorted(row.get("privileges") or ()):
            found[label + row[kind]] = level
    return found
