import numpy as np
import pytest
from helpers import close
from reference import SMALL, R, each_model, fit_of, matches

import leastwise as lw


@each_model
@pytest.mark.parametrize("rows", [7, 100])
def test_each_rows_measures_are_rs(case, rows, chunked):
    chunked(rows)
    fit = fit_of(case)
    matches(fit.augment(), case["augment"])
    matches(fit.dfbetas(), case["dfbetas"])
    close([fit.fitted, fit.residuals], [case["augment"][".fitted"], case["augment"][".resid"]])


@pytest.mark.parametrize("change", [{"w": 0.0}, {"a": None}, {"y": None}])
def test_a_row_left_out_is_empty_and_moves_no_other(change):
    case = R["models"]["weighted"]
    data = {name: [change.get(name, values[3]), *values] for name, values in SMALL.items()}
    fit = lw.lm(case["formula"], data, weights="w")
    matches(fit.augment(), {name: [None, *values] for name, values in case["augment"].items()})
    matches(fit.glance(), case["glance"])


def test_a_row_of_leverage_one():
    data = {name: ["z" if name == "g" else values[0], *values] for name, values in SMALL.items()}
    found, plain = lw.lm("y ~ a + b + g", data).augment(), R["models"]["plain"]
    sigma = np.sqrt(plain["glance"]["deviance"][0] / 30)  # as in R, on one degree of freedom fewer
    own = {".hat": 1, ".sigma": sigma, ".std_resid": None, ".student_resid": None}
    matches(found, {name: [value, *plain["augment"][name]] for name, value in own.items()})


def test_sigma_without_a_row_needs_two_degrees_of_freedom():
    close(lw.lm("y ~ 1", {"y": [1.0, 3, 7]}).augment()[".sigma"], np.array([4, 6, 2]) / np.sqrt(2))
    matches(lw.lm("y ~ 1", {"y": [1.0, 3]}).augment(), {".sigma": [None, None]})
