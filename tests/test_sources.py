"""A table means the same from every source."""

from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from dask import dataframe as dd

import leastwise as lw
from leastwise.sources.opening import open_source
from leastwise.sources.source import Request, RowTask


def doubled(chunk):
    return {"twice": 2 * chunk.columns["x"]}


@pytest.mark.parametrize("kind", ["polars", "lazy", "pandas", "series", "dask", "duckdb", "file"])
def test_kept_columns_come_first_as_they_are(kind, tmp_path, chunked):
    chunked(2)
    frame = pl.DataFrame({"x": np.arange(9.0), "name": list("abcdefghi"), "id": 10**17 + np.arange(9)})
    frame.write_parquet(tmp_path / "in.parquet")
    data = {
        "polars": frame,
        "lazy": frame.lazy(),
        "pandas": frame.to_pandas(),
        "series": dict(frame.to_pandas().items()),
        "dask": dd.from_pandas(frame.to_pandas(), 3),
        "duckdb": duckdb.from_arrow(frame.to_arrow()),
        "file": tmp_path / "in.parquet",
    }[kind]
    source, task = open_source(data), RowTask(Request(("x",)), doubled, ["twice"], keep=["id", "name", "x"])
    want = frame.select("id", "name", "x", twice=2 * pl.col("x"))
    source.per_row(task, output=tmp_path / "out.parquet")
    lazy = source.per_row(task, lazy=True)
    lazy = lazy.collect() if isinstance(lazy, pl.LazyFrame) else lazy.compute() if kind == "dask" else lazy
    for got in (source.per_row(task), lazy, pl.read_parquet(tmp_path / "out.parquet")):
        assert pl.DataFrame(got).equals(want)
    with pytest.raises(lw.LeastwiseError, match="Did you mean 'name'"):
        source.per_row(replace(task, keep=["nmae"]))


def test_a_pandas_frame_of_every_type_is_written(tmp_path, chunked):
    chunked(2)
    frame = pd.DataFrame(
        {
            "y": [1.0, 3, 2, 5, np.nan],
            "text": ["a", None, "b", "a", "b"],
            "late": pd.Series([None, None, None, "a", "b"], dtype=object),
            "mixed": [1, "two", 3, None, 5],
            "level": pd.Categorical(["lo", "hi", None, "lo", "hi"], ["lo", "hi"]),
            "count": pd.array([1, None, 10**17 + 1, 4, 5], "Int64"),
            "truth": pd.array([True, None, False, True, True], "boolean"),
            "zoned": pd.date_range("2024-01-01", periods=5, tz="Asia/Tokyo"),
            "month": pd.period_range("2024-01", periods=5, freq="M"),
            "wait": pd.to_timedelta([1, 2, None, 4, 5], "h"),
        }
    )
    lw.lm("y ~ 1", frame).augment(output=tmp_path / "rows.parquet")
    got = pl.read_parquet(tmp_path / "rows.parquet")
    assert got.row(2)[:7] == (2, "b", None, "3", None, 10**17 + 1, False)
    assert (got["zoned"][2], got["month"][2], got["wait"][2]) == (frame["zoned"][2], "2024-03", None)
    assert got.schema["level"] == pl.Enum(["lo", "hi"])
    assert got["y"].null_count() == 1
