"""Reads a seed, from a CSV file or from the spec."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import msgspec

from lely.steps.tables import datatypes
from lely.suggest import hint
from lely_grammar.datatypes import INTERVALS
from lely_grammar.nodes import Map, Node, Scalar, Span, point
from lely_ir.tables import Field, Seed, Table
from lelyc.config.files import Files
from lelyc.config.model import is_null
from lelyc.diagnostics import Source
from lelyc.tables.cells import misfit
from lelyc.tables.reader import Reader

MAX_ROWS = 1000
_SEPARATORS = ",;\t|"
_UNSEEDABLE = INTERVALS | {"variant", "void"}


class _Cell(msgspec.Struct, frozen=True):
    text: str | None
    span: Span


class _Sheet(msgspec.Struct, frozen=True):
    """`continental`: saved with semicolons, as it is where a dot separates thousands."""

    source: Source
    header: list[_Cell]
    rows: list[list[_Cell]]
    continental: bool = False


def read(node: Node, table: Table, folder: Path, reader: Reader, files: Files) -> Seed | None:
    before = files.report.errors_so_far
    if isinstance(node, Scalar):
        written = reader.text(node, "`seed`")
        if written is not None and not (folder / written).is_file():
            reader.error(node, f'there is no file "{written}"', "the path starts at this spec")
        if written is None or files.report.errors_so_far > before:
            return None
        sheet = _from_csv(files.source(folder / written), table)
    else:
        sheet = _from_spec(node, reader)
    if files.report.errors_so_far > before:
        return None
    if not 0 < len(sheet.rows) <= MAX_ROWS:
        help = "a seed is for small reference data; load anything larger with a job"
        reader.error(node, f"a seed has 1 to {MAX_ROWS} rows, not {len(sheet.rows)}", help)
        return None
    columns = _columns(sheet, table)
    if files.report.errors_so_far > before:
        return None
    seeded = {column.name for column in columns}
    for column in table.columns:
        supplied = column.default or column.identity or column.generated
        if not (column.nullable or supplied or column.name in seeded):
            reader.error(node, f'the seed has no "{column.name}", which is NOT NULL')
    for row in sheet.rows:
        for column, cell in zip(columns, row, strict=True):
            if problem := misfit(cell.text, column, sheet.continental):
                shown = "nothing" if cell.text is None else f'"{cell.text[:60]}"'
                sheet.source.error(cell.span, f'"{column.name}" cannot hold {shown}', problem)
    # The header's own spelling is part of the digest.
    names = (
        cell.text if cell.text and cell.text.lower() == column.name.lower() else column.name
        for cell, column in zip(sheet.header, columns, strict=True)
    )
    return Seed(tuple(names), tuple(tuple(cell.text for cell in row) for row in sheet.rows))


def _from_spec(node: Node, reader: Reader) -> _Sheet:
    header: dict[str, _Cell] = {}
    rows = []
    for item in reader.items(node, "`seed`"):
        row = {}
        for key, value in reader.mapping(item, "a seed's row").items():
            assert isinstance(item, Map)
            header.setdefault(key.lower(), _Cell(key, item.keys[key]))
            if key.lower() in row or not isinstance(value, Scalar):
                reader.error(value, f'a row takes one plain value for "{key}"')
            else:
                row[key.lower()] = _Cell(None if is_null(value) else value.text, value.span)
        rows.append((row, _Cell(None, item.span)))
    cells = [[row.get(key, missing) for key in header] for row, missing in rows]
    return _Sheet(reader.source, list(header.values()), cells)


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().lower()


def _from_csv(source: Source, table: Table) -> _Sheet:
    lines = [line for line in source.text.split("\n", 200)[:200] if line.strip(' "' + _SEPARATORS)]
    announced = re.fullmatch(r'"?sep=(.)"?\s*', lines[0]) if lines else None
    known = {_key(column.name) for column in table.columns}

    def recognised(separator: str) -> int:
        return sum(_key(name.strip('" ')) in known for name in "".join(lines[:1]).split(separator))

    separator = announced[1] if announced else max(_SEPARATORS, key=recognised)
    rows = list(_rows(source, separator))[bool(announced) :]
    if not rows:
        return _Sheet(source, [], [])
    if padded := _padded(source, rows, separator, table):
        help = (
            "remove those spaces; if they are part of the values, quote those, and trim the header"
        )
        source.error(padded.span, f'this file has spaces around its "{separator}"', help)
        return _Sheet(source, [], [])
    if not any(_key(cell.text or "") in known for cell in rows[0]):
        help = hint(rows[0][0].text or "", (column.name for column in table.columns), "columns")
        source.error(rows[0][0].span, "the first row must name the columns, and names none", help)
        return _Sheet(source, [], [])
    header = [_Cell((cell.text or "").strip(), cell.span) for cell in rows.pop(0)]
    for row in rows:
        if len(row) < len(header) and any(cell.text for cell in header[len(row) :]):
            source.error(row[0].span, "this row has fewer cells than the header")
        elif extra := [cell for cell in row[len(header) :] if cell.text]:
            help = f'put a value that holds "{separator}" in double quotes'
            source.error(extra[0].span, "this row has more cells than the header", help)
    # A spreadsheet also saves the empty columns beside the data.
    used = [
        n
        for n, cell in enumerate(header)
        if cell.text or any(row[n].text for row in rows if n < len(row))
    ]
    cells = [[row[n] for n in used if n < len(row)] for row in rows]
    return _Sheet(source, [header[n] for n in used], cells, separator == ";")


def _padded(source: Source, rows: list[list[_Cell]], separator: str, table: Table) -> _Cell | None:
    """A cell that spaces beside a separator would change. A number is the same either way."""
    texts = {_key(c.name) for c in table.columns if "char" in str(c.type) or c.type == "string"}
    for row in rows:
        for name, cell in zip((cell.text or "" for cell in rows[0]), row, strict=False):
            text = cell.text or ""
            if re.match(' +"', text) and separator + text in source.line(cell.span.line):
                return cell
            alike = any(name[end] == text[end] == " " for end in (0, -1) if name.strip() and text)
            if alike and row is not rows[0] and (_key(name) in texts or not text.strip()):
                return cell
    return None


def _rows(source: Source, separator: str) -> Iterator[list[_Cell]]:
    rows = csv.reader(io.StringIO(source.text), delimiter=separator, strict=True)
    line = 1
    try:
        for row in rows:
            if any(text.strip() for text in row):
                written, at, cells = source.line(line), 0, []
                for text in row:
                    at = max(written.find(text, at), at)
                    cells.append(_Cell(text or None, Span(line, at + 1, line, at + 1 + len(text))))
                    at += len(text) + 1
                yield cells
            line = rows.line_num + 1
    except csv.Error as error:
        source.error(point(line, 1), f"this is not valid CSV: {error}", "check this row's quotes")


def _columns(sheet: _Sheet, table: Table) -> list[Field]:
    exact = datatypes.by_name(table.columns)
    alike = {_key(column.name): column for column in table.columns}
    found: dict[str, Field] = {}
    for cell in sheet.header:
        name, help = cell.text or "", None
        column = exact.get(name.lower()) or alike.get(_key(name))
        if column is None:
            problem = f'the table has no column "{name}"' if name else "this column has no name"
            help = hint(name, (c.name for c in table.columns), "columns")
        elif column.name in found:
            problem = f'the seed has "{name}" twice'
        elif not isinstance(column.type, str) or column.type in _UNSEEDABLE:
            problem = f'a seed cannot fill "{name}", which is {datatypes.shown(column.type)}'
        elif column.generated or (column.identity and column.identity.always):
            problem = f'a seed cannot fill "{name}", which the table computes'
        else:
            found[column.name] = column
            continue
        sheet.source.error(cell.span, problem, help)
    return list(found.values())
