"""Decides offline which workspace a run is for, before any credential is used."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from lely.errors import LelyError, Refused
from lely.secrets import vault
from lely.suggest import hint

#: The variables that hold or select a credential.
_CREDENTIALS = re.compile(
    r"DATABRICKS_(TOKEN|USERNAME|PASSWORD|CLIENT_ID|CLIENT_SECRET|AUTH_TYPE|OIDC_TOKEN\w*"
    r"|METADATA_SERVICE_URL|GOOGLE_SERVICE_ACCOUNT|AZURE_RESOURCE_ID)"
    r"|ARM_(CLIENT_ID|CLIENT_SECRET|TENANT_ID|USE_MSI)|GOOGLE_CREDENTIALS"
)
_SECRET_KEYS = ("token", "password", "client_secret", "azure_client_secret", "google_credentials")
_SIGN_IN_KEYS = (*_SECRET_KEYS, "google_service_account", "metadata_service_url")
_SETTINGS = "__settings__"


@dataclass(frozen=True)
class SignIn:
    """`env` is the environment for the run's programs: it names this workspace and no other."""

    host: str | None
    env: dict[str, str] = field(repr=False)
    profile: str | None = None
    workspace_id: str | None = None


def normal_host(address: str) -> str:
    """Scheme, name and port alone, however the address was pasted."""
    address = address.strip()
    try:
        parts = urlsplit(address if "://" in address else f"https://{address}")
        name, port = parts.hostname or "", parts.port
    except ValueError:
        name = ""
    if not re.fullmatch(r"[\w.:-]+", name) or parts.scheme not in ("http", "https"):
        # The address is not quoted: a mistyped variable may hold a token.
        raise LelyError("a workspace host must be an address such as https://dbc-1.example.com")
    name = f"[{name}]" if ":" in name else name
    usual = port is None or (parts.scheme, port) in (("https", 443), ("http", 80))
    return f"{parts.scheme}://{name}" + ("" if usual else f":{port}")


def profiles(env: Mapping[str, str]) -> dict[str, dict[str, str]]:
    path = Path(env.get("DATABRICKS_CONFIG_FILE") or "~/.databrickscfg").expanduser()
    if not path.is_file():
        return {}
    # Imported here: CI runners have no such file.
    import configparser

    # [DEFAULT] is a profile like any other; the CLI does not let the others inherit from it.
    parser = configparser.RawConfigParser(
        default_section="\0", strict=False, inline_comment_prefixes=(";", "#")
    )
    try:
        lines = path.read_text("utf-8-sig").splitlines()
        parser.read_file(["[DEFAULT]", *map(str.strip, lines)])
    except (OSError, UnicodeError, configparser.Error) as error:
        # The parser's own message quotes the line, which may hold a token.
        raise LelyError(f"cannot read the profiles in {path} ({type(error).__name__})") from None
    found = {
        name: {key: value.strip("\"'") for key, value in parser.items(name)}
        for name in parser.sections()
    }
    vault.add_tokens(profile.get(key) for profile in found.values() for key in _SECRET_KEYS)
    return {name: profile for name, profile in found.items() if profile}


def sign_in(environ: Mapping[str, str], profile: str | None, wanted: str | None) -> SignIn:
    """`wanted` is the host the project's target names. It is never itself a place to go."""
    env = dict(environ)
    known = profiles(env)
    profile = profile or env.get("DATABRICKS_CONFIG_PROFILE")
    address = env.get("DATABRICKS_HOST")
    if not profile and not address:
        profile = _usual_profile(known, wanted)
    workspace_id = env.get("DATABRICKS_WORKSPACE_ID")
    if profile:
        if profile not in known:
            names = [name for name in known if name != _SETTINGS]
            raise LelyError(f'there is no profile "{profile}"; {hint(profile, names, "profiles")}')
        chosen = known[profile]
        if not chosen.get("host"):
            raise LelyError(f'the profile "{profile}" has no host; add one to it')
        elsewhere = address and normal_host(address) != normal_host(chosen["host"])
        if elsewhere or any(key in chosen for key in _SIGN_IN_KEYS):
            # The CLI and the SDK fill a profile's gaps from the environment, which would send
            # one workspace's token to another.
            env = {name: value for name, value in env.items() if not _CREDENTIALS.fullmatch(name)}
        address, workspace_id = chosen["host"], chosen.get("workspace_id")
        env.pop("DATABRICKS_WORKSPACE_ID", None)
        env |= {"DATABRICKS_CONFIG_PROFILE": profile, "DATABRICKS_HOST": address}
    host = normal_host(address) if address else None
    if wanted and host != wanted:
        raise Refused(
            f"this target is for {wanted}, but the run is signed in to {host or 'no workspace'}; "
            "choose the workspace with --profile or DATABRICKS_HOST"
        )
    return SignIn(host, env, profile or None, workspace_id or workspace_in(address or ""))


def workspace_in(address: str) -> str | None:
    """The workspace id in an address copied from a browser."""
    query = parse_qs(address.partition("?")[2].partition("#")[0])
    return next((query[key][0] for key in ("o", "w", "workspace_id") if key in query), None)


def _usual_profile(known: dict[str, dict[str, str]], wanted: str | None) -> str | None:
    default = known.get(_SETTINGS, {}).get("default_profile", "DEFAULT")
    hosts = {name: profile["host"] for name, profile in known.items() if profile.get("host")}
    fitting = [name for name, host in hosts.items() if wanted and normal_host(host) == wanted]
    if len(fitting) == 1:
        return fitting[0]
    if len(fitting) > 1 and default not in fitting:
        raise LelyError(f"the profiles {', '.join(fitting)} are all for {wanted}; pass --profile")
    return default if default in hosts else None
