"""The search from start to finish: seed it, run it while time and work last, and rescore what it found."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Bools, Floats, Ints
from leastwise.search.criteria import Criterion, Scorer
from leastwise.search.problem import TIE, Problem, Rules
from leastwise.search.subsets import each, runtime
from leastwise.search.subsets.board import empty_board, ranked_slots
from leastwise.search.subsets.design import as_rows, design_of, root_of
from leastwise.search.subsets.factor import measure_all
from leastwise.search.subsets.rounds import Rounds
from leastwise.search.subsets.seeds import Seeds
from leastwise.search.subsets.tree import explore

# Seeding costs more than most searches, so it waits for this much work, unless there are many columns.
_SEED_AFTER, _MANY_COLUMNS = 500_000_000, 100
_PROGRESS_EVERY = 0.1


@dataclass(frozen=True)
class Ranking:
    models: Bools  # a row for each: best first, or by size and then RSS
    rss: Floats
    p: Ints
    best: int  # the row that is best by the criterion
    proven: bool
    gap: float  # no model's cost is lower than the best one's by more than this
    work: int  # the same on every run that the clock does not cut short


@dataclass(frozen=True)
class BestSubsets:
    rules: Rules
    criterion: Criterion
    top: int = 10
    by_size: bool = False
    time_limit: float = 60

    def rank(
        self, problem: Problem, progress: Callable[[float], None] | None = None, work_limit: int | None = None
    ) -> Ranking:
        """The best models. A `work_limit` takes the place of the time limit, and is reproducible."""
        deadline = time.monotonic() + self.time_limit if work_limit is None else math.inf
        scorer = self.criterion.on(problem)
        board = empty_board(problem, scorer, self._places(), self.by_size)
        design, response = design_of(problem, self.rules), as_rows(problem.y[:, None])
        rounds = Rounds(design, board, response, root_of(self.rules))
        self._run(problem, rounds, deadline, math.inf if work_limit is None else work_limit, progress)
        models, rss, p = _rescore(problem, rounds)
        best = int(each.best_rows(models, rss[:, None], p, scorer)[0]) if self.by_size else 0
        gap = _gap(problem, rounds, scorer, rss[best], p[best]) if rounds.lanes else 0.0
        return Ranking(models, rss, p, best, not rounds.lanes, gap, rounds.work)

    def choose_each(self, problem: Problem, responses: Floats, work_limit: int | None = None) -> Bools | None:
        """The best model (a row) for each column of `responses`, or None if that takes over `work_limit`."""
        scorer = self.criterion.on(problem, responses)
        return each.choose_each(problem, self.rules, scorer, responses, work_limit)

    def _places(self) -> int:
        """`top`, or the number of models if that is less."""
        kept, models = int(np.count_nonzero(self.rules.keep)), 1
        free = len(self.rules.keep) - kept
        for added in range(1, min(self.rules.max_terms - kept, free) + 1):
            if models >= self.top:
                break
            models += math.comb(free, added)
        return int(min(self.top, models))

    def _run(
        self,
        problem: Problem,
        rounds: Rounds,
        deadline: float,
        work_limit: float,
        progress: Callable[[float], None] | None,
    ) -> None:
        columns, began, seeded = len(problem.owner), time.monotonic(), False
        reported, share = began, 0.0

        def report() -> None:
            nonlocal reported, share
            if progress is not None and (now := time.monotonic()) >= reported + _PROGRESS_EVERY:
                spent = max((now - began) / max(deadline - began, 1e-9), rounds.work / max(work_limit, 1))
                reported, share = now, min(max(share, rounds.share_done(), spent), 1.0)
                progress(share)

        while rounds.lanes:
            over = time.monotonic() >= deadline or rounds.work >= work_limit
            if not seeded and (over or columns > _MANY_COLUMNS or rounds.work >= _SEED_AFTER):
                self._seed(problem, rounds, deadline, (work_limit - rounds.work) / 2)
                seeded = True
            elif over:
                return
            elif not runtime.is_compiled(measure_all) and runtime.repays_compiling(explore, columns):
                runtime.compile_kernels(rounds.idle_calls(), deadline, report)
            else:
                rounds.play(work_limit - rounds.work, deadline)
            report()

    def _seed(self, problem: Problem, rounds: Rounds, deadline: float, budget: float) -> None:
        seeds = Seeds(problem, self.rules, self.criterion)
        seeds.walk_all()
        seeds.swap(deadline, budget)
        rss, p = np.array(seeds.rss), np.array(seeds.p, dtype=np.intp)
        # Best first, so that few of them displace another.
        order = np.argsort(self.criterion.on(problem).cost(rss, p), kind="stable")
        rounds.offer(np.array(seeds.models, dtype=np.int8)[order], p[order] - problem.intercept, rss[order])
        rounds.work += seeds.work


def _rescore(problem: Problem, rounds: Rounds) -> tuple[Bools, Floats, Ints]:
    """The board's models, with RSS and p from a fresh QR of each."""
    board, columns = rounds.board, len(problem.owner)
    slots = ranked_slots(board)
    models, rss, sizes = board.models[slots], board.rss[slots], board.sizes[slots]
    if columns <= (_MANY_COLUMNS if runtime.is_compiled(measure_all) else runtime.SMALL):
        runtime.fastest(measure_all)(rounds.design, rounds.factor, models, rounds.response, rss, sizes)
    else:
        for row, model in enumerate(models.astype(bool)):
            rss[row], p = problem.measure(model)
            sizes[row] = p - problem.intercept
    return models.astype(bool), np.maximum(rss, problem.rss_floor), sizes + problem.intercept


def _gap(problem: Problem, rounds: Rounds, scorer: Scorer, rss: float, p: int) -> float:
    """How far below this model's cost the open nodes' bounds reach; never quite 0."""
    _, spans, bounds = rounds.open_nodes()
    cost, least = scorer.cost(rss, p).item(), math.inf
    for size in range(spans[:, 0].min(), spans[:, 1].max() + 1):
        flat, base, price = bounds[(spans[:, 0] <= size) & (size <= spans[:, 1])].T
        if len(flat):
            bound = max(np.maximum(flat, base - price * size).min(), problem.largest[0]) * (1 - TIE)
            least = min(least, scorer.cost(bound, size + problem.intercept).item())
    return max(float(cost - least), TIE) if math.isfinite(cost) else TIE
