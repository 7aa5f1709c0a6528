"""Factor a node afresh from the columns, by modified Gram-Schmidt: slow, but stable and aware of aliasing.

The columns that are in come first, then the free ones, then the response. Each carries its coefficients on
the columns taken so far, which give the aliasing test of core.rank and, at the end, the inverse.
"""

import math
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Ints
from leastwise.search.subsets.design import FREE, IN, Design, hidden_in
from leastwise.search.subsets.packs import cell, clear_row, copy_row, dot, inline, kernel, padded, subtract


class Factor(NamedTuple):
    residuals: Floats  # a row for each column of the node; the last row is for the response
    loads: Floats  # the same rows, as combinations of the pivots; for the response, its projections on them
    columns: Ints  # the design's column in each row
    lengths: Floats  # of each row's residual, squared, when it was last examined
    unexplained: Floats  # the same, given only the columns that are in; 0 if those alias it
    pivots: Ints  # the rows that were taken, in order


def empty_factor(design: Design) -> Factor:
    width = len(design.owner)
    return Factor(
        padded(width + 1, design.rows),
        padded(width + 1, min(width, design.rows) + 1),
        np.zeros(width, dtype=np.intp),
        np.zeros(width),
        np.zeros(width),
        np.zeros(width, dtype=np.intp),
    )


@kernel
def gather(design: Design, factor: Factor, status: Ints) -> tuple[int, int]:
    """Lay out the node's columns. Returns where those that are in end, and where the free ones do."""
    fixed = end = 0
    for wanted in range(IN, FREE + 1):
        fixed = end
        for column in range(len(design.owner)):
            if status[design.owner[column]] == wanted:
                copy_row(design.columns, column, factor.residuals, end, design.rows)
                clear_row(factor.loads, end, factor.loads.shape[1])
                factor.columns[end] = column
                end += 1
    return fixed, end


@inline
def noise_of(design: Design, factor: Factor, row: int, rank: int) -> float:
    """The rounding error that a row's residual may hold."""
    noise: float = design.noise[factor.columns[row]] + 1e-100
    for at in range(rank):
        noise += abs(cell(factor.loads, row, at)) * design.noise[factor.columns[factor.pivots[at]]]
    return noise


@kernel
def clearance(design: Design, factor: Factor, row: int, rank: int) -> float:
    """A row's residual over its noise: at most 1 if it is aliased."""
    factor.lengths[row] = dot(factor.residuals, row, factor.residuals, row, design.rows)
    return math.sqrt(factor.lengths[row]) / noise_of(design, factor, row, rank)


@kernel
def take(design: Design, factor: Factor, row: int, end: int, rank: int) -> bool:
    """Unless a row is aliased, make it the next pivot and project it out of the rows after it."""
    if rank == design.rows or clearance(design, factor, row, rank) <= 1:
        return False
    residuals, loads = factor.residuals, factor.loads
    factor.pivots[rank] = row
    loads[row, rank] = 1.0
    height = 0
    for at in range(rank + 1):
        height = max(height, design.heights[factor.columns[factor.pivots[at]]])
    scale = 1 / factor.lengths[row]
    for later in range(row + 1, end):
        share = dot(residuals, row, residuals, later, height) * scale
        subtract(residuals, later, share, row, height)
        subtract(loads, later, share, row, rank + 1)
    return True


@kernel
def regress(factor: Factor, responses: Floats, which: int, first: int, rank: int) -> float:
    """Project the pivots from `first` out of a response, which is loaded anew if that is 0. Returns the RSS."""
    residuals, last, rows = factor.residuals, len(factor.columns), responses.shape[1]
    if first == 0:
        copy_row(responses, which, residuals, last, rows)
        clear_row(factor.loads, last, factor.loads.shape[1])
    for at in range(first, rank):
        row = factor.pivots[at]
        share = dot(residuals, row, residuals, last, rows) / factor.lengths[row]
        subtract(residuals, last, share, row, rows)
        factor.loads[last, at] = share * math.sqrt(factor.lengths[row])
    return dot(residuals, last, residuals, last, rows)


@inline
def factor_work(design: Design, pivots: int, columns: int) -> int:
    return 100 + 2 * len(design.owner) + (pivots + 1) * (columns - pivots // 2 + 4) * (7 + design.rows // 12)


@inline
def measure_work(design: Design, model: Ints, size: int) -> int:
    rank = size - hidden_in(design, model, IN)
    return factor_work(design, rank, rank)


@kernel
def take_all(design: Design, factor: Factor, rows: int, end: int, stop: Ints) -> int:
    """Take the first `rows` in turn, unless `stop` is set on the way. Returns the rank."""
    rank = 0
    for row in range(rows):
        if not stop[0]:
            rank += take(design, factor, row, end, rank)
    return rank


@kernel
def measure(
    design: Design, factor: Factor, model: Ints, responses: Floats, which: int, stop: Ints
) -> tuple[float, int]:
    """A model's RSS and size, which mean nothing once `stop` is set."""
    end = gather(design, factor, model)[0]
    rank = take_all(design, factor, end, end, stop)
    return regress(factor, responses, which, 0, rank), rank + hidden_in(design, model, IN)


@kernel
def measure_all(
    design: Design, factor: Factor, models: Ints, responses: Floats, rss: Floats, sizes: Ints, stop: Ints
) -> None:
    for row in range(len(models)):
        rss[row], sizes[row] = measure(design, factor, models[row], responses, 0, stop)
