"""One table from one file or many: held whole if it is small, else streamed through the same code."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from leastwise.errors import DataError, listed, suggestion
from leastwise.io.columns import ColumnReader, Fault, Readings, without_marks
from leastwise.io.evidence import FilePart, Spelling, SpellingEvidence
from leastwise.io.formats import choose_reader
from leastwise.io.options import ReadOptions
from leastwise.io.origins import CellBatch, Header, Origin, Paths, Projection, find_origins, reading
from leastwise.notes import Kind, Notes
from leastwise.numerics.threads import check_polars_usable

SMALL_BYTES = 32 << 20
_BATCH_ROWS, _BATCH_BYTES = 1 << 16, 64 << 20
_HELD_BYTES = 192 << 20  # a small compressed file can unpack to more than is worth holding


class Revised(Exception):
    """A late row has changed the table's schema or faults, so the batches so far are void. Start again."""


class FileTable:
    """The table in some files. See `open_table`."""

    def __init__(self, origins: list[Origin], options: ReadOptions, known: Spelling, hold: bool = False) -> None:
        if options.missing is None:
            options = replace(options, missing=known["missing"]) if "missing" in known else options
        self._origins, self._options, self._known = origins, options, known
        self.name = origins[0].name if len(origins) == 1 else listed((o.name for o in origins), 2)
        self.paths = tuple(origin.source for origin in origins if isinstance(origin.source, Path))
        self.schema: dict[str, pl.DataType] = {}
        self.faults: dict[str, Fault] = {}
        self.blank: set[str] = set()
        self.index: list[str] = []  # columns of row labels, which are no predictors
        self.row_labels: str | None = None  # the first of them
        self.unordered: set[str] = set()  # Enums whose levels are not a ranking
        self.frame: pl.DataFrame | None = None
        self._header = Header([])
        self._columns: dict[str, ColumnReader] = {}
        self._parts = [FilePart(number) for number in range(len(origins))]
        self._evidence = SpellingEvidence(known)
        self._marks: set[str] = set(known.get("marks", ()))  # what stands for a missing value among the numbers
        self._open: set[str] = set()  # columns that the others may help to read
        self._ambiguous: dict[str, Fault] = {}
        self._revisions = 0  # how often a reading has been changed after its use
        self._reading_notes: dict[str, Notes] = {}
        self.notes: Notes = {}
        with reading(origins[0].name):
            hold = hold or len(self.paths) < len(origins) or not choose_reader(origins[0])[1]
        self._held = hold or sum(origin.size for origin in origins) <= SMALL_BYTES
        if self._held:
            self.frame = self._collect(float("inf") if hold else _HELD_BYTES)
        if self.frame is None:
            self._held = False
            has_rows = any(len(block.cells) for block, _ in self._learn(None))
        else:
            has_rows = len(self.frame) > 0
        if not has_rows:
            raise DataError(f"{self.name} has no rows of data.")

    @property
    def spelling(self) -> dict[str, Any]:
        """How the columns have been read so far, as JSON that `open_table` takes as `known`.

        "columns" gives each its "kind" (text, number or date), any "unit", and its "readings" for each separator.
        "missing" is that option, and "marks" are the missing marks that text took over from the numbers.
        """
        columns: dict[str, dict[str, Any]] = {}
        for name, dtype in self.schema.items():
            unit = self._columns[name].unit
            if name in self.blank or (not self._held and self._columns[name].has_only_marks):
                continue
            if dtype in (pl.String, pl.Categorical, pl.Enum):
                columns[name] = {"kind": "text"}
            elif dtype.is_numeric() or dtype in (pl.Date, pl.Datetime):
                kind = "number" if dtype.is_numeric() else "date"
                readings = self._evidence.describe(self._parts, name, kind, unit)
                columns[name] = _present(kind=kind, unit=unit, readings=readings)
        missing = {} if self._options.missing is None else {"missing": list(self._options.missing)}
        return {"columns": columns, **missing, **_present(marks=sorted(self._marks))}

    def openers(self) -> list[Callable[[], "FileTable"]]:
        """For each file, a function that can be pickled and opens it alone, as a part of this table."""
        known = self.spelling
        return [partial(FileTable, [origin], self._options, known) for origin in self._origins]

    def head(self, columns: Sequence[str], n: int) -> pl.DataFrame:
        """The first rows of these columns."""
        while True:
            frames: list[pl.DataFrame] = []
            try:
                for batch in self.batches(columns):
                    frames.append(batch)
                    if sum(map(len, frames)) >= n:
                        break
            except Revised:
                continue
            return pl.concat(frames).head(n)

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """These columns, in order of rows. Raises `Revised` if a late row changes how they are read."""
        columns = list(dict.fromkeys(columns))
        for name in columns:
            if name not in self.schema:
                raise DataError(f"{self.name} has no column {name!r}. {suggestion(name, self.schema)}")
        if self.frame is not None:
            yield from _split(_frame([self.frame[name] for name in columns], len(self.frame)))
            return
        self.check_unchanged()
        # Columns that are empty so far are watched too: a caller leaves them out only because they are empty.
        watched = frozenset(columns).union(name for name, c in self._columns.items() if c.dtype is None)
        before = self._state(watched)
        for block, values in self._learn(watched if self._open.isdisjoint(columns) else None):
            if self._state(watched) != before:
                raise Revised
            yield from _split(self._deliver(block, values, columns))
        self.check_unchanged()
        if self._state(watched) != before:
            raise Revised

    def locate(self, row: int) -> str:
        """Where a row of the table is, as in 'line 8 of sales.csv'. This reads the files again."""
        rest = row
        try:
            for origin in self._origins:
                origin.check_unchanged()
                for block in self._blocks(origin, Projection(frozenset(list(self._columns)[:1]))):
                    if rest < len(block.cells):
                        return block.where(rest)
                    rest -= len(block.cells)
        except DataError:
            pass  # a held table outlives its files
        return f"row {row} of {self.name}"

    def check_unchanged(self) -> None:
        if self.frame is None:
            for origin in self._origins:
                origin.check_unchanged()

    def _blocks(self, origin: Origin, request: Projection) -> Iterator[CellBatch]:
        with reading(origin.name):
            for block in choose_reader(origin)[0](origin, self._options, request):
                for name, value in origin.partition.items():
                    if name not in block.header.names:
                        block.header = replace(block.header, names=[*block.header.names, name])
                        block.cells = block.cells.hstack([value.new_from_index(0, len(block.cells))])
                yield block

    def _learn(self, wanted: frozenset[str] | None) -> Iterator[tuple[CellBatch, dict[str, Readings]]]:
        """One pass over the files, which brings the schema up to date with each block before giving it.

        Each column comes under None as it stands, and under True as it is to be read.
        """
        rows = 0
        used: list[dict[str, bool | None]] = [{} for _ in self._parts]  # the readings that values have depended on
        for origin, part, relied_on in zip(self._origins, self._parts, used, strict=True):
            for block in self._blocks(origin, Projection(wanted, partial(self._plain, part, relied_on))):
                block.start, rows, part.separator = rows, rows + len(block.cells), block.header.separator
                self._match_columns(block.header, origin.name)
                with reading(origin.name):
                    values = {
                        cells.name: self._columns[cells.name].learn(cells, block, part)
                        for cells in block.cells
                        if wanted is None or cells.name in wanted
                    }
                self._choose_readings(part, values, relied_on)
                self._update_schema()
                yield block, values
        self._review(used)

    def _reading(self, part: FilePart, name: str) -> bool | None:
        column = self._columns[name]
        return self._evidence.choose(part, name, str(column.kind), column.unit)

    def _plain(self, part: FilePart, used: dict[str, bool | None], header: Header) -> dict[str, pl.DataType]:
        """The columns that Polars may parse as numbers itself, which is much quicker."""
        part.separator = header.separator
        numbers = (name for name, c in self._columns.items() if c.kind == "number" and c.plain and c.dtype)
        plain = {name: self.schema[name] for name in numbers if name not in self.faults and self._reading(part, name)}
        used.update(dict.fromkeys(plain, True))
        return plain

    def _choose_readings(self, part: FilePart, values: dict[str, Readings], used: dict[str, bool | None]) -> None:
        clues = {name: found for name, found in part.clues.items() if not self._columns[name].fault}
        for name, found in clues.items():
            if len(found.readings) == 1:
                self._evidence.add(part, name, str(self._columns[name].kind), found.readings[0])
        self._check_readings(part, used)
        for name, found in clues.items():
            if name in values and (found.doubt or len(found.readings) == 1):
                chosen = self._reading(part, name)
                if found.doubt:
                    used[name] = chosen
                if chosen is None:
                    self._open.add(name)
                else:
                    note = self._columns[name].reading_note(chosen, found.doubt)
                    self._reading_notes[name] = self._reading_notes.get(name, {}) | note if part.number else note
                if chosen is False and False in values[name]:
                    values[name][True] = values[name][False]

    def _check_readings(self, part: FilePart, used: dict[str, bool | None]) -> None:
        if any(self._reading(part, name) != chosen for name, chosen in used.items()):
            self._revisions += 1
            used.clear()

    def _review(self, used: list[dict[str, bool | None]]) -> None:
        """With all the evidence in, a reading that is still open is a fault."""
        before = dict(self._ambiguous)
        for name in {name for readings in used for name in readings}:
            self._ambiguous.pop(name, None)
        for part, readings in zip(self._parts, used, strict=True):
            for name in readings:
                doubt = part.clues[name].doubt if name in part.clues else None
                if doubt and name not in self._ambiguous and self._reading(part, name) is None:
                    column = self._columns[name]
                    self._ambiguous[name] = before.get(name) or column.ambiguity(doubt[0], self.locate(doubt[1]))
            self._check_readings(part, readings)
        if self._ambiguous != before:
            self._update_schema()

    def _match_columns(self, header: Header, name: str) -> None:
        known = self._header
        if not self._columns:
            self.index, self.row_labels, known.sparse = header.index, next(iter(header.index), None), header.sparse
        elif not (header.sparse and known.sparse):
            first, own = self._origins[0].name, set(header.names)
            optional = {*known.unnamed, *header.unnamed, *self.index, *header.index}
            for lacking, having, absent in [
                (name, first, [n for n in self._columns if n not in own and n not in optional]),
                (first, name, [n for n in header.names if n not in self._columns and n not in optional]),
            ]:
                if absent:
                    raise DataError(f"{lacking} has no column {listed(absent)}, but {having} has.")
            self.index = list(dict.fromkeys([*self.index, *header.index]))
        for new in (n for n in header.names if n not in self._columns):
            self._columns[new] = ColumnReader(new, self._options, self._known.get("columns", {}).get(new, {}))
        self.unordered |= header.unordered
        known.unnamed |= header.unnamed
        known.unusable |= header.unusable
        known.notes |= header.notes

    def _update_schema(self) -> None:
        header = self._header
        self.schema, self.faults, self.blank = {}, {}, set()
        self._marks.update(*(c.marks for c in self._columns.values() if c.kind == "number" and not c.fault))
        notes = dict(header.notes)
        for name, column in self._columns.items():
            dtype, fault = column.dtype, column.fault or self._ambiguous.get(name)
            # A late decimal is to be no surprise; and 1.000 may be either 1 or 1000.
            if dtype and column.kind == "number" and (not (self._held or column.long) or column.doubted):
                dtype = pl.Float64()
            if dtype is None and name in header.unnamed:
                notes["Empty columns without a name were left out."] = Kind.READING
                continue
            if dtype is None:
                self.blank.add(name)
            self.schema[name] = pl.String() if fault else dtype or column.declared
            if fault:
                self.faults[name] = fault
                continue
            notes |= column.notes | self._reading_notes.get(name, {})
            if dtype == pl.String and column.marks:
                self._open.add(name)
            if marks := self._marks_in(name):
                notes[f"In {name}, {listed(map(repr, marks))} was read as missing, as among the numbers."] = Kind.GUESS
        self.faults |= {name: Fault(message, usable_as_text=False) for name, message in header.unusable.items()}
        self.index = [name for name in self.index if name in self.schema]
        if self.index:
            notes[f"The row labels are in {listed(self.index)}."] = Kind.READING
        self.notes = notes

    def _marks_in(self, name: str) -> list[str]:
        """The marks in a column of text that stand for missing values."""
        column = self._columns[name]
        if not column.marks or column.fault or column.dtype != pl.String:
            return []
        return sorted(column.marks.intersection(self._known.get("marks", ()) if column.known else self._marks))

    def _state(self, names: Iterable[str]) -> object:
        """All that the values delivered so far depend on."""

        def state(name: str) -> object:
            column, dtype = self._columns[name], self.schema.get(name)
            widened_later = self._held and column.kind == "number" and dtype == pl.Int64
            return (
                pl.Float64() if widened_later else dtype,
                column.kind,
                column.unit == "%",
                name in self.blank,
                name in self.faults,
                name in self._open and not self._held,
                self._marks_in(name),
            )

        return len(self._columns), self._revisions, {name: state(name) for name in names}

    def _deliver(self, block: CellBatch, values: dict[str, Readings], names: Iterable[str]) -> pl.DataFrame:
        columns = []
        with reading(self.name):
            for name in names:
                readings, dtype = values.get(name), self.schema[name]
                cells = readings.get(None if dtype == pl.String else True, readings[None]) if readings else None
                if cells is None or cells.null_count() == len(cells):
                    cells = pl.Series(name, dtype=dtype).clear(len(block.cells))
                elif marks := self._marks_in(name):
                    cells = without_marks(cells, marks)
                elif cells.dtype != dtype and isinstance(dtype, pl.Enum):
                    cells = cells.cast(pl.String)
                cells = cells if cells.dtype == dtype else cells.cast(dtype)
                columns.append(cells if cells.name == name else cells.alias(name))
        return _frame(columns, len(block.cells))

    def _collect(self, most_bytes: float) -> pl.DataFrame | None:
        """The whole table, unless it is larger than this. A pass that meets surprises is repeated."""
        while True:
            frames: list[pl.DataFrame] = []
            size, first, steady = 0.0, None, True
            for block, values in self._learn(None):
                if (size := size + block.cells.estimated_size()) > most_bytes:
                    return None
                state = self._state(self._columns)
                first = first or state
                if steady := steady and state == first:
                    frames.append(self._deliver(block, values, self.schema))
            if steady and self._state(self._columns) == first:
                return pl.concat(frames, how="vertical_relaxed") if len(frames) > 1 else frames[0]


def _split(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    row_bytes = max(frame.estimated_size() / max(len(frame), 1), 8 * frame.width, 8)  # as floats, or wider
    return frame.iter_slices(min(_BATCH_ROWS, int(_BATCH_BYTES / row_bytes) + 1))


def _present(**items: Any) -> dict[str, Any]:
    return {key: value for key, value in items.items() if value}


def _frame(columns: list[pl.Series], height: int) -> pl.DataFrame:
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=height)


def open_table(path: Paths, options: ReadOptions = ReadOptions(), known: Spelling | None = None) -> FileTable:  # noqa: B008
    """Open a file, a folder, a list of files, a glob, "-" for standard input, or "example:penguins".

    `known` is another table's `spelling`. It settles what the options and this table's own values leave open.
    """
    check_polars_usable()
    return FileTable(find_origins(path), options, known or {})


def read(
    path: Paths,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    missing: Sequence[str] | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    day_first: bool | None = None,
) -> pl.DataFrame:
    """Read a file, a folder, a list of files or a glob into a Polars frame. What is not given is worked out.

    Args:
        path: Delimited text, a spreadsheet, Parquet, Arrow, JSON, SPSS, Stata or SAS; "-" is standard input.
        separator: The character between cells.
        decimal: The decimal mark, "." or ",".
        thousands: The mark between groups of digits.
        encoding: The text's encoding, such as "cp1252".
        missing: The marks of a missing value, in place of NA, n/a and the like.
        header_row: The line that holds the names, counted from 1; 0 if there is none.
        sheet: A sheet's name, or its number from 1.
        day_first: Whether 01/02/2023 is the first of February.

    Where two readings of a column fit, a `DataError` names the argument that settles it. A column of numbers
    with stray text comes back as text, with a warning.

    >>> lw.read("example:penguins").shape
    (344, 8)
    """
    options = ReadOptions(separator, decimal, thousands, encoding, missing, header_row, sheet, day_first)
    check_polars_usable()
    table = FileTable(find_origins(path), options, {}, hold=True)
    for fault in table.faults.values():
        if fault.ambiguous:
            raise DataError(fault.message)
    notes = [f"{table.name}: {note}" for note, kind in table.notes.items() if kind.is_doubtful]
    for message in dict.fromkeys([*(fault.message for fault in table.faults.values()), *notes]):
        warnings.warn(message, stacklevel=2)
    assert table.frame is not None
    return table.frame


def example(name: str = "penguins") -> pl.DataFrame:
    """A bundled table. "penguins" holds measurements of 344 penguins from Palmer Station, Antarctica.

    >>> lw.example("penguins").columns[:3]
    ['species', 'island', 'bill_length_mm']
    """
    return read(f"example:{name}")
