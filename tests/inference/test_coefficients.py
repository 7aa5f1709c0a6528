import numpy as np
import pytest
from helpers import close
from reference import SMALL, N, R, Y, each_model, fit_of, matches
from scipy import stats

import leastwise as lw


@each_model
def test_the_table_is_rs(case, tmp_path):
    fit, want = fit_of(case), case["tidy"]["classical"]
    fit.save(tmp_path / "model.json")
    for model in (fit, lw.load(tmp_path / "model.json")):
        matches(model.tidy(), want)
        matches(model.tidy(level=0.8), case["tidy_80"])
        assert model.coef == pytest.approx(dict(zip(want["term"], want["estimate"], strict=True)))


@each_model
def test_hypotheses_are_cars(case):
    fit = fit_of(case)
    for vcov, want in case["test"].items():
        matches(fit.test("a = 2*b", "gq - gr = 1", vcov=vcov), want)
    matches(fit.test("a = 2*b", "gq - gr = 1", "a + gq = 2*b + gr + 1"), case["test"]["classical"])


def test_contradictory_hypotheses_are_refused():
    with pytest.raises(lw.LeastwiseError, match="contradict"):
        fit_of(R["models"]["plain"]).test("a = 1", "2*a = 2.001")


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize(("options", "level"), [({}, 0.95), ({"level": 0.9}, 0.9)])
def test_a_combination(clustered, options, level):
    case, form = R["models"]["weighted"], np.array([0, 1, -2, 0.25, 0])
    covariance, df = (case["clustered"]["vcov"], 6) if clustered else (case["vcov"]["classical"], N - 5)
    value, error = form @ case["tidy"]["classical"]["estimate"] + 0.5, np.sqrt(form @ covariance @ form)
    low, high = stats.t.interval(level, df, value, error)
    want = [value, error, value / error, 2 * stats.t.sf(abs(value / error), df), low, high]
    found = fit_of(case).estimate("a - 2*b + gq/4 + 0.5", cluster="firm" if clustered else None, **options)
    close(found.row(0)[1:], want, 1e-7)


@pytest.mark.parametrize("formula", ["y ~ a + b + g", "y ~ 0 + a + b", "y ~ I(a^2)", "y ~ a * b + I(a^2) + g"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_standardised_coefficients_are_those_of_z_scores(formula, weights):
    scores = SMALL | {name: stats.zscore(SMALL[name], ddof=1) for name in "ab"}
    found = lw.lm(formula, SMALL, weights=weights).tidy(standardize=True, vcov="HC1")
    matches(found, lw.lm(formula, scores, weights=weights).tidy(vcov="HC1").to_dict(as_series=False))


def test_an_aliased_column_leaves_the_others_as_they_were():
    found = lw.lm("y ~ a + b + I(a - b) + g", SMALL).tidy()
    matches(found[[0, 1, 2, 4, 5]], R["models"]["plain"]["tidy"]["classical"])
    assert np.isnan(np.array(found.row(3)[1:], dtype=float)).all()


def test_one_residual_degree_of_freedom():
    low, high = stats.t.interval(0.95, 1, Y[:2].mean(), stats.sem(Y[:2]))
    matches(lw.lm("y ~ 1", {"y": Y[:2]}).tidy(), {"conf_low": [low], "conf_high": [high]})
