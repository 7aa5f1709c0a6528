"""The best-subsets search as its callers see it. docs/subsets-method.md explains the method."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leastwise.algorithms.criteria import Criterion
from leastwise.algorithms.problem import Problem, Rules
from leastwise.algorithms.subsets import each
from leastwise.algorithms.subsets.incumbents import no_incumbents
from leastwise.algorithms.subsets.packed_problem import as_rows, packed_from, root_of
from leastwise.algorithms.subsets.run import Run
from leastwise.algorithms.subsets.scheduler import Scheduler
from leastwise.numerics.arrays import Bools, Floats, Ints

_LONGEST = 60.0  # seconds, without a time limit


@dataclass(frozen=True)
class Ranking:
    models: Bools  # a row for each: best first, or by size and then RSS
    rss: Floats
    p: Ints
    best: int  # the row that is best by the criterion
    proven: bool
    gave_up: bool  # before any limit, because a proof was out of reach
    gap: float  # no model's cost is lower than the best one's by more than this
    work: int  # about a nanosecond of one core each; the same on every run that the clock does not cut short


@dataclass(frozen=True)
class BestSubsets:
    rules: Rules
    criterion: Criterion
    top: int = 10
    by_size: bool = False
    time_limit: float | None = None

    @property
    def seconds(self) -> float:
        return _LONGEST if self.time_limit is None else self.time_limit

    def rank(
        self, problem: Problem, progress: Callable[[float], None] | None = None, work_limit: int | None = None
    ) -> Ranking:
        """The best models. A `work_limit` takes the place of the time limit, and is reproducible."""
        deadline = time.monotonic() + self.seconds if work_limit is None else math.inf
        most_work = math.inf if work_limit is None else work_limit
        unlimited = work_limit is None and self.time_limit is None
        scorer = self.criterion.on(problem)
        incumbents = no_incumbents(problem, self.rules, scorer, self._places(), bool(self.by_size))
        packed, response = packed_from(problem, self.rules), as_rows(problem.y[:, None])
        scheduler = Scheduler(packed, incumbents, response, root_of(self.rules))
        run = Run(problem, self.rules, self.criterion, scheduler, deadline, most_work, unlimited)
        run.search(progress)
        models, rss, p = run.rescored()
        best = int(each.best_rows(models, rss[:, None], p, scorer)[0]) if self.by_size else 0
        gap = run.gap(rss[best], p[best]) if scheduler.lanes else 0.0
        return Ranking(models, rss, p, best, not scheduler.lanes, run.gave_up, gap, scheduler.work)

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
