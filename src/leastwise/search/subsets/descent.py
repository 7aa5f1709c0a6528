"""The fast search below a well-conditioned node: depth first, with a term put in and then put out.

The branch with the term in gets a copy of the frame. The branch with it out takes over the frame afterwards,
when the board has improved and it is more likely to be pruned.
"""

from leastwise.core.arrays import Floats, Ints
from leastwise.search.problem import TIE
from leastwise.search.subsets.board import Board, holds, offer
from leastwise.search.subsets.bounds import COEFFICIENT, DIAGONAL, SHIELD
from leastwise.search.subsets.design import IN, OUT, Design, count, decide
from leastwise.search.subsets.factor import measure, measure_work
from leastwise.search.subsets.frames import (
    BASE,
    BRANCH,
    COLUMNS,
    ERROR,
    FIXED,
    HIGH,
    LOW,
    PRICE,
    RSS,
    Frames,
    push,
    settle,
)
from leastwise.search.subsets.packs import kernel
from leastwise.search.subsets.pruning import FORCED, PRUNED, examine
from leastwise.search.subsets.stack import Stack, defer

_MOST_ERROR = 1e-6  # a change of basis may raise a frame's error to this


@kernel
def descend(
    design: Design,
    board: Board,
    frames: Frames,
    stack: Stack,
    responses: Floats,
    which: int,
    budget: int,
    stop: Ints,
) -> int:
    """Search below the first frame. Returns the work.

    If a frame's error could upset a tie, its models are measured afresh.
    """
    level, term, work, unseen = 0, FORCED, 0, True
    most_error = max(_MOST_ERROR, 2 * frames.values[0, ERROR])
    while True:
        if level == 0 or term >= 0:
            push(frames, level)
            level += 1
            work += frames.counts[level, COLUMNS] ** 2 // 16
            if term >= 0:
                decide(frames.statuses[level], design.needs, term, IN)
        status, counts, values = frames.statuses[level], frames.counts[level], frames.values[level]
        least = values[RSS] * (1 - values[ERROR])
        dropped, effort = settle(frames, level)
        work += effort
        size, rss, trust = counts[FIXED] + counts[COLUMNS], values[RSS], 1 - values[ERROR]
        sound = values[ERROR] <= most_error
        wanted = sound and (dropped or unseen) and rss * trust <= board.limit[size]
        if wanted and len(status) - count(status, OUT) <= design.max_terms:
            for each in range(len(status)):
                frames.model[each] = status[each] != OUT
            if values[ERROR] > TIE / 4 and not holds(board, frames.model, size):
                rss, size = measure(design, frames.factor, frames.model, responses, which, stop)
                work += measure_work(design, frames.model, size)
                sound = not stop[0]
            if sound:
                work += offer(board, frames.model, size, rss)
        if not sound:
            suspend(design, frames, stack, level - 1)
            defer(stack, status, counts[LOW], counts[HIGH], least, values[BASE], values[PRICE])
            return work
        term, effort = examine(design, board, frames, level, trust)
        counts[BRANCH] = term
        work += effort
        unseen = counts[COLUMNS] == 0  # terms without columns change the model, though not its fit
        if term == PRUNED:
            level -= 1
            if level == 0:
                return work
            decide(frames.statuses[level], design.needs, frames.counts[level, BRANCH], OUT)
        elif term >= 0 and (work >= budget or stop[0] or level + 1 == len(frames.counts)):
            suspend(design, frames, stack, level)
            at = defer(stack, status, counts[LOW], counts[HIGH], values[RSS] * trust, values[BASE], values[PRICE])
            decide(stack.statuses[at], design.needs, term, IN)
            return work


@kernel
def suspend(design: Design, frames: Frames, stack: Stack, deepest: int) -> None:
    """Put on the stack each level's branch with the term out."""
    for level in range(1, deepest + 1):
        counts, vectors, values = frames.counts[level], frames.vectors[level], frames.values[level]
        rise = 0.0
        for j in range(counts[COLUMNS]):
            if frames.owners[level, j] == counts[BRANCH] and vectors[SHIELD, j] == 0:
                rise = max(rise, vectors[COEFFICIENT, j] ** 2 / vectors[DIAGONAL, j])
        rss = (values[RSS] + rise) * (1 - values[ERROR])
        at = defer(stack, frames.statuses[level], counts[LOW], counts[HIGH], rss, values[BASE], values[PRICE])
        decide(stack.statuses[at], design.needs, counts[BRANCH], OUT)
