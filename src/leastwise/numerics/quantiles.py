"""Exact order statistics of streamed values, in bounded memory.

A pass keeps the values inside a bracket, or a random share of them if they are too many, and counts those
outside it. The share places a narrower bracket for the next pass. Values that fit in memory take one pass.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from leastwise.numerics.arrays import Floats, Ints
from leastwise.numerics.passes import Passes

HELD = 4_000_000
_Bracket = tuple[int, float, float]  # which series, and the ends


@dataclass(frozen=True)
class _Catch:
    counts: Ints  # under the low end, at it, inside, and at the high end
    kept: list[Floats]
    halvings: int = 0

    def thinned(self, halvings: int) -> list[Floats]:
        if halvings == self.halvings:
            return self.kept
        values = np.concatenate(self.kept)
        draws = np.random.default_rng(self.counts.tolist()).random(len(values))
        return [values[draws < 0.5 ** (halvings - self.halvings)]]


def quantiles(
    passes: Passes[Sequence[Floats]], series: int, probabilities: Sequence[float], held: int = HELD
) -> Floats:
    """R's default quantiles, a row for each series; NaN for a series with no values."""

    def neighbours(count: int) -> list[int]:
        places = [(count - 1) * probability for probability in probabilities]
        return [int(rounded(place)) for rounded in (np.floor, np.ceil) for place in places]

    values, counts = order_statistics(passes, series, neighbours, held)
    below, above = np.hsplit(values, 2)
    return below + (above - below) * (np.outer(counts - 1, probabilities) % 1)


def order_statistics(
    passes: Passes[Sequence[Floats]], series: int, ranks_of: Callable[[int], Sequence[int]], held: int = HELD
) -> tuple[Floats, Ints]:
    """For each series, the values at the ranks (from 0) that its count calls for; and the counts."""

    def sweep(brackets: list[_Bracket]) -> dict[_Bracket, _Catch]:
        most = max(held // len(brackets), 1000)
        return dict(zip(brackets, passes(partial(_catch, brackets), partial(_merge, most)), strict=True))

    catches = sweep([(which, -np.inf, np.inf) for which in range(series)])
    counts = np.array([catch.counts.sum() for catch in catches.values()])
    ranks = [ranks_of(count) for count in counts.tolist()]
    found = np.full((series, len(ranks[0])), np.nan)
    sought = {bracket: list(range(found.shape[1])) for bracket in catches if counts[bracket[0]]}
    while True:
        narrower: dict[_Bracket, list[int]] = {}
        for bracket, slots in sought.items():
            which, catch = bracket[0], catches[bracket]
            kept = np.sort(np.concatenate(catch.kept))
            for slot in slots:
                low, high = _narrow(ranks[which][slot], *bracket[1:], catch, kept)
                if low == high:
                    found[which, slot] = low
                else:
                    narrower.setdefault((which, low, high), []).append(slot)
        if not narrower:
            return found, counts
        sought, catches = narrower, sweep(list(narrower))


def _narrow(rank: int, low: float, high: float, catch: _Catch, kept: Floats) -> tuple[float, float]:
    edges = catch.counts.cumsum()
    zone = int(np.searchsorted(edges, rank, side="right"))
    if zone != 2:
        return {0: (-np.inf, low), 1: (low, low), 3: (high, high), 4: (high, np.inf)}[zone]
    if not catch.halvings:
        return (float(kept[rank - edges[1]]),) * 2
    margin = int(np.sqrt(len(kept))) + 1
    # Rounded, so that neighbouring ranks share a bracket.
    middle = round((rank - edges[1]) / catch.counts[2] * len(kept) / margin) * margin
    first, last = middle - 3 * margin, middle + 3 * margin
    low, high = float(kept[first]) if first >= 0 else low, float(kept[last]) if last < len(kept) else high
    return low, high if low < high else float(np.nextafter(low, np.inf))


def _catch(brackets: list[_Bracket], series: Sequence[Floats]) -> list[_Catch]:
    catches = []
    for which, low, high in brackets:
        values = series[which]
        inside = values[(values > low) & (values < high)]
        under, at_low, at_high = (np.count_nonzero(test) for test in (values < low, values == low, values == high))
        catches.append(_Catch(np.array([under, at_low, len(inside), at_high]), [inside]))
    return catches


def _merge(most: int, firsts: list[_Catch], seconds: list[_Catch]) -> list[_Catch]:
    merged = []
    for first, second in zip(firsts, seconds, strict=True):
        counts, halvings = first.counts + second.counts, max(first.halvings, second.halvings)
        while counts[2] >> halvings > most:
            halvings += 1
        merged.append(_Catch(counts, first.thinned(halvings) + second.thinned(halvings), halvings))
    return merged
