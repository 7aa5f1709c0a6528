"""A series of responses, each wanting its best model. Neighbours are alike, so each starts from the last winner."""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Ints
from leastwise.search.subsets.board import UNLIMITED, Board, offer
from leastwise.search.subsets.design import IN, Design, hidden_in, same
from leastwise.search.subsets.factor import Factor, measure, measure_work, regress
from leastwise.search.subsets.packs import kernel


class Series(NamedTuple):
    root: Ints
    yardsticks: Floats
    chosen: Ints  # a row for each response
    winner: Factor  # of the last response's best model
    size: Ints  # one value: that model's


def no_series(root: Ints, factor: Factor) -> Series:
    """For a search of one response, which carries on from the board as it stands."""
    return Series(root, np.zeros(0), np.zeros((0, len(root)), dtype=np.int8), factor, np.zeros(1, dtype=np.intp))


@kernel
def begin(design: Design, board: Board, series: Series, responses: Floats, which: int, stop: Ints) -> int:
    """Clear the board for a response, and put the last winner on it. Returns the work."""
    board.filled[0], board.yardstick[0] = 0, series.yardsticks[which]
    for size in range(board.most + 1):
        board.limit[size] = UNLIMITED
    if which == 0:
        return 0
    model, work = series.chosen[which - 1], 200
    if which > 1 and same(model, series.chosen[which - 2]):
        rss = regress(series.winner, responses, which, 0, series.size[0] - hidden_in(design, model, IN))
    else:
        rss, series.size[0] = measure(design, series.winner, model, responses, which, stop)
        work += measure_work(design, model, series.size[0])
    return work + offer(board, model, series.size[0], rss)
