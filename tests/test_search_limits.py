"""What holds a search back: caps on coefficients, and limits on time and work."""

import numpy as np
import pytest

import leastwise as lw

SEARCHES = [lw.step, lw.best_subsets]


def noise(rows: int, columns: int, seed: int = 0) -> dict[str, np.ndarray]:
    values = np.random.default_rng(seed).normal(size=(columns + 1, rows))
    return dict(zip(["y", *(f"x{j}" for j in range(columns))], values, strict=True))


def coefficients(found) -> int:
    return found.fit.nobs - found.fit.df_residual


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("settings", [{}, {"criterion": "aic"}, {"criterion": "bic", "max_terms": 3}])
def test_a_factor_of_names_is_not_chosen(search, settings):
    data = noise(40, 4) | {"name": [f"n{row % 37}" for row in range(40)]}
    data["y"] = data["y"] + 3 * data["x0"]
    found = search("y ~ name + x0 + x1 + x2 + x3", data, **settings)
    assert "name" not in found.terms and "x0" in found.terms
    assert f"at most {21 if settings else 11} coefficients" in " ".join(found.notes)


@pytest.mark.parametrize("search", SEARCHES)
def test_the_caps_leave_out_the_intercept_and_the_kept_terms(search):
    data = noise(12, 14)
    assert coefficients(search("y ~ .", data, k=0)) == 1 + 6
    assert coefficients(search("y ~ .", data, k=0, keep=["x0", "x1"])) == 3 + 6
    assert coefficients(search("y ~ .", data, k=0, max_terms=8)) == 1 + 8
    assert coefficients(search("y ~ .", data, k=0, max_terms=14)) == 11


@pytest.mark.parametrize("search", SEARCHES)
def test_the_default_cap_counts_a_factors_levels(search):
    data = noise(40, 10) | {"f": [f"n{row % 14}" for row in range(40)]}
    data["y"] = data["y"] + 100 * (np.arange(40) % 14)
    assert "f" not in search("y ~ .", data).terms
    assert "f" in search("y ~ .", data, max_terms=2).terms
    assert "f" in search("y ~ .", data, criterion="bic").terms


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize(("rows", "columns", "most"), [(14, 14, 8), (14, 11, 8), (24, 14, 6), (60, 14, 6)])
def test_repeated_rows_are_not_interpolated(search, rows, columns, most):
    data = {name: np.resize(values, rows) for name, values in noise(12, columns).items()}
    assert coefficients(search("y ~ .", data, k=0)) == most


@pytest.mark.parametrize("search", SEARCHES)
def test_a_computed_response_is_still_found(search):
    data = noise(40, 8)
    data |= {"y": sum(data[f"x{j}"] for j in range(8)), "twice": 2 * data["x0"]}
    found = search("y ~ .", data)
    assert len(found.terms) == 8 and "computed from the response" in " ".join(found.notes)


def test_halves_are_capped_too():
    frequency = lw.step("y ~ .", noise(24, 14), k=0).stability(repeats=5)["frequency"]
    assert sum(frequency) == pytest.approx(6)
