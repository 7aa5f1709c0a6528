"""Good models to start from, and to fall back on: every stepwise walk, and then swaps of one term for another."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from leastwise.algorithms.criteria import Criterion
from leastwise.algorithms.moves import Position, flipped
from leastwise.algorithms.problem import TIE, Problem, Rules
from leastwise.algorithms.stepwise import Step, Stepwise
from leastwise.numerics.arrays import Bools


@dataclass
class Seeds:
    problem: Problem
    rules: Rules
    criterion: Criterion
    report: Callable[[], None]  # called between steps, to show progress
    cutoff: float  # the time at which a walk stops where it is
    models: list[Bools] = field(default_factory=list)
    rss: list[float] = field(default_factory=list)
    p: list[int] = field(default_factory=list)
    ends: list[Step] = field(default_factory=list)
    work: int = 0

    def walk_all(self) -> None:
        problem = self.problem
        starts = {"forward": self.rules.keep}
        if not problem.is_saturated:
            starts["backward"] = np.ones(problem.terms, dtype=bool)
        for direction, start in starts.items():
            if self.models and self._is_late():
                return
            # A walk in one direction follows the walk in both, until that first turns back.
            for step in self._walk(start, "both")[:-1]:
                if step.model[step.terms[step.taken]] == (direction == "forward") and not self._is_late():
                    self._walk(step.model, direction)
                    break

    def swap(self, deadline: float, budget: float) -> None:
        """Improve the walks' ends, the best first, while time and work last."""
        tried = set()
        for end in sorted(self.ends, key=lambda step: step.cost[-1]):
            while end.model.tobytes() not in tried and time.monotonic() < deadline and self.work < budget:
                tried.add(end.model.tobytes())
                for better in self._swaps(end):
                    if better is not None:
                        end = self._walk(better, "both")[-1]
                    if better is not None or time.monotonic() >= deadline or self.work >= budget:
                        break

    def _swaps(self, end: Step) -> Iterator[Bools | None]:
        """For each term that can go, the weakest first: the best model with another in its place, if better."""
        problem, y = self.problem, self.problem.y[:, None]
        scorer, position = self.criterion.on(problem), Position.at(problem, end.model)
        residuals = position.residuals(y)
        terms = end.terms[np.argsort(end.cost[:-1], kind="stable")]
        terms = terms[end.model[terms]]
        for term, delicate in zip(terms, position.outcomes(terms, y, residuals)[2], strict=True):
            without, left = position.moved(term, y, residuals, delicate)
            others = np.flatnonzero(self.rules.movable(without.model) & ~without.model)
            rss, p, _ = without.outcomes(others, y, left)
            cost = np.where(p <= self.rules.max_coefficients, scorer.cost(rss[:, 0] * (1 + 100 * TIE), p), np.inf)
            self.report()
            self.work += 100_000 + 3 * problem.x.size
            yield flipped(without.model, others[cost.argmin()]) if len(cost) and cost.min() < end.cost[-1] else None

    def _is_late(self) -> bool:
        self.report()
        return time.monotonic() > self.cutoff

    def _walk(self, start: Bools, direction: str) -> list[Step]:
        """Walk, and note the models on the way and those next to the end."""
        steps = Stepwise(self.rules, start, self.criterion, direction).walk(self.problem, self._is_late)
        end = steps[-1]
        self.ends.append(end)
        met = [(step.model, step.rss[-1], step.p[-1]) for step in steps]
        met += [(flipped(end.model, term), end.rss[at], end.p[at]) for at, term in enumerate(end.terms)]
        for model, rss, p in met:
            if np.count_nonzero(model) <= self.rules.max_terms:
                self.models.append(model)
                self.rss.append(rss)
                self.p.append(p)
        return steps
