"""One chunk's pieces: by cross-products, which is quick, or by QR, which is accurate."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from leastwise.core.arrays import Floats, triangle
from leastwise.core.piece import Piece
from leastwise.design.strips import ONES, Strip, Strips

# Up to this many cells, multiplying a factor's zeros costs less than summing by group.
_FEW_CELLS = 12
_QR_ROWS = 4096


def pieces_of(strips: Strips, by_qr: bool, edges: Sequence[int]) -> list[Piece]:
    """A piece for each run of rows between the edges."""
    numeric = [strip for strip in strips.strips if strip.codes is None]
    split = [strip for strip in strips.strips if strip.codes is not None]
    grouped = [] if by_qr else [strip for strip in split if len(strip.keys) > _FEW_CELLS]
    dense = numeric + [strip for strip in split if by_qr or len(strip.keys) <= _FEW_CELLS]
    keys = [ONES, *(key for strip in dense for key in strip.keys)]
    all_keys = keys + [key for strip in grouped for key in strip.keys]
    shift = np.zeros(len(all_keys))
    # A median is one of the values, so a constant column becomes exactly zero, and an outlier does no harm.
    stride = strips.frame.size // 64 + 1
    sample = np.array([strip.values[::stride] for strip in numeric if strip.values is not None])
    sample.sort(axis=1)
    shift[1 : len(numeric) + 1] = sample[:, sample.shape[1] // 2]
    weights = strips.frame.weights
    matrices: list[Floats] = [np.zeros((0 if by_qr else len(shift), len(shift))) for _ in edges[1:]]
    for rows, block in strips.blocks(keys, shift):
        if weights is not None:
            block[0] = 1
            block *= np.sqrt(weights[rows])
        for run, span in _overlaps(edges, rows.start, rows.start + block.shape[1]):
            part = block[:, span.start - rows.start : span.stop - rows.start]
            if by_qr:
                matrices[run] = _extended_root(matrices[run], part)
            else:
                matrices[run][: len(keys), : len(keys)] += part @ part.T
                if grouped:
                    _add_group_sums(matrices[run], part, grouped, span, weights)
    return [Piece(all_keys, shift, matrix, by_qr) for matrix in matrices]


def _overlaps(edges: Sequence[int], begin: int, end: int) -> Iterator[tuple[int, slice]]:
    for run in range(bisect_right(edges, begin) - 1, bisect_left(edges, end)):
        yield run, slice(max(edges[run], begin), min(edges[run + 1], end))


def _extended_root(root: Floats, block: Floats) -> Floats:
    for begin in range(0, block.shape[1], length := max(_QR_ROWS, 4 * len(block))):
        root = triangle(np.hstack((root.T, block[:, begin : begin + length])).T)
    return root


def _add_group_sums(products: Floats, block: Floats, grouped: list[Strip], rows: slice, weights: Floats | None) -> None:
    """Add the grouped strips' products with the weighted block, and with one another."""
    edges = list(accumulate((len(strip.keys) for strip in grouped), initial=len(block)))
    spans = list(map(slice, edges, edges[1:]))
    roots = None if weights is None else block[0]
    codes = [strip.codes[rows] for strip in grouped if strip.codes is not None]
    amounts = [_times(roots, None if strip.values is None else strip.values[rows]) for strip in grouped]
    for at, (strip, span) in enumerate(zip(grouped, spans, strict=True)):
        cells = len(strip.keys)
        sums = np.array([np.bincount(codes[at], _times(values, amounts[at]), cells) for values in block])
        products[: len(block), span] += sums
        products[span, : len(block)] += sums.T
        diagonal = np.arange(span.start, span.stop)
        products[diagonal, diagonal] += np.bincount(codes[at], _times(amounts[at], amounts[at]), cells)
        for other in range(at):
            pairs, count = codes[other] * cells + codes[at], len(grouped[other].keys) * cells
            table = np.bincount(pairs, _times(amounts[at], amounts[other]), count).reshape(-1, cells)
            products[spans[other], span] += table
            products[span, spans[other]] += table.T


def _times(first: Floats | None, second: Floats | None) -> Floats | None:
    """A product in which None is all ones."""
    return second if first is None else first if second is None else first * second
