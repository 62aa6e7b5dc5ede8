"""A plugin's compile-time half: it reads the step's own files, offline.

A half is a function from `StepSource` to `Compiled`, registered under its step's name in the
entry-point group `lely.compilers`.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import msgspec

from lely import registry
from lely_grammar.nodes import Map, Node, Span
from lely_ir.project import Constant, Entries, Expr, StepRef, Uploads
from lelyc.config.files import Files
from lelyc.config.model import Config, StepConfig

__all__ = ["Compiled", "StepSource"]

GROUP = "lely.compilers"
BUILT_IN = {
    "bundle": "lelyc.halves.bundle:compile_bundle",
    "bundle.run": "lelyc.halves.bundle:compile_run",
    "command": "lelyc.halves.command:compile_command",
    "lakebase.schema": "lelyc.halves.lakebase:compile_schema",
    "mlflow.alias": "lelyc.halves.mlflow:compile_alias",
    "mlflow.lookup": "lelyc.halves.mlflow:compile_lookup",
    "mlflow.prompts": "lelyc.halves.mlflow:compile_prompts",
    "stevin": "lelyc.tables.half:compile_step",
}


class Compiled(msgspec.Struct, frozen=True):
    """`ir` goes into the plan, and reaches the step as `ctx.compiled`.

    `check_output` is asked about each output that another step takes, and answers with a
    message and a help line if there can be no such output. `names` is for the halves of steps
    that link to this one.
    """

    ir: Any = None
    uploads: Uploads | None = None
    check_output: Callable[[str], tuple[str, str | None] | None] = lambda name: None
    names: Any = None

    def data(self) -> Any:
        return None if self.ir is None else msgspec.json.decode(msgspec.json.encode(self.ir))


class StepSource(msgspec.Struct, frozen=True):
    """One step for one target. `target` is None for "any target the config does not name".

    `shared` lasts for the whole compile, so that a file is read once for all steps and targets.
    """

    step: StepConfig
    target: str | None
    options: Mapping[str, Expr]
    config: Config
    files: Files
    shared: dict[object, Any]
    compiled_of: Callable[[str], Compiled]

    def constant(self, option: str, default: Any = None) -> Any:
        """The option's value, or None where that is not known offline."""
        expr = self.options.get(option)
        return default if expr is None else expr.value if isinstance(expr, Constant) else None

    def entries(self, option: str) -> dict[str, Any]:
        """A mapping option. A value that is not known offline is its expression."""
        expr = self.options.get(option)
        if isinstance(expr, Entries):
            return {k: e.value if isinstance(e, Constant) else e for k, e in expr.entries.items()}
        return dict(self.constant(option) or {})

    def linked(self, option: str) -> Compiled | None:
        expr = self.options.get(option)
        return self.compiled_of(expr.step) if isinstance(expr, StepRef) else None

    def at(self, *path: str, key: bool = False) -> Span:
        """Where an option was written, or the nearest thing to it."""
        node: Node | None = self.step.options
        span = self.step.uses.span if self.step.uses else self.step.span
        for part in path:
            if not (isinstance(node, Map) and part in node.entries):
                break
            span = node.keys[part] if key else node.entries[part].span
            node = node.entries[part]
        return span

    def at_target(self) -> Span:
        """Where this target is named. One that only `-t` names is laid at the step."""
        if self.target in self.config.targets:
            return self.config.targets[self.target or ""].span
        named = (step.targets or {} for step in (self.step, *self.config.steps))
        return next(
            (spans[self.target or ""] for spans in named if self.target in spans), self.at()
        )

    def error(self, span: Span, message: str, help: str | None = None) -> None:
        self.config.source.error(span, message, help)


Half: TypeAlias = Callable[[StepSource], Compiled]


def find(uses: str, root: Path) -> Half | None:
    if ":" in uses:
        return None
    where = registry.registered(uses, BUILT_IN, GROUP)
    half: Half | None = registry.find(where, root) if where else None
    return half
