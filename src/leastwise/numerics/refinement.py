"""Iterative refinement, with residuals and their gradient in about twice the working precision.

Long doubles are not portable. Instead each factor of a product is cut into slices of 19 bits on a common
grid (after Ozaki, Ogita, Oishi and Rump), so that BLAS multiplies and sums the leading slices with no error.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from leastwise.numerics.arrays import EPSILON, Floats
from leastwise.numerics.regression import Regression

Wide = tuple[Floats, Floats]  # a value, and what rounding took from it
_BITS = 19
_ROWS = 2048
_MOST_PASSES = 5


def refine(regression: Regression, gradient_at: Callable[[Floats], Wide]) -> Regression:
    """`gradient_at(b)` passes over the rows for X'W(y - Xb), in the estimable, unshifted columns."""
    estimates, shift = regression.estimates, regression.system.shift[regression.kept]
    inverse = regression.qr.inverse
    contraction = 100 * EPSILON * np.sqrt(regression.amplification)
    for _ in range(_MOST_PASSES):
        high, low = gradient_at(estimates)
        shifted, _ = add((high, low), _times(high[:1], low[:1], -shift))
        step = regression.unshift(inverse @ (inverse.T @ shifted))
        estimates = estimates + step
        if (contraction * np.abs(step) <= EPSILON * np.abs(estimates)).all() or contraction < 1e-10:
            break
    return replace(regression, refined=estimates)


def wide_gradient(block: Floats, estimates: Floats, weights: Floats | None) -> Wide:
    """X'W(y - Xb), where the block has a row for each column of X, then one for y."""
    total: Wide = np.zeros(len(block)), np.zeros(len(block))
    scales = _power_above(np.maximum(block.max(axis=1), -block.min(axis=1)))
    multipliers = np.append(-estimates, 1) * scales
    for begin in range(0, block.shape[1], _ROWS):
        rows = slice(begin, begin + _ROWS)
        slices = _slices(block[:, rows] / scales[:, None])
        high, low = _product([part.T for part in slices], multipliers, np.zeros(len(block)))
        if weights is not None:
            high, low = _times(high, low, weights[rows])
        total = add(total, _product(slices, high, low))
    return (total[0] * scales)[:-1], (total[1] * scales)[:-1]


def add(first: Wide, second: Wide) -> Wide:
    high, error = _two_sum(first[0], second[0])
    return _two_sum(high, error + first[1] + second[1])


def _two_sum(a: Floats, b: Floats) -> Wide:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _times(high: Floats, low: Floats, factor: Floats) -> Wide:
    """Dekker's product."""

    def halves(values: Floats) -> Wide:
        spread = 134217729.0 * values
        top = spread - (spread - values)
        return top, values - top

    (a, b), (c, d), product = halves(high), halves(factor), high * factor
    return product, (((a * c - product) + a * d + b * c) + b * d) + low * factor


def _power_above(sizes: Floats) -> Floats:
    powers: Floats = np.ldexp(1.0, np.frexp(sizes)[1])
    return powers


def _slices(values: Floats) -> list[Floats]:
    """Three parts that sum to the values, which must lie within ±1 and are overwritten."""
    parts = []
    for bits in (_BITS, 2 * _BITS):
        grid = 1.5 * 2.0 ** (52 - bits)
        part = values + grid
        part -= grid
        values -= part
        parts.append(part)
    return [*parts, values]


def _product(matrix: list[Floats], high: Floats, low: Floats) -> Wide:
    scale = _power_above(np.abs(high).max())
    first, second, rest = _slices(high / scale)
    rest += low / scale
    leading = np.array([first, second, rest]) @ matrix[0].T
    following = np.array([first, second + rest]) @ matrix[1].T
    small = leading[2] + following[1] + matrix[2] @ (high / scale)
    total = add(_two_sum(leading[0], leading[1]), (following[0], small))
    return total[0] * scale, total[1] * scale
