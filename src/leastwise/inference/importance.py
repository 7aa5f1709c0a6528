"""Which terms matter most, for summaries and plots that cannot show them all."""

import numpy as np

from leastwise.inference.single_moves import after_each_move, problem_of
from leastwise.model.fitted import Fitted
from leastwise.numerics.arrays import Floats, Ints, squares


def unique_shares(fitted: Fitted) -> Floats:
    """The fall in R² if each term's columns alone were dropped."""
    problem, terms = problem_of(fitted), len(fitted.formula.terms)
    rss = after_each_move(problem, np.ones(terms, dtype=bool), np.arange(terms))[0]
    shares: Floats = np.maximum(rss[1:] - rss[0], 0) / max(float(problem.y @ problem.y), problem.rss_floor)
    return shares


def strongest_coefficients(fitted: Fitted, most: int) -> Ints:
    """Among the estimable coefficients, the places of those with the greatest t, in order. Never the intercept."""
    regression, first = fitted.regression, int(fitted.formula.intercept)
    strengths = (regression.estimates**2 / squares(regression.spread, axis=1))[first:]
    return first + np.sort(np.argsort(-strengths, kind="stable")[:most])
