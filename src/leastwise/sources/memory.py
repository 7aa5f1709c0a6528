"""Data that is already in memory: Polars and pandas frames, and dicts."""

import datetime
import decimal
import numbers
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import DataError
from leastwise.files import Fault
from leastwise.sources.columns import as_factor, kind_of, to_column, zone_name
from leastwise.sources.source import RowTask, Source
from leastwise.sources.tables import Table, make_table

_SMALL_CELLS = 20_000
_PLAIN_TYPES = {np.dtype(float), np.dtype(np.int64)}
TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)


class PolarsSource(Source):
    streamed = False

    def __init__(self, frame: pl.DataFrame, names: Sequence[str] = ()) -> None:
        """`names` are those of the original table, if it may repeat one, which Polars cannot."""
        self._series = {series.name: series for series in frame.get_columns()}
        super().__init__(names or self._series)
        self.size = self._height = frame.height

    def batches(self, columns: Sequence[str]) -> Iterator[tuple[int, Mapping[str, Any]]]:
        yield self._height, {name: self._series[name] for name in columns}

    def head(self, columns: Sequence[str], rows: int) -> Mapping[str, Any]:
        return {name: self._series[name].head(rows) for name in columns}

    def text_columns(self) -> list[str]:
        return [name for name, series in self._series.items() if isinstance(series.dtype, TEXT_TYPES)]


class PandasSource(Source):
    streamed = False

    def __init__(self, frame: Any, pandas: bool = True) -> None:
        self.pandas = pandas
        self._frame = frame.copy(deep=False)
        keys = frame.columns.tolist()
        self._keys = {str(key): key for key in keys}
        super().__init__(map(str, keys))
        self.size = len(frame)
        self._arrays: dict[str, Any] = {}
        # pandas takes longer to hand over a few columns one by one than a small fit takes.
        if self.size * len(keys) < _SMALL_CELLS and _PLAIN_TYPES.issuperset(frame.dtypes.values):
            self._arrays = dict(zip(map(str, keys), frame.to_numpy(float, copy=True).T, strict=True))

    def _pandas_series(self, name: str) -> Any:
        series = self._frame[self._keys[name]]
        return series.iloc[:, 0] if series.ndim > 1 else series

    def _array(self, name: str) -> Any:
        if name not in self._arrays:
            self._arrays[name] = pandas_array(self._pandas_series(name))
        return self._arrays[name]

    def batches(self, columns: Sequence[str]) -> Iterator[tuple[int, Mapping[str, Any]]]:
        yield len(self._frame), {name: self._array(name) for name in columns}

    def head(self, columns: Sequence[str], rows: int) -> Mapping[str, Any]:
        return {name: self._array(name)[:rows] for name in columns}

    def text_columns(self) -> list[str]:
        arrays = {name: self._array(name) for name in self.names}
        return [name for name, array in arrays.items() if array.dtype.kind in "OU" and kind_of(array) == "text"]

    def aligned(self, values: Any, role: str) -> Any:
        import pandas as pd

        index = self._frame.index
        if not isinstance(values, pd.Series) or values.index.equals(index):
            return values
        if values.index.is_unique and index.isin(values.index).all():
            return values.loc[index]
        if values.index.equals(pd.RangeIndex(len(values))):
            return values
        raise DataError(f"The index of {role} does not match the data's. To go by position, pass its .to_numpy().")

    @property
    def _has_named_rows(self) -> bool:
        return self._frame.index.dtype.kind not in "iu" or self._frame.index.name is not None

    @property
    def label_column(self) -> str | None:
        return None if self._has_named_rows else super().label_column

    def labels(self, rows: Sequence[int]) -> list[str]:
        if self.label_column:
            return super().labels(rows)
        return [f"{'' if self._has_named_rows else 'row '}{label}" for label in self._frame.index[list(rows)]]

    def frames(self, task: RowTask) -> Iterator[pl.DataFrame]:
        # Whole columns, since the type of Python objects could differ from one chunk to the next.
        given = [polars_series(name, self._pandas_series(name)) for name in task.copied(self.names)]
        start = 0
        for made in super().frames(replace(task, with_input=False, keep=())):
            yield pl.DataFrame([*(series.slice(start, made.height) for series in given), *made.get_columns()])
            start += made.height

    def whole_table(self, task: RowTask) -> Table:
        if not self.pandas:
            return super().whole_table(task)
        return with_pandas_input(self._frame, task, self.arrays(task))

    def lazy_table(self, task: RowTask) -> Table:
        return self.whole_table(task) if self.pandas else super().lazy_table(task)


def pandas_array(series: Any) -> Any:
    return series.values if isinstance(series.dtype, np.dtype) else series.array


def with_pandas_input(frame: Any, task: RowTask, made: Mapping[str, Any]) -> Table:
    if task.with_input:
        return frame.drop(columns=list(made), errors="ignore").assign(**made)
    keys = {str(key): key for key in frame.columns}
    kept = {keys[name]: frame[keys[name]].array for name in task.keep}
    return make_table({**kept, **made}, pandas=True, index=frame.index)


def polars_series(name: str, series: Any) -> pl.Series:
    """A pandas Series with its type. Polars' own conversion needs pyarrow, and fails on periods and mixed objects."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _series(name, series.to_numpy())[0].set(pl.Series(series.isna().to_numpy()), None)
    if zone := getattr(dtype, "tz", None):
        return polars_series(name, series.dt.tz_convert(None)).dt.convert_time_zone(zone_name(zone))
    if dtype.name == "category":
        factor = as_factor(to_column(series.array, name))
        return pl.Series(name, [*factor.labels, None], pl.Enum(factor.labels)).gather(factor.codes)
    if hasattr(dtype, "pyarrow_dtype"):
        return pl.Series(name, series.array.__arrow_array__())
    if hasattr(dtype, "numpy_dtype"):
        filled = pl.Series(name, series.to_numpy(dtype.numpy_dtype, na_value=0))
        return filled.set(pl.Series(series.isna().to_numpy()), None)
    cells = series if dtype == np.dtype(object) else series.astype("string")
    made = _series(name, cells.to_numpy(object, na_value=None))[0]
    return made.cast(pl.String) if made.null_count() == len(made) else made


def from_dict(data: Mapping[Any, Any]) -> Source:
    """Single values stand for every row."""
    scalars = (str, numbers.Number, np.generic, datetime.date, datetime.timedelta, type(None))
    given = {str(name): value for name, value in data.items()}
    columns = {name: value for name, value in given.items() if not isinstance(value, scalars)}
    for name, value in columns.items():
        if not hasattr(value, "__len__") or isinstance(value, Mapping | set) or getattr(value, "ndim", 1) != 1:
            raise DataError(f"Column {name!r} must be a list or a one-dimensional array.")
    lengths = {len(value): name for name, value in columns.items()}
    if len(lengths) > 1:
        sizes = ", ".join(f"{name!r} has {length}" for length, name in lengths.items())
        raise DataError(f"The columns differ in length: {sizes}.")
    size = next(iter(lengths), 1)
    given = {name: value if name in columns else [value] * size for name, value in given.items()}
    if any(type(value).__module__.startswith("pandas") for value in given.values()):
        import pandas as pd

        indexes = [value.index for value in given.values() if isinstance(value, pd.Series)]
        if not all(index.equals(indexes[0]) for index in indexes):
            raise DataError("These pandas Series have different indexes. Line them up with pd.DataFrame(...) first.")
        arrays = {name: getattr(value, "array", value) for name, value in given.items()}
        return PandasSource(pd.DataFrame(arrays), pandas=False)
    made = {name: _series(name, value) for name, value in given.items()}
    source = PolarsSource(pl.DataFrame([series for series, _ in made.values()]))
    source.faults.update({name: fault for name, (_, fault) in made.items() if fault})
    return source


def _series(name: str, values: Any) -> tuple[pl.Series, Fault | None]:
    if isinstance(values, np.ma.MaskedArray) or (isinstance(values, np.ndarray) and values.dtype.kind in "OS"):
        values = values.tolist()
    elif isinstance(values, np.ndarray) and values.dtype.kind in "Mm":
        unit = np.datetime_data(values.dtype)[0]
        is_date = values.dtype.kind == "M" and unit in "YMWD"
        values = values.astype("M8[D]" if is_date else f"{values.dtype.kind}8[us]")
    if isinstance(values, pl.Series | np.ndarray | range) or hasattr(values, "__arrow_c_array__"):
        return pl.Series(name, values), None
    types = set(map(type, values)) - {type(None)}
    if types <= {float, int}:
        return pl.Series(name, values, dtype=pl.Float64 if float in types else None, strict=False), None
    if types == {str}:
        return pl.Series(name, values, dtype=pl.String), None
    cells = [value.item() if isinstance(value, np.generic) else value for value in values]
    cells = [None if isinstance(cell, float) and cell != cell else cell for cell in cells]
    types = set(map(type, cells)) - {type(None)}
    if len(types) <= 1:
        return pl.Series(name, cells, strict=False), None
    if types <= {float, int, bool, decimal.Decimal}:
        return pl.Series(name, [None if cell is None else float(cell) for cell in cells]), None
    kinds = " and ".join(sorted(kind.__name__ for kind in types))
    message = f"Column {name!r} mixes values of type {kinds}. Make them one type, or use factor({name})."
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells]), Fault(message, True)
