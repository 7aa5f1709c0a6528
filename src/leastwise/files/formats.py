"""Telling the formats apart, and reading the binary ones."""

import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import PurePath
from typing import Any

import polars as pl

from leastwise.errors import DataError, check_choice, import_extra, listed
from leastwise.files.delimited import delimited_blocks
from leastwise.files.layout import Row, find_footer, read_header
from leastwise.files.options import ReadOptions
from leastwise.files.origins import Block, Header, Origin, Request
from leastwise.files.records import json_blocks, json_lines_blocks

Reader = Callable[[Origin, ReadOptions, Request], Iterator[Block]]

_WINDOW_BYTES = 256 << 20
_STATISTICAL = {
    ".sav": "sav",
    ".zsav": "sav",
    ".por": "por",
    ".dta": "dta",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
}


def choose_reader(origin: Origin) -> tuple[Reader, bool]:
    """The reader that the file's first bytes or else its name call for, and whether it streams."""
    with origin.open() as stream:
        start = stream.read(256)
    suffix = PurePath(re.sub(r"\.(gz|bz2|xz)$", "", origin.name.lower())).suffix
    if not start:
        raise DataError(f"{origin.name} is empty.")
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _sheet_blocks, False
    if start.startswith(b"PAR1\x15") or suffix == ".parquet":
        return partial(_columnar_blocks, partial(pl.scan_parquet, glob=False, hive_partitioning=False)), True
    if start.startswith(b"\xff\xff\xff\xff"):
        return partial(_columnar_blocks, lambda source: pl.read_ipc_stream(source).lazy()), False
    if start.startswith(b"ARROW1\0") or suffix in (".arrow", ".feather", ".ipc"):
        return partial(_columnar_blocks, partial(pl.scan_ipc, glob=False, hive_partitioning=False)), True
    if suffix in _STATISTICAL:
        return partial(_statistical_blocks, _STATISTICAL[suffix]), False
    if suffix in (".jsonl", ".ndjson") or re.match(rb'\{ ?"[^\n]*\}\s*\n\{', start):
        return json_lines_blocks, True
    if suffix == ".json" or re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', start):
        return json_blocks, False
    return delimited_blocks, True


def _row(name: str, offset: int, row: int) -> str:
    return f"row {offset + row + 1} of {name}"


def _columnar_blocks(
    scan: Callable[[Any], pl.LazyFrame], origin: Origin, options: ReadOptions, request: Request
) -> Iterator[Block]:
    query = scan(origin.source)
    names = query.collect_schema().names()
    header = Header(names, row_labels="__index_level_0__" if "__index_level_0__" in names else None, typed=True)
    wanted = [j for j, name in enumerate(names) if request.columns is None or name in request.columns] or [0]
    offset = 0
    for cells in in_windows(query.select(pl.nth(wanted)), len(wanted), request.columns is None):
        yield Block(cells, header, partial(_row, origin.name, offset))
        offset += len(cells)


def in_windows(scan: pl.LazyFrame, width: int, peek: bool = False) -> Iterator[pl.DataFrame]:
    """A plain scan's batches. Left to itself, Polars reads several row groups ahead, however large they are.

    With `peek`, the first is small, for a caller that may want no more.
    """
    rows = 1 << (_WINDOW_BYTES // (8 * width)).bit_length() - 1  # row groups are often powers of two
    yield (head := scan.head(end := rows // 128 * peek).collect())
    offset = len(head)
    while offset == end:
        end = (offset // rows + 1) * rows
        for cells in scan.slice(offset, end - offset).collect_batches():
            yield cells
            offset += len(cells)


def rows_within(cells: pl.DataFrame, size: int) -> int:
    """How many such rows fit in this many bytes, as floats or wider."""
    return int(size / max(cells.estimated_size() / max(len(cells), 1), 8 * cells.width, 8)) + 1


def _statistical_blocks(kind: str, origin: Origin, options: ReadOptions, request: Request) -> Iterator[Block]:
    pyreadstat = import_extra("pyreadstat", "stats-files", "Reading SPSS, Stata and SAS files")
    settings = {"encoding": options.encoding} if options.encoding else {}
    source = io.BytesIO(origin.source) if isinstance(origin.source, bytes) else str(origin.source)
    cells, metadata = getattr(pyreadstat, f"read_{kind}")(source, output_format="polars", **settings)
    header = Header(cells.columns, typed=True)
    cells = cells.with_columns(pl.col(pl.String).replace("", None))  # these formats have no missing text
    for name, labels in metadata.variable_value_labels.items():
        codes = cells[name].drop_nulls().unique().sort().to_list()
        if all(code in labels for code in codes):
            levels = pl.Enum(list(dict.fromkeys(str(labels[code]) for code in codes)))
            texts = {code: str(labels[code]) for code in codes}
            cells = cells.with_columns(cells[name].replace_strict(texts, default=None, return_dtype=levels))
        elif labelled := [f"{code} is {labels[code]!r}" for code in codes if code in labels]:
            note = f"Only some values of {name} have labels ({listed(labelled, 3)}), so it keeps its codes."
            header.notes[note] = True
    yield Block(cells, header, partial(_row, origin.name, 0))


def _sheet_blocks(origin: Origin, options: ReadOptions, request: Request) -> Iterator[Block]:
    import fastexcel

    with origin.open() as stream:
        book = fastexcel.read_excel(stream.read())

    def load(sheet: str, **settings: Any) -> pl.DataFrame:
        settings = {"skip_rows": 0, "schema_sample_rows": None, **settings}
        return pl.DataFrame(book.load_sheet(sheet, header_row=None, **settings))

    def rows(cells: pl.DataFrame) -> list[Row]:
        return [[(cell or "").strip() for cell in row] for row in cells.iter_rows()]

    sheets = book.sheet_names
    if options.sheet is None:
        # A cover sheet holds a few lines of text; a table has columns.
        glimpses = ((name, book.load_sheet(name, header_row=None, n_rows=5, dtypes="string")) for name in sheets)
        tables = (name for name, s in glimpses if s.visible == "visible" and s.width > 1 and s.height > 2)
        sheet = next(tables, sheets[0]) if len(sheets) > 1 else sheets[0]
    else:
        sheet = str(options.sheet)
        if sheet not in sheets or isinstance(options.sheet, int):
            sheet = {str(number): name for number, name in enumerate(sheets, 1)}.get(sheet, sheet)
        check_choice("sheet", sheet, sheets)
    place = origin.name if len(sheets) == 1 else f"sheet {sheet!r} of {origin.name}"
    text = load(sheet, dtypes="string")
    head = rows(text.head(100 + (options.header_row or 0)))
    header, start = read_header(head, list(range(1, len(head) + 1)), options.header_row, "row", place)
    if options.sheet is None and len(sheets) > 1:
        others = listed(repr(name) for name in sheets if name != sheet)
        header.notes[f"The sheet {sheet!r} was read. Give sheet= for another: {others}."] = True
    filled = text.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series().arg_true()
    tail = max(start, filled[-1] - 20)
    end = tail + find_footer(rows(text[tail : filled[-1] + 1]), header)
    kept = filled.filter(filled.is_between(start, end - 1))
    if len(kept) and len(kept) <= kept[-1] - kept[0]:
        header.notes["Empty rows were left out."] = False
    columns = list(text[kept])
    if len(kept):
        body = {"skip_rows": start, "n_rows": end - start}
        stored, numbers = load(sheet, **body)[kept - start], load(sheet, dtypes="float", **body)[kept - start]
        columns = list(map(_sheet_column, columns, stored, numbers))
    cells = pl.DataFrame([column.alias(name) for column, name in zip(columns, header.names, strict=True)])
    yield Block(cells, header, lambda row: _row(place, 0, kept[row]))


def _sheet_column(text: pl.Series, stored: pl.Series, numbers: pl.Series) -> pl.Series:
    """The cells as stored if they are all of one type, else as text with every digit of the numbers."""
    rounded = text.cast(pl.Float64, strict=False)
    if stored.dtype.is_float() and rounded.null_count() == stored.null_count() == text.null_count():
        whole = stored.cast(pl.Int64, strict=False)
        return whole if whole.eq_missing(stored).all() else stored
    if stored.dtype == pl.Duration and stored.null_count() == text.null_count():
        return stored
    return numbers.cast(pl.String).zip_with((rounded != numbers).fill_null(False), text)
