"""Values compare, add and label as what they are, and not as the floats that hold them."""

import datetime as dt
import pickle
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from dateutil import tz
from helpers import close, same_tables

import leastwise as lw
from leastwise.data.types import zone_name
from leastwise.design.conforming import unit_of
from leastwise.formula.parser import parse_expression

ORDER = ["low", "mid", "high"]


def chosen(condition, **columns):
    """The rows that a condition keeps, the same from pandas and from Polars."""
    frame = pd.DataFrame(columns).assign(y=lambda frame: np.arange(len(frame)) ** 2)
    first, second = (lw.lm("y ~ 1", data, subset=condition).fitted for data in (frame, pl.from_pandas(frame)))
    close(first, second)
    return np.isfinite(first).nonzero()[0].tolist()


def reloaded(fit, tmp_path):
    fit.save(tmp_path / "model.json")
    return lw.load(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("g >= 'mid'", [1, 2]),
        ("'mid' > (g)", [0]),
        ("'low' < factor(g) < 'high'", [1]),
        ("g > h", [2]),
        ("factor(h, levels = c('mid', 'high', 'low')) > 'mid'", [0]),
        ("as.numeric(g) == 3", [2]),
        ("ifelse(y > 1, g, 'low') >= 'mid'", [2]),
        ("lump(g, 1) >= 'mid'", [1, 2]),
        ("grade > 3", [1, 2]),
        ("cut(y, c(-1, 0, 2, 10), labels = c('z', 'b', 'a')) > 'z'", [1, 2]),
    ],
)
def test_an_ordered_factor_compares_by_its_order(condition, rows):
    grade = pd.Categorical(["3", "2", "1", None], ["3", "2", "1"], ordered=True)
    g = pd.Categorical([*ORDER, None], ORDER, ordered=True)
    frame = pd.DataFrame({"g": g, "h": ["high", "mid", "mid", None], "grade": grade, "y": [0, 1, 4, None]})
    assert np.isfinite(lw.lm("y ~ 1", frame, subset=condition).fitted).nonzero()[0].tolist() == rows


def test_an_order_that_does_not_exist_is_refused():
    frame = pd.DataFrame({"g": pd.Categorical(ORDER, ORDER), "n": pd.Categorical([30, 10, 20], [30, 10, 20]), "y": 1})
    with pytest.raises(lw.DataError, match="not ordered"):
        lw.lm("y ~ 1", frame, subset="g > 'low'")
    with pytest.raises(lw.DataError, match="'medium' has no place"):
        lw.lm("y ~ 1", frame.assign(g=frame.g.cat.as_ordered()), subset="g > 'medium'")
    assert lw.lm("y ~ 1", frame, subset="n > 10").nobs == 2


def test_a_model_remembers_the_order(tmp_path):
    frame = pl.DataFrame({"g": pl.Series(ORDER * 2, dtype=pl.Enum(ORDER)), "y": [0, 10, 10] * 2})
    for formula, want in (("y ~ I(g >= 'mid')", [10, 0]), ("y ~ as.numeric(g)", [35 / 3, 5 / 3])):
        fit = reloaded(lw.lm(formula, frame), tmp_path)
        for new in (["high", "low"], pl.Series(["high", "low"], dtype=pl.Enum(["high", "low"]))):
            close(fit.predict({"g": new})["fit"], want)


def test_text_compares_alike_in_every_chunk(chunked):
    chunked(2)
    assert chosen("g > '9'", g=["10", "8", "10", "a"]) == [0, 2, 3]
    assert chosen("late == 'true'", late=[True, False]) == [0]


DAYS = {
    "ordered": [dt.date(2024, 1, day) for day in (1, 2, 3)],
    "due": [dt.date(2024, 1, day) for day in (2, 5, 4)],
    "shipped": pd.to_datetime(["2024-01-01 12:00", "2024-01-01 12:00", "2024-01-08 00:00"]),
    "wait": pd.to_timedelta([36, 36, 12], "h"),
    "tokyo": pd.to_datetime(["2024-01-01 01:00", "2024-01-01 12:00", "2024-01-08 01:00"]).tz_localize("Asia/Tokyo"),
}


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("shipped > ordered", [0, 2]),
        ("shipped - ordered == 43200", [0]),
        ("ordered + 5 - shipped == 0", [2]),
        ("ordered + 1 > shipped", [0, 1]),
        ("ordered + wait > due", [0]),
        ("due - ordered > wait", [1, 2]),
        ("(due - ordered) / wait == 2", [1, 2]),
        ("pmax(ordered, shipped) == '2024-01-02'", [1]),
        ("ifelse(y > 0, ordered, shipped) < '2024-01-02'", [0]),
        ("ordered - '2024-01-01' == 2", [2]),
        ("ordered + 1 >= '2024-01-03'", [1, 2]),
        ("ordered > mean(shipped) - 86400", [2]),
        ("shipped %in% c('2024-01-08')", [2]),
        ("tokyo >= '2024-01-01'", [0, 1, 2]),
        ("tokyo >= '2024-01-01T00:00Z'", [1, 2]),
        ("tokyo %in% c('2024-01-01 12:00')", [1]),
        ("tokyo >= ordered", [0, 2]),
        ("tokyo == shipped", [1]),
    ],
)
def test_dates_times_and_zones_meet_on_one_footing(condition, rows):
    assert chosen(condition, **DAYS) == rows


@pytest.mark.parametrize("zone", ["America/New_York", dt.timezone(dt.timedelta(hours=5.5))])
def test_new_times_are_read_in_the_zone_of_the_fit(zone, tmp_path):
    times = pd.date_range("2024-03-09", periods=100, freq="h", tz=zone)
    fit = reloaded(lw.lm("y ~ t", pd.DataFrame({"t": times, "y": np.arange(100.0)})), tmp_path)
    clock = times[[3, 90]].tz_localize(None)
    for new in (clock.astype(str).tolist(), clock, times[[3, 90]].tz_convert("UTC")):
        close(fit.predict({"t": new})["fit"], [3, 90], atol=1e-6)
    close(fit.predict({"t": dt.date(2024, 3, 10)})["fit"], [24], atol=1e-6)


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("a", "day"),
        ("t", "second"),
        ("I(t - a)", "second"),
        ("I(a - b)", "day"),
        ("center(a)", "day"),
        ("I(a - '2024-01-01')", "day"),
        ("I((t - a) / 86400)", None),
        ("scale(a)", None),
        ("log(a - b)", None),
        ("x", None),
    ],
)
def test_units(text, unit):
    times = {"a": "date", "b": "date", "t": {"kind": "datetime", "zone": "Asia/Tokyo"}}
    assert unit_of(parse_expression(text), times) == unit


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("dose <= 0.2", [0, 1]),
        ("dose == 0.7", [2]),
        ("10 * dose >= 7", [2]),
        ("dose %in% c(0.1, 0.7)", [0, 2]),
        ("dose == double", [0, 1, 2]),
        ("dose >= median(dose)", [1, 2]),
        ("dose <= median(dose)", [0, 1]),
        ("cut(dose, c(0, 0.2, 1)) == '(0,0.2]'", [0, 1]),
        ("factor(dose) == '0.2'", [1]),
    ],
)
def test_32_bit_floats_compare_as_they_print(condition, rows):
    assert chosen(condition, dose=np.float32([0.1, 0.2, 0.7]), double=[0.1, 0.2, 0.7]) == rows


@pytest.mark.parametrize(
    "holder",
    [
        dict,
        pd.DataFrame,
        pl.DataFrame,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: columns | {"id": list(map(Decimal, columns["id"].tolist()))},
    ],
)
def test_long_integers_stay_apart(holder, chunked):
    chunked(20)
    short = np.arange(120) // 4
    ids = np.where(short < 8, short, 10**17 + short)  # the first chunk has no long one
    data = holder({"y": np.sin(np.arange(120)), "x": np.cos(np.arange(120) ** 2), "id": ids, "short": short})
    long_fit, fit = lw.lm("y ~ factor(id)", data), lw.lm("y ~ x", data)
    close(list(long_fit.coef.values()), list(lw.lm("y ~ factor(short)", data).coef.values()))
    assert list(long_fit.coef)[-1] == "factor(id)100000000000000029"
    for labels in ("id", ids):
        same_tables(fit.tidy(cluster=labels), fit.tidy(cluster="short"))
        same_tables(*(lw.cross_validate("y ~ x", data, groups=groups).table for groups in (labels, "short")))
    assert lw.lm("y ~ 1", data, subset="id == 100000000000000011").nobs == 4
    assert lw.lm("y ~ 1", data, subset="id > 100000000000000027").nobs == 8
    assert lw.lm("y ~ 1", data, subset="id %in% c(1, 100000000000000011)").nobs == 8


def test_zones_are_known_by_name():
    assert zone_name(tz.gettz("America/New_York")) == zone_name(ZoneInfo("America/New_York")) == "America/New_York"


def test_lists_keep_long_integers_and_offsets():
    assert len(lw.lm("y ~ factor(id)", {"y": [1, 2, 3], "id": [10**17, np.nan, 10**17 + 1]}).coef) == 2
    times = [dt.datetime(2024, 1, day, tzinfo=dt.timezone(dt.timedelta(hours=9))) for day in (1, 2, 3)]
    assert lw.lm("y ~ 1", {"y": [1, 2, 3], "t": times}, subset="t >= '2024-01-02'").nobs == 2


@pytest.mark.parametrize("date", ["2024-01-02", "2024", "20240102", "1/2/2024"])
def test_a_date_without_quotes_is_not_arithmetic(date):
    with pytest.raises(lw.FormulaError, match="in quotes"):
        chosen(f"ordered > {date}", **DAYS)


def test_chains_of_comparisons():
    assert chosen("1 < x <= 3", x=[1, 2, 3, 4, None]) == [1, 2]
    assert chosen("!(0 < x < z < 5) | x == 0", x=[1, 2, 3], z=[2, 2, 5]) == [1, 2]
    assert lw.lm("y ~ (1 < x < 4)", {"x": [1, 2, 3, 4], "y": [0, 5, 5, 0]}).coef["1 < x < 4TRUE"] == pytest.approx(5)


@pytest.mark.parametrize(
    "condition", ["x == 1 | 2", "x == 1 | -2", "2 | x == 1", "x | y > 3", "x > 0 & (3)", "g == 'a' | 'b'"]
)
def test_a_value_is_no_condition(condition):
    with pytest.raises(lw.LeastwiseError, match="%in%"):
        chosen(condition, x=[1, 2], g=["a", "b"])


def test_truth_values_survive_pickling():
    fit = lw.lm("y ~ x", {"y": [1, 3, 2, 5, 9], "x": range(5)}, weights=np.arange(5) < 4)
    assert pickle.loads(pickle.dumps(fit)).summary() == fit.summary()


def test_a_holdout_stays_within_an_earlier_one(table):
    first = lw.step("y ~ x + g", table, holdout=np.arange(600) < 100)
    second = lw.step(first.fit, holdout=0.5).fit
    assert second.nobs == 50
    assert np.isnan(second.fitted[100:]).all()
