"""Means, contrasts and slopes, against emmeans (see fixtures/make_emmeans_answers.R) and NumPy."""

import datetime
import json
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import close, same_tables
from scipy import stats

import leastwise as lw
from leastwise.numerics.studentised_range import tukey_critical, tukey_p_value

FIXTURES = Path(__file__).parent.parent / "fixtures"
R = json.loads((FIXTURES / "emmeans_answers.json").read_text(encoding="utf-8"))
DATA = pl.DataFrame(R["data"], strict=False)


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: f"{case['formula']}, {case['fit']}: {case['call']}")
def test_emmeans_numbers_also_in_chunks_and_from_a_file(case, chunked, tmp_path):
    chunked(11)
    fit = eval(f"lw.lm(case['formula'], DATA, {case['fit']})")
    fit.save(tmp_path / "model.json")
    for model in (fit, lw.load(tmp_path / "model.json")):
        table = eval(f"model.{case['call']}", {"model": model})
        for name, want in case["table"].items():
            # R's ptukey and qtukey have few digits, and emtrends takes a one-sided difference.
            rough = "slopes" in case["call"] or ("contrasts" in case["call"] and name[0] in "cp")
            close(table[name], want, *((2e-5, 1e-7) if rough else (1e-7,)))


@pytest.mark.parametrize(("count", "df"), [(3, 1), (3, 4), (5, 30), (40, 12), (200, 2000)])
def test_tukeys_distribution(count, df):
    for t in (0.3, 2, 3.5, 5):
        close(tukey_p_value(t, count, df), stats.studentized_range.sf(t * np.sqrt(2), count, df), 1e-6, 1e-10)
    close(stats.studentized_range.cdf(tukey_critical(0.9, count, df) * np.sqrt(2), count, df), 0.9, 1e-7)


def test_tukeys_far_tail_is_no_rounding_noise():
    close(tukey_p_value(15, 2, 300), 2 * stats.t.sf(15, 300), 1e-8, 0)
    close(tukey_p_value(15, 3, 300), 6 * stats.t.sf(15, 300), 1e-4, 0)


def test_labels_and_their_order():
    fit = lw.lm("log(y) ~ g * factor(dose) + x + late", DATA.to_pandas())
    table = fit.contrasts("g", by="dose")
    assert list(table.columns[:3]) == ["contrast", "dose", "estimate"]
    assert list(table["contrast"][:7]) == ["b - a", "c - a", "d - a", "c - b", "d - b", "d - c", "b - a"]
    assert list(table["dose"]) == [0.5] * 6 + [1] * 6 + [2] * 6
    for percent, source in (("percent", "estimate"), ("percent_low", "conf_low"), ("percent_high", "conf_high")):
        close(table[percent], 100 * np.expm1(table[source]))
    assert list(fit.contrasts("factor(dose)", against=1)["contrast"]) == ["0.5 - 1", "2 - 1"]
    assert list(fit.means("late", at={"late": True})["late"]) == ["TRUE"]


def test_a_column_may_have_the_name_of_a_result():
    fit = lw.lm("y ~ estimate * term", DATA.rename({"x": "estimate", "h": "term"}))
    table = fit.slopes("estimate", by="term")
    assert table["term"].to_list() == ["u", "v"]
    close(table["estimate"], np.cumsum([fit.coef["estimate"], fit.coef["estimate:termv"]]))


def test_steps_are_compared_by_their_levels():
    fit = lw.lm("y ~ cut(z, 3) + x + I(x > 1)", DATA)
    close(fit.contrasts("cut(z,3)")["estimate"][:2], list(fit.coef.values())[1:3])
    close(fit.slopes("x", at={"x": 1})["estimate"], [fit.coef["x"]])
    with pytest.raises(lw.LeastwiseError, match=r"contrasts of 'cut\(z, 3\)'"):
        fit.slopes("z")


def test_factors_that_are_joined_or_pooled():
    same_tables(lw.lm("y ~ interaction(g, h)", DATA).means("g"), lw.lm("y ~ g * h", DATA).means("g"))
    assert lw.lm("y ~ lump(g, min=20)", DATA).means("g")["g"][-1] == "(other)"


def test_a_column_in_several_variables_is_averaged_as_a_whole():
    fit = lw.lm("y ~ g + g:I(late & g != 'a'):x + factor(dose) + dose:z - 1", DATA)
    grid = pl.DataFrame(list(product("abcd", (True, False), (0.5, 1.0, 2.0))), ["g", "late", "dose"], orient="row")
    want = fit.predict(grid.with_columns(x=2, z=DATA["z"].mean()))["fit"].mean()
    close(fit.means("x", at={"x": 2})["estimate"], [want])


def test_many_factors_are_not_crossed():
    random = np.random.default_rng(1)
    data = {f"f{at}": random.choice(list("abc"), 400) for at in range(40)} | {"y": random.normal(size=400)}
    fit = lw.lm("y ~ f0 + " + " + ".join(f"I(f{at} == 'a')" for at in range(1, 40)), data)
    intercept, _, _, *others = fit.coef.values()
    close(fit.means("f0")["estimate"][0], intercept + sum(others) / 3)


def test_dates():
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(3 * at) for at in range(len(DATA))]
    for when in (pl.Series(days), pl.Series(days).cast(pl.Datetime)):
        fit = lw.lm("y ~ when", DATA.with_columns(when=when))
        table = fit.means("when", at={"when": ["2020-01-04", days[5]]})
        assert table["when"].to_list() == when[[1, 5]].to_list()
        close(table["estimate"], fit.fitted[[1, 5]])
        close(fit.slopes("when")["estimate"], [fit.coef["when"]], atol=0)


def test_the_slope_of_a_logarithm_near_zero_and_of_a_copy():
    data = DATA.with_columns(x=pl.col("x") ** 8, copy=2 * pl.col("z"))
    fit = lw.lm("y ~ log(x) + z + copy", data)
    close(fit.slopes("x", at={"x": 1e-4})["estimate"], [fit.coef["log(x)"] / 1e-4])
    assert fit.slopes("z")["estimate"].to_list() == [None]
    assert fit.means("x", at={"x": [-1, 1]})["estimate"].is_null().to_list() == [True, False]


def test_a_chosen_model_carries_the_caution():
    chosen = lw.step("y ~ g + h + log(x) + z", DATA, keep=["g"])
    with pytest.warns(UserWarning, match="A search chose these terms"):
        same_tables(chosen.fit.means("g"), lw.lm(chosen.formula, DATA).means("g"))


def test_a_model_saved_without_its_means_says_so(tmp_path):
    lw.lm("y ~ g + log(x)", DATA).save(tmp_path / "model.json")
    old = lw.load(tmp_path / "model.json")
    old._fitted.design.inputs.clear()
    with pytest.raises(lw.DataError, match="typical value of x"):
        old.means("g")
    assert old.means("g", at={"x": 1}).height == 4


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda fit: fit.means("G"), "Did you mean 'g'"),
        (lambda fit: fit.means("log(x)"), "before its transform"),
        (lambda fit: fit.means("g", by="g"), "named twice"),
        (lambda fit: fit.means("g", at={"x": "wide"}), "x is numeric"),
        (lambda fit: fit.means("g", at={"x": []}), "no value for x"),
        (lambda fit: fit.means("g", at=["x"]), "must be a dict"),
        (lambda fit: fit.contrasts("g", against="e"), "no level 'e'"),
        (lambda fit: fit.contrasts("g", adjust="sidak"), "Unknown adjustment"),
        (lambda fit: fit.contrasts("x"), r"factor\(x\)"),
        (lambda fit: fit.slopes("g"), "is a factor"),
    ],
)
def test_bad_arguments(call, words):
    with pytest.raises(lw.LeastwiseError, match=words):
        call(lw.lm("y ~ g + log(x)", DATA))


def test_two_contrasts_are_already_adjusted():
    fit = lw.lm("body_mass_g ~ species", "example:penguins")
    plain, adjusted = (fit.contrasts("species", against="Gentoo", adjust=how) for how in ("none", "bonferroni"))
    np.testing.assert_allclose(adjusted["p_value"], 2 * plain["p_value"])
