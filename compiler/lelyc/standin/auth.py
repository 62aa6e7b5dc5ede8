"""Which host gets the credentials, and who the caller is there."""

import os
import re
import zlib
from pathlib import Path
from typing import NamedTuple

from lelyc.standin.console import Failure, NotSimulated
from lelyc.standin.tree import Object


class Login(NamedTuple):
    """`auth_type` is None when there are no credentials to send."""

    host: str
    profile: str | None
    auth_type: str | None


def resolve(flag: str | None, bundle: Object | None) -> Login:
    """`flag` is --profile; `bundle` is the bundle's `workspace` block, when one is in play."""
    file = Path(os.environ.get("DATABRICKS_CONFIG_FILE") or "~/.databrickscfg").expanduser()
    profiles = _read_profiles(file)
    env = {
        key: value
        for key in ("host", "token", "client_id", "client_secret")
        if (value := os.environ.get(f"DATABRICKS_{key.upper()}"))
    }
    wanted = _normal((bundle or {}).get("host", ""))
    name = flag or os.environ.get("DATABRICKS_CONFIG_PROFILE") or (bundle or {}).get("profile")
    if not name and not wanted:
        if bundle is not None or "host" not in env:
            name = profiles.get("__settings__", {}).get("default_profile")
        if not name and "host" not in env and "host" in profiles.get("DEFAULT", {}):
            name = "DEFAULT"
    if name and name not in profiles:
        raise Failure(f"resolve: {file} has no {name} profile configured")

    if name and (flag or bundle is not None):
        settings = env | profiles[name]
        pinned = _normal(profiles[name].get("host", ""))
        if wanted and pinned and wanted != pinned:
            raise Failure(
                f"the host in the profile ({pinned}) doesn’t match the host configured in the "
                f"bundle ({wanted})"
            )
    else:
        # Outside a bundle, a profile that only the environment names loses to DATABRICKS_HOST.
        if auth_type := os.environ.get("DATABRICKS_AUTH_TYPE"):
            env["auth_type"] = auth_type
        if wanted and env.keys() <= {"host"}:
            same = [key for key, one in profiles.items() if _normal(one.get("host", "")) == wanted]
            if len(same) > 1:
                raise Failure(f"{wanted}: multiple profiles matched: {', '.join(same)}")
            name = same[0] if same else None
        settings = profiles.get(name or "", {}) | env
    host = wanted or _normal(settings.get("host", ""))
    return Login(host, name, _auth_type(settings) if host else None)


def _auth_type(settings: dict[str, str]) -> str | None:
    secrets = {"pat": "token", "oauth-m2m": "client_secret"}
    asked = settings.get("auth_type")
    if asked and asked not in secrets:
        raise NotSimulated(f"the auth type {asked}")
    usable = [kind for kind, key in secrets.items() if key in settings and asked in (None, kind)]
    if len(usable) > 1:
        raise Failure("validate: more than one authorization method configured: oauth and pat")
    return usable[0] if usable else None


def _read_profiles(file: Path) -> dict[str, dict[str, str]]:
    if not file.is_file() or not (text := file.read_text(encoding="utf-8")):
        return {}
    import configparser

    # [DEFAULT] is a profile like any other: the rest inherit nothing from it.
    parser = configparser.ConfigParser(default_section="\0", interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        raise Failure(f"cannot parse config file: {file}") from None
    return {name: {k: v for k, v in parser[name].items() if v} for name in parser.sections()}


def _normal(host: str) -> str:
    found = re.match(r"(\w+://)?([^/?#]+)", host)
    return (found[1] or "https://") + found[2] if found else ""


def principal_field(user: str) -> str:
    is_uuid = re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", user, re.IGNORECASE)
    return "service_principal_name" if is_uuid else "user_name"


def identity(user: str) -> Object:
    return {"id": str(zlib.crc32(user.encode())), "userName": user}


def identifier(text: str) -> str:
    return re.sub(r"[\W_]+", "_", text).strip("_")
