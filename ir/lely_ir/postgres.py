"""What the compiler reads from SQL files for the `lakebase.schema` step."""

from lely_ir.base import Node


class SqlStatement(Node, frozen=True):
    """One statement, without its semicolon. `file` starts at the project's folder."""

    file: str
    line: int
    column: int
    text: str


class SchemaFiles(Node, frozen=True):
    statements: tuple[SqlStatement, ...]
