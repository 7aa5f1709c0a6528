"""The one pass that turns the rows into a small matrix, from which everything else is answered."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from leastwise import limits
from leastwise.core.arrays import Floats, triangle
from leastwise.core.piece import Piece
from leastwise.core.regression import CROSS_PRODUCT_NOISE, QR_NOISE, System
from leastwise.design.coding import Design
from leastwise.design.factors import with_baseline
from leastwise.design.frame import Frame, Learnt
from leastwise.design.products import pieces_of
from leastwise.design.rows import Rows, Tally
from leastwise.design.strips import ONES, RESPONSE, Strips, check_width
from leastwise.errors import DataError
from leastwise.formula.terms import Formula
from leastwise.sources.columns import SECONDS


@dataclass(frozen=True)
class Reduction:
    design: Design
    root: Piece  # of the raw columns
    by_qr: bool
    weighted: bool
    tally: Tally
    fingerprint: int  # of the responses and weights, in any order

    def system(self) -> System:
        design, root = self.design, self.root
        intercept = design.formula.intercept
        shift = root.shift_of(design.keys) if intercept else np.zeros(len(design.keys))
        matrix = root.columns(design.keys, None if intercept else shift)
        return System(matrix, shift, self.tally.used, intercept, QR_NOISE if self.by_qr else CROSS_PRODUCT_NOISE)

    def of(self, formula: Formula) -> "Reduction":
        """The reduction for some of the same terms, on the same rows."""
        labels = {"", *formula.labels}
        keys = [key for key in self.root.keys if isinstance(key, tuple) and key[0] in labels]
        root = Piece(keys, self.root.shift_of(keys), triangle(self.root.columns(keys)), True)
        return replace(self, design=self.design.of(formula), root=root)


@dataclass(frozen=True)
class Share:
    """What some of the rows add to a reduction."""

    pieces: dict[int, Piece]  # by fold, if there are folds
    levels: dict[str, dict[str, Any]]
    widths: dict[str, int]
    times: dict[str, str]
    fingerprint: int

    @classmethod
    def of(cls, strips: Strips, pieces: dict[int, Piece]) -> "Share":
        fingerprint = _fingerprint(strips.observed) + 3 * _fingerprint(strips.frame.weights)
        times = {name: kind for name, kind in strips.frame.chunk.kinds.items() if kind in SECONDS}
        return cls(pieces, strips.levels, strips.widths, times, fingerprint)

    def merge(self, other: "Share") -> "Share":
        for name in (self.levels.keys() ^ other.levels.keys()) | dict(self.times.items() ^ other.times.items()).keys():
            raise DataError(f"{name} has one type in some of the rows and another in others. Give it one type.")
        pieces = self.pieces | other.pieces
        for part in self.pieces.keys() & other.pieces.keys():
            pieces[part] = checked_merge(self.pieces[part], other.pieces[part])
        levels = {name: ranks | other.levels[name] for name, ranks in self.levels.items()}
        return Share(pieces, levels, self.widths, self.times, self.fingerprint + other.fingerprint)


def checked_merge(first: Piece, second: Piece) -> Piece:
    if first.keys != second.keys and len(keys := {*first.keys, *second.keys}) > limits.COLUMNS + 2:
        check_width(Counter(key[0] for key in keys if isinstance(key, tuple)).most_common(1)[0][0], len(keys))
    return first.merge(second)


def _share(formula: Formula, learnt: Learnt, by_qr: bool, frame: Frame) -> Share:
    strips = Strips.of(formula, learnt, frame)
    return Share.of(strips, dict(enumerate(pieces_of(strips, by_qr, (0, frame.size)))))


def reduce_rows(formula: Formula, learnt: Learnt, rows: Rows, by_qr: bool = False) -> Reduction:
    with np.errstate(all="ignore"):
        share, tally = rows.tallied(partial(_share, formula, learnt, by_qr), Share.merge)
    return finish(formula, learnt, rows, share, tally)


def finish(formula: Formula, learnt: Learnt, rows: Rows, share: Share, tally: Tally) -> Reduction:
    piece = reduce(checked_merge, share.pieces.values())
    by_qr = piece.is_root
    _check_magnitudes(piece, formula)
    levels = {name: sorted(ranks, key=ranks.__getitem__) for name, ranks in share.levels.items()}
    for name in levels:
        if (node := formula.variables[name].bare).calls("relevel"):
            levels[name] = with_baseline(name, levels[name], node.options["ref"])
    design = Design(formula, learnt, levels, share.widths, share.times)
    return Reduction(design, piece.rooted(), by_qr, rows.sieve.weights is not None, tally, share.fingerprint % 2**64)


def _fingerprint(values: Floats | None) -> int:
    if values is None:
        return 0
    # Single precision, since log(y) may differ in its last bit between machines; squared, to mix the bits.
    bits = values.astype(np.float32).view(np.uint32).astype(np.uint64)
    return int(bits @ bits)


def _check_magnitudes(piece: Piece, formula: Formula) -> None:
    lengths = np.abs(piece.matrix).max(axis=0) if piece.is_root else np.sqrt(piece.matrix.diagonal())
    sizes = (lengths + np.abs(piece.shift)).tolist()
    for key, size in zip(piece.keys, sizes, strict=True):
        if size and not 1 / limits.MAGNITUDE < size < limits.MAGNITUDE and isinstance(key, tuple):
            name = {ONES: "The weights", RESPONSE: formula.response.text}.get(key, key[0])
            raise DataError(
                f"{name}: the values are too {'small' if size < 1 else 'large'} to square. Change the units, so "
                f"that they lie between {1 / limits.MAGNITUDE:g} and {limits.MAGNITUDE:g} in size."
            )
