"""Cells that each have a type of their own, as in a workbook; and JSON, as a document or as one record a line."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

import polars as pl

from leastwise.errors import DataError
from leastwise.io.options import ReadOptions
from leastwise.io.origins import CellBatch, Header, Origin, Projection
from leastwise.io.text import TextFile


def json_blocks(origin: Origin, options: ReadOptions, request: Projection) -> Iterator[CellBatch]:
    text = TextFile(origin, options.encoding, quoted=False)
    content = b"".join(piece for piece, _ in text.pieces())
    try:
        document = json.loads(content.decode())
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise DataError(f"There is bad JSON in line {error.lineno} of {origin.name}: {error.msg}.") from error
        yield from json_lines_blocks(origin, options, request)
        return
    block = _block(_records(document, origin.name), text, lambda row: f"record {row + 1} of {origin.name}")
    if isinstance(document, dict) and isinstance(schema := document.get("schema"), dict):  # pandas' orient="table"
        block.header.index = [name for name in block.header.names if name in schema.get("primaryKey", ())]
    yield block


def json_lines_blocks(origin: Origin, options: ReadOptions, request: Projection) -> Iterator[CellBatch]:
    text = TextFile(origin, options.encoding, quoted=False)

    def line(number: int, index: int) -> str:
        return f"line {text.lines_before(number) + index + 1} of {origin.name}"

    def where(piece: bytes, number: int, row: int) -> str:
        return line(number, [index for index, record in enumerate(piece.split(b"\n")) if record.strip()][row])

    def parse(piece: bytes, number: int) -> CellBatch:
        with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
            cells = pl.read_ndjson(piece, infer_schema_length=None)
            # Polars turns a number among text into text, where a decimal comma beside it would cast doubt on it.
            texts = (column for column in cells if column.dtype == pl.String)
            if not any(d.is_nested() for d in cells.dtypes) and not any(
                t.str.contains(r"^\D?[\d.]+,\d").any() for t in texts
            ):
                return CellBatch(cells, _header(cells.columns, text), partial(where, piece, number))
        records = []
        for index, record in enumerate(piece.decode().split("\n")):
            try:
                records += [{**json.loads(record)}] if record.strip() else []
            except (ValueError, TypeError) as error:
                raise DataError(f"There is no whole JSON record in {line(number, index)}.") from error
        return _block(records, text, partial(where, piece, number))

    for number, (piece, _) in enumerate(text.pieces()):
        yield parse(piece, number)


def _records(document: Any, name: str) -> list[dict[str, Any]]:
    if isinstance(document, list) and all(isinstance(record, dict) for record in document):
        return document
    if isinstance(document, dict):
        if {"columns", "data"} <= document.keys() <= {"columns", "data", "index"}:  # pandas' orient="split"
            return [dict(zip(map(str, document["columns"]), row, strict=True)) for row in document["data"]]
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


def _header(names: list[str], text: TextFile) -> Header:
    return Header(names, notes=text.notes, sparse=True, separator=",")  # its numbers have points, as a CSV's do


def _block(records: list[dict[str, Any]], text: TextFile, where: Callable[[int], str]) -> CellBatch:
    names = list(dict.fromkeys(key for record in records for key in record))
    return stored_block({name: [r.get(name) for r in records] for name in names}, _header(names, text), where)


def stored_block(columns: dict[str, list[Any]], header: Header, where: Callable[[int], str]) -> CellBatch:
    """Numbers and durations stay as they are stored. A mixed column is text, to be judged as in any other file."""
    series, neutral = [], {}
    for name, values in columns.items():
        values = [None if value == "" else value for value in values]
        types = set(map(type, values)) - {type(None)}
        if float in types and types <= {int, float}:
            numbers = pl.Series(name, values, pl.Float64, strict=False)
            whole = numbers.cast(pl.Int64, strict=False)
            series.append(whole if whole.eq_missing(numbers).all() else numbers)
        elif types and types <= {time, timedelta}:
            series.append(pl.Series(name, [_since_midnight(v) if type(v) is time else v for v in values]))
        else:
            series.append(pl.Series(name, list(map(written, values)), pl.String))
            if float in types:
                neutral[name] = pl.Series(name, list(map(_without_point, values)), pl.String)
    return CellBatch(pl.DataFrame(series), header, where, neutral=neutral)


def written(value: object) -> str:
    if isinstance(value, str | date | time | timedelta | None):
        return "" if value is None else str(value).strip()
    return json.dumps(value).removesuffix(".0")


def _without_point(value: object) -> str:
    """6.096 as 6096e-3, which is the same number in every spelling."""
    if not isinstance(value, float) or not math.isfinite(value) or value.is_integer():
        return written(value)
    sign, digits, exponent = Decimal(repr(value)).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"


def _since_midnight(moment: time) -> timedelta:
    return timedelta(hours=moment.hour, minutes=moment.minute, seconds=moment.second, microseconds=moment.microsecond)
