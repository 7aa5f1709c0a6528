"""Which columns are aliased, judged left to right so that the later column goes.

No fixed tolerance separates a real but small remainder (a tenth-degree polynomial) from rounding error (a
duration beside its start and end times). So each column comes with `noise`, the size of the error that it
may hold, and a column is aliased when its remainder is within the noise of itself and of the columns that
explain it. Column j of R's inverse holds those coefficients over the remainder, which makes the test one
product.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats, Ints, inverse_triangle, squares, triangle


@dataclass(frozen=True)
class Decomposition:
    """The QR factorisation of the estimable columns, applied to the responses."""

    kept: Ints
    factor: Floats
    inverse: Floats
    effects: Floats  # Q'y: a row for each kept column, a column for each response
    rss: Floats  # one for each response


def decompose(columns: Floats, responses: Floats, noise: Floats) -> Decomposition:
    """Regress each column of `responses` on the estimable `columns`."""
    kept: Ints = np.arange(columns.shape[1])
    found = _decompose_kept(columns, responses, kept) if len(kept) <= len(columns) else None
    if found is None or not _all_clear(found.inverse, noise):
        kept = estimable(columns, noise)
        found = _decompose_kept(columns[:, kept], responses, kept)
    return found


def _decompose_kept(columns: Floats, responses: Floats, kept: Ints) -> Decomposition:
    rank = len(kept)
    reduced = triangle(np.concatenate((columns, responses), axis=1))
    factor = reduced[:rank, :rank]
    return Decomposition(kept, factor, inverse_triangle(factor), reduced[:rank, rank:], squares(reduced[rank:, rank:]))


def _all_clear(inverse: Floats, noise: Floats) -> bool:
    with np.errstate(all="ignore"):
        return bool((noise @ np.abs(inverse) < 1).all())


def estimable(columns: Floats, noise: Floats) -> Ints:
    """The positions of the columns that are not aliased, by twice-repeated Gram-Schmidt."""
    most = min(columns.shape)
    basis = np.zeros((most, len(columns)))
    inverse = np.zeros((most, most))
    kept = np.zeros(most, dtype=np.intp)
    rank = 0
    for position in np.flatnonzero(columns.any(axis=0)):
        if rank == most:
            break
        known = basis[:rank]
        shares = known @ columns[:, position]
        remainder = columns[:, position] - shares @ known
        remainder -= (known @ remainder) @ known
        coefficients = inverse[:rank, :rank] @ shares
        length = np.sqrt(remainder @ remainder)
        if length > noise[position] + np.abs(coefficients) @ noise[kept[:rank]]:
            basis[rank] = remainder / length
            inverse[:rank, rank] = -coefficients / length
            inverse[rank, rank] = 1 / length
            kept[rank] = position
            rank += 1
    return kept[:rank]
