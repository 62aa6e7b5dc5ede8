"""The plugins a config can use, and a description of each."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lely import declarations, registry
from lely.errors import LelyError
from lely.faults import guarded
from lely.render.text import Line, Style, value
from lely.shapes import options_of
from lely.steps import BUILT_IN
from lely_ir.project import KNOWN_WORDS
from lelyc.config.model import Config

_ABILITIES = {"plan": "plan", "apply": "apply", "overview": "list", "destroy": "destroy"}


def plugins(config: Config | None) -> dict[str, type[Any] | LelyError]:
    """The built-in and installed ones, then those that the project names."""
    named = [step.uses.text for step in config.steps if step.uses] if config else []
    root = config.path.parent if config else Path.cwd()
    if config:
        config.mask_secrets(None)
    found: dict[str, type[Any] | LelyError] = {}
    for uses in dict.fromkeys([*sorted({*BUILT_IN, *registry.installed()}), *named]):
        try:
            found[uses] = registry.load(uses, root)
        except LelyError as error:
            found[uses] = error
    return found


def defaults(plugin: type[Any]) -> dict[str, Any]:
    """The defaults that can be written in a config."""
    found = {}
    for field in dataclasses.fields(plugin.Options):
        if isinstance(field.default, str | int | float):
            found[field.name] = field.default
    return found


def describe(uses: str, plugin: type[Any] | LelyError) -> Iterator[Line]:
    origin = "built in" if uses in BUILT_IN else "this project's" if ":" in uses else "installed"
    if isinstance(plugin, LelyError):
        yield [(Style.BOLD, uses), (Style.BAD, f"  cannot be loaded: {plugin}")]
        return
    yield [(Style.BOLD, uses), (Style.DIM, f"  {origin}")]
    if summary := declarations.summary(plugin):
        yield [f"  {summary}"]
    docs, usual = declarations.option_docs(plugin.Options), defaults(plugin)
    for name, option in options_of(plugin).items():
        default = f"; by default {value(usual[name])}" if name in usual else ""
        yield [
            f"    {name}",
            (Style.DIM, f": {option.shape}{'; required' * option.required}{default}"),
        ]
        if name in docs:
            yield [f"        {docs[name]}"]
    yield from _gives(plugin)
    can = [word for method, word in _ABILITIES.items() if hasattr(plugin, method)]
    yield [f"    can {', '.join(can)}"]


def _gives(plugin: type[Any]) -> Iterator[Line]:
    if callable(getattr(plugin, "outputs", ())):
        yield ["    gives what its options say"]
        return
    try:
        with guarded(Path.cwd()):
            gives = declarations.gives(plugin, {})
    except LelyError as error:
        yield [(Style.BAD, f"    {error}")]
        return
    for declared, output in zip(gives, getattr(plugin, "outputs", ()), strict=True):
        about = f": {output.doc}" if output.doc else ""
        yield [
            f"    gives {declared.name}",
            (Style.DIM, f" ({KNOWN_WORDS[declared.known]})"),
            about,
        ]
