"""Lower bounds on the rise in RSS from dropping free columns.

Let b be the free columns' coefficients and H their inverse cross-products. Dropping the set D costs
b_D' inv(H_DD) b_D. Take a diagonal U such that M = U - H is positive semidefinite. Then for any vector z,

    cost(D) >= sum over j in D of e_j - z'Mz,    where e_j = (b + Mz)_j² / U_j.

The columns no longer interact, so the r smallest e_j bound every way to drop r columns. This is the dual of
the perspective relaxation. Any z is valid, so a few cheap steps from the parent's z are enough.
"""

import math

from leastwise.algorithms.subsets.simd import (
    PACK,
    cell,
    if_less,
    inline,
    kernel,
    least,
    load,
    positions,
    root,
    store,
    total,
    zeros,
)
from leastwise.numerics.arrays import Floats, Ints

# The rows of a node's vectors. A child inherits the first five.
COEFFICIENT, DIAGONAL, CEILING, DUAL, SHIELD, PULL, OWN_COST, COST, WEIGHT, SUMS = range(10)
INHERITED, VECTORS = 5, 10
SHIELDED = 1e40  # U_j / H_jj for a column that may cost nothing to drop: see aliases
_TINY = 1e-100  # keeps the padding from dividing by zero
# These affect only speed. Pivots are larger than looks best, because small ones also swell the later columns.
_CAUTION, _PEAK, _DAMPING = 3.8, 0.65, 0.65


@inline
def fit_ceiling(inverse: Floats, vectors: Floats, m: int, price: float, scratch: Floats) -> None:
    """Find U, by an LDL' factorisation of U - H that chooses each pivot as it goes and so cannot fail.

    A larger pivot raises this column's U and lowers the later ones'. The choice balances the two, with most
    weight on the columns in doubt: those whose cost is near the price, and above all those that z drops by half.
    """
    for at in range(0, m, PACK):
        ratio = load(vectors, COST, at) / price
        doubt = least(ratio, 1.0 / (ratio + _TINY))
        scales = load(vectors, DIAGONAL, at) * (load(vectors, SHIELD, at) + 1.0)
        z = load(vectors, DUAL, at)
        gone = least(root(z * z * load(vectors, CEILING, at) / (load(vectors, OWN_COST, at) + _TINY)), 1.0)
        weight = doubt * (doubt * (1.0 + gone * (1.0 - gone) * 3.5) + 0.06) + 0.003
        store(vectors, WEIGHT, at, weight / (scales + _TINY))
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
        pivot = math.sqrt(total(mass) * (_CAUTION / cell(vectors, WEIGHT, j)))
        pivot += (1e-6 + cell(vectors, SHIELD, j)) * cell(vectors, DIAGONAL, j)
        vectors[CEILING, j] = cell(scratch, 2 * j, j) + pivot
        scale = 1 / pivot
        for at in range(start, m, PACK):
            store(scratch, 2 * j + 1, at, load(scratch, 2 * j, at) * scale)


@inline
def relax(inverse: Floats, vectors: Floats, m: int, error: float) -> float:
    """Compute each e_j. Returns z'Mz, raised by its rounding error."""
    offset = zeros()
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
        store(vectors, OWN_COST, at, cost)
        store(vectors, COST, at, cost)
        offset = offset + z * (shifted - load(vectors, COEFFICIENT, at) + ceiling * z * error)
    return total(offset)


@inline
def sum_capped(vectors: Floats, m: int, price: float) -> float:
    capped = zeros()
    for at in range(0, m, PACK):
        capped = capped + least(load(vectors, COST, at), price)
    return total(capped)


@inline
def weigh_costs(vectors: Floats, m: int, price: float) -> None:
    """Fill the row of weights for `entanglement`."""
    for at in range(0, m, PACK):
        store(vectors, WEIGHT, at, least(load(vectors, COST, at), price) / (load(vectors, DIAGONAL, at) + _TINY))


@inline
def entanglement(inverse: Floats, vectors: Floats, m: int, j: int) -> float:
    """The other columns' capped costs, each times the squared correlation of its estimate with column j's.

    Such correlation is what holds U above H, so the bounds on those costs rise once j is decided.
    """
    sums = zeros()
    for at in range(0, m, PACK):
        row = load(inverse, j, at)
        sums = sums + row * row * load(vectors, WEIGHT, at)
    return total(sums) / cell(vectors, DIAGONAL, j) - cell(vectors, WEIGHT, j) * cell(vectors, DIAGONAL, j)


@kernel
def pool(vectors: Floats, owners: Ints, m: int, needs: Ints, means: Floats, widths: Ints) -> None:
    """Even out the e_j where the rules tie columns together, which raises the smallest ones.

    A term's columns go together, so each gets their mean. A term goes whenever one that it needs does, so it
    may hand some of its cost down to that one.
    """
    for term in range(len(means)):
        means[term], widths[term] = 0.0, 0
    for j in range(m):
        means[owners[j]] += cell(vectors, COST, j)
        widths[owners[j]] += 1
    for term in range(len(means)):
        means[term] /= max(widths[term], 1)
    for pair in range(len(needs)):
        higher, lower = needs[pair, 0], needs[pair, 1]
        if means[higher] > means[lower] and widths[lower] > 0:
            both = means[higher] * widths[higher] + means[lower] * widths[lower]
            means[higher] = means[lower] = both / (widths[higher] + widths[lower])
    for j in range(m):
        vectors[COST, j] = means[owners[j]]


@inline
def improve_dual(vectors: Floats, m: int, price: float) -> float:
    """One damped step towards the best z when keeping a column costs `price`. Returns how many it would drop.

    At the best z, a column cheaper than the price is dropped whole (z_j = (b + Mz)_j / U_j), a dearer one is
    kept (z_j = 0), and those between cost just the price. As a function of the others' pull, that is a tent.
    """
    dropped = zeros()
    for at in range(0, m, PACK):
        z, ceiling = load(vectors, DUAL, at), load(vectors, CEILING, at) + _TINY
        own_price = (load(vectors, OWN_COST, at) + _TINY) / (load(vectors, COST, at) + _TINY) * price
        pull = load(vectors, PULL, at) + ceiling * z * _PEAK
        size = if_less(pull, 0.0, 0.0 - pull, pull)
        tent = least(size * (1 / _PEAK), (root(ceiling * own_price) - size) * (1 / (1 - _PEAK)))
        tent = if_less(tent, 0.0, 0.0, tent)
        aim = if_less(pull, 0.0, 0.0 - tent, tent) / ceiling
        store(vectors, DUAL, at, z + (aim - z) * _DAMPING)
        dropped = dropped + tent / (size + tent * (1 - _PEAK) + _TINY)
    return total(dropped)


@inline
def sum_smallest(vectors: Floats, m: int) -> None:
    """Put the sum of the r smallest e_j at r in the row of sums. Sorts by counting, which needs no branches."""
    for at in range(0, m, PACK):
        cost, place, ahead = load(vectors, COST, at), positions(at), zeros()
        for k in range(m):
            other = cell(vectors, COST, k)
            ahead = ahead + if_less(other, cost, 1.0, if_less(cost, other, 0.0, if_less(float(k), place, 1.0, 0.0)))
        store(vectors, PULL, at, ahead)
    for k in range(m):
        vectors[SUMS, int(cell(vectors, PULL, k)) + 1] = cell(vectors, COST, k)
    running = 0.0
    vectors[SUMS, 0] = running
    for k in range(1, m + 1):
        running += cell(vectors, SUMS, k)
        vectors[SUMS, k] = running
