"""Which predictor is behind a curved pattern in the residuals, and whether a logarithm or a square mends it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from leastwise.design.conforming import unit_of
from leastwise.formula.terms import Formula
from leastwise.model.fitted import Fitted
from leastwise.model.residuals import FittedRows, absorbed_products, summed
from leastwise.numerics.arrays import Floats, Ints, squares

# A logarithm costs no coefficient, so it need only do half as well as a square.
_LOG_PREFERENCE = 0.5


@dataclass(frozen=True)
class Remedy:
    term: str
    new: str
    replaces: bool  # whether the new term takes the old one's place
    share: float  # of the residual sum of squares that the new column explains

    @property
    def change(self) -> str:
        """For update()."""
        return f"- {self.term} + {self.new}" if self.replaces else f"+ {self.new}"

    def applied_to(self, formula: Formula) -> str:
        kept = tuple(term for term in formula.terms if term != (self.term,) or not self.replaces)
        return str(replace(formula, terms=(*kept, (self.new,))))


def remedies(fitted: Fitted) -> list[Remedy]:
    """For each numeric term, the better of a logarithm and a square; the most telling first."""
    design, formula, regression = fitted.design, fitted.formula, fitted.regression
    columns = regression.kept[design.slopes[regression.kept]]
    if not len(columns):
        return []
    sums = summed(fitted, partial(_candidate_sums, columns))
    absorbed = absorbed_products(fitted, partial(_candidates, columns), 2 * len(columns)).diagonal()
    remainder = sums[0] - squares(sums[2:]) - absorbed
    own = np.searchsorted(regression.kept, columns)
    with np.errstate(all="ignore"):
        slopes = np.where(remainder > 1e-9 * sums[0], sums[1] / remainder, 0)
        gains = np.nan_to_num(slopes * sums[1]).reshape(2, -1)
        # What it then costs to drop the plain column, once its logarithm is in.
        inverse, logs = regression.qr.inverse[own], slice(len(columns), None)
        overlap = np.sum(inverse * sums[2:, logs].T, axis=1)
        left = regression.shifted[own] - slopes[logs] * overlap
        swaps = gains[1] - left**2 / (squares(inverse, axis=1) + overlap**2 / remainder[logs])
    found = []
    for place, by_square, by_log, by_swap in zip(columns, *gains, swaps, strict=True):
        name = design.keys[place][0]
        if unit_of(formula.variables[name], design.times):  # the logarithm of a date means nothing
            found.append(Remedy(name, f"ns({name}, 4)", True, by_square / regression.rss))
        elif formula.variables[name].kind == "name" and by_swap > _LOG_PREFERENCE * by_square:
            found.append(Remedy(name, f"log({name})", True, by_log / regression.rss))
        else:
            found.append(Remedy(name, f"I({name}^2)", False, by_square / regression.rss))
    return sorted(found, key=lambda remedy: -remedy.share)


def _candidates(columns: Ints, block: FittedRows) -> Floats:
    """Each column's square, then each one's logarithm."""
    system = block.regression.system
    shifted, shift = block.matrix[columns], system.shift[columns, None]
    positive = shifted.min(axis=1) > -shift[:, 0]
    logs = np.full(shifted.shape, np.nan)
    logs[positive] = np.log((shifted[positive] + shift[positive]) / np.where(shift > 0, shift, 1)[positive])
    return block.weighted(np.vstack(((shifted / system.lengths[columns, None]) ** 2, logs)))


def _candidate_sums(columns: Ints, block: FittedRows) -> Floats:
    """For each candidate: its length, its product with the residuals, and its projections."""
    candidates = _candidates(columns, block)
    return np.vstack((squares(candidates, axis=1), candidates @ block.pearson, block.basis @ candidates.T))
