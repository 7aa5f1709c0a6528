"""Every route to the cross-products gives the fit of the plain model matrix."""

import numpy as np
import pytest
from helpers import close
from reference import matrix, solve

import leastwise as lw


@pytest.mark.parametrize(
    "terms", [["x", "f", "g"], ["x", "z", "f", "g", "x:f", "z:g"], ["x", "h", "f", "h:f"]], ids=str
)
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("rows", [700, 5000])
def test_factors_of_many_levels(terms, weights, rows, chunked):
    chunked(rows)
    random, n = np.random.default_rng(0), 2000
    x, z, noise = random.normal(size=(3, n))
    data = {"y": x + noise, "x": x + 1, "z": z, "w": random.uniform(0.5, 2, n)}
    for name, count in {"f": 14, "g": 17, "h": 2}.items():
        data[name] = [f"{level:02}" for level in random.integers(count, size=n)]
    columns, scale = matrix(terms, data), data["w"] if weights else np.ones(n)
    fit, fitted = lw.lm(f"y ~ {' + '.join(terms)}", data, weights=weights), columns @ solve(columns, data["y"], scale)
    close(fit.fitted, fitted, atol=1e-10)
    close(fit.glance()["deviance"], scale @ (data["y"] - fitted) ** 2)


def values_of(expression, **columns):
    """An expression's value in each row, with NaN for a row that it leaves out."""
    count = len(next(iter(columns.values())))
    fit = lw.lm(f"I(0 + ({expression})) ~ 1", {"row": np.arange(count), **columns})
    return fit.fitted + fit.residuals


GAP = np.nan


@pytest.mark.parametrize(
    ("expression", "want"),
    [
        ("a & b", [0, 0, 0, 0, 1, GAP, 0, GAP, GAP]),
        ("a | b", [0, 1, GAP, 1, 1, 1, GAP, 1, GAP]),
        ("!a", [1, 1, 1, 0, 0, 0, GAP, GAP, GAP]),
        ("a < b", [0, 0, GAP, 0, 0, GAP, GAP, GAP, GAP]),
        ("a > b", [0, 1, GAP, 1, 1, GAP, GAP, GAP, GAP]),
        ("ifelse(a, b, 7)", [7, 7, 7, 0, -2, GAP, GAP, GAP, GAP]),
        ("ifelse(a > 0, 7, b)", [0, -2, GAP, 7, 7, 7, GAP, GAP, GAP]),
        ("ifelse(a, b < 0, TRUE)", [1, 1, 1, 0, 1, GAP, GAP, GAP, GAP]),
        ("ifelse(a, 'p', 'q') == 'p'", [0, 0, 0, 1, 1, 1, GAP, GAP, GAP]),
        ("is.na(a + b)", [0, 0, 1, 0, 0, 1, 1, 1, 1]),
    ],
)
def test_gaps_spread_through_logic_as_in_r(expression, want):
    close(values_of(expression, a=np.repeat([0, 0.5, GAP], 3), b=np.tile([0, -2, GAP], 3)), want)


@pytest.mark.parametrize(
    ("options", "levels", "places"),
    [
        ("", ["(0,1.23]", "(1.23,5]"], [0, 0, 1, 1]),
        (", right = FALSE", ["[0,1.23)", "[1.23,5)"], [0, 1, 1, 1]),
        (", labels = c('low', 'high')", ["low", "high"], [0, 0, 1, 1]),
    ],
)
def test_cut_puts_a_break_on_the_closed_side(options, levels, places):
    y, term = np.array([1.0, 2, 4, 8]), f"cut(x, c(0, 1.2345, 5){options})"
    fit = lw.lm(f"y ~ 0 + {term}", {"y": y, "x": [1, 1.2345, 2, 3]})
    assert [name.removeprefix(fit.terms[0]) for name in fit.coef] == levels
    close(list(fit.coef.values()), np.bincount(places, y) / np.bincount(places))


def test_a_gap_in_a_recoded_factor_stays_a_gap():
    data = {"y": [1.0, 2, 4, 8, 16], "g": ["a", None, "b", "b", "a"]}
    for term in ("factor(g, levels = c('b', 'a'))", "ifelse(y > 0, g, 'c')"):
        close(lw.lm(f"y ~ {term}", data).fitted, [8.5, GAP, 6, 6, 8.5])
        close(lw.lm(f"y ~ {term}", data, na_action="indicator").fitted, [8.5, 2, 6, 6, 8.5])


def test_an_aliased_column_costs_a_hard_fit_no_digits():
    x = np.arange(300.0, 700)
    y = np.polyval([3, -2, 5, 7], x) + np.resize([1.0, -4, 6, -4, 1], 400)  # fourth differences of a cubic are 0
    fit = lw.lm("y ~ x + I(x^2) + I(x^3) + I(2*x)", {"y": y, "x": x})
    close(list(fit.coef.values()), [7, 5, -2, 3, np.nan], 1e-10)


@pytest.mark.parametrize("levels", [120, 121])
def test_the_dot_takes_text_with_up_to_a_fifth_as_many_values_as_rows(levels):
    rows = np.arange(600)
    fit = lw.lm("y ~ .", {"y": np.sin(rows), "f": [f"k{row % levels}" for row in rows]})
    assert fit.df_residual == (480 if levels == 120 else 599)


def test_the_dot_keeps_text_that_one_row_has():
    fit = lw.lm("y ~ .", {"y": [1.0, 2, 4, 9], "f": [None, None, None, "seen"]}, na_action="indicator")
    close(fit.fitted, [7 / 3, 7 / 3, 7 / 3, 9])


@pytest.mark.parametrize(("weight", "fault"), [(-0.5, "negative"), (np.inf, "infinite")])
def test_a_bad_weight_is_called_what_it_is(weight, fault):
    with pytest.raises(lw.DataError, match=fault):
        lw.lm("y ~ 1", {"y": [1.0, 2, 4]}, weights=[1, weight, 1])
