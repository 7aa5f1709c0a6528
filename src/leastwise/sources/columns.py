"""One column of any library as 64-bit floats, or as codes and labels."""

import datetime
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from leastwise.core.arrays import Bools, Floats, Ints
from leastwise.errors import DataError

SECONDS = {"date": 86400.0, "datetime": 1.0, "duration": 1.0}
TRUTH_LABELS = ["FALSE", "TRUE"]
_FEW_TEXTS = 200  # Python codes this many in less time than a library takes to start
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_OBJECT_KINDS = {
    **dict.fromkeys(("floating", "integer", "mixed-integer-float", "decimal", "empty"), "number"),
    "string": "text",
    "boolean": "boolean",
    "date": "date",
    "datetime": "datetime",
    "timedelta": "duration",
    "mixed": "mixed",
    "mixed-integer": "mixed",
}


class Coded(NamedTuple):
    """A factor's values. Code -1 is a gap. Labels are sorted by `ranks`, which agree between chunks."""

    codes: Ints
    labels: list[str]
    ranks: Sequence[Any]

    @property
    def is_truth(self) -> bool:
        return self.labels is TRUTH_LABELS

    def lookup(self, values: Any, gap: Any) -> Any:
        """For each row, the entry of `values` for its label."""
        return np.append(values, gap)[self.codes]


Column = Floats | Coded


def truth(values: Bools, gaps: Bools | None = None) -> Coded:
    codes = values.astype(np.intp)
    return Coded(codes if gaps is None else np.where(gaps, -1, codes), TRUTH_LABELS, (0, 1))


def gaps_in(column: Column) -> Bools:
    return column.codes < 0 if isinstance(column, Coded) else np.isnan(column)


def take(column: Column, rows: Ints | slice) -> Column:
    return column._replace(codes=_at(column.codes, rows)) if isinstance(column, Coded) else _at(column, rows)


def _at(values: Any, rows: Ints | slice) -> Any:
    return values[rows] if isinstance(rows, slice) else values.take(rows, mode="clip")  # clip skips a bounds check


def label_of(value: object, kind: str = "number") -> str:
    """A value as a level's name."""
    if isinstance(value, bool | np.bool_):
        return TRUTH_LABELS[int(value)]
    if not isinstance(value, float | np.floating):
        return str(value)
    number = float(value)
    if kind in ("date", "datetime") and math.isfinite(number):
        moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=number * SECONDS[kind])
        return str(moment.date() if kind == "date" else moment)
    return str(int(number)) if number.is_integer() and abs(number) < 1e17 else f"{number:.15g}"


def as_factor(column: Column, kind: str = "number") -> Coded:
    if isinstance(column, Coded):
        return column
    codes, values = distinct(column)
    return relabelled(codes, [label_of(value, kind) for value in values.tolist()], values.tolist())


def distinct(column: Floats) -> tuple[Ints, Floats]:
    """Each row's place among the sorted values that are present, or -1."""
    low, high = (float(column.min()), float(column.max())) if len(column) else (np.nan, np.nan)
    if high - low < len(column) and -1e15 < low < 1e15:
        steps = (column - low).astype(np.intp)
        if (steps + low == column).all():  # whole steps apart, as years and codes are: count, do not sort
            present = np.bincount(steps) > 0
            return (present.cumsum() - 1)[steps], present.nonzero()[0] + low
    values, codes = np.unique(column, return_inverse=True)
    return np.where(np.isnan(column), -1, codes), values[~np.isnan(values)]


def relabelled(codes: Ints, labels: list[str], ranks: Sequence[Any]) -> Coded:
    """A factor in which values with the same label are one level."""
    rank_of = dict(zip(labels, ranks, strict=True))
    if len(rank_of) < len(labels):
        place = {label: code for code, label in enumerate(rank_of)}
        codes = np.array([*(place[label] for label in labels), -1])[codes]
    return Coded(codes, list(rank_of), list(rank_of.values()))


def zone_name(zone: datetime.tzinfo) -> str:
    """A zone as Polars and zoneinfo name it."""
    return str(getattr(zone, "key", None) or getattr(zone, "zone", None) or "UTC")


def kind_of(array: Any) -> str:
    """One of number, text, boolean, date, datetime and duration; else a word for the unusable type."""
    dtype = array.dtype
    if isinstance(array, pl.Series):
        if dtype.is_numeric() or dtype == pl.Null:
            return "number"
        name = dtype.base_type().__name__.lower()
        return "text" if name in ("string", "categorical", "enum") else name
    if dtype.kind in "fiubMm":
        is_date = dtype.kind == "M" and str(dtype).startswith("date32")
        return "date" if is_date else {"b": "boolean", "M": "datetime", "m": "duration"}.get(dtype.kind, "number")
    if dtype.name in ("category", "str", "string"):
        return "text"
    if hasattr(dtype, "pyarrow_dtype"):
        return kind_of(pl.Series(array[:0].__arrow_array__()))
    from pandas.api.types import infer_dtype

    values = np.asarray(array, dtype=object)
    inferred = infer_dtype(values[~_pandas_gaps(values)], skipna=False)
    return _OBJECT_KINDS.get(inferred, inferred)


def to_column(array: Any, name: str, kind: str = "") -> Column:
    """Convert a Polars series, a NumPy array or a pandas array."""
    if type(array) is np.ndarray and array.dtype.kind in "fiu":
        return np.ascontiguousarray(array, dtype=float)
    kind = kind or kind_of(array)
    if kind not in ("number", "text", "boolean", *SECONDS):
        what = "a mix of types, such as numbers and text" if kind == "mixed" else f"values of type {kind}"
        raise DataError(f"Column {name!r} holds {what}. Convert it to numbers or text, or leave it out.")
    return _from_polars(array, kind) if isinstance(array, pl.Series) else _from_pandas(array, kind)


def _from_polars(series: pl.Series, kind: str) -> Column:
    dtype = series.dtype
    if kind == "number":
        native = dtype.is_float() or dtype in (pl.Int64, pl.Int32)
        return (series if native else series.cast(pl.Float64)).to_numpy().astype(float, copy=False)
    if kind == "boolean":
        return Coded(_codes(series), TRUTH_LABELS, (0, 1))
    if kind != "text":
        ticks = _TICKS[getattr(dtype, "time_unit", "s")]
        return np.asarray(series.to_physical().to_numpy() / ticks, dtype=float)
    if isinstance(dtype, pl.Enum):
        labels = dtype.categories.to_list()
        return Coded(_codes(series), labels, range(len(labels)))
    if len(series) <= _FEW_TEXTS:
        return _from_texts(series.to_list())
    categories = pl.Categories.random()
    coded = series.cast(pl.String).cast(pl.Categorical(categories))
    codes = _codes(coded)
    labels = categories.to_series().to_list()
    return Coded(codes, labels, labels)


def _from_texts(cells: list[Any]) -> Coded:
    labels = [cell for cell in dict.fromkeys(cells) if isinstance(cell, str)]
    codes = {label: code for code, label in enumerate(labels)}
    return Coded(np.array([codes.get(cell, -1) for cell in cells], dtype=np.intp), labels, labels)


def _codes(series: pl.Series) -> Ints:
    physical = series.to_physical()
    if physical.has_nulls():
        physical = physical.cast(pl.Int64).fill_null(-1)
    return physical.to_numpy().astype(np.intp, copy=False)


def _pandas_gaps(array: Any) -> Bools:
    import pandas as pd

    return np.asarray(pd.isna(array))


def _from_pandas(array: Any, kind: str) -> Column:
    import pandas as pd

    if isinstance(array, pd.Categorical):
        labels = [label_of(value) for value in array.categories.tolist()]
        return relabelled(array.codes.astype(np.intp), labels, range(len(labels)))
    if kind == "text":
        if len(array) <= _FEW_TEXTS:
            return _from_texts(array.tolist())
        codes, values = pd.factorize(array)
        labels = values.tolist()
        return Coded(codes, labels, labels)
    if kind in SECONDS:
        if kind == "duration":
            elapsed = pd.to_timedelta(array)
        else:
            elapsed = pd.to_datetime(array, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
        return np.asarray(elapsed / pd.Timedelta(seconds=SECONDS[kind]), dtype=float)
    gaps = _pandas_gaps(array)
    numbers = np.full(len(array), np.nan)
    numbers[~gaps] = np.asarray(array[~gaps], dtype=float)
    return truth(numbers == 1, gaps) if kind == "boolean" else numbers
