"""The fast search below a well-conditioned node: depth first, with a term put in and then put out.

The branch with the term in gets a copy of the frame. The branch with it out takes over the frame afterwards,
when the board has improved and it is more likely to be pruned.
"""

from leastwise.core.arrays import Floats, Ints
from leastwise.search.problem import TIE
from leastwise.search.subsets.board import Board, offer
from leastwise.search.subsets.bounds import COEFFICIENT, DIAGONAL
from leastwise.search.subsets.design import IN, OUT, Design, count, decide
from leastwise.search.subsets.factor import Factor, factor_work, measure
from leastwise.search.subsets.frames import (
    BASE,
    BRANCH,
    COLUMNS,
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


@kernel
def descend(
    design: Design,
    board: Board,
    factor: Factor,
    frames: Frames,
    stack: Stack,
    responses: Floats,
    which: int,
    error: float,
    budget: int,
    stop: Ints,
) -> int:
    """Search below the first frame, whose RSS may be out by the share `error`. Returns the work.

    If the error could upset a tie, models are measured afresh, which overwrites the factor.
    """
    level, term, work, unseen, trust = 0, FORCED, 0, True, 1 - error
    while True:
        if level == 0 or term >= 0:
            push(frames, level)
            level += 1
            work += frames.counts[level, COLUMNS] ** 2 // 16
            if term >= 0:
                decide(frames.statuses[level], design.needs, term, IN)
        status, counts = frames.statuses[level], frames.counts[level]
        dropped, effort = settle(frames, level)
        work += effort
        size, rss = counts[FIXED] + counts[COLUMNS], frames.values[level, RSS]
        wanted = (dropped or unseen) and rss * trust <= board.limit[size]
        if wanted and len(status) - count(status, OUT) <= design.max_terms:
            for each in range(len(status)):
                frames.model[each] = status[each] != OUT
            if error > TIE / 4:
                rss, size = measure(design, factor, frames.model, responses, which)
                work += factor_work(design, size, size)
            work += offer(board, frames.model, size, rss)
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
            suspend(design, frames, stack, level, trust)
            return work


@kernel
def suspend(design: Design, frames: Frames, stack: Stack, deepest: int, trust: float) -> None:
    """Put the branches that have not been searched on the stack."""
    for level in range(1, deepest + 1):
        counts, vectors, values = frames.counts[level], frames.vectors[level], frames.values[level]
        rise = 0.0
        for j in range(counts[COLUMNS]):
            if frames.owners[level, j] == counts[BRANCH]:
                rise = max(rise, vectors[COEFFICIENT, j] ** 2 / vectors[DIAGONAL, j])
        for verdict in range(OUT, IN + 1 if level == deepest else IN):
            rss = (values[RSS] + (rise if verdict == OUT else 0.0)) * trust
            at = defer(stack, frames.statuses[level], counts[LOW], counts[HIGH], rss, values[BASE], values[PRICE])
            decide(stack.statuses[at], design.needs, counts[BRANCH], verdict)
