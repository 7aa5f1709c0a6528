"""What a column holds, learnt block by block.

Evidence only accumulates: a type widens, a reading is ruled out, a stray value is found. So reading the
blocks again always ends at one answer, and it is the same however the rows were divided.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from leastwise.errors import listed
from leastwise.files.options import MISSING_AMONG_NUMBERS, ReadOptions
from leastwise.files.origins import Block, Notes
from leastwise.files.spellings import (
    UNIT,
    is_date,
    is_number,
    parse_dates,
    parse_numbers,
    plain_dates,
    plain_numbers,
    trimmed,
)

Readings = dict[bool | None, pl.Series]  # the values under each reading; under None, the cells as they are

_PROBE = 60  # values that decide what a column mostly holds
_KINDS: dict[str, Callable[[str], object]] = {
    "number": is_number,
    "date": is_date,
    "truth": lambda value: value.lower() in ("true", "false"),
}
_could_be_grouped = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}\.\d{3})$").match


@dataclass(frozen=True)
class Fault:
    """A problem that matters only if its column is used."""

    message: str
    usable_as_text: bool
    ambiguous: bool = False


class Column:
    def __init__(self, name: str, options: ReadOptions) -> None:
        self.name, self.options = name, options
        self.dtype: pl.DataType | None = None  # until there is a value
        self.kind: str | None = None  # what its text spells, if not words
        self.readings = [True, False]  # those that fit every value so far
        self.doubt: tuple[str, int] | None = None  # the first value on which they differ, and its row
        self.fault: Fault | None = None
        self.plain = True  # whether its numbers have no signs or marks to remove
        self.unit: str | None = None
        self.declared: pl.DataType = pl.Float64()  # its type if it stays empty
        self.notes: Notes = {}
        self._probe: list[str] = []
        self._ambiguity: Fault | None = None

    def learn(self, cells: pl.Series, block: Block) -> Readings:
        if cells.dtype != pl.String or block.header.typed:
            cells = self._without_marks(cells, block.header.typed)
            self._widen(cells, block)
            if block.header.typed and cells.dtype != pl.Null:
                self.declared = cells.dtype
            return {None: cells}
        if self.kind in (None, "number") and not self._probe and (found := self._learn_plain(cells, block)):
            return found
        text = _without(trimmed(cells), self.options.marks)
        if text.null_count() == len(text):
            return {None: text}
        if self.kind is None and len(self._probe) < _PROBE:
            self._choose_kind(text, cells)
        if self.kind in ("number", "date") and not self.fault:
            return {**self._learn_spelled(text, block), None: text}
        if self.kind == "truth":
            lower = text.str.to_lowercase()
            if lower.is_in(["true", "false"]).all():
                self._widen(lower == "true", block)
                return {None: text, True: lower == "true"}
            self.kind = "text"
        self._widen(text, block)
        return {None: text}

    def _choose_kind(self, text: pl.Series, cells: pl.Series) -> None:
        present = text.drop_nulls()
        self._probe += [v for v in _spread(present) if v not in MISSING_AMONG_NUMBERS]
        distinct = set(self._probe)
        for kind, fits in _KINDS.items():
            fitting = set(filter(fits, distinct))
            if 2 * sum(value in fitting for value in self._probe) > len(self._probe):
                self.dtype = None if self.dtype == pl.String and not self.fault else self.dtype
                self._set_kind(kind)
                return
        is_code = distinct and all(len(value) == 2 and value.isupper() for value in distinct)
        if is_code and "NA" in self.options.marks and (cells == "NA").any():
            self.notes[f"NA in {self.name} was read as missing. If it is a code, give missing=['']."] = True

    def _set_kind(self, kind: str) -> None:
        self.kind, self._probe = kind, []
        given = {"number": self.options.decimal_point, "date": self.options.day_first}.get(kind)
        self.readings = [True, False] if given is None else [given]

    def _learn_plain(self, text: pl.Series, block: Block) -> Readings | None:
        """The quick way, for plain numbers that need no second reading."""
        if self.fault or self.unit == "%" or text.null_count() == len(text):
            return None
        if (numbers := plain_numbers(text)) is None:
            return None
        numbers = self._without_marks(numbers)
        if numbers.null_count() == len(numbers):
            return None
        if self.kind is None:
            self._set_kind("number")
        if numbers.dtype.is_float() and False in self.readings:
            if True not in self.readings or all(map(_could_be_grouped, _spread(text.drop_nulls()))):
                return None
            self.readings = [True]
        self._widen(numbers, block)
        return {None: text, True: numbers, False: numbers}

    def _learn_spelled(self, text: pl.Series, block: Block) -> Readings:
        if self.kind == "number" and (quick := self._learn_plain(text, block)):
            return quick
        if self.kind == "date" and (dates := plain_dates(text)) is not None:
            self._widen(dates := self._without_marks(dates), block)
            return {True: dates, False: dates}
        if self.kind == "date" and text.head(_PROBE).str.contains(r"^\d\d-\d\d-\d\d\b").any():
            self.notes[f"In {self.name}, the year was taken to be the last two digits of each date."] = True
        if self.options.missing is None and len(marks := text.filter(text.is_in(MISSING_AMONG_NUMBERS))):
            found = listed(map(repr, marks.unique(maintain_order=True)))
            self.notes[f"In {self.name}, {found} was read as missing."] = True
            text = _without(text, list(MISSING_AMONG_NUMBERS))
        parse = parse_numbers if self.kind == "number" else parse_dates
        parsed = {reading: parse(text, reading) for reading in self.readings}
        best = min(parsed.values(), key=pl.Series.null_count)
        stray = text.is_not_null() & best.is_null()
        if self.kind == "number" and not stray.any() and (self.unit or plain_numbers(text) is None):
            self.plain = False
            stray = self._other_unit(text, best)
        if stray.any():
            advice = {"number": "decimal", "date": "day_first"}[str(self.kind)]
            self._refuse(
                f"The column {self.name} holds {self.kind}s, but has {_first(stray, text, block)}. "
                f"Correct it, or list it in missing=. If it is another spelling, give {advice}=; "
                "if the column holds categories, use factor()."
            )
            return {}
        self.readings = [reading for reading in parsed if parsed[reading].null_count() == text.null_count()]
        if len(self.readings) == 2 and not self.doubt and (differ := parsed[True] != parsed[False]).any():
            row = differ.arg_true()[0]
            self.doubt = text[row], block.start + row
        for reading in self.readings:
            parsed[reading] = self._without_marks(parsed[reading])
        self._widen(parsed[self.readings[0]], block)
        return {reading: parsed[reading] for reading in self.readings}

    def _other_unit(self, text: pl.Series, numbers: pl.Series) -> pl.Series:
        """Which values are in another unit than the rest: dollars among euros, or 0.12 beside 12%."""
        units = text.str.extract(UNIT, 0)
        self.unit = self.unit or next(iter(units.drop_nulls()), None)
        if self.unit:
            self.notes[f"The {self.unit} signs in {self.name} were dropped."] = False
        other = units.ne_missing("%") & (numbers != 0) if self.unit == "%" else units != (self.unit or "")
        return other.fill_null(False)

    def _without_marks(self, values: pl.Series, typed: bool = False) -> pl.Series:
        """Null for the missing marks of a column that is already parsed; dates for mere midnights."""
        if self.options.missing and values.dtype == pl.String:
            return _without(values, list(self.options.missing))
        if self.options.missing and values.dtype.is_numeric():
            codes = pl.Series(self.options.missing).cast(pl.Float64, strict=False).drop_nulls()
            values = values.set(values.cast(pl.Float64).is_in(codes.to_list()), None)
        if typed:
            return values
        if values.dtype.is_float() and values.is_nan().any():
            return values.fill_nan(None)
        if isinstance(values.dtype, pl.Datetime) and not values.dtype.time_zone:
            return values.dt.date() if (values == values.dt.truncate("1d")).all() else values
        return values

    def _widen(self, values: pl.Series, block: Block) -> None:
        old, new = self.dtype, values.dtype
        if old == new or values.null_count() == len(values):
            return
        if old is None:
            self.dtype = new
        elif old.is_numeric() and new.is_numeric():
            self.dtype = pl.Int64() if old.is_signed_integer() and new.is_signed_integer() else pl.Float64()
        elif {old.base_type(), new.base_type()} <= {pl.Date, pl.Datetime}:
            zoned = any(getattr(dtype, "time_zone", None) for dtype in (old, new))
            self.dtype = pl.Datetime("us", "UTC" if zoned else None)
        elif {old.base_type(), new.base_type()} <= {pl.String, pl.Categorical, pl.Enum, pl.Boolean}:
            self.dtype = pl.String()
        elif old.base_type() == new.base_type() == pl.Duration:
            self.dtype = pl.Duration("us")
        elif not self.fault:
            place = _first(values.is_not_null(), values, block)
            self._refuse(f"The column {self.name} holds {old} values, but has {place}. Give it one type.")

    def _refuse(self, message: str) -> None:
        self.fault, self.dtype, self.notes = Fault(message, usable_as_text=True), pl.String(), {}

    def reading_note(self, reading: bool) -> Notes:
        if self.kind == "date" and (self.doubt or len(self.readings) == 1) and self.options.day_first is None:
            return {f"The dates in {self.name} have the {'day' if reading else 'month'} first.": False}
        if self.kind == "number" and not reading and self.options.decimal_point is None:
            return {"Numbers have decimal commas.": False}
        if self.kind == "number" and self.doubt and not self.plain:
            return {f"The commas in {self.name} were read as thousands marks.": False} if reading else {}
        return {}

    def ambiguity(self, locate: Callable[[int], str]) -> Fault | None:
        if self.doubt and not self._ambiguity:
            advice = "the mark could set off decimals or thousands. Give decimal=',' or decimal='.'"
            if self.kind == "date":
                advice = "the day or the month could come first. Give day_first=True or day_first=False"
            message = f"The column {self.name} has {self.doubt[0]!r} in {locate(self.doubt[1])}, where {advice}."
            self._ambiguity = Fault(message, usable_as_text=True, ambiguous=True)
        return self._ambiguity


def _without(text: pl.Series, marks: list[str]) -> pl.Series:
    marked = text.is_in(marks)
    return text.set(marked.fill_null(False), None) if marked.any() else text


def _spread(values: pl.Series) -> list[str]:
    """Values from all along a column."""
    return (values.gather_every(len(values) // _PROBE | 1) if len(values) > 2 * _PROBE else values).to_list()


def _first(mask: pl.Series, values: pl.Series, block: Block) -> str:
    row = mask.arg_true()[0]
    return f"{str(values[row])[:60]!r} in {block.where(row)}"
