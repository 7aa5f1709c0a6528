"""Which predictor is behind a curved pattern in the residuals, and whether a logarithm or a square mends it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from leastwise.analysis.residuals import Block, over_blocks
from leastwise.core.arrays import Floats, Ints, squares
from leastwise.model.fitted import Fitted


@dataclass(frozen=True)
class Remedy:
    term: str
    change: str  # for update()
    share: float  # of the residual sum of squares that the new column explains


def best_remedy(fitted: Fitted) -> Remedy | None:
    design, formula, regression = fitted.design, fitted.formula, fitted.regression
    numeric = formula.variables.keys() - design.levels.keys() - design.widths.keys()
    columns = np.array([place for place in regression.kept if design.keys[place][0] in numeric], dtype=np.intp)
    if not len(columns):
        return None
    sums = over_blocks(fitted, partial(_candidate_sums, columns), np.add)
    remainder = sums[0] - squares(sums[2:])
    with np.errstate(all="ignore"):
        shares = np.where(remainder > 1e-9 * sums[0], sums[1] ** 2 / remainder / regression.rss, 0)
    by_square, by_log = shares.reshape(2, -1)
    names = [design.keys[place][0] for place in columns]
    by_log *= [formula.variables[name].kind == "name" for name in names]
    best = int(np.maximum(by_square, by_log).argmax())
    name = names[best]
    if by_log[best] > by_square[best]:
        return Remedy(name, f". ~ . - {name} + log({name})", float(by_log[best]))
    return Remedy(name, f". ~ . + I({name}^2)", float(by_square[best])) if by_square[best] else None


def _candidate_sums(columns: Ints, block: Block) -> Floats:
    """For each square, then each logarithm: its length, its product with the residuals, and its projections."""
    system = block.regression.system
    shifted, shift = block.matrix[columns], system.shift[columns, None]
    positive = shifted.min(axis=1) > -shift[:, 0]
    logs = np.full(shifted.shape, np.nan)
    logs[positive] = np.log((shifted[positive] + shift[positive]) / np.where(shift > 0, shift, 1)[positive])
    candidates = block.weighted(np.vstack(((shifted / system.lengths[columns, None]) ** 2, logs)))
    return np.vstack((squares(candidates, axis=1), candidates @ block.pearson, block.basis @ candidates.T))
