import numpy as np
import pytest
from helpers import close
from reference import SMALL, R, Y, each_model, fit_of, matches, matrix, solve

import leastwise as lw


@each_model
@pytest.mark.filterwarnings("ignore:The fit is weighted")
def test_intervals_are_rs(case):
    fit = fit_of(case)
    matches(fit.predict(R["fresh"], interval="confidence", level=0.9), case["confidence"])
    matches(fit.predict(R["fresh"], interval="prediction"), case["prediction"])
    close(fit.predict()["fit"], case["augment"][".fitted"])


@pytest.mark.parametrize(
    ("response", "undo"),
    [
        ("y", lambda values: values),
        ("log(y)", np.exp),
        ("log2(y)", np.exp2),
        ("log10(y)", lambda values: 10**values),
        ("log(y, base = 3)", lambda values: 3**values),
        ("log1p(y)", np.expm1),
        ("sqrt(y)", np.square),
        ("log(y + 2)", lambda values: np.exp(values) - 2),
        ("sqrt(y - 2)", lambda values: values**2 + 2),
    ],
)
def test_the_original_scale(response, undo):
    fit = lw.lm(f"{response} ~ a + b", SMALL)
    found = fit.predict(R["fresh"], interval="prediction", original_scale=True)
    close(found.to_numpy(), undo(fit.predict(R["fresh"], interval="prediction").to_numpy()))


def test_a_root_predicted_below_zero_is_zero():
    fit = lw.lm("sqrt(y) ~ x", {"y": [0.0, 1.1, 4, 9], "x": [0, 1, 2, 3]})
    assert fit.predict({"x": -0.5}, original_scale=True)["fit"][0] == 0


def test_an_aliased_fit_predicts_only_what_it_determines():
    fit = lw.lm("y ~ a + twice", SMALL | {"twice": 2 * np.array(SMALL["a"])})
    with pytest.warns(UserWarning, match="1 row"):
        found = fit.predict({"a": [3.0, 3.0], "twice": [6.0, 6.001]})
    matches(found, {"fit": [solve(matrix(["a"]), Y) @ [1, 3], None]})


@pytest.mark.parametrize("response", ["log(y + a)", "sin(y)", "log(y + a + 1)"])
def test_a_response_that_cannot_be_undone_is_refused(response):
    with pytest.raises(lw.LeastwiseError, match="cannot undo"):
        lw.lm(f"{response} ~ b", SMALL).predict(original_scale=True)


def test_the_fits_own_rows_are_predicted_whatever_its_terms():
    fit = lw.lm("y ~ I(a > 4) + log(b) + g + offset(d > 0)", SMALL, subset="b > 0 & g != 'r'")
    used = ~np.isnan(fit.fitted)
    close(fit.predict()["fit"], fit.fitted)
    assert 5 < used.sum() < 30


@pytest.mark.parametrize(("fitted", "given"), [("\u00e9", "e\u0301"), ("e\u0301", "\u00e9")])
def test_new_names_may_be_composed_another_way(fitted, given):
    fit = lw.lm("y ~ .", {"y": [1, 3, 5, 7], fitted: [0, 1, 2, 3]})
    assert fit.predict({given: [1.5]}, keep=[fitted]).rows() == [pytest.approx((1.5, 4))]
