import numpy as np
import pytest
from helpers import close
from reference import SMALL, N, R, W, Y, draws, fit_of, matches, matrix, solve
from scipy import optimize, stats

import leastwise as lw


@pytest.mark.parametrize("rows", [7, 100])
def test_the_power_and_its_interval_are_masss(rows, chunked):
    chunked(rows)
    fit = fit_of(R["models"]["plain"])
    matches(fit.boxcox(), R["boxcox"]["0.95"], atol=3e-4)
    matches(fit.boxcox(level=0.8), R["boxcox"]["0.8"], atol=3e-4)


def test_weights_count():
    x = matrix(["a", "b", "g"])

    def deviance(power):
        values = stats.boxcox(Y / stats.gmean(Y), power)
        return N * np.log(W @ (values - x @ solve(x, values, W)) ** 2)

    best, low, high = fit_of(R["models"]["weighted"]).boxcox().row(0)
    close(best, optimize.minimize_scalar(deviance).x, atol=1e-3)
    close([deviance(low), deviance(high)], [deviance(best) + stats.chi2.ppf(0.95, 1)] * 2, atol=2e-3)


def test_the_response_must_be_positive():
    assert np.isfinite(lw.lm("y ~ a", SMALL | {"y": Y / 100}).boxcox()["power"][0])
    with pytest.raises(lw.DataError, match="positive"):
        lw.lm("y ~ a", SMALL | {"y": Y - Y.min()}).boxcox()


@pytest.mark.parametrize(("power", "n"), [(0.0, 60), (0.5, 50_000), (-6, 200)])
def test_boxcox_is_not_confined_to_a_grid(power, n):
    x, _, noise = draws(n)
    y = (3 + x / 30 + noise / 5) ** (1 / power) if power else np.exp(x / 30 + noise / 5)
    logs = np.log(y) - np.log(y).mean()

    def deviance(trial):
        return n * np.log(np.polyfit(x, np.expm1(trial * logs) / trial, 1, full=True)[1][0])

    best, low, high = lw.lm("y ~ x", {"y": y, "x": x}).boxcox().row(0)
    close(best, optimize.minimize_scalar(deviance, bounds=(-12, 12), options={"xatol": 1e-7}).x, atol=1e-3)
    close([deviance(low) - deviance(best), deviance(high) - deviance(best)], [3.8415] * 2, 2e-3)
