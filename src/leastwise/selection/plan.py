"""A search as the user asked for it. What depends on the data is settled for each set of rows that it meets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.arrays import Bools
from leastwise.design.coding import Design
from leastwise.errors import LeastwiseError, check_choice, check_number
from leastwise.formula.hierarchy import HIERARCHIES, needs_of
from leastwise.formula.terms import Formula, as_labels
from leastwise.model.single_moves import recodable
from leastwise.search.criteria import SCORES, Criterion
from leastwise.search.problem import Problem, Rules, mask_of, with_needs
from leastwise.search.stepwise import DIRECTIONS, TESTS, Stepwise
from leastwise.search.subsets import BestSubsets

Search = Stepwise | BestSubsets
Labels = str | Sequence[str]


@dataclass(frozen=True)
class Plan:
    method: str  # "best", or a direction
    criterion: str | None = None
    k: float | None = None
    scale: float | None = None
    keep: Labels = ()
    max_terms: int | None = None
    hierarchy: str = "full"
    start: Labels | None = None
    alpha: float = 0.05
    alpha_drop: float | None = None
    max_vif: float = 5
    min_gain: float = 0
    top: int | None = None
    by_size: bool = False
    time_limit: float | None = None

    def __post_init__(self) -> None:
        check_choice("direction", self.method, ("best", *DIRECTIONS))
        check_choice("hierarchy", self.hierarchy, HIERARCHIES)
        name = self._criterion.name
        if self.method == "best" and name in TESTS:
            raise LeastwiseError(f"Best subsets needs a score, such as 'aic'. For {name!r}, use step.")
        if name == "vif" and self.method == "forward":
            raise LeastwiseError("The vif criterion only drops terms. Use direction='backward'.")
        if self.min_gain and name in TESTS:
            raise LeastwiseError(f"min_gain is a charge on a score, and has no part in {name!r}.")
        for what, value in (("alpha", self.alpha), ("alpha_drop", self.alpha_drop)):
            check_number(what, 0.5 if value is None else value, 0, 1, strictly=True)
        check_number("max_terms", self.max_terms or 0, 0, whole=True)
        check_number("top", 1 if self.top is None else self.top, 1, 100_000, whole=True)
        check_number("max_vif", self.max_vif, 1)
        check_number("min_gain", self.min_gain, 0)
        check_number("time_limit", 0 if self.time_limit is None else self.time_limit, 0, np.inf)

    @property
    def _criterion(self) -> Criterion:
        return Criterion.checked(self.criterion, self.k, self.scale, (*SCORES, *TESTS))

    def rules(self, design: Design) -> Rules:
        formula = design.formula
        needs = needs_of(formula, self.hierarchy)
        keep = with_needs(_marked(formula, self.keep), needs)
        if self.max_terms is not None and self.max_terms < keep.sum():
            raise LeastwiseError(
                f"max_terms is {self.max_terms}, but keep holds {keep.sum()} terms with those they need."
            )
        rules = Rules(needs, keep, len(keep) if self.max_terms is None else self.max_terms)
        for label, term in zip(formula.labels, formula.terms, strict=True) if self.hierarchy == "none" else ():
            if len(term) > 1 and any(name in design.levels for name in term):
                raise LeastwiseError(
                    f"{label} holds a factor, so its meaning depends on the lower terms. Use hierarchy='interactions'."
                )
        if recoded := recodable(design, rules):
            mend = "Add its lower terms to the formula" if formula.intercept else "Put the intercept back"
            raise LeastwiseError(f"Dropping another term would change how {recoded} is coded. {mend}, or use keep=.")
        return rules

    def is_crowded(self, problem: Problem) -> bool:
        """Whether the default criterion must be stricter than AIC, which would take nearly every term."""
        by_default = self.criterion is None and self.k is None and self.scale is None
        return by_default and problem.exceeds(problem.n / 2)

    def _capped(self, rules: Rules, problem: Problem) -> Rules:
        """With a limit on coefficients, where the criterion alone would take too many."""
        thinned = self.max_terms is None and self.is_crowded(problem)
        if not thinned and not problem.is_saturated:
            return rules
        kept, all_of_them = problem.measure(rules.keep)[1], problem.largest[1]
        room = problem.n // (4 if thinned else 2)
        if problem.is_saturated:
            left = all_of_them - kept
            room = min(max(room if room < left else left // 2, self.max_terms or 0), max(left - 1, 0))
        return replace(rules, max_coefficients=kept + room)

    def search(self, formula: Formula, rules: Rules, problem: Problem) -> Search:
        criterion, n, rules = self._criterion, problem.n, self._capped(rules, problem)
        if self.is_crowded(problem):
            criterion = Criterion("aic", max(float(np.log(n)), 2 * float(np.log(max(problem.terms, 1)))))
        if self.method == "best":
            return BestSubsets(rules, criterion, self.top or (1 if self.by_size else 10), self.by_size, self.time_limit)
        start = self._start(formula, rules, problem)
        direction = "backward" if criterion.name == "vif" else self.method
        return Stepwise(
            rules,
            start,
            criterion,
            direction,
            self.alpha,
            self.alpha_drop or self.alpha,
            self.max_vif,
            self.min_gain,
        )

    def _start(self, formula: Formula, rules: Rules, problem: Problem) -> Bools:
        if self.start is not None:
            start = with_needs(_marked(formula, self.start), rules.needs) | rules.keep
            if self.method == "forward" and start.sum() > rules.max_terms:
                raise LeastwiseError(f"start holds more terms than max_terms, which is {rules.max_terms}.")
            if self.method == "forward" and rules.is_capped and problem.measure(start)[1] > rules.max_coefficients:
                raise LeastwiseError(
                    f"start holds more than the {rules.max_coefficients} coefficients that {problem.n} rows allow "
                    "a search. Use direction='both', or set max_terms."
                )
            return start
        saturated = problem.is_saturated
        if saturated and (self.method == "backward" or self._criterion.name == "vif"):
            raise LeastwiseError(
                f"The largest model fits all {problem.n} rows exactly, so a backward search cannot begin. "
                "Use direction='forward'."
            )
        upward = self.method == "forward" or (self.method == "both" and (saturated or self._criterion.name == "p"))
        return rules.keep if upward else np.ones(problem.terms, dtype=bool)

    def choose(self, formula: Formula, rules: Rules, problem: Problem) -> tuple[Bools, bool]:
        """Only the chosen model, and whether the search finished."""
        search = self.search(formula, rules, problem)
        if isinstance(search, Stepwise):
            return search.choose_each(problem, problem.y[:, None])[0], True
        ranking = replace(search, top=1, by_size=False).rank(problem)
        return ranking.models[ranking.best], ranking.proven


def _marked(formula: Formula, labels: Labels | None) -> Bools:
    listed = () if labels is None else as_labels("keep and start", labels)
    return mask_of([formula.position(label) for label in listed], len(formula.terms))
