"""The F test of a chosen term, given that the search chose this model.

The residual of the model without the term splits into the term's part and the rest. Turning the response along
the quarter circle between the two changes F and nothing else. The search, a black box, is run along that arc,
and the p-value is the F distribution's upper tail within the angles at which it ends at the same model. Only
angles that carry probability are scanned, and tails are kept as logarithms.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp

from leastwise.core.arrays import Bools, Floats
from leastwise.core.distributions import log_f_tail
from leastwise.search.moves import Position, flipped
from leastwise.search.problem import Problem

# Gives the chosen model for each column of responses, or None once that has become too costly.
Chooser = Callable[[Floats], Bools | None]
SCAN = 48
_SECTIONS = 6
_EDGE_PRECISION = 1e-3  # in the logarithm of the tail


def conditional_log_p(problem: Problem, model: Bools, term: int, choose: Chooser) -> float | None:
    """None if the search became too costly."""
    full, reduced = Position.at(problem, model), Position.at(problem, flipped(model, term))
    rest, whole = (position.residuals(problem.y[:, None]) for position in (full, reduced))
    part = whole - rest
    df, df_residual = full.p - reduced.p, problem.n - full.p
    lengths = [float(np.linalg.norm(vector)) for vector in (part, rest, whole)]
    if not lengths[0]:
        return 0.0
    seen = float(np.arctan2(lengths[0], lengths[1]))

    def log_tail(angles: Floats) -> Floats:
        return log_f_tail(np.cos(angles) ** 2, df, df_residual)

    def is_kept(angles: Floats) -> Bools | None:
        turned = lengths[2] * (part / lengths[0] * np.sin(angles) + rest / lengths[1] * np.cos(angles))
        chosen = choose(problem.y[:, None] - whole + turned)
        return None if chosen is None else (chosen == model).all(axis=1) | (angles == seen)

    angles, kept = np.zeros(0), np.zeros(0, dtype=bool)
    fresh = _first_angles(seen, df, df_residual, log_tail)
    for _ in range(12):
        if (verdicts := is_kept(fresh)) is None:
            return None
        angles, order = np.unique(np.append(angles, fresh), return_index=True)
        kept = np.append(kept, verdicts)[order]
        coarse = ((kept[:-1] != kept[1:]) & (-np.diff(log_tail(angles)) > _EDGE_PRECISION)).nonzero()[0]
        if not len(coarse):
            break
        fresh = np.linspace(angles[coarse], angles[coarse + 1], _SECTIONS + 1)[1:-1].T.ravel()
    edges = (kept[:-1] != kept[1:]).nonzero()[0]
    cuts = np.array([0, *(angles[edges] + angles[edges + 1]) / 2, np.pi / 2])
    starts, ends = cuts[:-1][int(not kept[0]) :: 2], cuts[1:][int(not kept[0]) :: 2]

    def log_mass(starts: Floats) -> float:
        upper, lower = log_tail(starts[starts < ends]), log_tail(ends[starts < ends])
        with np.errstate(all="ignore"):
            return float(logsumexp(upper + np.log(-np.expm1(lower - upper))))

    return min(log_mass(np.maximum(starts, seen)) - log_mass(starts), 0.0)


def _first_angles(seen: float, df: int, df_residual: int, log_tail: Callable[[Floats], Floats]) -> Floats:
    """Evenly over the bulk of the distribution and up to the angle seen; then as far as its tail matters."""
    bulk = min(seen, float(np.arctan((np.sqrt(df) + 5) / np.sqrt(df_residual))))
    beyond = seen + (np.pi / 2 - seen) * 2.0 ** -np.arange(0.25, 45, 0.25)
    fall = log_tail(np.array([seen])) - log_tail(beyond)
    steps = (np.arange(SCAN) + 0.5) / SCAN
    return np.unique([*bulk * steps, *seen * steps, seen, *beyond[(fall > 0.03) & (fall < 10)]])
