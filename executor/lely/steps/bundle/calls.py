"""Calls `databricks bundle …` for one step: its folder, its variables and a cache of its own."""

import fcntl
import os
import shutil
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

import msgspec

from lely.errors import LelyError, Refused
from lely.step import Context, Log
from lely.steps.bundle import overrides
from lely.steps.bundle.journal import Journal
from lely.steps.bundle.options import BundleOptions
from lely.suggest import hint
from lely.system import files, signals
from lely.system.files import PrivateFolder
from lely.system.process import failure
from lely.workspace.signin import normal_host, profiles
from lely_ir.bundle import BundleFacts

#: Words with which the CLI declines, as opposed to fails.
_REFUSALS = (
    "does not match state",
    "deploy lock acquired by",
    "lifecycle.prevent_destroy",
    "requires destructive actions",
    "match the host configured in the bundle",
    "has been modified remotely",
    "not on the right Git branch",
)


class Calls:
    def __init__(self, ctx: Context[Any], options: BundleOptions, compiled: Any) -> None:
        self.ctx, self.options = ctx, options
        self.folder = ctx.root / options.path
        # With nothing known about the bundle, assume that loading it writes files.
        self.facts = msgspec.convert(compiled, BundleFacts | None) or BundleFacts(runs_code=True)
        self.journal = Journal(self.folder, ctx.host, ctx.target)

    @contextmanager
    def open(self) -> Iterator[None]:
        """Takes the folder, which builds and the overrides file make unsafe to share."""
        if not self.folder.is_dir():
            raise LelyError(f"there is no folder {self.options.path}")
        self._check_host(self.facts.host)
        if self.facts.profile and not self.facts.host:
            self._check_host(profiles(self.ctx.env).get(self.facts.profile, {}).get("host"))
        file = overrides.path_of(self.folder, self.ctx.target)
        values = {n: v for n, v in self.options.vars.items() if not isinstance(v, str | None)}
        with _locked(self.folder) as lock, ExitStack() as stack:
            try:
                overrides.give_back(file)
                if values:
                    stack.enter_context(overrides.lent(file, values, lock))
            except (OSError, ValueError) as error:
                raise LelyError(f"cannot pass variables through {file}: {error}") from None
            yield

    def new_cache(self) -> "Cache":
        """The CLI trusts its local cache over the workspace, so every read starts without one."""
        cache = Cache(
            files.local_folder(self.folder) / "cache" if self.facts.wheel_wrapper else None
        )
        self.journal.lend_to(cache.path)
        return cache

    def run(
        self,
        verb: str,
        args: Sequence[str],
        cache: "Cache",
        *,
        log: Log | None = None,
        stdin: bytes | None = None,
    ) -> CompletedProcess[str]:
        env = {"DATABRICKS_BUNDLE_TMP": str(cache.path)}
        flags = [f"--target={self.ctx.target}"]
        for name, text in self.options.vars.items():
            # The flag is read as a line of CSV, which drops a carriage return.
            if isinstance(text, str) and "\r" in text:
                env[f"BUNDLE_VAR_{name}"] = text
            elif isinstance(text, str):
                flags.append("--var=" + _csv(f"{name}={text}"))
        env |= {f"BUNDLE_VAR_{n}": s.reveal() for n, s in self.options.secret_vars.items()}
        argv = ["bundle", verb, *flags, *args]
        done = self.ctx.databricks.run(argv, self.folder, env=env, log=log, stdin=stdin)
        # The workspace can have moved on from the state that a kept journal belongs to.
        stale = done.returncode and "WAL recovery failed" in done.stderr
        if stale and self.journal.withdraw_from(cache.path):
            self.ctx.log.info("the record of an interrupted deploy no longer fits; dropped it")
            return self.run(verb, args, cache, log=log, stdin=stdin)
        if done.returncode:
            if log is None:
                # A failed call can still print the resolved config, with every value in clear.
                done.stdout = ""
            refused = any(words in done.stderr for words in _REFUSALS)
            raise (Refused if refused else LelyError)(failure(done, f"databricks bundle {verb}"))
        return done

    def summary(self) -> dict[str, Any]:
        done = self.run("summary", ["-o", "json"], self.new_cache())
        summary: dict[str, Any] = decode(done.stdout, dict[str, Any], "summary")
        self._check_host(summary.get("workspace", {}).get("host"))
        declared = summary.get("variables") or {}
        for name in (*self.options.vars, *self.options.secret_vars):
            # The CLI ignores an undeclared name unless it comes as a flag.
            if name not in declared:
                raise LelyError(
                    f'the bundle has no variable "{name}"; {hint(name, declared, "variables")}'
                )
        return summary

    def summary_and_plan(self) -> tuple[dict[str, Any], str, "Cache"]:
        """With the cache that the plan filled, which `deploy --plan` needs to remove old files."""
        found: list[Any] = []

        def summarise() -> None:
            try:
                found.append(self.summary())
            except BaseException as error:
                found.append(error)

        beside = threading.Thread(target=summarise, daemon=True)
        if self.facts.runs_code or self.facts.wheel_wrapper:
            found.append(self.summary())
        else:
            beside.start()
        try:
            cache = self.new_cache()
            plan = self.run("plan", ["-o", "json"], cache).stdout
        finally:
            if beside.ident:
                beside.join()
        if isinstance(found[0], BaseException):
            raise found[0]
        return found[0], plan, cache

    def outside_variables(self, declared: Iterable[str]) -> dict[str, Any]:
        """Values that reach the bundle past the config: from BUNDLE_VAR_* or the overrides file."""
        found = overrides.read(overrides.path_of(self.folder, self.ctx.target))
        found |= {
            n: self.ctx.env[f"BUNDLE_VAR_{n}"]
            for n in declared
            if f"BUNDLE_VAR_{n}" in self.ctx.env
        }
        ours = {
            *self.options.secret_vars,
            *(n for n, v in self.options.vars.items() if v is not None),
        }
        return {
            name: found[name] for name in sorted(declared) if name in found and name not in ours
        }

    def _check_host(self, host: str | None) -> None:
        if host and self.ctx.host and normal_host(host) != self.ctx.host:
            raise Refused(
                f'the bundle\'s target "{self.ctx.target}" is for {normal_host(host)}, but this '
                f"run is for {self.ctx.host}; choose it with --profile or DATABRICKS_HOST"
            )


class Cache:
    """A folder for the CLI's local state: a private one, or `fixed`, emptied."""

    def __init__(self, fixed: Path | None) -> None:
        self._private = PrivateFolder()
        self.path = fixed or self._private.path
        if fixed:
            shutil.rmtree(fixed, ignore_errors=True)


def decode(text: str, kind: Any, what: str) -> Any:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise LelyError(
            f"the CLI's bundle {what} has a shape this release of lely cannot read ({error}); "
            "upgrade lely, or use an earlier Databricks CLI"
        ) from None


def _csv(field: str) -> str:
    return '"' + field.replace('"', '""') + '"' if any(c in field for c in ',"\n') else field


@contextmanager
def _locked(folder: Path) -> Iterator[int]:
    fd = os.open(folder, os.O_RDONLY)
    try:
        while True:
            try:
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                # Polled, so that a thread that waits here still notices a stop.
                signals.check()
                time.sleep(0.02)
        yield fd
    finally:
        os.close(fd)
