"""A few weighted points with the same moments as many: Gauss quadrature, by Golub and Welsch's (1969) method."""

import numpy as np

from leastwise.numerics.arrays import Floats

_POINTS = 16  # these have the first 31 moments


def condensed(points: Floats, weights: Floats) -> Floats:
    """The new points, above their weights."""
    total, scale = weights.sum(), np.abs(points).max()
    basis = np.zeros((_POINTS, len(points)))
    basis[0], count = np.sqrt(weights / total), 1
    while count < _POINTS:
        following = points * basis[count - 1]
        for _ in range(2):  # once leaves it less than orthogonal
            following -= basis[:count] @ following @ basis[:count]
        if (length := np.linalg.norm(following)) <= 1e-9 * scale:
            break
        basis[count], count = following / length, count + 1
    nodes, vectors = np.linalg.eigh(basis[:count] * points @ basis[:count].T)
    return np.array([nodes, total * vectors[0] ** 2])


def merged(first: Floats, second: Floats) -> Floats:
    points, weights = np.hstack((first, second))
    return condensed(points, weights)
