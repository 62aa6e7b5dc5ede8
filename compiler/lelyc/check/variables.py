"""The variables of one target."""

from collections.abc import Mapping, Sequence

from lely.errors import Refused
from lely.shapes import NULL_WORDS
from lely.suggest import hint
from lely_grammar.nodes import Map, Node, Scalar, Seq, point
from lelyc.config.model import Config, is_null


class Unknown(Exception):
    """The value is not known to this check. With a message, that is a mistake."""

    def __init__(self, message: str | None = None, help: str | None = None) -> None:
        super().__init__(message)
        self.message, self.help = message, help


def parse_overrides(flags: Sequence[str]) -> dict[str, str]:
    overrides: dict[str, str] = {}
    for flag in flags:
        name, equals, text = flag.partition("=")
        if not equals:
            raise Refused("--var takes name=value")
        if name in overrides:
            raise Refused(f"--var {name} is given twice")
        try:
            flag.encode()
        except UnicodeEncodeError:
            raise Refused("a --var is not valid UTF-8") from None
        overrides[name] = text
    return dict(sorted(overrides.items()))


def check_overrides(config: Config, overrides: Mapping[str, str]) -> None:
    declared = _declared(config)
    for name in overrides:
        if name not in declared:
            raise Refused(f'--var: `vars` has no "{name}"; {hint(name, declared, "variables")}')


class Variables:
    """`--var` beats the target's `vars`, which beat the top-level ones.

    A variable without a value is for `--var` to give. Only a `complete` compile needs it.
    """

    def __init__(
        self, config: Config, target: str | None, overrides: Mapping[str, str], *, complete: bool
    ) -> None:
        self._config, self._target, self._complete = config, target, complete
        own = config.targets[target].vars if target in config.targets else {}
        # What comes from a command line is text: a branch name cannot bring in a reference.
        given = {
            name: Scalar(point(1, 1), text, bare=text not in NULL_WORDS, literal=True)
            for name, text in overrides.items()
        }
        self.values: dict[str, Node] = {**config.vars, **own, **given}

    def get(self, path: Sequence[str]) -> Node:
        name = path[0]
        if name not in self.values:
            declared = _declared(self._config)
            if name in declared:
                raise Unknown(
                    f'the variable "{name}" has no value for target "{self._target}"',
                    "set it under that target, or in the top-level `vars`",
                )
            raise Unknown(f'there is no variable "{name}"', hint(name, declared, "variables"))
        node = self.values[name]
        if is_null(node):
            if self._complete:
                raise Unknown(f'the variable "{name}" has no value', f"pass --var {name}=VALUE")
            raise Unknown
        for depth, part in enumerate(path[1:], 1):
            if isinstance(node, Map) and part in node.entries:
                node = node.entries[part]
            elif isinstance(node, Seq) and part.isdecimal() and int(part[:18]) < len(node.items):
                node = node.items[int(part)]
            else:
                help = hint(part, node.entries, "keys") if isinstance(node, Map) else None
                raise Unknown(f'var.{".".join(path[:depth])} has no "{part}"', help)
        return node


def _declared(config: Config) -> list[str]:
    names = [*config.vars, *(name for target in config.targets.values() for name in target.vars)]
    return list(dict.fromkeys(names))
