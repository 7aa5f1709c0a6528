"""The few models that can be best for some responses, found without compiled code.

The responses of a test after a search span only three dimensions, so a model's RSS for all of them is one small
quadratic form. Eliminating each term from every form so far doubles the models, and NumPy has them all in
milliseconds. That works on cross-products, so it only screens, and only a well-conditioned problem.
"""

import numpy as np

from leastwise.algorithms.criteria import Scorer
from leastwise.algorithms.problem import Problem, Rules
from leastwise.numerics.arrays import Bools, Floats, squares

MOST_TERMS = 16
_UNSCREENED_TERMS = 10
_MOST_COLUMNS, _MOST_DIMENSIONS = 40, 4
_CONDITION, _MARGIN = 1e4, 1e-6


def is_short(problem: Problem, free: int, responses: Floats) -> bool:
    return free <= _UNSCREENED_TERMS or (free <= MOST_TERMS and _span(problem, responses) is not None)


def contenders(problem: Problem, rules: Rules, scorer: Scorer, responses: Floats) -> Bools:
    free = (~rules.keep).nonzero()[0]
    models: Bools = np.tile(rules.keep, (2 ** len(free), 1))
    models[:, free] = np.arange(len(models))[:, None] >> np.arange(len(free)) & 1
    higher, lower = rules.needs.reshape(-1, 2).T
    allowed = (models.sum(axis=1) <= rules.max_terms) & (models[:, higher] <= models[:, lower]).all(axis=1)
    models = models[allowed]
    if (span := _span(problem, responses)) is None:
        return np.asarray(models, dtype=bool)
    forms, places = _forms(problem, rules, span)[allowed], span.T @ responses
    pairs = (places[:, None] * places).reshape(-1, responses.shape[1])
    p = models @ problem.widths + problem.intercept
    slack, sizes = _MARGIN * squares(responses), np.unique(p[p <= rules.max_coefficients])
    rss = [forms[p == size] @ pairs for size in sizes]
    least = np.array([each.min(axis=0) for each in rss])
    ceiling = scorer.cost(least + 2 * slack, sizes[:, None]).min(axis=0)
    in_reach = scorer.cost(np.maximum(least - slack, problem.rss_floor), sizes[:, None]) <= ceiling
    near = [
        (each <= low + 2 * slack)[:, hope].any(axis=1) for each, low, hope in zip(rss, least, in_reach, strict=True)
    ]
    return np.vstack([models[p == size][kept] for size, kept in zip(sizes, near, strict=True)])


def _span(problem: Problem, responses: Floats) -> Floats | None:
    """An orthonormal basis of the responses, or None if screening would be slow or unsafe."""
    x = problem.x
    if not 0 < x.shape[1] <= min(_MOST_COLUMNS, len(x)) or not responses.any():
        return None
    lengths = problem.lengths
    if np.linalg.svd(x / lengths, compute_uv=False)[-1] < max(1 / _CONDITION, 100 * (problem.noise / lengths).max()):
        return None
    directions, sizes, _ = np.linalg.svd(responses, full_matrices=False)
    span: Floats = directions[:, sizes > 1e-12 * sizes[0]]
    return span if span.shape[1] <= _MOST_DIMENSIONS else None


def _forms(problem: Problem, rules: Rules, span: Floats) -> Floats:
    """For each subset of the free terms, in binary order, the cross-products of the basis's residuals."""
    columns = np.hstack((problem.x, span))
    forms = (columns.T @ columns)[:, :, None]
    for kept, width in zip(rules.keep, np.diff(problem.starts), strict=True):
        without = forms[width:, width:]
        for _ in range(width):
            forms = forms[1:, 1:] - forms[1:, :1] * (forms[:1, 1:] / forms[0, 0])
        forms = forms if kept else np.concatenate((without, forms), axis=2)
    return forms.reshape(-1, forms.shape[2]).T
