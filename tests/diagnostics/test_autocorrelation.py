import numpy as np
import pytest
from helpers import close
from reference import N, Y, each_model, fit_of, matches
from scipy import stats

import leastwise as lw


@each_model
@pytest.mark.parametrize("rows", [4, 100])
def test_acf_is_rs(case, rows, chunked):
    chunked(rows)
    fit, lags = fit_of(case), len(case["acf"])
    want = {"lag": range(1, lags + 1), "acf": case["acf"], "band": [stats.norm.ppf(0.975) / np.sqrt(N)] * lags}
    matches(fit.acf(), want)
    for few in (1, 3):
        close(fit.acf(few)["acf"], case["acf"][:few])


def test_lags_stop_at_the_last_row():
    errors = Y[:5] - Y[:5].mean()
    close(lw.lm("y ~ 1", {"y": Y[:5]}).acf(9)["acf"], np.correlate(errors, errors, "full")[5:] / (errors @ errors))
