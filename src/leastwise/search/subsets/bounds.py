"""Lower bounds on the rise in RSS from dropping free columns.

Let b be the free columns' coefficients and H their inverse cross-products. Dropping the set D costs
b_D' inv(H_DD) b_D. Take a diagonal U such that M = U - H is positive semidefinite. Then for any vector z,

    cost(D) >= sum over j in D of e_j - z'Mz,    where e_j = (b + Mz)_j² / U_j.

The columns no longer interact, so the r smallest e_j bound every way to drop r columns. This is the dual of
the perspective relaxation. Any z is valid, so a few cheap steps from the parent's z are enough.
"""

import math

from leastwise.core.arrays import Floats
from leastwise.search.subsets.packs import (
    PACK,
    cell,
    if_less,
    inline,
    least,
    load,
    positions,
    root,
    store,
    total,
    zeros,
)

# The rows of a node's vectors. A child inherits the first four.
COEFFICIENT, DIAGONAL, CEILING, DUAL, PULL, COST, WEIGHT, SUMS = range(8)
INHERITED, VECTORS = 4, 8
_TINY = 1e-100  # keeps the padding from dividing by zero


@inline
def fit_ceiling(
    inverse: Floats, vectors: Floats, m: int, price: float, scratch: Floats, knobs: Floats
) -> None:
    """Find U, by an LDL' factorisation of U - H that chooses each pivot as it goes and so cannot fail.

    A larger pivot raises this column's U and lowers the later ones'. The choice minimises their weighted sum.
    """
    for at in range(0, m, PACK):
        diagonal = load(vectors, DIAGONAL, at) + _TINY
        b = load(vectors, COEFFICIENT, at)
        d = b * b / (diagonal * price)
        e = load(vectors, COST, at) / price
        near = least(e, 1.0 / (e + _TINY))
        store(
            vectors,
            WEIGHT,
            at,
            (near * knobs[1] + near * near * knobs[2] + least(d, 1.0 / (d + _TINY)) * knobs[3] + knobs[0])
            / diagonal,
        )
    for j in range(m):
        mass = zeros()
        start = j - j % PACK
        for at in range(start, m, PACK):
            even, odd = load(inverse, j, at), zeros()
            for k in range(0, j - 1, 2):
                even = even + load(scratch, 2 * k, at) * cell(scratch, 2 * k + 1, j)
                odd = odd + load(scratch, 2 * k + 2, at) * cell(scratch, 2 * k + 3, j)
            if j % 2:
                odd = odd + load(scratch, 2 * j - 2, at) * cell(scratch, 2 * j - 1, j)
            column = even + odd
            store(scratch, 2 * j, at, column)
            mass = mass + if_less(float(j), positions(at), column * column * load(vectors, WEIGHT, at), 0.0)
        pivot = math.sqrt(total(mass) * (knobs[4] / cell(vectors, WEIGHT, j))) + 1e-6 * cell(
            vectors, DIAGONAL, j
        )
        vectors[CEILING, j] = cell(scratch, 2 * j, j) + pivot
        scale = 1 / pivot
        for at in range(start, m, PACK):
            store(scratch, 2 * j + 1, at, load(scratch, 2 * j, at) * scale)


@inline
def relax(inverse: Floats, vectors: Floats, m: int, price: float) -> tuple[float, float]:
    """Compute each e_j. Returns z'Mz, and the sum of min(e_j, price)."""
    offset, capped = zeros(), zeros()
    for at in range(0, m, PACK):
        even, odd = load(vectors, COEFFICIENT, at), zeros()
        for k in range(0, m - 1, 2):
            even = even - load(inverse, k, at) * cell(vectors, DUAL, k)
            odd = odd - load(inverse, k + 1, at) * cell(vectors, DUAL, k + 1)
        if m % 2:
            odd = odd - load(inverse, m - 1, at) * cell(vectors, DUAL, m - 1)
        pull = even + odd
        z, ceiling = load(vectors, DUAL, at), load(vectors, CEILING, at) + _TINY
        shifted = pull + ceiling * z
        cost = shifted * shifted / ceiling
        store(vectors, PULL, at, pull)
        store(vectors, COST, at, cost)
        offset = offset + z * (shifted - load(vectors, COEFFICIENT, at))
        capped = capped + least(cost, price)
    return total(offset), total(capped)


@inline
def improve_dual(vectors: Floats, m: int, price: float, knobs: Floats) -> float:
    """One damped step towards the best z when keeping a column costs `price`. Returns how many it would drop."""
    dropped = zeros()
    for at in range(0, m, PACK):
        z, ceiling = load(vectors, DUAL, at), load(vectors, CEILING, at) + _TINY
        share = knobs[5]
        q = load(vectors, PULL, at) + ceiling * z * share
        size = if_less(q, 0.0, 0.0 - q, q)
        whole = size * (1 / share)
        step = least(whole, (root(ceiling * price) - size) * (1 / (1 - share)))
        step = if_less(step, 0.0, 0.0, step)
        aim = if_less(q, 0.0, 0.0 - step, step) / ceiling
        store(vectors, DUAL, at, z + (aim - z) * knobs[6])
        dropped = dropped + step / (size + step * (1 - share) + _TINY)
    return total(dropped)


@inline
def sum_smallest(vectors: Floats, m: int) -> None:
    """Put the sum of the r smallest e_j at r in the row of sums. Sorts by counting, which needs no branches."""
    for at in range(0, m, PACK):
        cost, place, ahead = load(vectors, COST, at), positions(at), zeros()
        for k in range(m):
            other = cell(vectors, COST, k)
            ahead = ahead + if_less(
                other, cost, 1.0, if_less(cost, other, 0.0, if_less(float(k), place, 1.0, 0.0))
            )
        store(vectors, PULL, at, ahead)
    for k in range(m):
        vectors[SUMS, int(cell(vectors, PULL, k)) + 1] = cell(vectors, COST, k)
    running = 0.0
    vectors[SUMS, 0] = running
    for k in range(1, m + 1):
        running += cell(vectors, SUMS, k)
        vectors[SUMS, k] = running
