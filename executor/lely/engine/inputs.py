"""Works out a step's options from the steps above it and the environment."""

from collections.abc import Mapping
from typing import Any, assert_never

import msgspec

from lely.engine import plain
from lely.errors import LelyError
from lely.model import Linked, Secret, Withheld
from lely.secrets import UnsetSecret
from lely.shapes import Misfit, noun_of, options_of, text_of
from lely.suggest import hint
from lely_ir.plan import Input
from lely_ir.project import (
    Constant,
    Entries,
    EnvRef,
    Expr,
    Items,
    OutputRef,
    Ref,
    Step,
    StepRef,
    Text,
)

_PENDING: Any = object()


class Given(msgspec.Struct, frozen=True):
    """What a step has given so far. `options` is None for a step that could not be planned."""

    step: Step
    options: Any = None
    outputs: Mapping[str, Any] = {}
    later: frozenset[str] = frozenset()
    waiting: bool = False
    every_deploy: bool = False


class Resolved(msgspec.Struct, frozen=True):
    """`missing` names the inputs that are not there yet; `options` is None if there are any."""

    inputs: tuple[Input, ...]
    options: Any
    missing: tuple[str, ...] = ()
    every_deploy: bool = False


def resolve(
    step: Step, plugin: type[Any], given: Mapping[str, Given], env: Mapping[str, str]
) -> Resolved:
    values: dict[Ref, Any] = {}
    inputs, missing, every_deploy = [], [], False
    for option, ref in step.references():
        value = values[ref] = _look_up(ref, given, env)
        inputs.append(_input(option, ref, value))
        if value is _PENDING:
            assert not isinstance(ref, EnvRef)
            missing.append(ref.source)
            every_deploy |= given[ref.step].every_deploy
            every_deploy |= isinstance(ref, OutputRef) and ref.known == "run"
    if missing:
        return Resolved(tuple(inputs), None, tuple(sorted(set(missing))), every_deploy)
    return Resolved(tuple(inputs), build(step, plugin, values))


def taken(step: Step, given: Mapping[str, Given]) -> list[Input]:
    """The step's inputs from the steps in `given` alone."""
    return [
        _input(option, ref, _look_up(ref, given, {}))
        for option, ref in step.references()
        if isinstance(ref, OutputRef) and ref.step in given
    ]


def build(step: Step, plugin: type[Any], values: Mapping[Ref, Any]) -> Any:
    """The plugin's `Options`, from the value of each reference."""
    declared, options = options_of(plugin), {}
    for name, expr in step.options.items():
        if name not in declared:
            raise LelyError(f'{step.uses} has no option "{name}" in the version installed here')
        try:
            options[name] = declared[name].shape.fit(_evaluate(expr, values))
        except Misfit as error:
            raise LelyError(
                f'option "{name}" (line {expr.at.line}) takes {declared[name].shape}, but was '
                f"given {error}" + (f"; {error.help}" if error.help else "")
            ) from None
    return plugin.Options(**options)


def from_env(ref: EnvRef, env: Mapping[str, str]) -> Secret:
    # CI hosts give a missing secret as an empty variable, which must not overwrite a real one.
    return Secret(env[ref.name]) if env.get(ref.name) else UnsetSecret(ref.name)


def _input(option: str, ref: Ref, value: Any) -> Input:
    if value is _PENDING:
        return Input(option, ref.source, "pending")
    if isinstance(value, Secret | Linked):
        return Input(option, ref.source, "secret" if isinstance(value, Secret) else "linked")
    return Input(option, ref.source, "known", value)


def _look_up(ref: Ref, given: Mapping[str, Given], env: Mapping[str, str]) -> Any:
    if isinstance(ref, EnvRef):
        return from_env(ref, env)
    above = given[ref.step]
    if isinstance(ref, StepRef):
        if above.waiting:
            return _PENDING
        step, later = above.step, tuple(sorted(above.later))
        return Linked(step.name, step.uses, above.options, above.outputs, later, step.compiled)
    if ref.output in above.outputs:
        return _walk(ref, above.outputs[ref.output])
    unplanned = above.options is None or (above.waiting and ref.known != "plan")
    if unplanned or ref.output in above.later or ref.known == "run":
        return _PENDING
    names = [*above.outputs, *above.later]
    raise LelyError(
        f'step "{ref.step}" gives no "{ref.output}" (line {ref.at.line}); '
        + hint(ref.output, names, "outputs")
    )


def _walk(ref: OutputRef, value: Any) -> Any:
    where = f"{ref.step}.{ref.output}"
    value = plain.output(value, f"the output {where}")
    if isinstance(value, Withheld):
        raise LelyError(f"{where} (line {ref.at.line}) cannot be taken: {value.reason}")
    for part in ref.path:
        if isinstance(value, dict) and part in value:
            value = value[part]
        elif isinstance(value, list) and part.isdecimal() and int(part[:18]) < len(value):
            value = value[int(part)]
        else:
            if isinstance(value, dict):
                why = hint(part, value, "keys")
            elif isinstance(value, list):
                why = f"it is a list of {len(value)}"
            elif isinstance(value, Secret):
                why = "it holds a secret, which makes it one secret as a whole"
            else:
                why = f"it is {noun_of(value)}"
            raise LelyError(f'{where} has no "{part}" (line {ref.at.line}); {why}')
        where += f".{part}"
    return value


def _evaluate(expr: Expr, values: Mapping[Ref, Any]) -> Any:
    match expr:
        case Constant():
            return expr.value
        case OutputRef() | EnvRef() | StepRef():
            return values[expr]
        case Items():
            return [_evaluate(item, values) for item in expr.items]
        case Entries():
            return {key: _evaluate(entry, values) for key, entry in expr.entries.items()}
        case Text():
            return _join(expr, values)
        case _:
            assert_never(expr)


def _join(text: Text, values: Mapping[Ref, Any]) -> Any:
    parts = [part if isinstance(part, str) else values[part] for part in text.parts]
    for written, part in zip(text.parts, parts, strict=True):
        if isinstance(part, UnsetSecret):
            return part
        if not isinstance(written, str) and (part is None or isinstance(part, list | dict)):
            raise LelyError(
                f"{written.source} (line {text.at.line}) is {noun_of(part)}, "
                "which cannot stand inside text"
            )
    joined = "".join(p.reveal() if isinstance(p, Secret) else text_of(p) for p in parts)
    return Secret(joined) if any(isinstance(part, Secret) for part in parts) else joined
