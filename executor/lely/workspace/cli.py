"""The Databricks CLI, held to the run's workspace."""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from subprocess import CompletedProcess

from lely.errors import LelyError
from lely.step import Log
from lely.system import process
from lely.system.files import PrivateFolder
from lely.workspace.signin import SignIn

#: The first release whose direct engine is stable.
OLDEST = (1, 3, 0)
NO_WORKSPACE = (
    "no workspace is configured; set DATABRICKS_HOST and credentials, "
    "or sign in with `databricks auth login` and pass --profile"
)
_INSTALL = "https://docs.databricks.com/dev-tools/cli/install.html"

# Under a profile the CLI ignores these variables, so the private profile repeats them.
_PROFILE_KEYS = {
    "auth_type": "DATABRICKS_AUTH_TYPE",
    "account_id": "DATABRICKS_ACCOUNT_ID",
    "audience": "DATABRICKS_TOKEN_AUDIENCE",
    "discovery_url": "DATABRICKS_DISCOVERY_URL",
    "cloud": "DATABRICKS_CLOUD",
}


def says_missing(message: str) -> bool:
    """Whether an error is a "not found". The CLI passes on the message without its code."""
    return bool(re.search(r"n't exist|not exist|not found", message, re.IGNORECASE))


class DatabricksCli:
    def __init__(self, signin: SignIn) -> None:
        self._signin = signin
        self._lock = threading.Lock()
        #: Set for a browser login: its token is cached by host, so it can go to no other, and
        #: a profile of ours would hide it.
        self.unpinned = False

    @cached_property
    def _folder(self) -> PrivateFolder:
        return PrivateFolder()

    @cached_property
    def version(self) -> str | None:
        """What `--version` prints, or None where there is no CLI."""
        if not process.find("databricks", self._folder.path, self._signin.env):
            return None
        done = process.run(["databricks", "--version"], cwd=self._folder.path, env=self._signin.env)
        return (done.stdout.strip() or done.stderr.strip()).rpartition("\n")[2]

    def problem(self) -> str | None:
        """Why this CLI cannot be used, and what to do about it."""
        with self._lock:
            version = self.version
        if version is None:
            return f"the Databricks CLI is not on PATH; install it: {_INSTALL}"
        if version.startswith("Version "):
            return (
                f"`databricks` on PATH is the legacy pip package ({version}), which has no "
                f"bundles; run `pip uninstall databricks-cli` and install the CLI: {_INSTALL}"
            )
        found = re.search(r"CLI v?(\d+)\.(\d+)\.(\d+)(-dev)?", version)
        if not found:
            return f'`databricks --version` says "{version}"; install the CLI: {_INSTALL}'
        if tuple(map(int, found.groups()[:3])) < OLDEST and found[0][-9:] != "0.0.0-dev":
            return f"{version} is too old; upgrade to v{'.'.join(map(str, OLDEST))}+: {_INSTALL}"
        return None

    def run(
        self,
        args: Sequence[str],
        cwd: Path | None = None,
        *,
        env: Mapping[str, str] | None = None,
        log: Log | None = None,
        stdin: bytes | None = None,
        watch: Callable[[float], None] | None = None,
    ) -> CompletedProcess[str]:
        """Without `cwd` it runs outside any bundle."""
        if problem := self.problem():
            raise LelyError(problem)
        if self._signin.host is None:
            raise LelyError(NO_WORKSPACE)
        with self._lock:
            pinned = {} if self.unpinned else self._pinned
        whole = {**self._signin.env, **pinned, **(env or {})}
        # Either would make the CLI load another bundle than the one in `cwd`.
        for name in ("DATABRICKS_BUNDLE_ROOT", "BUNDLE_ROOT"):
            whole.pop(name, None)
        return process.run(
            ["databricks", *args],
            cwd=cwd or self._folder.path,
            env=whole,
            say=log.info if log else None,
            answer=log is None,
            stdin=stdin,
            watch=watch,
        )

    @cached_property
    def _pinned(self) -> dict[str, str]:
        """Without a profile, the CLI takes the environment's token to any host a bundle names.

        With one, it refuses another host before it signs in. So a run without a profile gets
        a private one that holds the host and no credential.
        """
        signin = self._signin
        if signin.profile:
            return {}
        keys = {key: signin.env.get(name) for key, name in _PROFILE_KEYS.items()}
        keys |= {"host": signin.host, "workspace_id": signin.workspace_id}
        lines = [f"{key} = {value.strip()}\n" for key, value in keys.items() if value]
        file = self._folder.path / "databrickscfg"
        file.write_text("[lely]\n" + "".join(lines), "utf-8")
        return {"DATABRICKS_CONFIG_FILE": str(file), "DATABRICKS_CONFIG_PROFILE": "lely"}
