"""One table from one file or many: held whole if it is small, else streamed through the same code."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl

from leastwise.errors import DataError, listed, suggestion
from leastwise.files.columns import Column, Fault, Readings
from leastwise.files.formats import choose_reader, rows_within
from leastwise.files.options import ReadOptions
from leastwise.files.origins import Block, Header, Notes, Origin, Paths, Request, find_origins, reading

SMALL_BYTES = 32 << 20
_BATCH_ROWS, _BATCH_BYTES = 1 << 16, 64 << 20
_HELD_BYTES = 192 << 20  # a small compressed file can unpack to more than is worth holding


class Revised(Exception):
    """A late row has changed the table's schema or faults, so the batches so far are void. Start again."""


class FileTable:
    """The table in some files. See `open_table`."""

    def __init__(self, origins: list[Origin], options: ReadOptions, hold: bool = False) -> None:
        self._origins, self._options = origins, options
        self.name = origins[0].name if len(origins) == 1 else listed((o.name for o in origins), 2)
        self.paths = tuple(origin.source for origin in origins if isinstance(origin.source, Path))
        self.schema: dict[str, pl.DataType] = {}
        self.faults: dict[str, Fault] = {}
        self.blank: set[str] = set()
        self.notes: list[str] = []
        self.row_labels: str | None = None
        self.frame: pl.DataFrame | None = None
        self._header = Header([])
        self._columns: dict[str, Column] = {}
        self._chosen: dict[str, bool | None] = {}  # the reading of each column; None leaves it as it is
        self._undecided: set[str] = set()  # columns on which two readings differ
        self._exhausted: set[str] = set()  # columns that have been read to the end
        self._plain: dict[str, pl.DataType] = {}
        self._has_commas = False  # whether some column must have decimal commas
        self._notes: Notes = {}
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
        for block, values in self._learn(watched):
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
                for block in self._blocks(origin, Request(frozenset(list(self._columns)[:1]))):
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

    def _blocks(self, origin: Origin, request: Request) -> Iterator[Block]:
        with reading(origin.name):
            yield from choose_reader(origin)[0](origin, self._options, request)

    def _learn(self, wanted: frozenset[str] | None) -> Iterator[tuple[Block, dict[str, Readings]]]:
        """One pass over the files, which brings the schema up to date with each block before giving it."""
        rows = 0
        for origin in self._origins:
            for block in self._blocks(origin, Request(wanted, self._plain)):
                block.start, rows = rows, rows + len(block.cells)
                self._match_columns(block.header, origin.name)
                with reading(origin.name):
                    values = {
                        cells.name: self._columns[cells.name].learn(cells, block)
                        for cells in block.cells
                        if wanted is None or cells.name in wanted
                    }
                self._decide()
                yield block, values
        self._exhausted.update(self._columns if wanted is None else wanted)
        if self._undecided:
            self._decide()

    def _match_columns(self, header: Header, name: str) -> None:
        known = self._header
        if not self._columns:
            known.row_labels = self.row_labels = header.row_labels
            known.semicolons, known.sparse = header.semicolons, header.sparse
        elif not (header.sparse and known.sparse):
            first, own = self._origins[0].name, set(header.names)
            optional = known.unnamed | header.unnamed | {"__index_level_0__"}
            for lacking, having, absent in [
                (name, first, [n for n in self._columns if n not in own and n not in optional]),
                (first, name, [n for n in header.names if n not in self._columns and n not in optional]),
            ]:
                if absent:
                    raise DataError(f"{lacking} has no column {listed(absent)}, but {having} has.")
        for new in (n for n in header.names if n not in self._columns):
            self._columns[new] = Column(new, self._options)
        known.unnamed |= header.unnamed
        known.repeated |= header.repeated
        known.notes |= header.notes

    def _decide(self) -> None:
        """Choose each column's reading. One that its own values leave open follows the other columns."""
        header, columns = self._header, self._columns
        proven: dict[str | None, set[bool]] = {"number": set(), "date": set()}
        for column in columns.values():
            if column.kind in proven and len(column.readings) == 1 and not column.fault:
                proven[column.kind].update(column.readings)
        self._has_commas = False in proven["number"]
        commas = self._has_commas or (header.semicolons and not proven["number"])
        self.schema, self.faults, self.blank, self._undecided = {}, {}, set(), set()
        self._plain.clear()
        notes = dict(header.notes)
        for name, column in columns.items():
            dtype, fault, chosen = column.dtype, column.fault, column.readings[0]
            if column.doubt and len(column.readings) == 2 and not fault:
                if len(proven[column.kind]) == 1:
                    (chosen,) = proven[column.kind]
                elif column.kind == "date" or commas or not (column.plain or column.unit in ("$", "£")):
                    self._undecided.add(name)
                    fault = column.ambiguity(self.locate) if name in self._exhausted else None
                dtype = pl.Float64() if column.kind == "number" else dtype
            if column.kind == "number" and not self._held and not fault:
                dtype = pl.Float64()  # so that a late decimal is no surprise
            if dtype is None and name in header.unnamed:
                notes["Empty columns without a name were left out."] = False
                continue
            if dtype is None:
                self.blank.add(name)
            self.schema[name] = pl.String() if fault else dtype or column.declared
            self._chosen[name] = None if self.schema[name] == pl.String else chosen
            if fault:
                self.faults[name] = fault
            elif column.kind == "number" and column.plain and chosen and (column.readings == [True] or not commas):
                self._plain[name] = self.schema[name]
            if not fault:
                notes |= column.notes | column.reading_note(chosen)
        self.faults |= {name: Fault(message, usable_as_text=False) for name, message in header.repeated.items()}
        if self.row_labels in self.schema:
            notes[f"The column {self.row_labels} had no name, so it holds row labels."] = False
        self._notes, self.notes = notes, list(notes)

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
                bool(column.doubt) and not self._chosen.get(name),
            )

        return len(self._columns), self._has_commas, {name: state(name) for name in names}

    def _deliver(self, block: Block, values: dict[str, Readings], names: Iterable[str]) -> pl.DataFrame:
        columns = []
        with reading(self.name):
            for name in names:
                readings, dtype = values.get(name), self.schema[name]
                cells = readings.get(self._chosen[name], readings[None]) if readings else None
                if cells is None or cells.null_count() == len(cells):
                    cells = pl.Series(name, dtype=dtype).clear(len(block.cells))
                columns.append((cells if cells.dtype == dtype else cells.cast(dtype)).alias(name))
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
            if steady and (not self._undecided or self._state(self._columns) == first):
                return pl.concat(frames, how="vertical_relaxed") if len(frames) > 1 else frames[0]


def _split(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    return frame.iter_slices(min(_BATCH_ROWS, rows_within(frame, _BATCH_BYTES)))


def _frame(columns: list[pl.Series], height: int) -> pl.DataFrame:
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=height)


def open_table(path: Paths, options: ReadOptions = ReadOptions()) -> FileTable:  # noqa: B008
    """Open a file, a list of files, a glob, "-" for standard input, or "example:penguins"."""
    return FileTable(find_origins(path), options)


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
    """Read a file, a list of files or a glob into a Polars frame. What is not given is worked out.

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
    table = FileTable(find_origins(path), options, hold=True)
    for fault in table.faults.values():
        if fault.ambiguous:
            raise DataError(fault.message)
    notes = [f"{table.name}: {note}" for note, matters in table._notes.items() if matters]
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
