"""A series of responses, each wanting its best model. Neighbours are alike, so each starts from the last winner."""

from typing import NamedTuple

import numpy as np

from leastwise.algorithms.subsets.gram_schmidt import GramSchmidt, measure, measure_work, regress
from leastwise.algorithms.subsets.incumbents import UNLIMITED, Incumbents, offer
from leastwise.algorithms.subsets.packed_problem import IN, PackedProblem, hidden_in, same
from leastwise.algorithms.subsets.simd import kernel
from leastwise.numerics.arrays import Floats, Ints


class Series(NamedTuple):
    root: Ints
    yardsticks: Floats
    chosen: Ints  # a row for each response
    winner: GramSchmidt  # of the last response's best model
    size: Ints  # one value: that model's


def no_series(root: Ints, qr: GramSchmidt) -> Series:
    """For a search of one response, which carries on from the incumbents as they stand."""
    return Series(root, np.zeros(0), np.zeros((0, len(root)), dtype=np.int8), qr, np.zeros(1, dtype=np.intp))


@kernel
def begin(
    packed: PackedProblem, incumbents: Incumbents, series: Series, responses: Floats, which: int, stop: Ints
) -> int:
    """Clear the incumbents for a response, and put the last winner on it. Returns the work."""
    incumbents.filled[0], incumbents.yardstick[0] = 0, series.yardsticks[which]
    for size in range(incumbents.most + 1):
        incumbents.limit[size] = UNLIMITED
    if which == 0:
        return 0
    model, work = series.chosen[which - 1], 200
    if which > 1 and same(model, series.chosen[which - 2]):
        rss = regress(series.winner, responses, which, 0, series.size[0] - hidden_in(packed, model, IN))
    else:
        rss, series.size[0] = measure(packed, series.winner, model, responses, which, stop)
        work += measure_work(packed, model, series.size[0])
    return work + offer(incumbents, model, series.size[0], rss)
