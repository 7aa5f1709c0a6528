"""Formulas give R's columns, and what they learn from many rows is exact."""

import numpy as np
import pytest
from helpers import close
from reference import R, solve
from scipy.interpolate import BSpline, CubicSpline

import leastwise as lw


@pytest.mark.parametrize("case", R["fits"], ids=lambda case: case["formula"])
def test_a_formula_means_what_it_does_in_r(case, birds, tmp_path):
    fit = lw.lm(case["formula"], birds)
    assert list(fit.coef) == case["names"]
    close(fit.tidy()["estimate"], case["estimate"], 1e-7)
    close(fit.tidy()["std_error"], case["std_error"], 1e-7)
    close(fit.glance()["aic"], case["aic"])
    fit.save(tmp_path / "model.json")
    for model in (fit, lw.load(tmp_path / "model.json"), lw.lm(fit.formula, birds)):
        close(model.predict(R["new"], interval="prediction")["upper"], case["upper"], 1e-7)


@pytest.fixture(params=[300, 1500, 10_000], ids="chunks of {}".format)
def many(request, chunked):
    """Skewed and sorted, so that no chunk is like another."""
    chunked(request.param)
    random = np.random.default_rng(3)
    x = np.sort(50 + random.gamma(3, size=4001))
    return x, np.sin(x) + random.normal(size=len(x))


def coefficients(term, x, y):
    return list(lw.lm(f"y ~ {term}", {"y": y, "x": x}).coef.values())


def test_poly_on_many_rows(many):
    x, y = many
    basis, triangle = np.linalg.qr(np.vander(x - x.mean(), 5, increasing=True))
    close(coefficients("poly(x, 4)", x, y), [y.mean(), *(y @ basis * np.sign(triangle.diagonal()))[1:]])


def test_poly_on_many_rows_of_few_values(many):
    x, y = np.arange(len(many[0])) % 3, many[1]
    close(lw.lm("y ~ poly(x, 2)", {"y": y, "x": x}).fitted[:3], [y[start::3].mean() for start in range(3)])
    with pytest.raises(lw.DataError, match=r"4 different values.* has 3"):
        coefficients("poly(x, 3)", x, y)


def test_scale_mean_and_sd_on_many_rows(many):
    x, y = many
    want = np.polyfit((x - x.mean()) / x.std(ddof=1), y, 1)[::-1]
    close(coefficients("scale(x)", x, y), want)
    close(coefficients("I((x - mean(x)) / sd(x))", x, y), want)


def test_bs_on_many_rows(many):
    x, y = many
    basis = BSpline.design_matrix(x, np.quantile(x, [0, 0, 0, 0, 1 / 3, 2 / 3, 1, 1, 1, 1]), 3).toarray()
    basis[:, 0] = 1
    close(coefficients("bs(x, df = 5)", x, y), solve(basis, y))


def test_ns_on_many_rows(many):
    x, y = many
    basis = CubicSpline(np.quantile(x, np.linspace(0, 1, 5)), np.eye(5), bc_type="natural")(x)
    close(lw.lm("y ~ ns(x, 4)", {"y": y, "x": x}).fitted, basis @ solve(basis, y), atol=1e-9)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_knot_on_the_boundary_moves_an_eighth_inward(sign):
    x = np.append(np.zeros(12), np.arange(1.0, 17))
    y, middle = np.cos(x / 3), np.quantile(x, 2 / 3)
    basis = CubicSpline([0, middle / 8, middle, 16], np.eye(4), bc_type="natural")(x)
    close(lw.lm("y ~ ns(x, 3)", {"y": y, "x": 40 + sign * x}).fitted, basis @ solve(basis, y))


@pytest.mark.parametrize(
    ("term", "x"), [("ns(x, knots = 9)", range(8)), ("bs(x, knots = 0)", range(8)), ("ns(x, 2)", [1] * 8)]
)
def test_knots_must_lie_inside_the_range(term, x):
    with pytest.raises(lw.DataError, match="holds its knots"):
        coefficients(term, np.array(x), np.arange(8))
