"""Lists, NumPy arrays, pandas Series and Arrow columns as Polars series, with their types."""

import datetime
import re
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from leastwise.data.columns import as_factor, label_of, to_column
from leastwise.data.types import zone_name
from leastwise.io import Fault
from leastwise.literals import LONG

_DECIMAL_DIGITS = 18  # on each side of the point, which Polars can always hold
_panics_polars = re.compile("_interval|_union<|decimal256|run_end|list_view").search


def from_values(name: str, values: Any) -> tuple[pl.Series, Fault | None]:
    """Values of several types come as text, with a fault."""
    if isinstance(values, np.ma.MaskedArray) or (isinstance(values, np.ndarray) and values.dtype.kind in "OS"):
        values = values.tolist()
    elif isinstance(values, np.ndarray) and values.dtype.kind in "Mm":
        unit = np.datetime_data(values.dtype)[0]
        is_date = values.dtype.kind == "M" and unit in "YMWD"
        values = values.astype("M8[D]" if is_date else f"{values.dtype.kind}8[us]")
    if hasattr(values, "to_pylist") and hasattr(values, "type"):
        return from_arrow_column(name, values)
    if isinstance(values, pl.Series | np.ndarray | range):
        return pl.Series(name, values), None
    types = set(map(type, values)) - {type(None)}
    if types <= {float, int}:
        series = pl.Series(name, values, dtype=pl.Float64 if float in types else None, strict=False)
        if len(types) < 2 or not (np.abs(series.to_numpy()) >= LONG).any():  # else perhaps long integers, and NaN
            return series, None
    if types == {str}:
        return pl.Series(name, values, dtype=pl.String), None
    cells = list(map(_plain, values))
    types = set(map(type, cells)) - {type(None)}
    if types == {Decimal} and all(_fits(cell) for cell in cells if cell is not None):
        return pl.Series(name, cells), None
    if types and types != {bool} and types != {int} and types <= {float, int, bool, Decimal}:
        return pl.Series(name, [None if cell is None else float(cell) for cell in cells], pl.Float64), None
    if types == {datetime.date, datetime.datetime}:
        midnight = datetime.time()
        cells = [datetime.datetime.combine(cell, midnight) if type(cell) is datetime.date else cell for cell in cells]
    elif len(types) > 1:
        kinds = " and ".join(sorted(kind.__name__ for kind in types))
        message = f"Column {name!r} mixes values of type {kinds}. Make them one type, or use factor({name})."
        return pl.Series(name, [None if cell is None else label_of(cell) for cell in cells]), Fault(message, True)
    zone = getattr(next((cell for cell in cells if cell is not None), None), "tzinfo", None)
    series = pl.Series(name, cells, strict=False)
    return _in_zone(series, zone) if zone and series.dtype == pl.Datetime else series, None


def _in_zone(times: pl.Series, zone: datetime.tzinfo) -> pl.Series:
    """Of bare offsets, Polars knows only whole hours, under POSIX's names, whose sign is reversed."""
    name = str(zone_name(zone))
    if name[0] in "+-":
        name = f"Etc/GMT{-int(name[:3]):+d}" if name.endswith("00") else "UTC"
    return times.dt.convert_time_zone(name)


def _plain(value: Any) -> Any:
    """A value as Python's own, and any library's gap as None."""
    if isinstance(value, np.float32):
        value = float(str(value))
    elif isinstance(value, np.datetime64 | np.timedelta64) and np.datetime_data(value.dtype)[0] == "ns":
        value = value.astype(f"{value.dtype.kind}8[us]")  # else item() gives an integer
    value = value.item() if isinstance(value, np.generic) else value
    if type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, Decimal) and value.is_nan()):
        return None
    return None if isinstance(value, float) and value != value else value


def _fits(value: Decimal) -> bool:
    return (
        value.is_finite() and value.adjusted() < _DECIMAL_DIGITS and int(value.as_tuple().exponent) >= -_DECIMAL_DIGITS
    )


def from_arrow_column(name: str, values: Any) -> tuple[pl.Series, Fault | None]:
    kind = str(values.type)
    if kind.startswith("decimal256"):
        return from_values(name, values.to_pylist())
    if _panics_polars(kind):
        message = f"Column {name!r} holds values of type {kind}. Convert it to numbers or text, or leave it out."
        return pl.Series(name, [None if cell is None else str(cell) for cell in values.to_pylist()], pl.String), Fault(
            message, False
        )
    return pl.Series(name, values), None


def from_pandas(name: str, series: Any) -> pl.Series:
    """A pandas Series with its type. Polars' own conversion needs pyarrow, and fails on periods and mixed objects."""
    dtype = series.dtype
    if dtype.name.startswith("Sparse"):
        return from_pandas(name, series.sparse.to_dense())
    if isinstance(dtype, np.dtype) and dtype.kind in "fiubMm":
        return from_values(name, series.to_numpy())[0].set(pl.Series(series.isna().to_numpy()), None)
    if zone := getattr(dtype, "tz", None):
        return _in_zone(from_pandas(name, series.dt.tz_convert(None)), zone)
    if dtype.name == "category":
        factor = as_factor(to_column(series.array, name))
        return pl.Series(name, [*factor.labels, None], pl.Enum(factor.labels)).gather(factor.codes)
    if hasattr(dtype, "pyarrow_dtype"):
        return from_arrow_column(name, series.array.__arrow_array__())[0]
    if hasattr(dtype, "numpy_dtype"):
        filled = pl.Series(name, series.to_numpy(dtype.numpy_dtype, na_value=0))
        return filled.set(pl.Series(series.isna().to_numpy()), None)
    cells = series if dtype == np.dtype(object) else series.astype("string")
    made = from_values(name, cells.to_numpy(object, na_value=None))[0]
    if made.dtype == pl.Object:
        made = from_values(name, series.astype("string").to_numpy(object, na_value=None))[0]
    return made.cast(pl.String) if made.null_count() == len(made) else made
