"""What must not change an answer: the kind of data, its chunks, its order and its units."""

import duckdb
import numpy as np
import polars as pl
import pytest
from dask import dataframe as dd
from helpers import close, same_tables
from hypothesis import given, settings
from hypothesis import strategies as st

import leastwise as lw

MODEL = "y ~ poly(x, 2) + ns(z, 2) + g * x + m"


def answers(data):
    fit = lw.lm(MODEL, data, weights="w")
    chosen = lw.step("y ~ x + z + g + m", data, holdout=0.3)
    return [
        fit.tidy(),
        fit.glance(),
        fit.tidy(vcov="HC3"),
        fit.tidy(cluster="m"),
        fit.diagnose()[["check", "statistic", "p_value"]],
        fit.acf(7),
        fit.boxcox(),
        fit.augment(),
        fit.predict(interval="confidence"),
        chosen.path,
        chosen.tests(),
        lw.best_subsets("y ~ .", data).stability(5),
        lw.cross_validate([fit, lw.best_subsets("y ~ x + z + g", data, weights="w")], folds=4).table,
        lw.cross_validate("y ~ x + g", data, folds=3, groups="m").predictions,
        lw.adjust("y ~ x", data, controls=".", method="double").tidy(),
        lw.explore(data).summary,
        lw.explore(data).correlations,
    ]


@pytest.fixture(scope="module")
def expected(table):
    return answers(table)


def as_files(table, folder, suffix):
    for part, rows in enumerate(table.iter_slices(170)):
        getattr(rows, f"write_{suffix}")(folder / f"part{part}.{suffix}")
    return str(folder / f"*.{suffix}")


KINDS = {
    "pandas": lambda table, _: table.to_pandas(),
    "pandas objects": lambda table, _: table.to_pandas().astype(object),
    "pandas on Arrow": lambda table, _: table.to_pandas(use_pyarrow_extension_array=True),
    "Arrow": lambda table, _: table.to_arrow(),
    "dict": lambda table, _: table.to_dict(as_series=False),
    "lazy": lambda table, _: table.lazy(),
    "DuckDB": lambda table, folder: duckdb.read_parquet(as_files(table, folder, "parquet")),
    "Dask": lambda table, _: dd.from_pandas(table.to_pandas(), npartitions=11),
    "CSV files": lambda table, folder: as_files(table, folder, "csv"),
    "Parquet files": lambda table, folder: as_files(table, folder, "parquet"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_kind_of_data(kind, table, expected, tmp_path, monkeypatch):
    monkeypatch.setattr("leastwise.io.table.SMALL_BYTES", 0)  # so that files stream
    for got, want in zip(answers(KINDS[kind](table, tmp_path)), expected, strict=True):
        assert isinstance(got, pl.DataFrame) != (kind.startswith("pandas") or kind == "Dask")
        if kind != "pandas objects" or ".hat" not in want.columns:
            same_tables(got, want, 1e-6)


@pytest.mark.parametrize("rows", [7, 128])
def test_chunk_size(rows, table, expected, chunked):
    chunked(rows)
    for got, want in zip(answers(table), expected, strict=True):
        same_tables(got, want, 1e-6)


@settings(max_examples=20)
@given(seed=st.integers(0, 2**31))
def test_row_order(table, seed):
    shuffled = table.sample(fraction=1, shuffle=True, seed=seed)
    same_tables(lw.lm(MODEL, shuffled, weights="w").tidy(), lw.lm(MODEL, table, weights="w").tidy())


@settings(max_examples=40)
@given(shift=st.integers(-(2**40), 2**40), power=st.integers(-200, 200), name=st.sampled_from(["x", "y"]))
def test_shift_and_scale(table, shift, power, name):
    exact = table.with_columns(pl.col("x", "y").mul(64).round())
    moved = exact.with_columns((pl.col(name) + shift) * 2.0**power)
    before, after = (lw.lm("y ~ x + z + g", data) for data in (exact, moved))
    close(after.tidy()["statistic"][1:], before.tidy()["statistic"][1:])
    assert lw.step(after).terms == lw.step(before).terms == lw.best_subsets(after).terms


def test_whole_weights_match_repeated_rows(table):
    counted = table.with_columns(w=pl.Series(np.arange(table.height) % 3))
    repeated = counted[np.repeat(np.arange(table.height), counted["w"])]
    model = "y ~ x * m + z + g"
    close(lw.lm(model, counted, weights="w").tidy()["estimate"], lw.lm(model, repeated).tidy()["estimate"])
