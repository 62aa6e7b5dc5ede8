"""The executor's own calls to the workspace: through the CLI, or the SDK where there is none."""

import threading
from functools import cached_property
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlencode, urlsplit

import msgspec

from lely.errors import LelyError
from lely.system.process import failure
from lely.workspace.cli import NO_WORKSPACE, DatabricksCli
from lely.workspace.signin import SignIn
from lely_ir.plan import Workspace

# The CLI and the SDK retry a dead host for minutes. A call this slow gets a look at the host.
_SUSPECT_SECONDS = 2.0
_CONNECT_SECONDS = 4.0
_ANSWER_SECONDS = 45.0


class _Details(msgspec.Struct):
    auth_type: str = ""


class _Described(msgspec.Struct):
    status: str
    username: str = ""
    details: _Details = msgspec.field(default_factory=_Details)


class Connection:
    def __init__(self, signin: SignIn) -> None:
        self.signin = signin
        self.cli = DatabricksCli(signin)
        self._lock = threading.Lock()

    @cached_property
    def workspace(self) -> Workspace | None:
        """Where the run is and as whom. The user is unknown with neither the CLI nor the SDK."""
        host = self.signin.host
        if host is None:
            return None
        if self.cli.problem() is None:
            user = self._user_by_cli()
        elif find_spec("databricks") and find_spec("databricks.sdk"):
            user = self.api("get", "/api/2.0/preview/scim/v2/Me")["userName"]
        else:
            user = None
        return Workspace(host, user, self.signin.workspace_id)

    def sdk(self) -> Any:
        with self._lock:
            return self._client

    def api(self, method: str, path: str, data: dict[str, Any] | None = None) -> Any:
        """One JSON call. `data` is the query of a get and the body of a post."""
        if self.cli.problem():
            client = self.sdk().api_client
            try:
                return client.do(
                    method.upper(), path, **{"query" if method == "get" else "body": data}
                )
            except (OSError, ValueError) as error:  # the SDK's errors are OSErrors
                raise LelyError(f"{self.signin.host}: {error}") from None
        if method == "get":
            args = [f"{path}?{urlencode(data)}" if data else path]
        else:
            args = [path, "--json", msgspec.json.encode(data).decode()]
        done = self.cli.run(["api", method, *args], watch=_Patience(self))
        if done.returncode:
            raise LelyError(done.stderr.strip() or failure(done, "databricks api"))
        try:
            return msgspec.json.decode(done.stdout) if done.stdout.strip() else {}
        except msgspec.DecodeError:
            raise LelyError(f"{self.signin.host} did not answer {path} with JSON") from None

    def reach(self) -> None:
        """Fails if the host takes no connection. Sends nothing."""
        # Imported here: a host that answers at once is never probed.
        import socket
        from urllib.request import getproxies, proxy_bypass

        host = urlsplit(self.signin.host or "")
        if host.scheme in getproxies() and not proxy_bypass(host.netloc):
            return
        address = (host.hostname, host.port or (443 if host.scheme == "https" else 80))
        try:
            socket.create_connection(address, _CONNECT_SECONDS).close()
        except OSError as error:
            raise LelyError(f"cannot reach {self.signin.host}: {error.strerror or error}") from None

    def _user_by_cli(self) -> str:
        # Outside a bundle nothing can name another host, so the sign-in is seen as it is.
        self.cli.unpinned = True
        done = self.cli.run(["auth", "describe", "-o", "json"], watch=_Patience(self))
        self.cli.unpinned = False
        try:
            described = msgspec.json.decode(done.stdout, type=_Described)
        except msgspec.DecodeError:
            raise LelyError(failure(done, "databricks auth describe")) from None
        if described.status != "success":
            # The JSON drops the reason; a plain call gives it.
            said = self.cli.run(["current-user", "me"], watch=_Patience(self)).stderr.strip()
            raise LelyError(f"cannot sign in to {self.signin.host}: {said}")
        self.cli.unpinned = described.details.auth_type == "databricks-cli"
        return described.username

    @cached_property
    def _client(self) -> Any:
        if self.signin.host is None:
            raise LelyError(NO_WORKSPACE)
        try:
            # Imported here: the SDK takes over a second to load, and most runs never use it.
            from databricks.sdk import WorkspaceClient
        except ImportError:
            raise LelyError(
                "this step needs the Databricks SDK; install lely with its `sdk` extra"
            ) from None
        self.reach()
        try:
            return WorkspaceClient(host=self.signin.host, profile=self.signin.profile)
        except ValueError as error:
            raise LelyError(f"cannot sign in to {self.signin.host}: {error}") from None


class _Patience:
    """Watches a call that should take a moment."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._probed = False

    def __call__(self, seconds: float) -> None:
        if seconds > _SUSPECT_SECONDS and not self._probed:
            self._probed = True
            self._connection.reach()
        if seconds > _ANSWER_SECONDS:
            raise LelyError(f"{self._connection.signin.host} gave no answer in {seconds:.0f}s")
