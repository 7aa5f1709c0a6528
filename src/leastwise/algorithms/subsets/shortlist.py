"""The few models that can be best for some responses, found without compiled code.

The responses of a test after a search span only three dimensions, so a model's RSS for all of them is one small
quadratic form. Eliminating each term from every form so far doubles the models, and NumPy has them all in
milliseconds. That works on cross-products, so it only screens, and only a well-conditioned problem.
"""

import numpy as np

from leastwise.algorithms.criteria import Scorer
from leastwise.algorithms.problem import Problem, Rules
from leastwise.numerics.arrays import Bools, Floats, Ints, squares

MOST_TERMS = 16
_UNSCREENED_TERMS, _MOST_LEADERS = 10, 500
_MOST_COLUMNS, _MOST_DIMENSIONS = 40, 4
_CONDITION, _MARGIN = 1e4, 1e-6


def is_short(problem: Problem, free: int, responses: Floats) -> bool:
    return free <= _UNSCREENED_TERMS or (free <= MOST_TERMS and _span(problem, responses) is not None)


def leaders(problem: Problem, rules: Rules, scorer: Scorer, top: int, by_size: bool) -> Bools | None:
    """A few models that include the `top` best for the problem's own response; or None if screening cannot tell."""
    if np.count_nonzero(~rules.keep) > MOST_TERMS or _span(problem, y := problem.y[:, None]) is None:
        return None
    numbers, p = _allowed(problem, rules)
    numbers, p = numbers[fits := p <= rules.max_coefficients], p[fits]
    rss, slack = _forms(problem, rules, y)[numbers, 0], _MARGIN * squares(y)[0]
    low, high = np.maximum([rss - slack, rss + slack], problem.rss_floor)
    if not by_size:
        low, high = scorer.cost(low, p), scorer.cost(high, p)
    lists = [p == size for size in np.unique(p)] if by_size else [p == p]
    near = [numbers[own & (low <= _nth_least(high[own], top))] for own in lists]
    return _models(rules, np.concatenate(near)) if 0 < sum(map(len, near)) <= _MOST_LEADERS else None


def _nth_least(values: Floats, n: int) -> float:
    return float(np.partition(values, n - 1)[n - 1]) if n <= len(values) else np.inf


def _allowed(problem: Problem, rules: Rules) -> tuple[Ints, Ints]:
    """The models that respect the hierarchy and the cap on terms, with a bit for each free term; and their p."""
    terms, p = np.array([rules.keep.sum()]), np.array([problem.widths[rules.keep].sum() + problem.intercept])
    for width in problem.widths[~rules.keep]:
        terms, p = np.append(terms, terms + 1), np.append(p, p + width)
    numbers, bits = (terms <= rules.max_terms).nonzero()[0], (~rules.keep).cumsum() - 1
    for higher, lower in rules.needs.reshape(-1, 2):
        if not rules.keep[lower]:
            numbers = numbers[(numbers >> bits[higher] & 1) <= (numbers >> bits[lower] & 1)]
    return numbers, p[numbers]


def _models(rules: Rules, numbers: Ints) -> Bools:
    models: Bools = np.tile(rules.keep, (len(numbers), 1))
    models[:, ~rules.keep] = numbers[:, None] >> np.arange(np.count_nonzero(~rules.keep)) & 1
    return models


def contenders(problem: Problem, rules: Rules, scorer: Scorer, responses: Floats) -> Bools:
    """Models that include the best for each response."""
    numbers, p = _allowed(problem, rules)
    if (span := _span(problem, responses)) is None:
        return _models(rules, numbers)
    forms, places = _forms(problem, rules, span)[numbers], span.T @ responses
    pairs = (places[:, None] * places).reshape(-1, responses.shape[1])
    slack, sizes = _MARGIN * squares(responses), np.unique(p[p <= rules.max_coefficients])
    rss = [forms[p == size] @ pairs for size in sizes]
    least = np.array([each.min(axis=0) for each in rss])
    ceiling = scorer.cost(least + 2 * slack, sizes[:, None]).min(axis=0)
    in_reach = scorer.cost(np.maximum(least - slack, problem.rss_floor), sizes[:, None]) <= ceiling
    near = [
        (each <= low + 2 * slack)[:, hope].any(axis=1) for each, low, hope in zip(rss, least, in_reach, strict=True)
    ]
    return _models(rules, np.concatenate([numbers[p == size][kept] for size, kept in zip(sizes, near, strict=True)]))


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
