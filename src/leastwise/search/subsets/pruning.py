"""What the bounds say about a frame: which sizes are still in play, which terms are forced, where to branch."""

import numpy as np

from leastwise.core.arrays import Floats, Ints
from leastwise.search.subsets.board import UNLIMITED, Board, admits
from leastwise.search.subsets.bounds import (
    CEILING,
    COEFFICIENT,
    COST,
    DIAGONAL,
    DUAL,
    SUMS,
    fit_ceiling,
    improve_dual,
    relax,
    sum_smallest,
)
from leastwise.search.subsets.design import FREE, IN, OUT, Design, count, decide
from leastwise.search.subsets.frames import COLUMNS, FIXED, HIGH, LOW, PRICE, RSS, Frames
from leastwise.search.subsets.packs import cell, inline, kernel

PRUNED, FORCED = -1, -2


@kernel
def count_fewest(owners: Ints, m: int, widths: Ints, fewest: Ints) -> None:
    """For each number of free columns, the fewest terms that have just so many. `widths` is zeros, for scratch."""
    for k in range(m + 1):
        fewest[k] = len(widths) + 1 if k else 0
    for j in range(m):
        widths[owners[j]] += 1
    for j in range(m):
        width, widths[owners[j]] = widths[owners[j]], 0
        if width:
            for k in range(m, width - 1, -1):
                fewest[k] = min(fewest[k], fewest[k - width] + 1)


@kernel
def pool(vectors: Floats, owners: Ints, m: int, tallies: Floats) -> None:
    """A term's columns go together, so give each their mean cost."""
    for j in range(m):
        tallies[0, owners[j]] = tallies[1, owners[j]] = 0.0
    for j in range(m):
        tallies[0, owners[j]] += vectors[COST, j]
        tallies[1, owners[j]] += 1.0
    for j in range(m):
        vectors[COST, j] = tallies[0, owners[j]] / tallies[1, owners[j]]


@inline
def examine(
    design: Design, board: Board, frames: Frames, level: int, trust: float, spare: Ints, tallies: Floats
) -> tuple[int, int]:
    """The term to branch on, or PRUNED, or FORCED after deciding some terms; and the work.

    A bound times `trust` is safe from rounding.
    """
    inverse, vectors, status = frames.inverses[level], frames.vectors[level], frames.statuses[level]
    counts, owners, limit, knobs = frames.counts[level], frames.owners[level], board.limit, frames.knobs
    m, fixed, rss = counts[COLUMNS], counts[FIXED], frames.values[level, RSS]
    room = design.max_terms - count(status, IN)
    low, high = max(counts[LOW], fixed), min(counts[HIGH], fixed + min(m, room * design.widest))
    while low <= high and rss * trust > limit[high]:
        high -= 1
    work = 40 + 4 * m
    if low > high:
        return PRUNED, work
    if m == 0:
        if admits(board, status, fixed, 0, rss * trust):
            for term in range(len(status) - 1, -1, -1):
                if status[term] == FREE:  # it has no columns
                    return term, work
        return PRUNED, work

    pass_work = 15 + m * (m + 8) // 20
    price = frames.values[level, PRICE]
    first, last = max(min(low, high - 1), 0), max(high, 1)
    slope = (limit[first] - limit[last]) / (last - first)
    if not 0 < slope < 1e-100 * UNLIMITED:
        slope = rss * 1e-3
    slope = max(slope, board.floor)
    if price == 0 or knobs[9] == 0:
        price = slope
    offset = 0.0
    steps = int(knobs[7] + knobs[8])
    for step in range(steps + 1):
        if step == knobs[7] and m >= knobs[11]:
            fit_ceiling(inverse, vectors, m, price, frames.scratch, knobs)
            work += m * (20 + m * m // 160)
        offset, capped = relax(inverse, vectors, m, price)
        work += pass_work
        base = rss + capped - offset + price * fixed
        while low <= high and (base - price * low) * trust > limit[low]:
            low += 1
        while low <= high and (base - price * high) * trust > limit[high]:
            high -= 1
        if low > high:
            return PRUNED, work
        if step < steps:
            kept = fixed + m - improve_dual(vectors, m, price, knobs)
    frames.values[level, PRICE] = price

    fewest = spare[0]
    if design.widest > 1:
        pool(vectors, owners, m, tallies)
        count_fewest(owners, m, spare[1, : len(status)], fewest)
        work += m * m // 2
    sum_smallest(vectors, m)
    work += 2 * pass_work + 6 * m
    keep_above, drop_below, headroom = -UNLIMITED, UNLIMITED, -UNLIMITED
    counts[LOW], counts[HIGH] = high + 1, -1
    for size in range(low, high + 1):
        drops = fixed + m - size
        extra = fewest[size - fixed] if design.widest > 1 else size - fixed
        bound = rss + max(cell(vectors, SUMS, drops) - offset, 0.0)
        if extra <= room and admits(board, status, size, extra, bound * trust):
            counts[LOW], counts[HIGH] = min(counts[LOW], size), size
            allowance = limit[size] / trust - rss
            if drops > 0:
                headroom = max(headroom, allowance)
                keep_above = max(keep_above, allowance + offset - cell(vectors, SUMS, drops - 1))
            if drops < m:
                drop_below = min(drop_below, cell(vectors, SUMS, drops + 1) - offset - allowance)
    if counts[HIGH] < 0:
        return PRUNED, work

    branch, strongest, forced = PRUNED, -1.0, False
    for j in range(m):
        term, cost = owners[j], cell(vectors, COST, j)
        if status[term] == FREE:
            rise = cell(vectors, COEFFICIENT, j) ** 2 / cell(vectors, DIAGONAL, j)
            if cost > keep_above or rise > headroom:
                decide(status, design.needs, term, IN)
                forced = True
            elif cost < drop_below:
                decide(status, design.needs, term, OUT)
                forced = True
            strength = rise * knobs[12] + cost * knobs[10]
            if rss + rise <= board.floor:  # a perfect fit either way: follow the order that breaks ties
                strength = 0.0
            if strength > strongest or (strength == strongest and term < branch):
                branch, strongest = term, strength
    return FORCED if forced else branch, work
