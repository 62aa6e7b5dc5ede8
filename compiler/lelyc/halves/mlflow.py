"""The MLflow steps offline: their names, and the prompt templates."""

import json
import re
from collections.abc import Callable, Iterable

from lely.steps.mlflow import names
from lely.steps.mlflow.lookup import ONE_WAY
from lely.steps.mlflow.prompt_registry import address_problem
from lely.steps.mlflow.prompts import NEEDS_SCHEMA
from lely.suggest import hint
from lely_grammar.nodes import point
from lely_ir.prompts import Content, Template, Templates
from lelyc.diagnostics import Source
from lelyc.halves import Compiled, StepSource
from lelyc.halves.reading import given, sources

_ENDINGS = (".txt", ".md", ".prompt", ".j2", ".jinja", ".jinja2", ".json")
#: MLflow's own limit.
_LONGEST = 100_000


def compile_lookup(source: StepSource) -> Compiled:
    _check(source, "model", names.model_problem)
    if isinstance(alias := source.constant("alias"), str):
        _check_listed(source, "alias", [alias])
    ways = [way for way in ("alias", "tag", "latest") if given(source, way)]
    if len(ways) != 1:
        source.error(source.at(*ways[1:2], key=True), ONE_WAY)
    if source.constant("wait") and source.step is source.config.steps[0]:
        source.error(source.at("wait"), "there is no step above to wait for")
    return Compiled()


def compile_alias(source: StepSource) -> Compiled:
    _check(source, "model", names.model_problem)
    aliases = source.entries("aliases")
    _check_listed(source, "aliases", aliases)
    for alias, version in aliases.items():
        if isinstance(version, int) and version < 1:
            source.error(source.at("aliases", alias), "versions are counted from 1")
    return Compiled()


def compile_prompts(source: StepSource) -> Compiled:
    _check(source, "schema", names.schema_problem)
    if _check(source, "registry", address_problem):
        source.config.source.hide(source.at("registry"))
    _check_listed(source, "aliases", source.constant("aliases") or ())
    if not (given(source, "schema") or given(source, "registry")):
        source.error(source.at(), NEEDS_SCHEMA)
    found: dict[str, Template] = {}
    for path, file in sources(source, "prompts", _ENDINGS):
        name = path.stem
        if name.upper() == "README":
            continue
        if not re.fullmatch(r"\w{1,255}", name, re.ASCII):
            help = "name the file with letters, digits and _"
            file.error(point(1, 1), f'"{name}" cannot name a prompt', help)
        elif other := found.get(name.lower()):
            file.error(point(1, 1), f'{other.file} is the prompt "{other.name}" too', "rename one")
        else:
            content = _content(file, chat=path.suffix.lower() == ".json")
            found[name.lower()] = Template(name, path.as_posix(), content)
    known = [template.name for template in found.values()]

    def check_output(output: str) -> tuple[str, str | None] | None:
        name = output.removeprefix("versions.")
        if name in known:
            return None
        return f'there is no template "{name}"', hint(name, known, "templates")

    return Compiled(Templates(tuple(found.values())), check_output=check_output)


def _content(file: Source, *, chat: bool) -> Content:
    text = file.text.rstrip("\n")
    if not text.strip():
        file.error(point(1, 1), "the template is empty")
        return text
    content = _messages(file) if chat else text
    # MLflow counts a chat as JSON, with all but ASCII escaped.
    if len(json.dumps(content) if chat else text) > _LONGEST:
        file.error(point(1, 1), f"the template is longer than {_LONGEST:,} characters, the limit")
    return content


def _messages(file: Source) -> Content:
    try:
        messages = json.loads(file.text)
        json.dumps(messages, ensure_ascii=False).encode()  # half of an escaped pair is no text
    except json.JSONDecodeError as error:
        file.error(point(error.lineno, error.colno), f"this is not JSON: {error.msg}")
        return []
    except (RecursionError, ValueError):
        messages = None
    if isinstance(messages, list) and messages and all(map(_is_message, messages)):
        return messages
    help = 'write [{"role": "system", "content": "…"}, …]'
    file.error(point(1, 1), "a .json template is a list of chat messages", help)
    return []


def _is_message(message: object) -> bool:
    return (
        isinstance(message, dict)
        and message.keys() == {"role", "content"}
        and all(isinstance(part, str) for part in message.values())
    )


def _check(source: StepSource, option: str, problem: Callable[[str], str | None]) -> bool:
    """Whether the option has a problem, which is reported."""
    value = source.constant(option)
    if found := isinstance(value, str) and problem(value):
        source.error(source.at(option), found)
    return bool(found)


def _check_listed(source: StepSource, option: str, aliases: Iterable[str]) -> None:
    for alias, problem in names.alias_problems(aliases):
        source.error(source.config.source.within(source.at(option), alias), problem)
