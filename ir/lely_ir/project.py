"""A config compiled for one target: variables are folded in, references stay symbolic."""

import re
from collections.abc import Iterator
from typing import Literal, TypeAlias, assert_never

from lely_ir.base import Json, Node

Known: TypeAlias = Literal["plan", "exists", "run"]
KNOWN_WORDS = {"plan": "at plan", "exists": "once it exists", "run": "after every run"}
#: It also becomes part of file names.
#: The two configs that are found without being named.
YAML_NAME, TOML_NAME = "lely.yml", "pyproject.toml"
TARGET_NAME = re.compile(r"\w[\w.-]*")


class Position(Node, frozen=True):
    """A place in the config file, counted from 1."""

    line: int
    column: int


class Constant(Node, frozen=True, tag="constant"):
    value: Json
    at: Position


class OutputRef(Node, frozen=True, tag="output"):
    """`output` is the name the step gives; `path` walks on into its value."""

    step: str
    output: str
    at: Position
    path: tuple[str, ...] = ()
    known: Known = "plan"

    @property
    def source(self) -> str:
        return ".".join((self.step, self.output, *self.path))


class EnvRef(Node, frozen=True, tag="env"):
    """Held by name only. Its value is read where the step runs, and is a secret."""

    name: str
    at: Position

    @property
    def source(self) -> str:
        return f"env.{self.name}"


class StepRef(Node, frozen=True, tag="step"):
    """A whole step, named by an option of type `Linked`."""

    step: str
    at: Position

    @property
    def source(self) -> str:
        return self.step


class Text(Node, frozen=True, tag="text"):
    parts: tuple[str | OutputRef | EnvRef, ...]
    at: Position


class Items(Node, frozen=True, tag="list"):
    items: "tuple[Expr, ...]"
    at: Position


class Entries(Node, frozen=True, tag="mapping"):
    entries: "dict[str, Expr]"
    at: Position


Ref: TypeAlias = OutputRef | EnvRef | StepRef
Expr: TypeAlias = Constant | OutputRef | EnvRef | StepRef | Text | Items | Entries


class Declared(Node, frozen=True):
    """An output a step gives. A `<part>` in the name stands for any one part."""

    name: str
    known: Known = "plan"


class Uploads(Node, frozen=True):
    """What a step sends from the checkout, as paths from the project's folder.

    `folders` count without the files git ignores. `include` and `exclude` are gitignore
    patterns that start at `base`; what `include` names counts even when ignored.
    """

    base: str
    folders: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


class Step(Node, frozen=True):
    """`compiled` is what the plugin's compile-time half read from the step's own files."""

    name: str
    uses: str
    at: Position
    in_target: bool = True
    options: dict[str, Expr] = {}
    gives: tuple[Declared, ...] = ()
    programs: tuple[tuple[str, ...], ...] = ()
    timeout: float | None = None
    uploads: Uploads | None = None
    compiled: Json = None

    def references(self) -> list[tuple[str, Ref]]:
        """Every reference in the options, with the path of the option that holds it."""
        return [
            (where, leaf)
            for name, expr in self.options.items()
            for where, leaf in leaves(expr, name)
            if not isinstance(leaf, Constant)
        ]

    def needs(self) -> set[str]:
        return {ref.step for _, ref in self.references() if not isinstance(ref, EnvRef)}


class Project(Node, frozen=True):
    """`files` maps each file the compiler read, from the project's folder, to its SHA-256.

    `patterns` are globs that must match no file beyond those. `secrets` are the environment
    variables that any step names, for any target: a step can print them all.
    `overrides` are the `--var` values, kept so that the project can be compiled again.
    """

    config: str
    target: str
    steps: tuple[Step, ...]
    host: str | None = None
    lock: str | None = None
    vars: dict[str, Json] = {}
    overrides: dict[str, str] = {}
    files: dict[str, str] = {}
    patterns: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()

    def taken(self) -> dict[str, set[str]]:
        """Per step, the outputs that another step takes."""
        taken: dict[str, set[str]] = {}
        for step in self.steps:
            for _, ref in step.references():
                if isinstance(ref, OutputRef):
                    taken.setdefault(ref.step, set()).add(ref.output)
        return taken


def leaves(expr: Expr, where: str) -> Iterator[tuple[str, Constant | Ref]]:
    """The constants and references of an expression, each with its option path."""
    match expr:
        case Constant() | OutputRef() | EnvRef() | StepRef():
            yield where, expr
        case Text():
            for part in expr.parts:
                yield where, Constant(part, expr.at) if isinstance(part, str) else part
        case Items():
            for index, item in enumerate(expr.items):
                yield from leaves(item, f"{where}[{index}]")
        case Entries():
            for key, entry in expr.entries.items():
                yield from leaves(entry, f"{where}.{key}")
        case _:
            assert_never(expr)


def written(expr: Expr) -> Json:
    """An option as plain data, with each reference as text. Plugins are given this."""
    match expr:
        case Constant():
            return expr.value
        case OutputRef():
            return f"${{steps.{expr.source}}}"
        case EnvRef():
            return f"${{{expr.source}}}"
        case StepRef():
            return expr.step
        case Text():
            return "".join(part if isinstance(part, str) else written(part) for part in expr.parts)
        case Items():
            return [written(item) for item in expr.items]
        case Entries():
            return {key: written(entry) for key, entry in expr.entries.items()}
        case _:
            assert_never(expr)
