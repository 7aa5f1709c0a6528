"""Share a search among threads so that their number, and their timing, cannot change its course.

The open nodes lie in lanes, whose number depends only on the work done. In a round, each lane does a fixed
amount of work against its own copy of the board. Between rounds the copies are merged in order, and idle
lanes take nodes from the others.
"""

import numpy as np

from leastwise.core.arrays import Floats, Ints
from leastwise.search.subsets import runtime
from leastwise.search.subsets.board import Board, copy_of, offer_all
from leastwise.search.subsets.design import FREE, Design
from leastwise.search.subsets.factor import measure_all
from leastwise.search.subsets.tree import Space, Stack, empty_space, explore, stack_of

_FIRST_TURN, _LONGEST_TURN = 500_000, 20_000_000
_FEWEST_LANES, _MOST_LANES = 4, 64
BRIEF = 200  # with no more columns than this, no node takes long


class Rounds:
    def __init__(self, design: Design, board: Board, response: Floats, root: Ints) -> None:
        self.design, self.board, self.response = design, board, response
        self.lanes = [stack_of(root[None], np.array([[0, len(board.limit) - 1]]), np.zeros(1))]
        self.spaces = {0: empty_space(design, len(root))}
        self.stop = np.zeros(1, dtype=np.intp)
        self.work = 0

    def idle_calls(self) -> list[runtime.Call]:
        """A call of each kernel that changes nothing."""
        design, board, space = self.design, self.board, self.spaces[0]
        models, sizes, rss = board.models[:0], board.sizes[:0], board.rss[:0]
        return [
            (explore, (design, board, space, self.lanes[0], self.response, 0, 0, self.stop)),
            (offer_all, (board, models, sizes, rss)),
            (measure_all, (design, space.factor, models, self.response, rss, sizes)),
        ]

    def play(self, allowance: float, deadline: float) -> None:
        """One round, of about `allowance` work at most."""
        design, columns = self.design, len(self.design.owner)
        self._deal(min(max(self.work // (4 * _LONGEST_TURN), _FEWEST_LANES), _MOST_LANES))
        # A turn must be long enough to repay factoring its nodes afresh.
        turn = min(
            max(self.work // 8, _FIRST_TURN + 2 * min(columns, 512) ** 3), _LONGEST_TURN + columns**3 // 4
        )
        turn = int(max(min(turn, allowance / len(self.lanes)), 1))
        boards = [self.board] + [copy_of(self.board) for _ in self.lanes[1:]]
        arrivals, done = self.board.arrivals.copy(), [0] * len(boards)
        search = runtime.fastest(explore)

        def job(lane: int, worker: int) -> None:
            space, stack = self._space(worker), self.lanes[lane]
            done[lane] = int(search(design, boards[lane], space, stack, self.response, 0, turn, self.stop))

        if search is explore:
            runtime.interpret(job, len(boards), deadline)
        else:
            runtime.share(job, len(boards), self.stop, deadline, brief=columns <= BRIEF)
        for board in boards[1:]:
            slots = np.flatnonzero(board.arrivals != arrivals)
            self.offer(board.models[slots], board.sizes[slots], board.rss[slots])
        self.work += sum(done)
        self.lanes = [lane for lane in self.lanes if lane.height[0]]

    def offer(self, models: Ints, sizes: Ints, rss: Floats) -> None:
        runtime.fastest(offer_all)(self.board, models, sizes, rss)

    def open_nodes(self) -> tuple[Ints, Ints, Floats]:
        """The statuses, spans of sizes and bounds of all that is left."""
        statuses, spans, bounds = zip(*map(_contents, self.lanes), strict=True)
        return np.concatenate(statuses), np.concatenate(spans), np.concatenate(bounds)

    def share_done(self) -> float:
        """A rough measure: the tree grows far more slowly with the free terms than the models do."""
        if not self.lanes:
            return 1.0
        statuses = self.open_nodes()[0]
        decided = np.count_nonzero(statuses != FREE, axis=1)
        return float(1 - min(np.sum(0.5**decided), 1.0) ** 0.25)

    def _space(self, worker: int) -> Space:
        if worker not in self.spaces:
            self.spaces[worker] = empty_space(self.design, self.board.models.shape[1])
        return self.spaces[worker]

    def _deal(self, wanted: int) -> None:
        """Split the fullest lanes, node about, until there are enough."""
        while len(self.lanes) < wanted:
            fullest = max(range(len(self.lanes)), key=lambda lane: self.lanes[lane].height[0])
            statuses, spans, bounds = _contents(self.lanes[fullest])
            if len(bounds) < 2:
                return
            self.lanes[fullest] = stack_of(statuses[1::2], spans[1::2], bounds[1::2])
            self.lanes.append(stack_of(statuses[::2], spans[::2], bounds[::2]))


def _contents(stack: Stack) -> tuple[Ints, Ints, Floats]:
    height = stack.height[0]
    return stack.statuses[:height], stack.spans[:height], stack.bounds[:height]
