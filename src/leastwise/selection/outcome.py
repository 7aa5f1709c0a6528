"""Running a search on data, with or without rows held out."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from leastwise.core.arrays import Bools
from leastwise.design.conditions import Mask, Not
from leastwise.design.lots import FirstPart, Lots
from leastwise.design.rows import Rows, Side
from leastwise.errors import DataError, check_number, counted
from leastwise.formula.terms import Formula
from leastwise.model.fitted import Fitted, fit, fit_roughly
from leastwise.model.notes import data_notes
from leastwise.model.single_moves import problem_of
from leastwise.model.specification import Specification
from leastwise.progress import Progress
from leastwise.search.criteria import Criterion
from leastwise.search.problem import Problem
from leastwise.search.stepwise import TESTS, Step, Stepwise
from leastwise.search.subsets import BestSubsets, Ranking
from leastwise.selection.plan import Plan, Search

CHOSEN_BY_SEARCH = (
    "A search chose these terms on these same rows, so this fit's p-values and intervals, which ignore the "
    "search, are too optimistic. Report the search's tests() instead."
)


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    search: Search
    largest: Fitted  # on the rows that the search saw
    problem: Problem
    found: list[Step] | Ranking
    all_rows: Rows | None  # those held out too
    held_out: Fitted | None = None

    @property
    def model(self) -> Bools:
        model: Bools = self.found[-1].model if isinstance(self.found, list) else self.found.models[self.found.best]
        return model

    @cached_property
    def formula(self) -> Formula:
        return self.largest.formula.keeping(self.model)

    @property
    def criterion(self) -> Criterion:
        """What whole models are scored by: AIC, if the search went by tests."""
        return Criterion() if self.search.criterion.name in TESTS else self.search.criterion

    @cached_property
    def _measured(self) -> tuple[float, int]:
        """The chosen model's RSS and p."""
        if isinstance(self.found, Ranking):
            return float(self.found.rss[self.found.best]), int(self.found.p[self.found.best])
        return self.problem.measure(self.model)

    @property
    def score(self) -> float:
        return float(self.criterion.on(self.problem).score(*self._measured).item())

    @cached_property
    def fitted(self) -> Fitted:
        """The chosen model, on the held-out rows if there are any."""
        if self.held_out:
            return self.held_out
        chosen = self.largest.submodel(self.formula).polished()
        return replace(chosen, remarks=(*chosen.remarks, CHOSEN_BY_SEARCH))

    @cached_property
    def predictor(self) -> Fitted:
        """The chosen model, on all the rows."""
        if self.held_out is None or self.all_rows is None:
            return self.fitted
        refit = fit(Specification(self.formula, self.all_rows))
        return replace(refit, remarks=(*refit.remarks, CHOSEN_BY_SEARCH))

    @property
    def notes(self) -> list[str]:
        notes, search = data_notes(self.largest), self.search
        rules, (rss, p) = search.rules, self._measured
        cap = f"a model has at most {counted(rules.max_coefficients, 'coefficient')}"
        if self.plan.is_crowded(self.problem):
            notes.append(
                "The largest model leaves fewer than n/2 residual degrees of freedom, where AIC takes nearly every "
                f"term. So each coefficient is charged k = {search.criterion.k:.2f}"
                f"{f', and {cap}' if rules.is_capped else ''}. Set criterion=, k= or max_terms= to choose otherwise."
            )
        elif rules.is_capped:
            notes.append(
                "The largest model has so many columns that it fits every row exactly, and any criterion would "
                f"favour that. So {cap}. Set max_terms= to choose otherwise."
            )
        if rss <= self.problem.rss_floor:
            notes.append(
                "The kept terms alone have so many columns that they fit every row exactly. Keep fewer."
                if rules.is_capped and p == self.problem.largest[1]
                else "The chosen model is a perfect fit. Check whether a term was computed from the response."
            )
        if isinstance(search, BestSubsets) and isinstance(self.found, Ranking) and not self.found.proven:
            notes.append(_unproven(self.found, search))
        return notes

    def __getstate__(self) -> dict[str, object]:
        portable = self.all_rows is None or self.all_rows.source.picklable
        return vars(self) if portable else {**vars(self), "all_rows": None, "predictor": self.predictor}


def run_search(plan: Plan, model: Specification | Fitted, holdout: Any = None, seed: int = 0) -> Outcome:
    check_number("seed", seed, 0, whole=True)
    all_rows = model.held_rows if isinstance(model, Fitted) else model.rows
    if holdout is not None:
        held = _held_out(model.rows, holdout, seed)
        notes = model.notes if isinstance(model, Specification) else ()
        model = Specification(model.formula, model.rows.on_side(Not(held)), notes)
    largest = model if isinstance(model, Fitted) else fit_roughly(model)
    problem = problem_of(largest)
    search = plan.search(largest.formula, plan.rules(largest.design), problem)
    found: list[Step] | Ranking
    if isinstance(search, Stepwise):
        found = search.walk(problem)
    else:
        with Progress("Searching", 1) as progress:
            found = search.rank(problem, progress.update)
        if not found.proven:
            warnings.warn(_unproven(found, search), stacklevel=4)
    outcome = Outcome(plan, search, largest, problem, found, all_rows)
    if holdout is None or all_rows is None:
        return outcome
    return replace(outcome, held_out=_fit_held_out(outcome, all_rows.on_side(held)))


def _unproven(ranking: Ranking, search: BestSubsets) -> str:
    reason, remedy = f"reached its time limit of {search.seconds:g} s", "Raise time_limit"
    if ranking.gave_up:
        reason = "stopped early, because a proof was far out of reach and it had ceased to find better models"
        remedy = "Set time_limit to search for longer"
    return (
        f"The search {reason}. So the best model is not proven: another could score up to {ranking.gap:.4g} better. "
        f"{remedy}, or set max_terms."
    )


def _held_out(rows: Rows, holdout: Any, seed: int) -> Side:
    if not isinstance(holdout, Real):
        mask = Mask.of(holdout, rows.source, "holdout")
        if mask.marks.all() or not mask.marks.any():
            raise DataError("holdout must mark some of the rows, but not all.")
        return mask
    check_number("holdout", holdout, 0, 1, strictly=True)
    share = float(holdout)

    def starts_of(n: int) -> list[int]:
        if not 0 < (count := int(np.floor(share * n + 0.5))) < n:
            raise DataError(f"With {n} rows, holdout={share:g} leaves too few rows on one side. Use another share.")
        return [count]

    return FirstPart(Lots.draw(rows, [seed], starts_of))


def _fit_held_out(outcome: Outcome, rows: Rows) -> Fitted:
    fitted, p = fit(Specification(outcome.formula, rows)), outcome.problem.measure(outcome.model)[1]
    if fitted.n <= p:
        raise DataError(
            f"The {fitted.n} held-out rows are too few for the chosen model, which has {p} coefficients. "
            "Hold out more rows, or set max_terms."
        )
    remark = f"This fit uses only the {fitted.n} held-out rows, which the search never saw, so its tests are valid."
    return replace(fitted, remarks=(*fitted.remarks, remark))
