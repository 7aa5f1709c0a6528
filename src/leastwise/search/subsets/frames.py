"""The fast form of a node: its free columns' coefficients and inverse cross-products, with every term in.

Putting a column in deletes its row and column; putting it out is a rank-one update first. Both lose digits
with the square of the condition number, so only a well-conditioned node takes this form.
"""

import math
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Ints
from leastwise.search.subsets.bounds import CEILING, COEFFICIENT, DIAGONAL, DUAL, INHERITED, VECTORS
from leastwise.search.subsets.design import Design, copy_status
from leastwise.search.subsets.factor import Factor
from leastwise.search.subsets.packs import (
    PACK,
    cell,
    clear_row,
    copy_row,
    inline,
    kernel,
    load,
    padded,
    store,
    subtract,
)

MOST_COLUMNS = 511
_MOST_CELLS = 2**23
# A frame's counts: free columns, columns that are in, the least and greatest sizes still in play, and the
# term on which it branched.
COLUMNS, FIXED, LOW, HIGH, BRANCH = range(5)
RSS, PRICE = range(2)


class Frames(NamedTuple):
    """A stack of nodes. The first is kept as it was built, for the next response."""

    inverses: Floats
    vectors: Floats
    owners: Ints
    statuses: Ints
    counts: Ints
    values: Floats
    scratch: Floats
    knobs: Floats


KNOBS = np.array([0.05, 1, 0, 0, 1, 0.5, 0.5, 2, 4, 0, 0.3, 0, 1, 0, 0, 0, 0, 0, 0, 0.0])


def empty_frames(design: Design, terms: int) -> Frames:
    most = min(len(design.owner), design.rows, MOST_COLUMNS) + 1
    levels = min(design.max_terms, _MOST_CELLS // most**2) + 3
    return Frames(
        padded(levels, most, most),
        padded(levels, VECTORS, most),
        np.zeros((levels, most), dtype=np.intp),
        np.zeros((levels, terms), dtype=np.int8),
        np.zeros((levels, 5), dtype=np.intp),
        np.zeros((levels, 2)),
        padded(2 * most, most),
        KNOBS,
    )


@kernel
def build(design: Design, factor: Factor, frames: Frames, fixed: int, rank: int) -> None:
    """Fill the first frame, but for the coefficients, from the factor's pivots after the first `fixed`."""
    inverse, vectors, scratch, m = frames.inverses[0], frames.vectors[0], frames.scratch, rank - fixed
    for kind in range(INHERITED):
        clear_row(vectors, kind, m)
    for j in range(m):
        row = factor.pivots[fixed + j]
        frames.owners[0, j] = design.owner[factor.columns[row]]
        clear_row(scratch, j, m)
        scale = 1 / math.sqrt(factor.lengths[row])
        for k in range(j + 1):
            scratch[j, k] = cell(factor.loads, row, fixed + k) * scale
    for j in range(m):
        clear_row(inverse, j, m)
        for at in range(0, m, PACK):
            sums = load(inverse, j, at)
            for k in range(max(j, at), m):
                sums = sums + load(scratch, k, at) * cell(scratch, k, j)
            store(inverse, j, at, sums)
        vectors[DIAGONAL, j] = inverse[j, j]
        vectors[CEILING, j] = inverse[j, j] * m
    frames.counts[0, COLUMNS], frames.counts[0, FIXED] = m, fixed


@inline
def push(frames: Frames, level: int) -> None:
    """Copy a frame to the level after it."""
    m, child = frames.counts[level, COLUMNS], level + 1
    for j in range(m):
        copy_row(frames.inverses[level], j, frames.inverses[child], j, m)
        frames.owners[child, j] = frames.owners[level, j]
    for kind in range(INHERITED):
        copy_row(frames.vectors[level], kind, frames.vectors[child], kind, m)
    copy_status(frames.statuses[level], frames.statuses[child])
    for kind in range(BRANCH):
        frames.counts[child, kind] = frames.counts[level, kind]
    for kind in range(2):
        frames.values[child, kind] = frames.values[level, kind]


@inline
def eliminate(inverse: Floats, vectors: Floats, m: int, j: int) -> float:
    """Refit without column j. Returns the rise in RSS."""
    scale, b = 1 / cell(inverse, j, j), cell(vectors, COEFFICIENT, j)
    for k in range(m):
        if k != j:
            subtract(inverse, k, cell(inverse, j, k) * scale, j, m)
    for at in range(0, m, PACK):
        row = load(inverse, j, at)
        store(vectors, COEFFICIENT, at, load(vectors, COEFFICIENT, at) - row * (b * scale))
        store(vectors, DIAGONAL, at, load(vectors, DIAGONAL, at) - row * (row * scale))
    return b * b * scale


@inline
def remove(inverse: Floats, vectors: Floats, owners: Ints, m: int, j: int) -> None:
    """Move the last column into the place of column j, and leave zeros as padding."""
    last = m - 1
    copy_row(inverse, last, inverse, j, m)
    for k in range(last):
        inverse[k, j] = cell(inverse, k, last)
        inverse[k, last] = 0.0
    for kind in range(INHERITED):
        vectors[kind, j] = cell(vectors, kind, last)
        vectors[kind, last] = 0.0
    owners[j] = owners[last]
