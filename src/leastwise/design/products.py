"""One chunk's piece: by cross-products, which is quick, or by QR, which is accurate."""

import numpy as np

from leastwise.core.arrays import Floats, triangle
from leastwise.core.piece import Piece
from leastwise.design.strips import ONES, Key, Strip, Strips

# Up to this many cells, multiplying a factor's zeros costs less than summing by group.
_FEW_CELLS = 12
_QR_ROWS = 4096


def piece_of(strips: Strips, by_qr: bool) -> Piece:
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
    matrix = _root(strips, keys, shift) if by_qr else _cross_products(strips, keys, shift, grouped)
    return Piece(all_keys, shift, matrix, by_qr)


def _root(strips: Strips, keys: list[Key], shift: Floats) -> Floats:
    weights = strips.frame.weights
    root: Floats = np.zeros((0, len(keys)))
    for rows, block in strips.blocks(keys, shift):
        scaled = block if weights is None else block * np.sqrt(weights[rows])
        for begin in range(0, block.shape[1], length := max(_QR_ROWS, 4 * len(keys))):
            root = triangle(np.hstack((root.T, scaled[:, begin : begin + length])).T)
    return root


def _cross_products(strips: Strips, keys: list[Key], shift: Floats, grouped: list[Strip]) -> Floats:
    weights, width = strips.frame.weights, len(keys)
    edges = np.cumsum([width, *(len(strip.keys) for strip in grouped)]).tolist() if grouped else []
    spans = list(map(slice, edges, edges[1:]))
    products = np.zeros((len(shift), len(shift)))
    for rows, block in strips.blocks(keys, shift):
        roots = None if weights is None else np.sqrt(weights[rows])
        if roots is not None:
            block[0] = 1
            block *= roots
        products[:width, :width] += block @ block.T
        for strip, span in zip(grouped, spans, strict=True):
            assert strip.codes is not None
            codes, factor = (
                strip.codes[rows],
                _times(roots, None if strip.values is None else strip.values[rows]),
            )
            for place, values in enumerate(block):
                products[place, span] += np.bincount(codes, _times(values, factor), len(strip.keys))
    for first, (strip, span) in enumerate(zip(grouped, spans, strict=True)):
        products[span, :width] = products[:width, span].T
        for other, other_span in zip(grouped[first:], spans[first:], strict=True):
            assert strip.codes is not None and other.codes is not None
            amounts, cells = _times(weights, _times(strip.values, other.values)), len(other.keys)
            if strip.codes is other.codes and strip.keys[0][0] == other.keys[0][0]:
                table = np.diag(np.bincount(strip.codes, amounts, cells))
            else:
                table = np.bincount(strip.codes * cells + other.codes, amounts, len(strip.keys) * cells)
            products[span, other_span] = table.reshape(-1, cells)
            products[other_span, span] = table.reshape(-1, cells).T
    return products


def _times(first: Floats | None, second: Floats | None) -> Floats | None:
    """A product in which None is all ones."""
    return second if first is None else first if second is None else first * second
