"""Answers from outside leastwise: R's, which fixtures/make_r_answers.R writes, and plain NumPy's.

Also the data that several subjects share.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import close
from matplotlib.text import Text
from scipy import stats

import leastwise as lw

R = json.loads((Path(__file__).parent / "fixtures" / "r_answers.json").read_text(encoding="utf-8"))
SMALL = R["small"]  # 36 rows, as a dict of lists
N = len(SMALL["y"])
Y, W = np.array(SMALL["y"]), np.array(SMALL["w"])

each_model = pytest.mark.parametrize("case", R["models"].values(), ids=list(R["models"]))
each_weighting = pytest.mark.parametrize("case", R["by_terms"].values(), ids=list(R["by_terms"]))


def fit_of(case):
    return lw.lm(case["formula"], SMALL, weights=case["weights"])


def matches(table, want, rtol=1e-7, atol=1e-11):
    """The table has each wanted column, with those values. Tiny p-values must agree too."""
    for name, values in want.items():
        assert len(table[name]) == len(values), name
        if any(isinstance(value, str) for value in values):
            assert list(table[name]) == list(values), name
        else:
            close(list(table[name]), values, rtol, 0 if name == "p_value" else atol)


def matrix(terms, data=SMALL):
    """The model matrix with an intercept, for columns and their interactions."""
    blocks = [np.ones((len(data["y"]), 1))]
    for term in terms:
        block = blocks[0]
        for name in term.split(":"):
            values = np.array(data[name])[:, None]
            columns = values == np.unique(values)[1:] if values.dtype.kind in "UO" else values
            block = np.hstack([block * column[:, None] for column in columns.T])
        blocks.append(block)
    return np.hstack(blocks)


def solve(x, y, weights=1.0):
    roots = np.sqrt(weights) * np.ones(len(y))
    return np.linalg.lstsq(x * roots[:, None], y * roots, rcond=None)[0]


def residuals(x, y):
    return y - x @ solve(x, y)


def rss_and_p(terms, data=SMALL):
    x = matrix(terms, data)
    return np.sum(residuals(x, np.array(data["y"])) ** 2), np.linalg.matrix_rank(x)


def p_to_drop(term, terms, data=SMALL):
    (rss, p), (worse, fewer) = rss_and_p(terms, data), rss_and_p([each for each in terms if each != term], data)
    left = len(data["y"]) - p
    return stats.f.sf((worse - rss) / (p - fewer) / (rss / left), p - fewer, left)


def score(criterion, terms, largest, data=SMALL):
    (rss, p), n = rss_and_p(terms, data), len(data["y"])
    least, most = rss_and_p(largest, data)
    misfit = n * np.log(rss / n)
    return {
        "aic": misfit + 2 * p,
        "bic": misfit + np.log(n) * p,
        "aicc": misfit + 2 * p + 2 * (p + 1) * (p + 2) / (n - p - 2),
        "cp": rss / (least / (n - most)) - n + 2 * p,
        "adjr2": 1 - rss / (n - p) / np.var(data["y"], ddof=1),
    }[criterion]


def formula_of(terms):
    return f"y ~ {' + '.join(terms) or 1}"


def small_frame():
    return pl.DataFrame(SMALL)


def draws(n):
    random = np.random.default_rng(8)
    return random.uniform(1, 100, n), random.normal(size=n), random.normal(size=n)


def random_data(seed, n=40, correlation=0.5):
    random = np.random.default_rng(seed)
    a, b, c = np.sqrt(correlation) * random.normal(size=n) + np.sqrt(1 - correlation) * random.normal(size=(3, n))
    g = np.resize(list("uvw"), n)
    y = random.normal(size=5) @ [a, b, a * a, g == "v", b * c] / 2 + random.normal(size=n)
    return pl.DataFrame({"y": y, "a": a, "b": b, "c": c, "copy": a - b, "g": g, "w": random.uniform(0.2, 3, n)})


def texts(figure):
    figure.draw_without_rendering()
    return [text.get_text() for text in figure.findobj(Text) if text.get_text()]
