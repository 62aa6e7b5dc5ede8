"""Where the database is, and sessions on it. A password goes to libpq and nowhere else."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from lely.errors import LelyError
from lely.model import Secret
from lely.secrets import vault
from lely.step import Context
from lely.steps.lakebase import names
from lely.steps.lakebase.options import ONE_WAY, SchemaOptions

if TYPE_CHECKING:
    from psycopg import Connection, Error

    Session: TypeAlias = Connection[tuple[Any, ...]]

_CONNECT_SECONDS = 30  # an idle endpoint has to wake first

# With an empty search path Postgres writes every name in full, the same on any database.
# A check made under a lock must see the rows that were committed before it got the lock.
# The rest are settings that change how a default or a value is written or read.
_SETTINGS = """
set search_path = ''; set standard_conforming_strings = on; set quote_all_identifiers = off;
set datestyle = 'ISO, MDY'; set intervalstyle = postgres; set extra_float_digits = 3;
set default_transaction_isolation = 'read committed';
set check_function_bodies = off; set row_security = off; set jit = off;
"""


class Missing(LelyError):
    """The endpoint or the database is not there."""


@dataclass(frozen=True)
class Server:
    settings: dict[str, Any] = field(repr=False)
    lock_timeout: float

    @contextmanager
    def session(self, database: str | None = None) -> Iterator[Session]:
        """Closing it rolls back whatever was not committed."""
        import psycopg

        settings: dict[str, Any] = {"connect_timeout": _CONNECT_SECONDS, "application_name": "lely"}
        settings |= (
            self.settings | {"client_encoding": "utf8"} | ({"dbname": database} if database else {})
        )
        try:
            session = psycopg.connect(autocommit=True, prepare_threshold=None, **settings)
        except psycopg.Error as error:
            # libpq gives no error code for a connection that failed.
            absent = 'database "' in str(error) and "does not exist" in str(error)
            raise (Missing if absent else LelyError)(f"cannot connect: {said(error)}") from None
        try:
            milliseconds = max(1, round(self.lock_timeout * 1000))  # 0 would mean for ever
            session.execute(f"{_SETTINGS} set lock_timeout = {milliseconds}")
            yield session
        except psycopg.Error as error:
            raise LelyError(said(error)) from None
        finally:
            if session.info.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
                # Interrupted: the statement would run on, and keep its locks.
                with suppress(psycopg.Error):
                    session.cancel_safe(timeout=5)
            session.close()


def said(error: Error) -> str:
    """Without Postgres's DETAIL where that can quote rows."""
    found = error.diag
    lines = [found.message_primary or str(error).strip()]
    if found.message_detail and (found.sqlstate or "").startswith(("2B", "0A", "42")):
        lines.append(found.message_detail)
    return "\n".join(lines)


def find(ctx: Context[SchemaOptions]) -> Server:
    options = ctx.options
    if options.dsn and not options.endpoint:
        settings = from_dsn(options.dsn, "dsn")
    elif options.endpoint and not options.dsn:
        settings = _from_endpoint(ctx, names.endpoint(options.endpoint))
    else:
        raise LelyError(ONE_WAY)
    if options.database:
        settings["dbname"] = options.database
    return Server(settings, options.lock_timeout)


def from_dsn(dsn: Secret, option: str) -> dict[str, Any]:
    from psycopg import Error, conninfo

    try:
        settings = conninfo.conninfo_to_dict(dsn.reveal().strip())
    except Error:
        # libpq's message quotes the string.
        settings = {}
    # After an unescaped @ or /, a password is read as host, port or database, which errors quote.
    misread = "@" in str(settings.get("host")) or str(settings.get("port", "")).strip("0123456789,")
    if not settings or misread or ("@" in str(settings.get("dbname")) and "user" not in settings):
        raise LelyError(
            f"`{option}` is not a connection string such as postgresql://user:password@host/db; "
            "in a password, write @ as %40, / as %2F and % as %25"
        )
    vault.add(str(settings.get("password", "")))
    return settings


def _from_endpoint(ctx: Context[SchemaOptions], name: str) -> dict[str, Any]:
    workspace = ctx.workspace
    import certifi
    from databricks.sdk.errors import NotFound

    try:
        status = workspace.postgres.get_endpoint(name).status
        if not (status and status.hosts and status.hosts.host):
            raise Missing(f"the endpoint {name} has no host yet")
        token = workspace.postgres.generate_database_credential(name).token or ""
        vault.add(token)
        user = workspace.current_user.me().user_name
    except NotFound:
        raise Missing(f"there is no endpoint {name}") from None
    except OSError as error:  # the SDK's errors are OSErrors
        raise LelyError(f"cannot sign in to the endpoint {name}: {error}") from None
    return {
        "host": status.hosts.host,
        "dbname": "databricks_postgres",
        "user": user,
        "password": token,
        # libpq's `require` would hand the token to any server that answers.
        "sslmode": "verify-full",
        "sslrootcert": ctx.env.get("PGSSLROOTCERT") or certifi.where(),
    }
