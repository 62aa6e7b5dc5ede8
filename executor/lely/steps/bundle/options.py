"""The options of a `bundle` step, which `bundle.run` shares."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lely.model import Secret


@dataclass(frozen=True, slots=True)
class BundleOptions:
    #: The folder that holds databricks.yml.
    path: str = "."
    #: Values for the bundle's variables: text, or a list or mapping for a complex one.
    vars: Mapping[str, str | tuple[object, ...] | Mapping[str, object] | None] = field(
        default_factory=dict
    )
    #: Secret values for the bundle's variables. They reach the CLI in its environment only.
    secret_vars: Mapping[str, Secret] = field(default_factory=dict)
