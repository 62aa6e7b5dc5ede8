"""Holds a step to the contract, from a test. It needs no test framework."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from lely.model import StepPlan
from lely.step import Cli, Context, Purpose
from lely.testing.checks import (
    check_apply,
    check_destroy,
    check_no_state,
    check_only_its_own,
    check_overview,
    check_plan,
)
from lely.testing.guards import READS, NoDatabricks, ReadOnly

__all__ = [
    "READS",
    "NoDatabricks",
    "ReadOnly",
    "check_apply",
    "check_destroy",
    "check_no_state",
    "check_only_its_own",
    "check_overview",
    "check_plan",
    "context",
]

_Options = TypeVar("_Options")


def context(
    options: _Options,
    *,
    target: str = "dev",
    name: str = "step",
    root: Path | str | None = None,
    host: str = "https://dbc-example.cloud.databricks.com",
    env: Mapping[str, str] | None = None,
    databricks: Cli | None = None,
    connect: Any = None,
    purpose: Purpose = "apply",
    approved: StepPlan | None = None,
    compiled: Any = None,
) -> Context[_Options]:
    """`connect` is a function that gives the stand-in for `ctx.workspace`, or that stand-in."""

    def given() -> Any:
        if connect is None:
            raise AssertionError("the step used ctx.workspace; pass `connect=` to context()")
        return connect

    return Context(
        target=target,
        name=name,
        options=options,
        root=Path.cwd() if root is None else Path(root),
        host=host,
        env=dict(os.environ) if env is None else env,
        databricks=databricks or NoDatabricks(),
        connect=connect if callable(connect) else given,
        purpose=purpose,
        approved=approved,
        compiled=compiled,
    )
