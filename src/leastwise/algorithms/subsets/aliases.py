"""Exact dependencies among a fast node's free columns.

The fast node's columns are a basis. Each other free column is an alias: a row of coefficients on that basis. A basis
column that some alias uses is shielded, because the alias would take its place if it were dropped. So the bounds let
it go for nothing, and lose about one column's price for each dependency. When a decision calls for it, an alias and
a basis column change places, as in the simplex method.
"""

import math

from leastwise.algorithms.subsets.bounds import COEFFICIENT, DIAGONAL, SHIELD, SHIELDED
from leastwise.algorithms.subsets.packed_problem import FREE, IN, OUT
from leastwise.algorithms.subsets.simd import cell, copy_row, kernel, subtract
from leastwise.numerics.arrays import Floats, Ints

MOST_ALIASES = 64
_CANCELLED = 1e-9  # a difference so much smaller than its parts is zero
_RUINOUS = 1e100


@kernel
def exchange(
    inverse: Floats, vectors: Floats, owners: Ints, m: int, aliases: Floats, holders: Ints, status: Ints, faint: float
) -> tuple[float, int]:
    """Change the basis until no alias is in, and none uses a column that is out.

    Returns by how much that may have magnified rounding errors, and the work.
    """
    growth, work = 1.0, 0
    for alias in range(len(holders)):
        if status[holders[alias]] == OUT:
            continue
        j, strength, strongest, leaving = -1, 0.0, 0.0, False
        for k in range(m):
            verdict = status[owners[k]]
            if cell(aliases, alias, k) == 0 or verdict == IN:
                continue
            own = cell(aliases, alias, k) ** 2 / cell(vectors, DIAGONAL, k)  # the squared remainder without k
            strongest = max(strongest, own)
            if verdict == OUT and not leaving:
                strength, leaving = 0.0, True
            if own > strength and (verdict == OUT if leaving else status[holders[alias]] == IN):
                j, strength = k, own
        work += m
        if j >= 0:
            growth *= strongest / strength if math.sqrt(strength) > faint else _RUINOUS
            work += swap(inverse, vectors, m, aliases, len(holders), alias, j)
            owners[j], holders[alias] = holders[alias], owners[j]
    return growth, work


@kernel
def swap(inverse: Floats, vectors: Floats, m: int, aliases: Floats, count: int, alias: int, j: int) -> int:
    """Exchange an alias with column j, scaling it so that the coefficient there stays. Returns the work."""
    work = 0
    for k in range(m):
        if k == j or cell(aliases, alias, k) == 0:
            continue
        ratio = cell(aliases, alias, k) / cell(aliases, alias, j)
        subtract(inverse, k, ratio, j, m)
        inverse[k, k] -= ratio * cell(inverse, k, j)
        for row in range(m):
            inverse[row, k] = cell(inverse, k, row)
        vectors[DIAGONAL, k] = cell(inverse, k, k)
        vectors[COEFFICIENT, k] -= ratio * cell(vectors, COEFFICIENT, j)
        for other in range(count):
            before = cell(aliases, other, k)
            after = -before if other == alias else before - ratio * cell(aliases, other, j)
            aliases[other, k] = after if abs(after) > _CANCELLED * abs(before) else 0.0
        work += 10 + 2 * m + count
    return work


@kernel
def shield(vectors: Floats, owners: Ints, m: int, aliases: Floats, holders: Ints, status: Ints) -> int:
    """Mark the columns that aliases use, and forget the aliases that no longer matter. Returns how many are left."""
    for k in range(m):
        vectors[SHIELD, k] = 0.0
    count = 0
    for alias in range(len(holders)):
        if status[holders[alias]] != FREE:
            continue
        matters = False
        for k in range(m):
            if owners[k] == holders[alias]:  # the term spans the same without this part
                aliases[alias, k] = 0.0
            elif cell(aliases, alias, k) != 0:
                vectors[SHIELD, k], matters = SHIELDED, True
        if matters:
            copy_row(aliases, alias, aliases, count, m)
            holders[count] = holders[alias]
            count += 1
    return count
