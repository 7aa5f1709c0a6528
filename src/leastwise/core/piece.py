"""The mergeable summary of some rows: their cross-products, or a square root of them.

Columns are keyed, so pieces that met different levels still line up. Column 0 is all ones, and every other
column has had a shift near its middle taken off, which keeps the digits of data that lie far from zero.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from leastwise.core.arrays import Floats, triangle, upper


@dataclass(frozen=True)
class Piece:
    keys: Sequence[Hashable]
    shift: Floats
    matrix: Floats
    is_root: bool  # whether the cross-products are matrix'matrix, and not the matrix itself

    @cached_property
    def places(self) -> dict[Hashable, int]:
        return {key: place for place, key in enumerate(self.keys)}

    def merge(self, other: "Piece") -> "Piece":
        keys = [*self.keys, *(key for key in other.keys if key not in self.places)]
        shift = np.append(self.shift, np.zeros(len(keys) - len(self.keys)))
        mine, theirs = self.columns(keys, shift), other.columns(keys, shift)
        return Piece(keys, shift, triangle(np.vstack((mine, theirs))) if self.is_root else mine + theirs, self.is_root)

    def columns(self, keys: Sequence[Hashable], shift: Floats | None = None) -> Floats:
        """The matrix for these keys, moved to another shift. A key that this piece never met is all zeros."""
        places = np.array([self.places.get(key, -1) for key in keys], dtype=np.intp)
        absent = places < 0
        same = len(keys) == len(self.keys) and keys == self.keys
        matrix = self.matrix if same else self.matrix.take(places, axis=1)
        if not self.is_root and not same:
            matrix = matrix.take(places, axis=0)
        if not same and absent.any():
            matrix[:, absent] = 0
            if not self.is_root:
                matrix[absent] = 0
        if shift is None:
            return matrix
        move = self.shift_of(keys) - shift
        if self.is_root:
            return matrix + self.matrix[:, :1] * move
        moved = move.nonzero()[0]
        change = np.outer(move[moved], matrix[0] + matrix[0, 0] / 2 * move)
        matrix = matrix.copy() if same else matrix
        matrix[moved] += change
        matrix[:, moved] += change.T
        return matrix

    def shift_of(self, keys: Sequence[Hashable]) -> Floats:
        shifts = self.shift.tolist()
        return np.array([shifts[self.places[key]] if key in self.places else 0.0 for key in keys])

    def rooted(self) -> "Piece":
        """The piece as a square root, by a pivoted Cholesky factorisation: indicators make it singular."""
        if self.is_root:
            return self
        lengths = np.sqrt(np.abs(self.matrix.diagonal()))
        divisors = np.where(lengths > 0, lengths, 1.0)
        scaled = self.matrix / divisors / divisors[:, None]
        factor, pivots, rank, _ = lapack.dpstrf(scaled.T, tol=1e-14, overwrite_a=True)
        root = upper(factor[:rank]).take(pivots.argsort(), axis=1) * lengths
        return Piece(self.keys, self.shift, root, True)
