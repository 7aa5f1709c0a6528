from itertools import combinations

import numpy as np
import pytest
from helpers import close
from reference import SMALL, R, formula_of, matches, rss_and_p, score

import leastwise as lw

TERMS = ["a", "b", "c", "d", "g"]
MODELS = [model for size in range(6) for model in combinations(TERMS, size)]


def test_the_best_of_each_size_are_leapss():
    found = lw.best_subsets("y ~ a + b + c + d + o", SMALL, by_size=True, top=2).models
    matches(found[1:], R["subsets"])
    matches(found[:1], {"size": [0], "r_squared": [0], "adj_r_squared": [0]})
    close(found["delta"], found["score"] - found["score"].min())
    assert lw.best_subsets("y ~ a + b + c + d + o", SMALL, by_size=True).models["df"].to_list() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("criterion", ["aic", "bic", "aicc", "cp", "adjr2"])
def test_every_column_of_the_ten_best(criterion):
    found = lw.best_subsets(formula_of(TERMS), SMALL, criterion=criterion)
    best = sorted(MODELS, key=lambda model: score(criterion, model, TERMS), reverse=criterion == "adjr2")[:10]
    rss, p = np.transpose([rss_and_p(model) for model in best])
    scores = {name: np.array([score(name, model, TERMS) for model in best]) for name in (criterion, "adjr2", "cp")}
    want = {
        "formula": list(map(formula_of, best)),
        "size": list(map(len, best)),
        "df": p,
        "rss": rss,
        "r_squared": 1 - rss / rss_and_p([])[0],
        "adj_r_squared": scores["adjr2"],
        "cp": scores["cp"],
        "score": scores[criterion],
        "delta": abs(scores[criterion] - scores[criterion][0]),
    }
    matches(found.models, want)
    assert (found.terms, found.proven, found.gap) == (list(best[0]), True, 0)
    close(found.score, scores[criterion][0])


@pytest.mark.parametrize("formula", ["y ~ 0 + a + b + d", "y ~ a + b + g + offset(o)"])
def test_r_squared_of_a_listed_model_is_that_of_its_fit(formula):
    models = lw.best_subsets(formula, SMALL, weights="w", top=3).models
    for text, *measures in models["formula", "r_squared", "adj_r_squared", "rss"].rows():
        close(measures, lw.lm(text, SMALL, weights="w").glance()["r_squared", "adj_r_squared", "deviance"].row(0))


def test_keep_max_terms_and_a_given_scale():
    found = lw.best_subsets(formula_of(TERMS), SMALL, keep=["d"], max_terms=2, scale=3).models
    rss, p = np.transpose([rss_and_p(model) for model in MODELS if "d" in model and len(model) <= 2])
    close([found["score"], found["cp"]], [np.sort(rss / 3 - 36 + 2 * p)] * 2)


@pytest.mark.parametrize("search", [lw.step, lw.best_subsets])
@pytest.mark.parametrize(("n", "terms", "k"), [(12, 5, 2), (11, 5, 2 * np.log(5)), (5, 2, np.log(5))])
def test_the_default_charge_rises_under_half_the_degrees_of_freedom(search, n, terms, k):
    *x, noise = np.random.default_rng(0).normal(size=(terms + 1, n))
    data = {"y": 9 * x[0] + noise} | {f"x{place}": column for place, column in enumerate(x)}
    found = search("y ~ .", data)
    rss, p = rss_and_p(found.terms, data)
    close(found.score, n * np.log(rss / n) + k * p)


@pytest.mark.parametrize("n", [4, 5])
def test_adjusted_r_squared_on_the_last_degrees_of_freedom(n):
    data = {name: values[:n] for name, values in SMALL.items()}
    scores = lw.lm("y ~ a + b", data).add1(["d"], "adjr2")["score"]
    want = [lw.lm(text, data).glance()["adj_r_squared"][0] for text in ("y ~ a + b", "y ~ a + b + d")]
    close(scores, [want[0], want[1] if n == 5 else -np.inf])


@pytest.mark.parametrize("search", [lw.step, lw.best_subsets])
def test_rounding_of_columns_far_from_zero_is_nothing_to_explain(search):
    start, length, *noise = np.random.default_rng(0).uniform(size=(12, 50))
    data = {"y": length, "start": 1e6 + start, "end": 1e6 + start + length}
    found = search("y ~ .", data | {f"x{place}": column for place, column in enumerate(noise)})
    assert found.terms == ["start", "end"]
    assert "perfect fit" in " ".join(found.notes)
