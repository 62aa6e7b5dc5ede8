"""The rules for what one step may take from another."""

from collections.abc import Sequence

import msgspec

from lely.declarations import declared_as
from lely.suggest import closest, hint, listed
from lely_grammar.nodes import Span
from lely_ir.project import Declared, OutputRef, Position, Step
from lelyc.check.variables import Unknown
from lelyc.config.model import Config, StepConfig
from lelyc.halves import Compiled


class Checked(msgspec.Struct, frozen=True):
    step: Step
    compiled: Compiled


class Wiring:
    """`above` holds the steps checked so far. One whose plugin did not load is absent."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._order: dict[str, int] = {}
        for number, step in enumerate(config.steps):
            self._order.setdefault(step.name, number)
        self.above: dict[str, Checked] = {}

    def step(self, taker: StepConfig, name: str) -> Checked:
        if name not in self._order:
            raise Unknown(f'there is no step "{name}"', hint(name, self._order, "steps"))
        giver = self._config.steps[self._order[name]]
        if name == taker.name:
            raise Unknown(
                f'step "{name}" refers to itself', "a step takes only from those above it"
            )
        if self._order[name] > self._order[taker.name]:
            raise Unknown(
                f'step "{taker.name}" refers to a step listed below it',
                f'move "{name}" (line {giver.span.line}) above "{taker.name}"',
            )
        if giver.targets is not None:
            runs_for = taker.targets or self._config.targets
            lacking = [target for target in runs_for if target not in giver.targets]
            if lacking or not runs_for:
                which = f"target {listed(lacking)}" if lacking else "every target"
                raise Unknown(
                    f'step "{taker.name}" runs for {which}, and "{name}" does not',
                    f'give "{taker.name}" `targets: [{", ".join(giver.targets)}]`, '
                    f'or widen those of "{name}" (line {giver.span.line})',
                )
        if name not in self.above:
            raise Unknown
        return self.above[name]

    def compiled(self, name: str) -> Compiled:
        return self.above[name].compiled

    def output(self, taker: StepConfig, path: Sequence[str], span: Span) -> OutputRef:
        name, *parts = path
        giver = self.step(taker, name)
        gives = giver.step.gives
        fitting = []
        for length in {declared.name.count(".") + 1 for declared in gives}:
            if length <= len(parts) and (found := declared_as(".".join(parts[:length]), gives)):
                fitting.append((length - found.name.count("<"), length, found.known))
        if not fitting:
            raise Unknown(
                f'step "{name}" gives no "{".".join(parts)}"' if parts else "this names no output",
                _meant(parts, gives),
            )
        _, length, known = max(fitting)
        output = ".".join(parts[:length])
        if problem := giver.compiled.check_output(output):
            raise Unknown(*problem)
        return OutputRef(
            name, output, Position(span.line, span.column), tuple(parts[length:]), known
        )


def _meant(parts: Sequence[str], gives: Sequence[Declared]) -> str:
    """Each declared name with its open parts filled in from what was written."""
    filled = [
        ".".join(
            parts[n] if part.startswith("<") and n < len(parts) else part
            for n, part in enumerate(declared.name.split("."))
        )
        for declared in gives
    ]
    near = closest(".".join(parts), [name for name in filled if "<" not in name])
    if near:
        return f'did you mean "{near}"?'
    return f"it gives: {listed(d.name for d in gives)}" if gives else "it declares no outputs"
