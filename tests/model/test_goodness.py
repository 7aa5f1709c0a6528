import numpy as np
import pytest
from helpers import close
from reference import SMALL, Y, each_model, each_weighting, fit_of, matches, matrix

import leastwise as lw


@each_model
@pytest.mark.parametrize("rows", [7, 100])
def test_glance_is_rs(case, rows, chunked):
    chunked(rows)
    fit, want = fit_of(case), case["glance"]
    matches(fit.glance(), want)
    close([[fit.sigma], [fit.nobs], [fit.df_residual]], [want["sigma"], want["nobs"], want["df_residual"]])


@each_model
def test_extract_aic_is_rs(case):
    fit = fit_of(case)
    close([fit.extract_aic(), fit.extract_aic(k=3.5), fit.extract_aic(scale=2)], case["extract_aic"])


def test_a_mean_explains_nothing():
    want = {"r_squared": [0], "adj_r_squared": [0], "df": [0], "statistic": [None], "sigma": [Y.std(ddof=1)]}
    matches(lw.lm("y ~ 1", SMALL).glance(), want)


@pytest.mark.parametrize(("n", "charge"), [(4, np.inf), (5, 24), (6, 12)])
def test_aicc_needs_three_spare_rows(n, charge):
    glance = lw.lm("y ~ a", {"y": Y[:n], "a": SMALL["a"][:n]}).glance()
    close(glance["aicc"][0] - glance["aic"][0], charge)


@each_weighting
def test_variance_inflation_is_cars(case):
    matches(lw.lm("y ~ a + b + c + g + h", SMALL, weights=case["weights"]).vif(), case["vif"])


def test_variance_inflation_without_an_intercept_is_uncentred():
    x = matrix(["a", "b", "c"])[:, 1:]
    close(lw.lm("y ~ 0 + a + b + c", SMALL).vif()["vif"], np.diag(x.T @ x) * np.diag(np.linalg.inv(x.T @ x)))


def test_a_copy_is_infinitely_inflated():
    assert lw.lm("y ~ a + b + I(2*a)", SMALL).vif()["vif"][2] == np.inf
