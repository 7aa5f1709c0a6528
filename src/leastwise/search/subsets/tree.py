"""Depth-first branch and bound: put a free term in, and then put it out.

A node taken from the stack is factored afresh. If its free columns are well conditioned, all below it is
searched by updating frames. If not, it branches on a column that is to blame: once that is in or out, the
trouble is gone. With far more columns than rows, or room for few more terms, it branches as forward selection
would. Work that is left when the budget runs out goes back on the stack, so a search can stop and be shared.
"""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Ints
from leastwise.search.problem import TIE
from leastwise.search.subsets.board import UNLIMITED, Board, admits, offer
from leastwise.search.subsets.bounds import COEFFICIENT, DIAGONAL
from leastwise.search.subsets.design import FREE, IN, OUT, Design, copy_status, count, decide, same
from leastwise.search.subsets.factor import (
    Factor,
    clearance,
    empty_factor,
    factor_work,
    gather,
    measure,
    regress,
    take,
)
from leastwise.search.subsets.frames import (
    BRANCH,
    COLUMNS,
    FIXED,
    HIGH,
    LOW,
    MOST_COLUMNS,
    PRICE,
    RSS,
    Frames,
    build,
    eliminate,
    empty_frames,
    push,
    remove,
)
from leastwise.search.subsets.packs import dot, inline, kernel
from leastwise.search.subsets.pruning import FORCED, PRUNED, examine

_MOST_INFLATION = 1e7  # a frame's variance inflation factors stay below this


class Stack(NamedTuple):
    """Nodes yet to be searched."""

    statuses: Ints
    spans: Ints  # the least and greatest sizes still in play
    bounds: Floats  # on RSS
    height: Ints  # one value


class Space(NamedTuple):
    """A thread's working memory."""

    factor: Factor
    frames: Frames
    model: Ints
    spare: Ints
    tallies: Floats
    error: (
        Floats  # one value: the first frame's relative error, or 0 once the factor is no longer the frame's
    )


def stack_of(statuses: Ints, spans: Ints, bounds: Floats) -> Stack:
    """A stack of these nodes, with room to search them."""
    height, terms = statuses.shape
    most = height + terms + 2
    stack = Stack(
        np.zeros((most, terms), dtype=np.int8),
        np.zeros((most, 2), dtype=np.intp),
        np.zeros(most),
        np.array([height], dtype=np.intp),
    )
    stack.statuses[:height], stack.spans[:height], stack.bounds[:height] = statuses, spans, bounds
    return stack


def empty_space(design: Design, terms: int) -> Space:
    return Space(
        empty_factor(design),
        empty_frames(design, terms),
        np.zeros(terms, dtype=np.int8),
        np.zeros((2, max(terms, len(design.owner)) + 1), dtype=np.intp),
        np.zeros((2, max(terms, len(design.owner)))),
        np.zeros(1),
    )


@kernel
def defer(stack: Stack, status: Ints, low: int, high: int, bound: float) -> None:
    at = stack.height[0]
    stack.height[0] += 1
    copy_status(status, stack.statuses[at])
    stack.spans[at, 0], stack.spans[at, 1], stack.bounds[at] = low, high, bound


@inline
def defer_branch(
    design: Design, stack: Stack, status: Ints, low: int, high: int, bound: float, term: int, verdict: int
) -> None:
    defer(stack, status, low, high, bound)
    decide(stack.statuses[stack.height[0] - 1], design.needs, term, verdict)


@inline
def settle(frames: Frames, level: int) -> tuple[bool, int]:
    """Bring a frame into line with its statuses. Returns whether a column went out, and the work."""
    inverse, vectors, owners = frames.inverses[level], frames.vectors[level], frames.owners[level]
    counts, status = frames.counts[level], frames.statuses[level]
    m, dropped, work = counts[COLUMNS], False, 0
    for verdict in range(IN, OUT - 1, -1):
        for j in range(m - 1, -1, -1):
            if status[owners[j]] == verdict:
                if verdict == OUT:
                    frames.values[level, RSS] += eliminate(inverse, vectors, m, j)
                    dropped = True
                    work += m * (m + 8) // 16
                counts[FIXED] += verdict
                remove(inverse, vectors, owners, m, j)
                work += 10 + m
                m -= 1
    counts[COLUMNS] = m
    return dropped, work


@kernel
def descend(
    design: Design,
    board: Board,
    space: Space,
    stack: Stack,
    responses: Floats,
    which: int,
    error: float,
    budget: int,
    stop: Ints,
) -> int:
    """Search below the first frame, whose RSS may be out by the share `error`. Returns the work."""
    frames, trust = space.frames, 1 - error
    level, work, changed = 0, 0, True
    term = FORCED
    while True:
        if level == 0 or term >= 0:
            push(frames, level)
            level += 1
            work += frames.counts[level, COLUMNS] ** 2 // 16
            if term >= 0:
                frames.counts[level - 1, BRANCH] = term
                decide(frames.statuses[level], design.needs, term, IN)
        status, counts = frames.statuses[level], frames.counts[level]
        dropped, effort = settle(frames, level)
        work += effort
        size, rss = counts[FIXED] + counts[COLUMNS], frames.values[level, RSS]
        wanted = (dropped or changed) and rss * trust <= board.limit[size]
        if wanted and len(status) - count(status, OUT) <= design.max_terms:
            for each in range(len(status)):
                space.model[each] = min(status[each], IN)
            if error > TIE / 4:
                rss, size = measure(design, space.factor, space.model, responses, which)
                space.error[0] = 0.0
                work += factor_work(design, size, size)
            work += offer(board, space.model, size, rss)
        term, effort = examine(design, board, frames, level, trust, space.spare, space.tallies)
        frames.knobs[19] += 1
        work += effort
        changed = counts[COLUMNS] == 0  # terms without columns change the model, though not its fit
        if term == PRUNED:
            level -= 1
            if level == 0:
                return work
            decide(frames.statuses[level], design.needs, frames.counts[level, BRANCH], OUT)
        elif term >= 0 and (work >= budget or stop[0] or level + 1 == len(frames.counts)):
            counts[BRANCH] = term
            suspend(design, frames, stack, level, trust)
            return work


@kernel
def suspend(design: Design, frames: Frames, stack: Stack, deepest: int, trust: float) -> None:
    """Put the branches that have not been searched on the stack."""
    for level in range(1, deepest + 1):
        counts, vectors, status = frames.counts[level], frames.vectors[level], frames.statuses[level]
        rss, rise = frames.values[level, RSS], 0.0
        for j in range(counts[COLUMNS]):
            if frames.owners[level, j] == counts[BRANCH]:
                rise = max(rise, vectors[COEFFICIENT, j] ** 2 / vectors[DIAGONAL, j])
        for verdict in range(OUT, IN + 1 if level == deepest else IN):
            bound = (rss + rise if verdict == OUT else rss) * trust
            defer_branch(design, stack, status, counts[LOW], counts[HIGH], bound, counts[BRANCH], verdict)


@kernel
def strongest_addition(
    design: Design, board: Board, factor: Factor, status: Ints, fixed: int, end: int, rank: int, rss: float
) -> int:
    """The free term whose column would lower RSS most, or PRUNED if none is left.

    With room for just one more term, single columns that would not get on the board are put out.
    """
    closing = count(status, IN) + 1 == design.max_terms
    branch, strongest = PRUNED, -1.0
    for row in range(fixed, end):
        term, gain = design.owner[factor.columns[row]], 0.0
        if rank < design.rows and clearance(design, factor, row, rank) > 1:
            gain = dot(factor.residuals, row, factor.residuals, len(factor.columns), design.rows) ** 2
            gain /= factor.lengths[row]
            alone = (row == fixed or design.owner[factor.columns[row - 1]] != term) and (
                row == end - 1 or design.owner[factor.columns[row + 1]] != term
            )
            if closing and alone and rss * (1 - 1e-9) - gain > board.limit[rank + 1]:
                status[term] = OUT
        if status[term] == FREE and gain > strongest:
            branch, strongest = term, gain
    if closing:
        for pair in range(len(design.needs)):
            if status[design.needs[pair, 1]] != IN:
                status[design.needs[pair, 0]] = OUT
    if branch == PRUNED or status[branch] != FREE:
        branch = PRUNED
        for term in range(len(status)):
            if status[term] == FREE:
                branch = term
    return branch


@kernel
def factor_free(design: Design, space: Space, fixed: int, end: int, rank: int) -> tuple[int, int, float]:
    """Take the free columns too, and build the first frame if they allow it.

    Returns the rank, a term that is to blame if they do not (else PRUNED), and the frame's relative error.
    """
    factor, frames, before = space.factor, space.frames, space.tallies[0]
    for row in range(fixed, end):  # what the columns that are in already explain is no obstacle
        before[row] = factor.lengths[row] if clearance(design, factor, row, rank) > 1 else 0.0
    first, blamed = rank, PRUNED
    for row in range(fixed, end):
        if before[row] > 0:
            if take(design, factor, row, end, rank):
                rank += 1
            elif blamed == PRUNED:
                blamed = design.owner[factor.columns[row]]
    if blamed != PRUNED:
        return rank, blamed, 0.0
    build(design, factor, frames, first, rank)
    worst, shakiest = 1.0, 0.0
    for j in range(rank - first):
        row = factor.pivots[first + j]
        inflation = before[row] * frames.vectors[0, DIAGONAL, j]
        worst = max(worst, inflation)
        # Near to aliasing, the order of the columns could change the rank.
        shaky = max(inflation / _MOST_INFLATION, 10 / clearance(design, factor, row, first + j))
        if shaky > max(shakiest, 1.0):
            blamed, shakiest = frames.owners[0, j], shaky
    return rank, blamed, 4 * EPSILON * worst * (rank - first + 1)


@kernel
def explore(
    design: Design,
    board: Board,
    space: Space,
    stack: Stack,
    responses: Floats,
    which: int,
    budget: int,
    stop: Ints,
) -> int:
    """Search until the stack is empty, the budget is spent or `stop` is set. Returns the work."""
    factor, frames, work = space.factor, space.frames, 0
    status = frames.statuses[0]
    while stack.height[0] > 0 and work < budget and not stop[0]:
        stack.height[0] -= 1
        at = stack.height[0]
        low, high, bound = stack.spans[at, 0], stack.spans[at, 1], stack.bounds[at]
        room = design.max_terms - count(stack.statuses[at], IN)
        work += 50 + len(status)
        while low <= high and bound > board.limit[high]:
            high -= 1
        if room < 0 or low > high:
            continue
        for term in range(len(status)):
            status[term] = OUT if room == 0 and stack.statuses[at, term] == FREE else stack.statuses[at, term]
            space.model[term] = status[term] == IN
        space.error[0] = 0.0
        fixed, end = gather(design, factor, status)
        size = 0
        for row in range(fixed):
            if stop[0]:
                stack.height[0] += 1
                return work
            size += take(design, factor, row, end, size)
        rss = regress(factor, responses, which, 0, size)
        work += factor_work(design, size, end) + offer(board, space.model, size, rss)
        low, high = max(low, size), min(high, size + min(end - fixed, room * design.widest))
        branch = strongest_addition(design, board, factor, status, fixed, end, size, rss)
        if branch == PRUNED:
            continue
        if room > 2 and end - fixed <= min(design.rows - size, MOST_COLUMNS):
            rank, branch, error = factor_free(design, space, fixed, end, size)
            rss = regress(factor, responses, which, size, rank)
            work += 2 * factor_work(design, rank - size, end - fixed)
            if branch == PRUNED:
                space.error[0] = error
                start(factor, frames, rss, low, high)
                work += descend(design, board, space, stack, responses, which, error, budget - work, stop)
                continue
            bound, high = max(bound, rss * (1 - TIE / 4)), min(high, rank)
        alive = False
        for each in range(low, high + 1):
            alive = alive or admits(board, status, each, -((size - each) // design.widest), bound)
        if alive:
            for verdict in range(OUT, IN + 1):
                defer_branch(design, stack, status, low, high, bound, branch, verdict)
    return work


@kernel
def start(factor: Factor, frames: Frames, rss: float, low: int, high: int) -> None:
    """Give the first frame the response that the factor holds."""
    counts = frames.counts[0]
    for j in range(counts[COLUMNS]):
        frames.vectors[0, COEFFICIENT, j] = -factor.loads[len(factor.columns), counts[FIXED] + j]
    counts[LOW], counts[HIGH] = low, high
    frames.values[0, RSS], frames.values[0, PRICE] = rss, 0.0


@kernel
def explore_each(
    design: Design,
    board: Board,
    space: Space,
    stack: Stack,
    recent: Factor,
    root: Ints,
    responses: Floats,
    yardsticks: Floats,
    chosen: Ints,
    budget: int,
    stop: Ints,
) -> int:
    """Find each response's best model, starting from the one before's. Returns the work."""
    frames, work, size, most = space.frames, 0, 0, len(board.limit) - 1
    space.error[0] = 0.0
    for which in range(len(chosen)):
        board.filled[0], board.yardstick[0] = 0, yardsticks[which]
        for each in range(most + 1):
            board.limit[each] = UNLIMITED
        if which > 0:
            if which > 1 and same(chosen[which - 1], chosen[which - 2]):
                rss = regress(recent, responses, which, 0, size)
            else:
                rss, size = measure(design, recent, chosen[which - 1], responses, which)
                work += factor_work(design, size, size)
            work += offer(board, chosen[which - 1], size, rss)
        if space.error[0] > 0 and same(frames.statuses[0], root):
            rank = frames.counts[0, FIXED] + frames.counts[0, COLUMNS]
            start(space.factor, frames, regress(space.factor, responses, which, 0, rank), 0, most)
            work += descend(
                design, board, space, stack, responses, which, space.error[0], budget - work, stop
            )
        else:
            defer(stack, root, 0, most, 0.0)
        work += 300 + explore(design, board, space, stack, responses, which, budget - work, stop)
        if stack.height[0] > 0:
            stack.height[0] = 0
            return max(work, budget + 1)
        copy_status(board.models[0], chosen[which])
    return work
