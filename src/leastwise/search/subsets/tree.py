"""Branch and bound over the nodes on a stack, for one response or for several in turn.

A node taken from the stack is factored afresh. If its free columns are well conditioned, exact dependencies aside,
all below it is searched by updating frames. If not, it branches on a column that is to blame: once that is in or
out, the trouble is gone. With more columns than rows, or room for few more terms, it branches as forward selection
would. What is left when the budget runs out goes back on the stack, so a search can stop and be shared.
"""

import math

from leastwise.core.arrays import EPSILON, Floats, Ints
from leastwise.search.problem import TIE
from leastwise.search.subsets.aliases import MOST_ALIASES
from leastwise.search.subsets.board import Board, admits, offer
from leastwise.search.subsets.bounds import WEIGHT
from leastwise.search.subsets.descent import descend
from leastwise.search.subsets.design import FREE, IN, OUT, Design, copy_status, count, decide, hidden_in, same
from leastwise.search.subsets.factor import (
    Factor,
    clearance,
    factor_work,
    gather,
    regress,
    take,
    take_all,
)
from leastwise.search.subsets.frames import COLUMNS, ERROR, FIXED, MOST_COLUMNS, Frames, add_alias, aim, build, separate
from leastwise.search.subsets.packs import dot, kernel
from leastwise.search.subsets.pruning import PRUNED
from leastwise.search.subsets.series import Series, begin
from leastwise.search.subsets.stack import Stack, defer

_MOST_INFLATION = 1e7  # a frame's variance inflation factors stay below this
_BAND = 5  # by size, one price suits only this many sizes, so they are searched a band at a time


@kernel
def explore(
    design: Design,
    board: Board,
    factor: Factor,
    frames: Frames,
    stack: Stack,
    responses: Floats,
    series: Series,
    budget: int,
    stop: Ints,
) -> int:
    """Search until the stack is empty, the budget is spent or `stop` is set. Returns the work.

    Each time the stack is empty, the next response of the series, if any, starts from its root.
    """
    work, which, status = 0, -1 if len(series.chosen) else 0, frames.statuses[0]
    framed = False  # whether the first frame and the factor are those of `status`
    while work < budget and not stop[0]:
        if stack.height[0] == 0:
            if 0 <= which < len(series.chosen):
                copy_status(board.models[0], series.chosen[which])
            which += 1
            if which >= len(series.chosen):
                break
            work += begin(design, board, series, responses, which, stop)
            defer(stack, series.root, 0, board.most, 0.0, 0.0, 0.0)
        stack.height[0] -= 1
        at = stack.height[0]
        low, high, bound = stack.spans[at, 0], stack.spans[at, 1], stack.bounds[at, 0]
        work += 50 + len(status)
        while low <= high and max(bound, board.floor) > board.limit[high]:
            high -= 1
        if low > high or count(stack.statuses[at], IN) > design.max_terms:
            continue
        if not framed or not same(status, stack.statuses[at]):
            framed, effort = expand(design, board, factor, frames, stack, responses, which, low, high, stop)
            work += effort
            if not framed:
                continue
        fixed, size = frames.counts[0, FIXED], frames.counts[0, FIXED] + frames.counts[0, COLUMNS]
        low, high, rank = max(low, fixed), min(high, size), size - hidden_in(design, status, IN)
        if board.by_size and high - low >= _BAND:
            defer(stack, status, low + _BAND, high, bound, 0.0, 0.0)
            high = low + _BAND - 1
        aim(factor, frames, rank, regress(factor, responses, which, 0, rank), low, high)
        work += 20 * rank
        work += descend(design, board, frames, stack, responses, which, budget - work, stop)
    return work


@kernel
def expand(
    design: Design,
    board: Board,
    factor: Factor,
    frames: Frames,
    stack: Stack,
    responses: Floats,
    which: int,
    low: int,
    high: int,
    stop: Ints,
) -> tuple[bool, int]:
    """Factor the node just taken from the stack. Make it the first frame, or else put its branches back.

    Returns whether there is a frame, and the work.
    """
    status, node, bound = (
        frames.statuses[0],
        stack.statuses[stack.height[0]],
        stack.bounds[stack.height[0], 0],
    )
    room = design.max_terms - count(node, IN)
    for term in range(len(status)):
        status[term] = OUT if room == 0 and node[term] == FREE else node[term]
        frames.model[term] = node[term] == IN
    fixed, end = gather(design, factor, status)
    rank = take_all(design, factor, fixed, end, stop)
    if stop[0]:
        stack.height[0] += 1
        return False, 0
    size, rss = rank + hidden_in(design, status, IN), regress(factor, responses, which, 0, rank)
    work = factor_work(design, rank, end) + offer(board, frames.model, size, rss)
    most = min(end - fixed + hidden_in(design, status, FREE), room * design.widest)
    low, high = max(low, size), min(high, size + most)
    branch = strongest_addition(design, board, factor, status, fixed, end, rank, size, high, rss)
    if branch == PRUNED:
        return False, work
    fits = end - fixed <= min(design.rows - rank + (0 if design.saturated else MOST_ALIASES), MOST_COLUMNS)
    bulky = bulkiest(design, frames, status, end - fixed, fits)
    if bulky != PRUNED:
        branch = bulky
    elif room > 2 and high > size + 1 and fits:
        whole, branch = factor_free(design, factor, frames, fixed, end, rank)
        work += 2 * factor_work(design, whole - rank, end - fixed)
        if branch == PRUNED:
            frames.counts[0, FIXED] = size
            return True, work
        bound = max(bound, regress(factor, responses, which, rank, whole) * (1 - TIE / 4))
        high = min(high, size + whole - rank)
    alive = False
    for each in range(low, high + 1):
        alive = alive or admits(board, status, each, -((size - each) // design.widest), bound)
    if alive:
        for verdict in range(OUT, IN + 1):
            at = defer(stack, status, low, high, bound, 0.0, 0.0)
            decide(stack.statuses[at], design.needs, branch, verdict)
    return False, work


@kernel
def bulkiest(design: Design, frames: Frames, status: Ints, columns: int, fits: bool) -> int:
    """A free term that stands in the way of a frame, by its hidden coefficients or its width; or PRUNED."""
    for term in range(len(status)):
        if status[term] == FREE and design.hidden[term]:
            return term
        frames.widths[term] = 0
    widest, width = PRUNED, 1
    for term in design.owner:
        frames.widths[term] += 1
        if status[term] == FREE and frames.widths[term] > width:
            widest, width = term, frames.widths[term]
    return widest if not fits and 8 * width > columns else PRUNED


@kernel
def strongest_addition(
    design: Design,
    board: Board,
    factor: Factor,
    status: Ints,
    fixed: int,
    end: int,
    rank: int,
    size: int,
    high: int,
    rss: float,
) -> int:
    """The free term whose column would lower RSS most, or PRUNED if none is left. Fills `unexplained`.

    A column that would have to be the last is put out, unless it would get the model on the board.
    """
    last_term, response = count(status, IN) + 1 == design.max_terms, len(factor.columns)
    branch, strongest = PRUNED, -1.0
    for row in range(fixed, end):
        term, gain = design.owner[factor.columns[row]], 0.0
        factor.unexplained[row] = 0.0
        if rank < design.rows and clearance(design, factor, row, rank) > 1:
            factor.unexplained[row] = factor.lengths[row]
            gain = dot(factor.residuals, row, factor.residuals, response, design.rows) ** 2 / factor.lengths[row]
            alone = (row == fixed or design.owner[factor.columns[row - 1]] != term) and (
                row == end - 1 or design.owner[factor.columns[row + 1]] != term
            )
            closing = size + 1 == high or (last_term and alone and not design.hidden[term])
            if size >= high or (closing and rss * (1 - 1e-9) - gain > board.limit[size + 1]):
                status[term] = OUT
        if status[term] == FREE and gain > strongest:
            branch, strongest = term, gain
    for pair in range(len(design.needs)):
        needed = status[design.needs[pair, 1]]
        if needed == OUT or (last_term and needed == FREE):
            status[design.needs[pair, 0]] = OUT
    if branch == PRUNED or status[branch] != FREE:
        branch = PRUNED
        for term in range(len(status)):
            if status[term] == FREE:
                branch = term
    return branch


@kernel
def factor_free(design: Design, factor: Factor, frames: Frames, fixed: int, end: int, rank: int) -> tuple[int, int]:
    """Take the free columns too, and build the first frame if they allow it.

    Returns the rank, and a term that is to blame if they do not (else PRUNED).
    """
    first, blamed, worst, shakiest, remainder = rank, PRUNED, 1.0, 1.0, 0.0
    for row in range(fixed, end):
        if factor.unexplained[row] > 0:  # else it is aliased in every model below, so no obstacle
            rank += take(design, factor, row, end, rank)
    build(design, factor, frames, first, rank)
    j = 0
    for row in range(fixed, end):
        term = design.owner[factor.columns[row]]
        if first + j < rank and factor.pivots[first + j] == row:
            inflation = factor.unexplained[row] * frames.vectors[0, WEIGHT, j]
            worst = max(worst, inflation)
            # Near to aliasing, the order of the columns could change the rank.
            shaky = max(inflation / _MOST_INFLATION, 10 / clearance(design, factor, row, first + j))
            if shaky > shakiest:
                blamed, shakiest = term, shaky
            j += 1
        elif factor.unexplained[row] > 0:
            if design.saturated or not add_alias(design, factor, frames, row, first, rank):
                return rank, term
            remainder = max(remainder, dot(factor.residuals, row, factor.residuals, row, design.rows))
    if blamed == PRUNED:
        separate(frames, rank)
        frames.values[0, ERROR] = 4 * (EPSILON * worst * (rank - first + 1) + math.sqrt(remainder))
    return rank, blamed
