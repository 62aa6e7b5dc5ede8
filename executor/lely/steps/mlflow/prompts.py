"""The `mlflow.prompts` step."""

import json
from dataclasses import dataclass
from functools import partial

import msgspec

from lely.errors import LelyError
from lely.model import Change, Item, Output, Outputs, Overview, StepPlan
from lely.step import Context
from lely.steps.mlflow import names
from lely.steps.mlflow.moving import move, shown
from lely.steps.mlflow.prompt_registry import PromptRegistry, Version, address_problem
from lely_ir.prompts import Content, Template, Templates

NEEDS_SCHEMA = "prompts in a workspace need a `schema`, as catalog.schema"
_READ_AT_ONCE = 8


class _Prompt(msgspec.Struct, frozen=True):
    """A template beside what the registry holds of it. `name` is the registry's."""

    template: Template
    name: str
    latest: Version | None
    aliased: dict[str, Version | None]

    def holds(self, version: Version | None) -> bool:
        return version is not None and _lines(version.content) == _lines(self.template.content)

    @property
    def registered(self) -> int | None:
        """The version with the file's text. Another target may have registered newer ones."""
        versions = (*self.aliased.values(), self.latest)
        return next(
            (version.number for version in versions if self.holds(version) and version), None
        )

    def key(self, alias: str) -> str:
        return f"{self.template.name}@{alias}"


class Prompts:
    """Keeps a folder of prompt templates registered, with aliases."""

    @dataclass(frozen=True, slots=True)
    class Options:
        #: The folder of templates. Each file's name, without its ending, names a prompt.
        path: str = "prompts"
        #: The catalog.schema that holds the prompts.
        schema: str | None = None
        #: These aliases of each prompt point to the version that has the file's text.
        aliases: tuple[str, ...] = ()
        #: The address of an MLflow server, in place of the workspace.
        registry: str | None = None

    outputs = (Output("versions.<prompt>", "exists", "The version that has the file's text."),)
    requires = ("mlflow",)
    plans_concurrently = True

    def plan(self, ctx: Context[Options]) -> StepPlan:
        changes, outputs, later = [], {}, []
        prompts = _read(ctx, _registry(ctx))
        for prompt in prompts:
            output = f"versions.{prompt.template.name}"
            if prompt.registered is None:
                changes.append(_new_version(prompt))
                later.append(output)
            else:
                outputs[output] = prompt.registered
            changes += (_moved(prompt, a) for a, v in prompt.aliased.items() if not prompt.holds(v))
        before = {p.key(a): _number(v) for p in prompts for a, v in p.aliased.items()}
        return StepPlan(changes, outputs, later, payload=before)

    def apply(self, ctx: Context[Options], plan: StepPlan) -> Outputs:
        registry, outputs = _registry(ctx), dict(plan.outputs)
        planned = {change.key for change in plan.changes}
        for template in _templates(ctx):
            name, output = _full_name(ctx, template), f"versions.{template.name}"
            if template.name in planned:
                outputs[output] = registry.register(name, template.content)
                ctx.log.info(f"{name} is version {outputs[output]}")
            version = outputs[output]
            assert isinstance(version, int)
            for alias in ctx.options.aliases:
                if (key := f"{template.name}@{alias}") in planned:
                    _move(registry, name, alias, plan.payload[key], version)
        return outputs

    def overview(self, ctx: Context[Options]) -> Overview:
        items = []
        for prompt in _read(ctx, _registry(ctx)):
            items.append(_item("prompt", prompt.template.name, prompt.name, prompt.latest))
            for alias, version in prompt.aliased.items():
                items.append(_item("alias", prompt.key(alias), f"{prompt.name}@{alias}", version))
        return Overview(items)

    def plan_destroy(self, ctx: Context[Options]) -> StepPlan:
        changes, notes, before = [], ["the prompts and their versions stay"], {}
        for prompt in _read(ctx, _registry(ctx)):
            for alias, version in prompt.aliased.items():
                name = f"{prompt.name}@{alias}"
                if version and prompt.holds(version):
                    summary = f"{name}: {version.number} → {shown(None)}"
                    changes.append(Change(prompt.key(alias), "delete", summary))
                    before[prompt.key(alias)] = [prompt.name, alias, version.number]
                elif version:
                    notes.append(f"{name} stays: its text is not that of {prompt.template.file}")
        return StepPlan(changes, notes=notes, payload=before)

    def destroy(self, ctx: Context[Options], plan: StepPlan) -> None:
        registry = _registry(ctx)
        for change in plan.changes:
            name, alias, old = plan.payload[change.key]
            _move(registry, name, alias, old, None)


def _registry(ctx: Context[Prompts.Options]) -> PromptRegistry:
    options = ctx.options
    if options.schema is not None:
        names.check(names.schema_problem(options.schema), ())
    elif options.registry is None:
        raise LelyError(NEEDS_SCHEMA)
    address = options.registry
    names.check(None if address is None else address_problem(address), options.aliases)
    return PromptRegistry(ctx, address)


def _templates(ctx: Context[Prompts.Options]) -> tuple[Template, ...]:
    return msgspec.convert(ctx.compiled, Templates).templates


def _full_name(ctx: Context[Prompts.Options], template: Template) -> str:
    return f"{ctx.options.schema}.{template.name}" if ctx.options.schema else template.name


def _read(ctx: Context[Prompts.Options], registry: PromptRegistry) -> list[_Prompt]:
    # Imported here: `check` loads this module, and reads nothing.
    from concurrent.futures import ThreadPoolExecutor

    def read(template: Template) -> _Prompt:
        name = _full_name(ctx, template)
        latest = registry.latest(name)
        aliased = {a: latest and registry.aliased(name, a) for a in ctx.options.aliases}
        return _Prompt(template, name, latest, aliased)

    with ThreadPoolExecutor(_READ_AT_ONCE) as pool:
        return list(pool.map(read, _templates(ctx)))


def _new_version(prompt: _Prompt) -> Change:
    template, latest = prompt.template, prompt.latest
    diff = _diff(latest, template)
    if latest is None:
        return Change(template.name, "create", f"{prompt.name}: a new prompt", detail=diff)
    summary = f"{prompt.name}: a new version after {latest.number}"
    note = f"version {latest.number} has a response format or model config; the new one will not"
    return Change(template.name, "update", summary, detail=diff, notes=[note] * latest.configured)


def _moved(prompt: _Prompt, alias: str) -> Change:
    """It reads the same before and after the version is made, so a failed run can be finished."""
    old, template = prompt.aliased[alias], prompt.template
    shown_above = prompt.registered is None and old == prompt.latest
    return Change(
        prompt.key(alias),
        "update" if old else "create",
        f"{prompt.name}@{alias}: {shown(_number(old))} → the text of {template.file}",
        notes=_diff(old, template) if old and not shown_above else (),
    )


def _move(
    registry: PromptRegistry, name: str, alias: str, old: int | None, new: int | None
) -> None:
    write = partial(registry.point, name, alias, new)
    move(f"{name}@{alias}", old, new, lambda: _number(registry.aliased(name, alias)), write)


def _diff(old: Version | None, template: Template) -> list[str]:
    from difflib import unified_diff

    lines = unified_diff(_lines(old.content) if old else [], _lines(template.content), lineterm="")
    return list(lines)[2:]  # the two file names


def _lines(content: Content) -> list[str]:
    """What is compared and shown. Line ends, and those after the last line, do not count."""
    if isinstance(content, str):
        return content.replace("\r\n", "\n").rstrip("\n").split("\n")
    return [json.dumps(message, ensure_ascii=False, sort_keys=True) for message in content]


def _number(version: Version | None) -> int | None:
    return version.number if version else None


def _item(kind: str, key: str, name: str, version: Version | None) -> Item:
    return Item(kind, key, name, version is not None, str(version.number) if version else None)
