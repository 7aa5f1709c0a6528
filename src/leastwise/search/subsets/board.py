"""The best models so far, and from them the RSS that a model of each size must beat.

Every criterion orders models as exp(tilt[size]) RSS + charge[size] yardstick does, so one formula carries an
RSS from one size to another at equal cost. The board has one list of models, or one for each size.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Ints
from leastwise.search.criteria import Scorer
from leastwise.search.problem import TIE, Problem, Rules
from leastwise.search.subsets.design import FREE, IN, OUT, copy_status, count, same
from leastwise.search.subsets.packs import inline, kernel

UNLIMITED = 1e300


class Board(NamedTuple):
    models: Ints  # a row of statuses for each slot; list i owns `top` slots from i * top
    rss: Floats
    sizes: Ints
    tags: Ints  # hashes of the models
    arrivals: Ints  # how many models each slot has held
    order: Ints  # each list's slots, best first
    filled: Ints  # the length of each list
    limit: Floats  # by size: a greater RSS cannot get on the board
    yardstick: Floats  # one value
    tilt: Floats
    charge: Floats
    most: int  # the greatest size allowed; the limits past it are negative
    top: int
    by_size: bool
    floor: float


def empty_board(problem: Problem, rules: Rules, scorer: Scorer, top: int, by_size: bool) -> Board:
    p = np.arange(min(problem.x.shape) + sum(problem.hidden.values()) + 1) + problem.intercept
    unit = replace(scorer, yardstick=np.ones(1))
    tilt: Floats = np.zeros(len(p))
    charge: Floats = np.zeros(len(p))
    if scorer.name == "cp":
        charge = unit.cost(0.0, p)
    elif scorer.name == "adjr2":
        tilt = np.log(unit.cost(1e100, p) / 1e100)  # so large an RSS hides the constant
    else:
        tilt = unit.cost(scorer.n, p) / scorer.n
    tilt = np.where(np.isfinite(tilt), tilt, 1e100 * (p + 1))  # models with no score come last, smallest first
    lists = len(p) if by_size else 1
    slots = lists * top
    return Board(
        np.zeros((slots, problem.terms), dtype=np.int8),
        np.zeros(slots),
        np.zeros(slots, dtype=np.intp),
        np.zeros(slots, dtype=np.intp),
        np.zeros(slots, dtype=np.intp),
        np.zeros(slots, dtype=np.intp),
        np.zeros(lists, dtype=np.intp),
        np.where(p <= rules.max_coefficients, UNLIMITED, -UNLIMITED),
        np.array(scorer.yardstick[:1], dtype=float),
        tilt,
        charge,
        int(min(rules.max_coefficients, p[-1]) - problem.intercept),
        top,
        by_size,
        max(float(problem.rss_floor), 1e-300),
    )


def copy_of(board: Board) -> Board:
    return Board._make(part.copy() if isinstance(part, np.ndarray) else part for part in board)


def ranked_slots(board: Board) -> Ints:
    """The slots in use, list by list, best first."""
    return board.order[(np.arange(board.top) < board.filled[:, None]).ravel()]


@inline
def equivalent(board: Board, slot: int, size: int) -> float:
    """The RSS at which a model of this size costs what the slot's model does."""
    own = board.sizes[slot]
    rss: float = board.rss[slot] * math.exp(min(board.tilt[own] - board.tilt[size], 200.0))
    rss += (board.charge[own] - board.charge[size]) * board.yardstick[0]
    return min(rss, UNLIMITED)


@kernel
def wins_tie(status: Ints, size: int, extra: int, rival: Ints, rival_size: int) -> bool:
    """Whether the terms that are in, with the first `extra` free ones, come before a rival of equal cost."""
    if size != rival_size:
        return size < rival_size
    surplus = count(status, IN) + extra - count(rival, IN)
    if surplus != 0:
        return surplus < 0
    for term in range(len(status)):
        present = status[term] == IN
        if status[term] == FREE and extra > 0:
            present = True
            extra -= 1
        if present != (rival[term] == IN):
            return bool(present)
    return False


@inline
def admits(board: Board, status: Ints, size: int, extra: int, bound: float) -> bool:
    """Whether a model of this size, with at least `extra` free terms and this RSS, could get on the board."""
    bound = max(bound, board.floor)
    if bound > board.limit[size]:
        return False
    if bound * (1 + 2 * TIE) < board.limit[size]:
        return True
    last = board.order[(size + 1 if board.by_size else 1) * board.top - 1]
    return wins_tie(status, size, extra, board.models[last], board.sizes[last])


@inline
def tag_of(model: Ints) -> int:
    tag = 0
    for term in range(len(model)):
        tag = (tag * 1_000_003 + int(model[term] != OUT)) & 0xFF_FFFF_FFFF
    return tag


@kernel
def holds(board: Board, model: Ints, size: int) -> bool:
    group, tag, found = size if board.by_size else 0, tag_of(model), False
    for slot in range(group * board.top, group * board.top + board.filled[group]):
        found = found or (board.tags[slot] == tag and same(model, board.models[slot]))
    return found


@kernel
def offer(board: Board, model: Ints, size: int, rss: float) -> int:
    """Put a model in its place, if it has one and is not there yet. Returns the work."""
    rss = max(rss, board.floor)
    if rss > board.limit[size]:
        return 10
    group = size if board.by_size else 0
    first, filled = group * board.top, board.filled[group]
    work = 100 + 3 * len(model) + filled // 2
    if holds(board, model, size):
        return int(work)
    place, end = first, first + filled
    while place < end:
        middle = (place + end) // 2
        slot = board.order[middle]
        par = equivalent(board, slot, size)
        if rss * (1 + TIE) < par or (
            rss <= par * (1 + TIE) and wins_tie(model, size, 0, board.models[slot], board.sizes[slot])
        ):
            end = middle
        else:
            place = middle + 1
    if place == first + board.top:
        return int(work)
    last = first + min(filled, board.top - 1)
    slot = last if filled < board.top else board.order[last]
    for at in range(last, place, -1):
        board.order[at] = board.order[at - 1]
    board.order[place], board.filled[group] = slot, last - first + 1
    board.rss[slot], board.sizes[slot], board.tags[slot] = rss, size, tag_of(model)
    board.arrivals[slot] += 1
    copy_status(model, board.models[slot])
    if board.filled[group] == board.top:
        for each in range(size if board.by_size else 0, size + 1 if board.by_size else board.most + 1):
            board.limit[each] = equivalent(board, board.order[last], each) * (1 + TIE)
            work += 6
    return int(work)


@kernel
def offer_all(board: Board, models: Ints, sizes: Ints, rss: Floats) -> None:
    for row in range(len(models)):
        offer(board, models[row], sizes[row], rss[row])
