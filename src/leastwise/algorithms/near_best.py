"""Every model under a given cost, among few terms, with no compiled code.

The best-subsets kernel keeps a sorted list, and to interpret it for thousands of models would take longer than this
plain branch and bound: drop terms in turn, and stop where even the fewest coefficients in reach would cost too much.
"""

import numpy as np

from leastwise.algorithms.criteria import Scorer
from leastwise.algorithms.moves import flipped
from leastwise.algorithms.problem import Problem, Rules
from leastwise.numerics.arrays import Bools, Floats, Ints

MOST_TERMS = 16


def models_under(problem: Problem, rules: Rules, scorer: Scorer, ceiling: float) -> tuple[Bools, Floats, Ints]:
    """The models that the rules allow, best first, with their RSS and p."""
    largest, found = np.ones(problem.terms, dtype=bool), []
    # The strongest terms first, so that the largest branches are the ones cut.
    free = sorted((~rules.keep).nonzero()[0].tolist(), key=lambda term: -problem.measure(flipped(largest, term))[0])
    droppable = np.append(problem.widths[free][::-1].cumsum()[::-1], 0)
    higher, lower = rules.needs.reshape(-1, 2).T
    nodes = [(largest, 0)]
    while nodes:
        model, first = nodes.pop()
        rss, p = problem.measure(model)
        cost, *bounds = scorer.cost(rss, np.append(p, np.maximum(p - droppable[first:-1], 0))).tolist()
        fits = model.sum() <= rules.max_terms and p <= rules.max_coefficients
        if cost <= ceiling and fits and (model[higher] <= model[lower]).all():
            found.append((round(cost, 9), p, int(model.sum()), (~model).tolist(), rss))
        nodes += [(flipped(model, free[at]), at + 1) for at, bound in enumerate(bounds, first) if bound <= ceiling]
    _, sizes, _, dropped, sums = zip(*sorted(found), strict=True)
    return ~np.array(dropped, dtype=bool), np.array(sums), np.array(sizes)
