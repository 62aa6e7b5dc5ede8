"""The outline of a config: its variables, targets and steps."""

import os
import re
from functools import cached_property
from pathlib import Path

import msgspec

from lely.errors import LelyError
from lely.secrets import vault
from lely.shapes import NULL_WORDS
from lely.suggest import closest, hint
from lely.workspace.signin import normal_host
from lely_grammar.nodes import Map, Node, Scalar, Seq, Span, point
from lely_ir.project import TARGET_NAME
from lelyc.config.files import Files
from lelyc.diagnostics import Source

TOP_KEYS = ("steps", "vars", "targets", "lock")
STEP_KEYS = ("name", "uses", "with", "targets", "timeout")
TARGET_KEYS = ("vars", "host")
NAME = re.compile(r"\w[\w-]*")
_DURATION = re.compile(r"([0-9]{1,6}(?:\.[0-9]{1,6})?) ?([hms]) ?")
_SECONDS = {"h": 3600, "m": 60, "s": 1}


class Target(msgspec.Struct, frozen=True):
    span: Span
    vars: dict[str, Node]
    host: str | None


class StepConfig(msgspec.Struct, frozen=True):
    """`uses` is None where it is missing or malformed; `targets` is None for every target."""

    name: str
    span: Span
    uses: Scalar | None
    options: Map | None
    targets: dict[str, Span] | None
    timeout: float | None


class Config(msgspec.Struct, dict=True):
    path: Path
    source: Source
    vars: dict[str, Node] = {}
    targets: dict[str, Target] = {}
    steps: list[StepConfig] = []
    lock: str | None = None

    @cached_property
    def secrets(self) -> tuple[str, ...]:
        """Found in the text, since a step's file is imported before its options can be read."""
        return tuple(sorted(set(re.findall(r"(?<!\$)\$[<{]env\.([\w-]+)[>}]", self.source.text))))

    def mask_secrets(self, target: str | None) -> None:
        for name in self.secrets:
            text = os.environ.get(name, "")
            if text != target and text not in self.source.text:
                vault.add(text)


def is_null(node: Node | None) -> bool:
    return node is None or (isinstance(node, Scalar) and node.bare and node.text in NULL_WORDS)


def noun(node: Node) -> str:
    if isinstance(node, Scalar):
        return "nothing" if is_null(node) else "text"
    return "a list" if isinstance(node, Seq) else "a mapping"


def read(path: Path, files: Files) -> Config:
    source = files.source(path)
    config, root = Config(path, source), files.parse(source)
    if path.suffix == ".toml":
        for key in ("tool", "lely"):
            root = root.entries.get(key) if isinstance(root, Map) else None
    if root is not None:
        _Reader(config).read(root)
    elif not files.report.errors:
        missing = "there is no [tool.lely] table" if path.suffix == ".toml" else "the file is empty"
        source.error(point(1, 1), missing, "a config is a list of `steps:`")
    return config


class _Reader:
    def __init__(self, config: Config) -> None:
        self._config, self._error = config, config.source.error

    def read(self, root: Node) -> None:
        config = self._config
        if not isinstance(root, Map):
            self._error(
                root.span, f"a config is a mapping, not {noun(root)}", "begin with `steps:`"
            )
            return
        misspelt = self._known_keys(root, TOP_KEYS, "a config", extensions=True)
        config.vars = self._vars(root.entries.get("vars"))
        config.targets = self._targets(root.entries.get("targets"))
        if lock := self._text(root.entries.get("lock"), "`lock`"):
            config.lock = lock.text.rstrip("/")
            if not re.fullmatch(r"/[^$]+", config.lock):
                help = "write a folder in the workspace, such as /Workspace/Shared/lely"
                self._error(lock.span, "`lock` is not a plain, absolute path", help)
        steps = root.entries.get("steps")
        if isinstance(steps, Seq) and steps.items:
            self._steps(steps)
        elif steps and not (is_null(steps) or isinstance(steps, Seq)):
            help = 'begin each step with "- name:"'
            self._error(root.keys["steps"], f"`steps` is a list, not {noun(steps)}", help)
        elif not misspelt:
            at = root.keys.get("steps", point(root.span.line, root.span.column))
            self._error(at, "the config has no steps", "add one, such as `steps: [{uses: bundle}]`")

    def _vars(self, node: Node | None) -> dict[str, Node]:
        found = self._mapping(node, "`vars`")
        for name, at in found.keys.items() if found else ():
            self._check_name(name, at, "a variable")
        return dict(found.entries) if found else {}

    def _targets(self, node: Node | None) -> dict[str, Target]:
        if isinstance(node, Seq):
            return {name: Target(at, {}, None) for name, at in self._target_names(node).items()}
        targets, found = {}, self._mapping(node, "`targets`")
        for name, at in found.keys.items() if found else ():
            assert found
            self._check_name(name, at, "a target", TARGET_NAME)
            body = self._mapping(found.entries[name], f'target "{name}"') or Map(at, {}, {})
            self._known_keys(body, TARGET_KEYS, "a target")
            host = None
            if written := self._text(body.entries.get("host"), "`host`"):
                try:
                    host = normal_host(written.text)
                except LelyError as error:
                    self._error(written.span, str(error))
            targets[name] = Target(at, self._vars(body.entries.get("vars")), host)
        return targets

    def _steps(self, steps: Seq) -> None:
        seen: dict[str, Span] = {}
        for node in steps.items:
            if not isinstance(node, Map):
                help = "write `- name: …` with `uses: …` under it"
                self._error(node.span, f"a step is a mapping, not {noun(node)}", help)
            else:
                step = self._step(node)
                if step.name in seen:
                    help = f"the first is on line {seen[step.name].line}; give each its own `name`"
                    self._error(step.span, f'two steps are named "{step.name}"', help)
                seen.setdefault(step.name, step.span)
                self._config.steps.append(step)

    def _step(self, node: Map) -> StepConfig:
        entries, first = node.entries, next(iter(node.keys.values()), node.span)
        misspelt = self._known_keys(node, STEP_KEYS, "a step")
        uses = self._text(entries.get("uses"), "`uses`")
        if is_null(entries.get("uses")) and "uses" not in misspelt:
            self._error(first, "this step has no `uses`", "name its plugin, such as `uses: bundle`")
        name = self._text(entries.get("name"), "`name`")
        if name:
            self._check_name(name.text, name.span, "a step")
        elif uses and NAME.fullmatch(uses.text):
            name = uses
        elif uses and "name" not in misspelt and is_null(entries.get("name")):
            self._error(first, "this step has no `name`", "only a plain plugin name doubles as one")
        written = entries.get("with")
        options = Map(first, {}, {}) if is_null(written) else self._mapping(written, "`with`")
        return StepConfig(
            name.text if name else f"on line {first.line}",
            name.span if name else first,
            uses,
            None if "with" in misspelt else options,
            self._step_targets(entries.get("targets")),
            self._timeout(entries.get("timeout")),
        )

    def _step_targets(self, node: Node | None) -> dict[str, Span] | None:
        if node is None:
            return None
        if is_null(node) or (isinstance(node, Seq) and not node.items):
            # It could mean every target or none, and one of those reaches production.
            self._error(
                node.span, "`targets` is empty", "list the targets, or leave it out for all"
            )
            return None
        names, declared = self._target_names(node), self._config.targets
        for name, at in names.items():
            if declared and name not in declared:
                self._error(at, f'there is no target "{name}"', hint(name, declared, "targets"))
        return names

    def _target_names(self, node: Node) -> dict[str, Span]:
        names = {}
        for item in node.items if isinstance(node, Seq) else [node]:
            name = self._text(item, "a target's name")
            if name and self._check_name(name.text, name.span, "a target", TARGET_NAME):
                names[name.text] = name.span
        return names

    def _timeout(self, node: Node | None) -> float | None:
        written = self._text(node, "`timeout`")
        if written is None:
            return None
        text = written.text.lower()
        seconds = sum(float(n) * _SECONDS[unit] for n, unit in _DURATION.findall(text))
        if _DURATION.sub("", text) or not 0 < seconds <= 7 * 86400:
            help = "write a time of up to a week with its unit: 90s, 10m or 1h30m"
            self._error(written.span, f'"{written.text}" is not a timeout', help)
            return None
        return seconds

    def _known_keys(
        self, node: Map, keys: tuple[str, ...], what: str, *, extensions: bool = False
    ) -> set[str | None]:
        """The keys that were probably meant, so that their absence is not a second mistake."""
        meant = set()
        for key, at in node.keys.items():
            if key not in keys and not (extensions and key.startswith("x-")):
                meant.add(near := closest(key, keys))
                help = hint(key, keys, "keys")
                if keys is STEP_KEYS and not near:
                    help = f"an option goes under `with:`; {help}"
                self._error(at, f'{what} has no key "{key}"', help)
        return meant

    def _check_name(self, name: str, at: Span, what: str, rule: re.Pattern[str] = NAME) -> bool:
        if not rule.fullmatch(name):
            help = "use letters, digits, _ and -" + ("; write several as [a, b]" * ("," in name))
            self._error(at, f'"{name}" cannot be the name of {what}', help)
        return bool(rule.fullmatch(name))

    def _text(self, node: Node | None, what: str) -> Scalar | None:
        if node is None or is_null(node):
            return None
        if not isinstance(node, Scalar):
            self._error(node.span, f"{what} is text, not {noun(node)}")
            return None
        return node

    def _mapping(self, node: Node | None, what: str) -> Map | None:
        if node is None or is_null(node):
            return None
        if not isinstance(node, Map):
            help = "write `name: value` lines, with a space after each colon"
            self._error(node.span, f"{what} is a mapping, not {noun(node)}", help)
            return None
        return node
