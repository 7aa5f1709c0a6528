"""A table means the same from every source."""

import datetime as dt
import multiprocessing
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from dask import dataframe as dd
from helpers import close, same_tables
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

import leastwise as lw
from leastwise.data.columns import to_column
from leastwise.data.opening import open_source
from leastwise.data.source import Request, RowTask

TERMS = {
    "number": "number",
    "whole": "whole",
    "money": "money",
    "truth": "truth",
    "text": "text",
    "ranked": "ranked + I((ranked >= '{middle}') * number)",
    "single": "I(single <= 0.2)",
    "long": "factor(long)",
    "date": "date",
    "time": "I(time - date)",
    "zoned": "I(zoned >= '2024-03-10 05:00')",
    "wait": "wait",
}


def table_of_every_type(seed, order, rows=90):
    """The table, and its model's columns worked out by hand."""
    random = np.random.default_rng(seed)
    number, (text, ranked, single, long) = random.normal(size=rows), random.integers(3, size=(4, rows))
    whole, cents, days, minutes, hours, wait = random.integers(20, size=(6, rows))
    truth, date = random.random(rows) < 0.5, pd.Timestamp("2024-03-01") + pd.to_timedelta(days, "D")
    frame = pd.DataFrame(
        {
            "y": random.normal(size=rows),
            "number": number,
            "whole": pd.array(whole, "Int64"),
            "money": [Decimal(int(cent)).scaleb(-2) for cent in cents],
            "truth": pd.array(truth, "boolean"),
            "text": np.array(["ash", "birch", "élan"])[text],
            "ranked": pd.Categorical.from_codes(ranked, order, ordered=True),
            "single": np.float32([0.1, 0.2, 0.3])[single],
            "long": pd.array(10**17 + long, "Int64"),
            "date": date.date,
            "time": date + pd.to_timedelta(minutes, "min"),
            "zoned": pd.Timestamp("2024-03-09 18:00", tz="America/New_York") + pd.to_timedelta(hours, "h"),
            "wait": pd.to_timedelta(wait, "h"),
        }
    )
    for row, name in enumerate(TERMS):
        frame[name] = frame[name].where(frame.index != 7 * row, None)
    columns = {
        "number": [number],
        "whole": [whole],
        "money": [cents / 100],
        "truth": [truth],
        "text": [text == 1, text == 2],
        "ranked": [ranked == 1, ranked == 2, (ranked >= 1) * number],
        "single": [single < 2],
        "long": [long == 1, long == 2],
        "date": [19783 + days],
        "time": [60 * minutes],
        "zoned": [hours >= 10],  # the clocks skip an hour that night
        "wait": [3600 * wait],
    }
    return frame, columns


def every_source(frame, folder):
    """Each with the columns whose types it cannot hold."""
    arrow, polars = pa.table(frame), pl.from_pandas(frame)
    polars = polars.with_columns(
        pl.col("ranked").cast(pl.String).cast(pl.Enum(frame["ranked"].cat.categories.tolist()))
    )
    database = duckdb.connect(config={"threads": 1})
    database.sql("set timezone = 'America/New_York'")
    yield from [
        ("pandas", frame, ""),
        ("pandas on Arrow", arrow.to_pandas(types_mapper=pd.ArrowDtype), ""),
        ("Series", dict(frame.items()), ""),
        ("lists", polars.to_dict(as_series=False), "ranked single"),
        ("Polars", polars, ""),
        ("lazy", polars.lazy(), ""),
        ("Arrow", arrow, ""),
        ("DuckDB", database.from_df(frame), ""),
        ("Dask", dd.from_pandas(frame, 3), "money date time"),
    ]
    untyped = "ranked zoned wait"
    flat = polars.drop("zoned", "wait")
    plain = frame[["y", "number", "whole", "text", "date", "time"]].astype({"whole": float})
    for name, write, lacking in [
        ("pandas.parquet", frame.to_parquet, ""),
        ("pandas.feather", frame.to_feather, ""),
        ("polars.parquet", polars.write_parquet, ""),
        ("polars.arrow", polars.write_ipc, ""),
        ("rows.csv", flat.write_csv, untyped),
        ("rows.tsv", lambda path: flat.write_csv(path, separator="\t"), untyped),
        ("rows.json", flat.write_json, untyped),
        ("rows.jsonl", flat.write_ndjson, untyped),
        ("rows.xlsx", flat.write_excel, untyped + " long single"),
        ("rows.sav", lambda path: pyreadstat.write_sav(plain, path), untyped + " long single money truth"),
        ("rows.dta", lambda path: pyreadstat.write_dta(plain, path), untyped + " long single money truth"),
    ]:
        write(folder / name)
        yield name, folder / name, lacking
    yield "Dask on Parquet", dd.read_parquet(folder / "pandas.parquet"), ""


@settings(max_examples=4, phases=[Phase.generate])  # shrinking would write thousands of files
@given(st.integers(0, 1000), st.permutations(["low", "mid", "high"]), st.booleans())
def test_a_table_of_every_type_means_the_same_from_every_source(tmp_path_factory, seed, order, streamed):
    frame, columns = table_of_every_type(seed, order)
    with pytest.MonkeyPatch.context() as patch:
        if streamed:
            patch.setattr("leastwise.io.table.SMALL_BYTES", 0)
            patch.setattr("leastwise.data.source.chunk_rows", lambda *_: 20)
        for source, data, lacking in every_source(frame, tmp_path_factory.mktemp("sources")):
            names = [name for name in TERMS if name not in lacking.split()]
            used = frame[names].notna().all(axis=1).to_numpy()
            x = np.column_stack([column for name in names for column in columns[name]])[used]
            y = frame["y"].to_numpy()[used]
            want = np.linalg.lstsq((x - x.mean(axis=0)) / x.std(axis=0), y - y.mean())[0] / x.std(axis=0)
            fit = lw.lm("y ~ " + " + ".join(TERMS[name] for name in names).format(middle=order[1]), data)
            np.testing.assert_allclose(list(fit.coef.values())[1:], want, rtol=1e-6, err_msg=source)


def doubled(chunk):
    return {"twice": 2 * chunk.columns["x"]}


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_levels_composed_in_two_ways_are_one(dtype):
    frame = pd.DataFrame({"y": [1, 3, 4, 8], "g": pd.Series(["a", "a", "\u00e9", "e\u0301"], dtype=dtype)})
    assert lw.lm("y ~ g", frame).coef == pytest.approx({"(Intercept)": 2, "g\u00e9": 4})


@pytest.mark.parametrize("holder", [dict, pl.LazyFrame, pd.DataFrame, lambda d: dd.from_dict(d, 2)])
def test_a_task_finds_a_name_composed_another_way(holder):
    def task(chunk):
        return {"x": chunk.columns["\u00e9"], "flawed": np.full(chunk.size, "\u00e9" in chunk.flawed)}

    source = open_source(holder({"e\u0301": [1.0, np.inf, 3.0, np.inf]}))
    table = source.per_row(RowTask(Request(("\u00e9",)), task, ["x", "flawed"]))
    assert list(table["x"]) == [1, np.inf, 3, np.inf]
    assert all(table["flawed"])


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
            "sparse": pd.arrays.SparseArray([0.0, 0, 1, 0, 2]),
            "other": [1j] * 5,
            "wait": pd.to_timedelta([1, 2, None, 4, 5], "h"),
        }
    )
    lw.lm("y ~ sparse", frame).augment(output=tmp_path / "rows.parquet")
    got = pl.read_parquet(tmp_path / "rows.parquet")
    assert got.row(2)[:7] == (2, "b", None, "3", None, 10**17 + 1, False)
    assert (got["zoned"][2], got["month"][2], got["wait"][2]) == (frame["zoned"][2], "2024-03", None)
    assert got.schema["level"] == pl.Enum(["lo", "hi"])
    assert got["y"].null_count() == 1


def test_an_arrow_table_keeps_its_index_apart():
    frame = pd.DataFrame({"y": [1.0, 3, 2, 9], "x": [1, 2, 4, 3]}, pd.Index([7, 5, 9, 1], name="staff"))
    assert lw.lm("y ~ .", pa.table(frame)).terms == ["x"]
    assert lw.explore(pa.table(frame)).summary["column"].to_list() == ["y", "x"]


def test_weights_beside_dask_go_by_index(table, tmp_path):
    frame = table.to_pandas().sample(frac=1, random_state=0)
    want, parts = lw.lm("y ~ x", frame, weights="w").tidy(), dd.from_pandas(frame, 3)
    for data, weights in ((parts, frame["w"]), (parts, parts["w"]), (frame, parts["w"])):
        same_tables(lw.lm("y ~ x", data, weights=weights).tidy(), want)
    same_tables(lw.lm("y ~ x", parts, subset=frame["x"] > 0).tidy(), lw.lm("y ~ x", frame, subset="x > 0").tidy())
    frame.to_csv(tmp_path / "rows.csv", index=False)
    parts = dd.read_csv(tmp_path / "rows.csv", blocksize=20_000)  # whose partitions each count from 0
    for weights in (parts["w"], frame["w"].reset_index(drop=True)):
        same_tables(lw.lm("y ~ x", parts, weights=weights).tidy(), want)


@pytest.mark.parametrize("holder", [dict, pd.DataFrame])
def test_numbers_mixed_with_words_are_only_labels(holder):
    data = holder({"y": np.arange(12.0) % 5, "cylinders": [4, 6, "rotary", 4.0] * 3})
    with pytest.raises(lw.DataError, match=r"mixes.*factor\(cylinders\)"):
        lw.lm("y ~ cylinders", data)
    assert list(lw.lm("y ~ factor(cylinders)", data).coef)[1:] == ["factor(cylinders)6", "factor(cylinders)rotary"]
    assert list(lw.lm("y ~ .", data).coef)[1:] == ["cylinders6", "cylindersrotary"]


@pytest.mark.parametrize("holder", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_measurements_held_as_text_are_no_factor(holder):
    y, texts = np.arange(40.0), [f"{row}.5" for row in range(40)]
    for x in (texts, ["?", *map(str, range(39))]):
        with pytest.raises(lw.DataError, match="numbers as text"):
            lw.lm("y ~ x", holder({"y": y, "x": x}))
    assert len(lw.lm("y ~ factor(x)", holder({"y": y, "x": texts})).coef) == 40
    close(list(lw.lm("y ~ as.numeric(x)", holder({"y": y, "x": texts})).coef.values()), [-0.5, 1])


def test_values_that_polars_cannot_take():
    relation = duckdb.sql("select 2 * i y, to_hours(i) stay, [to_days(1)] stays from range(5) r(i)")
    assert lw.lm("y ~ stay", relation).coef["stay"] == pytest.approx(2 / 3600)
    assert lw.lm("y ~ 1", relation).augment()["stay"][1] == dt.timedelta(hours=1)
    arrow = pa.table({"y": [1, 2], "stay": pa.array([(0, 1, 0)] * 2, pa.month_day_nano_interval())})
    assert lw.lm("y ~ 1", arrow).nobs == 2
    with pytest.raises(lw.DataError, match="interval"):
        lw.lm("y ~ stay", arrow)
    for gap in (Decimal("NaN"), pd.NA):
        assert lw.lm("y ~ 1", {"y": [Decimal(1), gap, Decimal("2.5")]}).coef == {"(Intercept)": pytest.approx(1.75)}
    with pytest.raises(lw.DataError, match="infinite"):
        lw.lm("y ~ 1", {"y": [Decimal(1), Decimal("Infinity")]})


def test_dates_and_times_in_one_list():
    data = {"y": [0, 1, 4], "t": [dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 12), dt.date(2024, 1, 3)]}
    assert lw.lm("y ~ t", data).coef["t"] == pytest.approx(1 / 43200)


def test_an_unfinished_table_leaves_blas_alone(table, chunked):
    chunked(20)
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        task = RowTask(Request(("x",)), doubled, ["twice"])
        unfinished = open_source(table).frames(task)
        assert next(unfinished).height == 20
        assert threadpool_info() == before


FORKING = """
import multiprocessing, numpy as np, pandas as pd, polars as pl, leastwise as lw

y = np.sin(np.arange(3000.0))
columns = {"y": y, "x": np.float32(y * y), "g": ["a", None, "b"] * 1000, "n": [1, 2, None, 3] * 750}
columns |= {"b": [True, None, False, True, False] * 600, "t": np.arange(3000).astype("M8[D]")}
frames = [columns, pd.DataFrame(columns), pl.concat([pl.DataFrame(columns)] * 2), pl.DataFrame(columns).to_arrow()]
jobs = [lambda data=data: lw.lm("y ~ I(x > 0.2) + g + n + b + t", data).summary() for data in frames]
jobs += [
    lambda: lw.lm("y ~ x", frames[1]).tidy(cluster=np.arange(3000) % 9),
    lambda: lw.lm("y ~ x", frames[2]).augment(),
    lambda: lw.lm("y ~ x", frames[2].lazy()),
    lambda: lw.lm("year ~ sex", "example:penguins"),
    lambda: lw.explore(frames[2]).summary,
]

def outcome(job):
    try:
        return str(jobs[job]())
    except lw.LeastwiseError as error:
        assert "spawn" in str(error)

here = list(map(outcome, range(len(jobs))))
with multiprocessing.get_context("fork").Pool(1) as pool:
    there = [pool.apply_async(outcome, [job]).get(30) for job in range(len(jobs))]
assert there[:3] == here[:3] and all(result in (None, want) for result, want in zip(there, here))
"""


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="processes cannot fork here")
def test_a_forked_worker_answers_or_says_to_spawn():
    done = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_an_empty_robust_error_is_explained():
    fit = lw.lm("y ~ g", {"y": [1, 2, 4, 3, 9], "g": list("aabbc")})
    with pytest.warns(UserWarning, match="error for gc: it rests on a row of leverage 1"):
        fit.tidy(vcov="HC3")
    assert "No robust standard error" in fit.summary(vcov="HC2")
    assert "No robust standard error" not in fit.summary()


def test_a_long_column_keeps_its_gaps_and_its_many_labels():
    rows = np.arange(12_000)
    numbers = pl.Series([None if row % 7 == 0 else row for row in rows.tolist()])
    np.testing.assert_array_equal(to_column(numbers, "x"), np.where(rows % 7, rows, np.nan))
    texts = ("id" + (numbers % 300).cast(pl.String)).to_list()
    factor = to_column(pl.Series(texts), "g")
    assert [factor.labels[code] if code >= 0 else None for code in factor.codes] == texts
