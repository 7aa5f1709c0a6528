"""JSON: a document that holds records or columns, or one record a line."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import polars as pl

from leastwise.errors import DataError
from leastwise.files.options import ReadOptions
from leastwise.files.origins import Block, Header, Origin, Request
from leastwise.files.text import Text


def json_blocks(origin: Origin, options: ReadOptions, request: Request) -> Iterator[Block]:
    text = Text(origin, options.encoding, quoted=False)
    content = b"".join(piece for piece, _ in text.pieces())
    try:
        document = json.loads(content.decode())
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise DataError(f"There is bad JSON in line {error.lineno} of {origin.name}: {error.msg}.") from error
        yield from json_lines_blocks(origin, options, request)
        return
    cells = _frame(_records(document, origin.name))
    header = Header(cells.columns, notes=text.notes, sparse=True)
    yield Block(cells, header, lambda row: f"record {row + 1} of {origin.name}")


def json_lines_blocks(origin: Origin, options: ReadOptions, request: Request) -> Iterator[Block]:
    text = Text(origin, options.encoding, quoted=False)

    def line(number: int, index: int) -> str:
        return f"line {text.lines_before(number) + index + 1} of {origin.name}"

    def where(piece: bytes, number: int, row: int) -> str:
        return line(number, [index for index, record in enumerate(piece.split(b"\n")) if record.strip()][row])

    def parse(piece: bytes, number: int) -> pl.DataFrame:
        with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
            cells = pl.read_ndjson(piece, infer_schema_length=None)
            if not any(dtype.is_nested() for dtype in cells.dtypes):
                return cells
        records = []
        for index, record in enumerate(piece.decode().split("\n")):
            try:
                records += [{**json.loads(record)}] if record.strip() else []
            except (ValueError, TypeError) as error:
                raise DataError(f"There is no whole JSON record in {line(number, index)}.") from error
        return _frame(records)

    for number, (piece, _) in enumerate(text.pieces()):
        cells = parse(piece, number)
        yield Block(cells, Header(cells.columns, notes=text.notes, sparse=True), partial(where, piece, number))


def _records(document: Any, name: str) -> list[dict[str, Any]]:
    if isinstance(document, list) and all(isinstance(record, dict) for record in document):
        return document
    if isinstance(document, dict):
        values = list(document.values())
        tables = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
        if len(tables) == 1:
            return _records(tables[0], name)
        if all(isinstance(value, list) for value in values) and len(set(map(len, values))) == 1:
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
        if values and all(isinstance(value, dict) and all(map(str.isdigit, value)) for value in values):
            rows = dict.fromkeys(row for value in values for row in value)  # as pandas writes by default
            return [{key: column.get(row) for key, column in document.items()} for row in rows]
        if not any(isinstance(value, list | dict) for value in values):
            return [document]
    raise DataError(f'{name} holds no table. It should be a list of records, as in [{{"x": 1}}, {{"x": 2}}].')


def _frame(records: list[dict[str, Any]]) -> pl.DataFrame:
    """Every value as text, so that numbers mixed with words are judged as in any other file."""

    def spelled(value: object) -> str | None:
        return value if value is None or isinstance(value, str) else json.dumps(value)

    columns = []
    for name in dict.fromkeys(key for record in records for key in record):
        values = [record.get(name) for record in records]
        types = set(map(type, values)) - {type(None)}
        if types == {float} or types == {int, float}:
            columns.append(pl.Series(name, values, pl.Float64, strict=False))
        else:
            columns.append(pl.Series(name, list(map(spelled, values)), pl.String))
    return pl.DataFrame(columns)
