"""A search's whole view of the data: a few rows that have the same cross-products as all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.core.arrays import Bools, Floats, Ints, squares, triangle
from leastwise.core.rank import decompose
from leastwise.core.regression import System

# Two sums of squares this close, relatively, differ only by rounding: the models tie.
TIE = 1e-11
UNCAPPED = 2**31
_FEW_COEFFICIENTS = 5  # an exact fit by so few is a formula, whatever the rows


@dataclass(frozen=True)
class Problem:
    """The candidates and the response, with the intercept projected out. A model is a mask over the terms."""

    x: Floats  # has at most one row more than columns; may be singular, but no column is all zeros
    y: Floats
    noise: Floats  # the rounding error that each column may hold: see core.rank
    owner: Ints  # the term of each column, ascending; a term may have none
    terms: int
    n: int
    intercept: bool
    rss_floor: float  # a smaller RSS is rounding noise, and counts as this

    @classmethod
    def of(cls, system: System, owner: Ints, terms: int) -> "Problem":
        """`owner` has each of the system's coefficients' term, and -1 for the intercept."""
        first = int(system.intercept)
        reduced = triangle(system.matrix)[first:, first:]
        if not len(reduced):
            reduced = np.zeros((1, reduced.shape[1]))
        noise = system.noise[first:-1]
        live = squares(reduced[:, :-1]) > noise**2
        x = reduced[:, :-1] if live.all() else reduced[:, :-1][:, live]
        y, floor = reduced[:, -1].copy(), system.rss_floor
        if 0 < (rss := float(y[x.shape[1] :] @ y[x.shape[1] :])) < 1e-9 * (y @ y) and system.solve().is_perfect:
            floor = max(floor, 100 * rss)  # the rounding of columns far from zero can exceed the response's
        return cls(x, y, noise[live], owner[first:][live], terms, system.n, system.intercept, floor)

    @cached_property
    def starts(self) -> Ints:
        """Term t has the columns from starts[t] up to starts[t + 1]."""
        return np.searchsorted(self.owner, np.arange(self.terms + 1))

    @cached_property
    def largest(self) -> tuple[float, int]:
        """The RSS and p of the model with every term."""
        return self.measure(np.ones(self.terms, dtype=bool))

    def exceeds(self, coefficients: float) -> bool:
        """Whether the largest model has more coefficients than this. Few columns settle it without a QR."""
        return self.x.shape[1] + self.intercept > coefficients and self.largest[1] > coefficients

    @cached_property
    def is_saturated(self) -> bool:
        """Whether the largest model is exact only because it has a coefficient for each distinct row.

        Cross-products do not show which rows repeat. But a response that was computed from some terms needs few
        columns, while an interpolated one needs most of them, and so does any column that is left over.
        """
        columns = self.x.shape[1]
        if self.y[columns:] @ self.y[columns:] > self.rss_floor:
            return False
        rss, p = self.largest
        if p >= self.n or rss > self.rss_floor or p <= _FEW_COEFFICIENTS:
            return p >= self.n
        targets = np.column_stack((self.y, self.x))
        found = decompose(self.x, targets, self.noise)
        shares = np.abs(found.inverse @ found.effects) * np.sqrt(squares(self.x[:, found.kept]))[:, None]
        needs_most = (shares > 1e-7 * np.sqrt(squares(targets))).mean(axis=0) > 0.5
        return bool(needs_most[0] and (p > self.n / 2 or needs_most[1:].any()))

    def measure(self, model: Bools) -> tuple[float, int]:
        """A model's RSS and its number of estimable coefficients, by QR."""
        rss, p = self.measure_each(model, self.y[:, None])
        return float(rss[0]), p

    def measure_each(self, model: Bools, responses: Floats) -> tuple[Floats, int]:
        """As `measure`, for each column of `responses` in place of y."""
        columns = model[self.owner]
        found = decompose(self.x[:, columns], responses, self.noise[columns])
        return np.maximum(found.rss, self.rss_floor), len(found.kept) + self.intercept


@dataclass(frozen=True)
class Rules:
    """Which models are allowed."""

    needs: Ints  # rows of (term, a lower term that it needs), closed under transitivity
    keep: Bools  # holds all that its terms need
    max_terms: int  # counts the kept terms too
    max_coefficients: int = UNCAPPED  # estimable ones, with the intercept and those of the kept terms

    @property
    def is_capped(self) -> bool:
        return self.max_coefficients < UNCAPPED

    def movable(self, model: Bools) -> Bools:
        """The terms that may be dropped from this model, or added to it if their coefficients fit."""
        free: Bools = ~self.keep if np.count_nonzero(model) < self.max_terms else model & ~self.keep
        if len(self.needs):
            higher, lower = self.needs.T
            free[lower[model[higher] & model[lower]]] = False
            free[higher[~(model[higher] | model[lower])]] = False
        return free


def with_needs(model: Bools, needs: Ints) -> Bools:
    """The model, and all that its terms need."""
    closed = model.copy()
    closed[needs[model[needs[:, 0]], 1]] = True
    return closed


def mask_of(positions: Sequence[int] | Ints, size: int) -> Bools:
    mask = np.zeros(size, dtype=bool)
    mask[np.asarray(positions, dtype=np.intp)] = True
    return mask
