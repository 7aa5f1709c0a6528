"""Score every single add and drop from one model at once, and make a move by a rank-one update.

Each column has one vector. For a column outside the model it is the column's residual; for one inside, its
row of the pseudo-inverse. Either way, moving the column changes RSS by the response's squared projection on
that vector, and the vector after the move is v / v'v. This is the sweep operator on a square root, so it
loses half the digits that sweeping cross-products would. Moves that come near aliasing, or near a perfect
fit, are measured afresh by QR.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from leastwise.core.arrays import Bools, Floats, Ints, squares
from leastwise.core.rank import decompose
from leastwise.search.problem import Problem

_CLOSE = 1e-5


@dataclass
class Position:
    """A model, ready to score its moves for any responses."""

    problem: Problem
    model: Bools
    active: Bools  # the model's estimable columns
    vectors: Floats  # a row for each column
    too_short: Floats  # a squared residual under this may be aliasing
    entangled: Bools  # terms whose drop may revive an aliased column
    p: int

    @classmethod
    def at(cls, problem: Problem, model: Bools) -> "Position":
        x, inside = problem.x, np.flatnonzero(model[problem.owner])
        found = decompose(x[:, inside], x[:, :0], problem.noise[inside])
        active = np.zeros(x.shape[1], dtype=bool)
        active[inside[found.kept]] = True
        basis, factor = np.linalg.qr(x[:, active])
        vectors = np.array(x.T, order="C")
        vectors[~active] -= (vectors[~active] @ basis) @ basis.T
        if len(factor):
            vectors[active] = blas.dtrsm(1.0, factor, basis.T)
        lengths = np.sqrt(squares(x))
        dormant = model[problem.owner] & ~active
        shares = np.abs(vectors[active] @ x[:, dormant]) * lengths[active, None] / lengths[dormant]
        entangled = np.zeros(problem.terms, dtype=bool)
        entangled[problem.owner[active][(shares > 1e-10).any(axis=1)]] = True
        entangled[problem.owner[dormant]] = True
        too_short = np.maximum(_CLOSE * lengths, 100 * problem.noise) ** 2
        return cls(problem, model, active, vectors, too_short, entangled, len(found.kept) + problem.intercept)

    def residuals(self, responses: Floats) -> Floats:
        columns, duals = self.problem.x[:, self.active], self.vectors[self.active]
        once = responses - columns @ (duals @ responses)
        return once - columns @ (duals @ once)

    def outcomes(self, terms: Ints, responses: Floats, residuals: Floats) -> tuple[Floats, Ints, Bools]:
        """RSS (a row for each term, a column for each response) and p after moving each term.

        Also which of the moves were too delicate for an update.
        """
        problem = self.problem
        first = problem.starts[terms]
        widths = problem.starts[terms + 1] - first
        dropping = self.model[terms]
        lengths = squares(self.vectors, axis=1)
        short = (lengths < self.too_short) & ~self.active
        gains = np.zeros((len(terms), responses.shape[1]))
        delicate = self.entangled[terms]
        single = widths == 1
        columns = first[single]
        shares = np.where(self.active[:, None], self.vectors @ responses, self.vectors @ residuals)[columns]
        gains[single] = shares * shares / np.where(short, np.inf, lengths)[columns, None]
        delicate[single] |= short[columns]
        for at in (widths > 1).nonzero()[0]:
            block = slice(first[at], first[at] + widths[at])
            if delicate[at] or widths[at] > len(responses):
                delicate[at] = True
                continue
            packed, reflectors = lapack.dgeqrf(self.vectors[block].T)[:2]
            delicate[at] = not dropping[at] and (packed.diagonal() ** 2 < self.too_short[block]).any()
            basis = lapack.dorgqr(packed, reflectors)[0]
            gains[at] = squares(basis.T @ (responses if dropping[at] else residuals))
        sign = np.where(dropping, 1, -1)
        now = squares(residuals)
        rss = now + sign[:, None] * gains
        p = self.p - sign * widths
        delicate |= ((rss < _CLOSE * now) & (now > problem.rss_floor)).any(axis=1)
        for at in delicate.nonzero()[0]:
            rss[at], p[at] = problem.measure_each(flipped(self.model, terms[at]), responses)
        return np.maximum(rss, problem.rss_floor), p, delicate

    def moved(self, term: int, responses: Floats, residuals: Floats, delicate: bool) -> tuple["Position", Floats]:
        """The position after adding or dropping a term, and the responses' residuals there."""
        problem, model = self.problem, flipped(self.model, term)
        if delicate:
            after = Position.at(problem, model)
            return after, after.residuals(responses)
        vectors, active, p = self.vectors.copy(), self.active.copy(), self.p
        for column in range(problem.starts[term], problem.starts[term + 1]):
            before = vectors[column].copy()
            length = before @ before
            if active[column]:
                loads = np.where(active, vectors @ before, -(before @ problem.x))
                residuals = residuals + before[:, None] * (before @ responses / length)
            else:
                loads = np.where(active, vectors @ problem.x[:, column], vectors @ before)
                residuals = residuals - before[:, None] * (before @ residuals / length)
            vectors = blas.dger(-1 / length, before, loads, a=vectors.T, overwrite_a=True).T
            vectors[column] = before / length
            p += -1 if active[column] else 1
            active[column] = not active[column]
        return Position(problem, model, active, vectors, self.too_short, self.entangled, p), residuals


def flipped(model: Bools, term: int) -> Bools:
    other = model.copy()
    other[term] = not model[term]
    return other
