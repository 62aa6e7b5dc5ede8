"""Checks a config for its targets, and compiles it for one."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from lely import declarations, registry
from lely.cli.flags import check_target_name
from lely.errors import LelyError, Refused
from lely.faults import guarded
from lely.shapes import options_of
from lely.suggest import hint
from lely_grammar.nodes import ParseError
from lely_ir.project import Constant, Expr, Project, Step, written
from lelyc import halves
from lelyc.check.binding import Binder, position
from lelyc.check.programs import Programs
from lelyc.check.variables import Variables, check_overrides
from lelyc.check.wiring import Checked, Wiring
from lelyc.config import model
from lelyc.config.files import Files
from lelyc.config.model import StepConfig, is_null
from lelyc.diagnostics import Report


class _Plugin(msgspec.Struct, frozen=True):
    cls: type[Any]
    half: halves.Half | None


class Compiler:
    """Reads the config once. Mistakes collect in `report`; nothing here stops at the first."""

    def __init__(self, path: Path, overrides: Mapping[str, str] | None = None) -> None:
        self.root, self.report = path.parent, Report()
        self._files = Files(self.root, self.report)
        self.config = model.read(path, self._files)
        self._overrides = dict(overrides or {})
        self._plugins: dict[str, _Plugin | LelyError] = {}
        self._shared: dict[object, Any] = {}
        if not self.report.errors:
            check_overrides(self.config, self._overrides)

    def check(self, target: str | None = None) -> list[Step]:
        """Each step as the first of its targets has it."""
        if target is not None:
            return [s for s in self._compile(target, complete=False).steps if s.in_target]
        config = self.config
        named = dict.fromkeys(name for step in config.steps for name in step.targets or ())
        # None stands for any target that the config does not name.
        targets: list[str | None] = [*config.targets] or [None, *named]
        found: dict[str, Step] = {}
        for name in targets:
            for step in self._compile(name, complete=False).steps:
                if step.in_target:
                    found.setdefault(step.name, step)
        return [found[step.name] for step in config.steps if step.name in found]

    def compile(self, target: str) -> Project:
        """The result means nothing if `report` has errors."""
        return self._compile(target, complete=True)

    def _compile(self, target: str | None, *, complete: bool) -> Project:
        config = self.config
        check_target_name(target)
        if target and config.targets and target not in config.targets and not self.report.errors:
            raise Refused(
                f'there is no target "{target}"; {hint(target, config.targets, "targets")}'
            )
        config.mask_secrets(target)
        variables = Variables(config, target, self._overrides, complete=complete)
        wiring = Wiring(config)
        binder = Binder(config.source, target, variables, wiring)
        programs = Programs(config.source, self._files, elsewhere=complete)
        steps, recorded = [], {}
        try:
            recorded = {
                n: binder.variable(n, v) for n, v in variables.values.items() if not is_null(v)
            }
            for step in config.steps:
                uses = step.uses.text if step.uses else ""
                bare = Step(step.name, uses, position(step.span), False)
                in_target = step.targets is None or target in step.targets
                plugin = self._plugin(step, programs) if in_target else None
                checked = plugin and self._step(step, plugin, target, binder, wiring, programs)
                if isinstance(checked, Checked):
                    wiring.above.setdefault(step.name, checked)
                    bare = checked.step
                steps.append(bare)
        except ParseError as error:
            config.source.error(error.span, str(error))
        return Project(
            config=config.path.name,
            target=target or "",
            steps=tuple(steps),
            host=config.targets[target].host if target in config.targets else None,
            lock=config.lock,
            vars=dict(sorted(recorded.items())),
            overrides=self._overrides,
            files=dict(sorted(self._files.digests.items())),
            patterns=tuple(sorted(self._files.patterns)),
            secrets=config.secrets,
        )

    def _plugin(self, step: StepConfig, programs: Programs) -> _Plugin | None:
        if step.uses is None:
            return None
        uses = step.uses.text
        if uses not in self._plugins:
            try:
                before = set(sys.modules)
                cls = registry.load(uses, self.root)
                imported = (sys.modules.keys() - before) | {cls.__module__}
                self._plugins[uses] = _Plugin(cls, halves.find(uses, self.root))
                programs.hold_plugin(uses, [sys.modules[n] for n in imported if n in sys.modules])
            except LelyError as error:
                self._plugins[uses] = error
        plugin = self._plugins[uses]
        if isinstance(plugin, _Plugin):
            return plugin
        if isinstance(plugin, registry.UnknownPlugin):
            self.config.source.error(step.uses.span, plugin.message, plugin.help)
        else:
            self.config.source.error(step.uses.span, str(plugin))
        return None

    def _step(
        self,
        step: StepConfig,
        plugin: _Plugin,
        target: str | None,
        binder: Binder,
        wiring: Wiring,
        programs: Programs,
    ) -> Checked | None:
        if step.options is None or step.uses is None:
            return None
        before = self.report.errors_so_far
        options = binder.options(step, options_of(plugin.cls))
        as_written = {name: written(expr) for name, expr in options.items()}
        source = halves.StepSource(
            step, target, options, self.config, self._files, self._shared, wiring.compiled
        )
        try:
            with guarded(self.root):
                compiled = plugin.half(source) if plugin.half else halves.Compiled()
                gives = declarations.gives(plugin.cls, as_written)
                argvs = declarations.programs(plugin.cls, as_written)
                for argv in argvs:
                    programs.check(step, argv)
                if self.report.errors_so_far == before:
                    _try_options(plugin.cls, options)
        except LelyError as error:
            # With a mistake in its options, a plugin may well fail on them too.
            if self.report.errors_so_far == before:
                self.config.source.error(step.uses.span, str(error))
            return None
        return Checked(
            Step(
                name=step.name,
                uses=step.uses.text,
                at=position(step.span),
                options=options,
                gives=gives,
                programs=argvs,
                timeout=step.timeout,
                uploads=compiled.uploads,
                compiled=compiled.data(),
            ),
            compiled,
        )


def _try_options(plugin: type[Any], options: dict[str, Expr]) -> None:
    """Lets a plugin's own checks on its options speak offline, where all are known."""
    values = {name: expr.value for name, expr in options.items() if isinstance(expr, Constant)}
    if len(values) == len(options) and hasattr(plugin.Options, "__post_init__"):
        declared = options_of(plugin)
        plugin.Options(**{name: declared[name].shape.fit(value) for name, value in values.items()})
