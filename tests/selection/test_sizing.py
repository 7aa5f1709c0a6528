from itertools import combinations

import numpy as np
import polars as pl
import pytest
from helpers import close

import leastwise as lw

NAMES = list("abcde")


@pytest.fixture(scope="module")
def data():
    """With ten rows, the ten folds are known."""
    random = np.random.default_rng(4)
    x = random.normal(size=(5, 10)) + 3
    return pl.DataFrame({**dict(zip(NAMES, x, strict=True)), "y": 2 * x[0] - x[3] + 0.3 * random.normal(size=10)})


def solve(x, y, model):
    coefficients = np.linalg.lstsq(x[:, model], y, rcond=None)[0]
    return np.sum((y - x[:, model] @ coefficients) ** 2), model, coefficients


def of_each_size(method, x, y, fixed):
    found, model = {}, list(range(len(fixed) + 5)) if method == "backward" else fixed
    free = range(len(fixed), len(fixed) + 5)
    for size in range(6):
        if method == "best":
            options = [[*fixed, *own] for own in combinations(free, size)]
        elif method == "forward":
            options = [[*model, term] for term in free if term not in model]
        else:
            options = [[other for other in model if other != term] for term in free if term in model]
        best = min((solve(x, y, option) for option in (options if size else [model])), key=lambda fit: fit[0])
        found[len(model := best[1])] = best[1:]
    return [found[size] for size in sorted(found)]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("method", ["best", "forward", "backward"])
def test_each_size_is_searched_again_in_each_fold(data, method, intercept):
    x, y, errors = np.c_[np.ones((10, int(intercept))), data.select(NAMES)], data["y"].to_numpy(), []
    for row in range(10):
        fits = of_each_size(method, np.delete(x, row, 0), np.delete(y, row), [0] * intercept)
        errors.append([y[row] - x[row, model] @ coefficients for model, coefficients in fits])
    want, formula = np.sqrt(np.mean(np.square(errors), axis=0)), "y ~ ." if intercept else "y ~ . - 1"
    if method == "best":
        chosen = lw.best_subsets(formula, data, criterion="cv")
    else:
        chosen = lw.step(formula, data, criterion="cv", direction=method)
        assert chosen.path["df"][-1] == len(chosen.fit.coef)
    close(chosen.models["score"], want)
    close(chosen.score, want.min())
    model = of_each_size(method, x, y, [0] * intercept)[want.argmin()][0]
    assert chosen.terms == [NAMES[column - intercept] for column in sorted(model)[intercept:]]


@pytest.mark.parametrize("search", [lw.best_subsets, lw.step])
def test_it_works_like_any_search(table, search, tmp_path):
    chosen = search("y ~ x + z + g + w", table, criterion="cv", keep=["w"], max_terms=3)
    assert chosen.terms == ["x", "g", "w"]
    assert "10-fold cross-validation" in chosen.summary(trace=True)
    assert chosen.tests()["p_value"][0] < 1e-10
    assert chosen.stability(2)["frequency"].to_list() == [1, 0, 1, 1]
    close(*lw.cross_validate([chosen, chosen.fit], folds=2).table["rmse"])
    chosen.report(tmp_path / "page.html")
    with pytest.raises(lw.LeastwiseError, match="no part"):
        search("y ~ x", table, criterion="cv", k=3)


@pytest.mark.parametrize("baseline", ["lone", "u"])
def test_a_level_that_a_fold_lacks_counts_as_the_average(data, baseline):
    data, formula = data.with_columns(g=pl.Series(["lone", *"uuuuvvvvv"])), f"y ~ a + relevel(g, '{baseline}')"
    want = lw.cross_validate(formula, data, folds="loo").table["rmse"][0]
    close(lw.best_subsets(formula, data, criterion="cv").models["score"][-1], want)
