"""p-values that allow for the search."""

from dataclasses import replace

import numpy as np

from leastwise.core.arrays import Bools, Floats, Ints
from leastwise.core.distributions import log_f_tail
from leastwise.model.single_moves import after_each_move, problem_of
from leastwise.progress import Progress
from leastwise.search.conditional import SCAN, Chooser, conditional_log_p
from leastwise.search.problem import Problem, Rules
from leastwise.search.stepwise import Stepwise
from leastwise.search.subsets import Ranking
from leastwise.selection.outcome import Outcome
from leastwise.sources.tables import Columns

# Budgets of work for all of a search's tests together: each is some seconds. Never the clock, so that
# every machine gives the same table.
_STEPWISE_BUDGET = 4e9
_SUBSETS_BUDGET = 20_000_000_000
_SEARCHES_A_TERM = 3 * SCAN
_WALKS_A_TERM = 4  # at the least: responses that stand at the same model share a move


def tests_table(outcome: Outcome) -> Columns:
    model, rules = outcome.model, outcome.search.rules
    terms = (Rules(rules.needs, np.zeros_like(model), len(model)).movable(model) & model).nonzero()[0]
    if outcome.held_out:
        problem, whole = problem_of(outcome.held_out), np.ones(model.sum(), dtype=bool)
        rss, p = after_each_move(problem, whole, model.cumsum()[terms] - 1)
    else:
        problem = outcome.problem
        rss, p = after_each_move(problem, model, terms)
    df = p[0] - p[1:]
    testable = (df > 0) & (problem.n > p[0]) & (rss[0] > problem.rss_floor)
    naive = conditional = adjusted = np.where(testable, log_f_tail(rss[0] / rss[1:], df, problem.n - p[0]), np.nan)
    if not outcome.held_out:
        conditional = np.full(len(terms), np.nan)
        conditional[testable] = _conditional(outcome, terms[testable])
        bound = naive + np.log(10 * max(problem.terms, 1)) + (problem.terms - 1) * np.log(2)
        adjusted = np.minimum(np.fmin(conditional - np.log(0.9), bound), 0)
    return {
        "term": [outcome.largest.formula.labels[term] for term in terms],
        "df": df,
        "p_naive": np.exp(naive),
        "p_conditional": np.exp(conditional),
        "p_value": np.exp(adjusted),
    }


def _conditional(outcome: Outcome, terms: Ints) -> Floats:
    logs = np.full(len(terms), np.nan)
    if len(terms) and (choose := _chooser(outcome, len(terms))):
        with Progress("Repeating the search", len(terms)) as progress:
            for done, term in enumerate(terms):
                log_p = conditional_log_p(outcome.problem, outcome.model, term, choose)
                logs[done] = np.nan if log_p is None else log_p
                progress.update(done + 1)
    return logs


def _chooser(outcome: Outcome, tests: int) -> Chooser | None:
    """The search as a function of the response, or None if it is too costly to repeat."""
    search, problem, found = outcome.search, outcome.problem, outcome.found
    if isinstance(search, Stepwise):
        assert isinstance(found, list)
        move = 300_000 + 30 * problem.x.size + 30_000 * np.count_nonzero(problem.widths > 1)
        moves = int(_STEPWISE_BUDGET // move)
        return _within(moves, search, problem) if tests * len(found) * _WALKS_A_TERM <= moves else None
    assert isinstance(found, Ranking)
    if not found.proven or found.work * tests * _SEARCHES_A_TERM > _SUBSETS_BUDGET:
        return None
    single = replace(search, top=1, by_size=False)
    return lambda responses: single.choose_each(problem, responses, 2 * _SUBSETS_BUDGET // tests)


def _within(moves: int, search: Stepwise, problem: Problem) -> Chooser:
    """The walk, until it has made so many moves in all its calls together."""

    def is_spent() -> bool:
        nonlocal moves
        moves -= 1
        return moves < 0

    def choose(responses: Floats) -> Bools | None:
        chosen = search.choose_each(problem, responses, is_spent) if moves >= 0 else None
        return chosen if moves >= 0 else None

    return choose
