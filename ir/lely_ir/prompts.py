"""What the compiler reads from a folder of templates for the `mlflow.prompts` step."""

from typing import Any, TypeAlias

from lely_ir.base import Node

#: A text, or the messages of a chat.
Content: TypeAlias = str | list[dict[str, Any]]


class Template(Node, frozen=True):
    """`file` starts at the project's folder."""

    name: str
    file: str
    content: Content


class Templates(Node, frozen=True):
    templates: tuple[Template, ...]
