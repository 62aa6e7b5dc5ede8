"""MLflow's prompt registry: the workspace's, or a server's own."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from lely.errors import LelyError
from lely.secrets import vault
from lely.step import Context
from lely.workspace.signin import normal_host
from lely_ir.prompts import Content

# MLflow's own server answers a missing alias with the last of these.
_NOT_THERE = ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND", "INVALID_PARAMETER_VALUE")


class Version(msgspec.Struct, frozen=True):
    """`configured`: it has a response format or a model config, which a file does not give."""

    number: int
    content: Content
    configured: bool


def address_problem(address: str) -> str | None:
    # The address is not quoted: it may hold a password.
    if re.fullmatch(r"https?://[^\s/@]+(/\S*)?", address):
        return None
    return "`registry` must be an address such as https://mlflow.example.com, with no password"


class PromptRegistry:
    def __init__(self, ctx: Context[Any], address: str | None) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        # MLflow's own default retries a server that is down for minutes.
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
        # MLflow's errors quote a header that cannot be sent, as with a line end in it.
        vault.add_tokens(map(os.environ.get, ("MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_PASSWORD")))
        # Imported here: it takes seconds to load.
        from mlflow import MlflowClient

        with _calling("reach the prompt registry"):
            self._client = MlflowClient(address or "databricks", address or _unity_catalog(ctx))

    def latest(self, name: str) -> Version | None:
        with _calling(f"read the prompt {name}"):
            if self._client.get_prompt(name) is None:
                return None
            numbers, token = [], None
            while True:
                page = self._client.search_prompt_versions(name, page_token=token)
                numbers += [int(version.version) for version in page]
                if not (token := page.token):
                    break
            if not numbers:
                return None
            return _version(self._client.get_prompt_version(name, max(numbers)))

    def aliased(self, name: str, alias: str) -> Version | None:
        with _calling(f"read {name}@{alias}"):
            try:
                return _version(self._client.get_prompt_version_by_alias(name, alias))
            except Exception as error:
                if getattr(error, "error_code", None) in _NOT_THERE:
                    return None
                raise

    def register(self, name: str, content: Content) -> int:
        # `register_prompt` would also tag an experiment, which is not this step's own.
        with _calling(f"register the prompt {name}"):
            if self._client.get_prompt(name) is None:
                self._client.create_prompt(name)
            return int(self._client.create_prompt_version(name, content).version)

    def point(self, name: str, alias: str, version: int | None) -> None:
        with _calling(f"change {name}@{alias}"):
            if version is None:
                self._client.delete_prompt_alias(name, alias)
            else:
                self._client.set_prompt_alias(name, alias, version)


def _unity_catalog(ctx: Context[Any]) -> str:
    """MLflow signs in by itself, so it is held to the workspace that the plan is for."""
    from mlflow.utils import databricks_utils

    profile = ctx.workspace.config.profile
    address = f"databricks-uc://{profile}" if profile else "databricks-uc"
    find_credentials: Any = databricks_utils.get_databricks_host_creds
    if (host := normal_host(find_credentials(address).host)) != ctx.host:
        raise LelyError(f"MLflow signs in to {host}, but this run is for {ctx.host}")
    return address


def _version(found: Any) -> Version | None:
    if found is None:
        return None
    configured = bool(found.response_format or found.model_config)
    return Version(int(found.version), found.template, configured)


@contextmanager
def _calling(what: str) -> Iterator[None]:
    from mlflow.exceptions import MlflowException

    try:
        yield
    except (MlflowException, OSError) as error:
        raise LelyError(f"cannot {what}: {error}") from None
