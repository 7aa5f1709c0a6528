"""A search's record as tables: its path, every move that it weighed, and the best models."""

import numpy as np

from leastwise.core.arrays import Bools, Floats, Ints
from leastwise.search.criteria import Criterion
from leastwise.search.stepwise import TESTS, Step
from leastwise.search.subsets import Ranking
from leastwise.selection.outcome import Outcome
from leastwise.sources.tables import Columns


def _action(step: Step, move: int) -> str:
    return "none" if move == len(step.terms) else "drop" if step.model[step.terms[move]] else "add"


def path_table(outcome: Outcome, steps: list[Step]) -> Columns:
    labels, moves = outcome.largest.formula.labels, steps[:-1]
    visits = [(steps[0], -1), *((step, step.taken) for step in moves)]
    return {
        "step": np.arange(len(visits)),
        "action": ["start", *(_action(step, step.taken) for step in moves)],
        "term": [None, *(labels[step.terms[step.taken]] for step in moves)],
        "df": np.array([step.p[move] for step, move in visits]),
        "rss": np.array([step.rss[move] for step, move in visits]),
        "score": np.array([step.value[move] for step, move in visits]),
    }


def with_moves(steps: list[Step]) -> list[Step]:
    """Only the last step can have had nothing to consider."""
    return [step for step in steps if len(step.terms)]


def trace_table(outcome: Outcome, steps: list[Step]) -> Columns:
    labels, rows = outcome.largest.formula.labels, []
    for number, step in enumerate(with_moves(steps), 1):
        stay = len(step.terms)
        # Among moves that a test does not call for, the nearest to being made come first.
        urgency = np.where(np.append(step.model[step.terms], False), -step.value, step.value)
        tiebreak = urgency if outcome.search.criterion.name in TESTS else np.zeros(stay + 1)
        for move in np.lexsort((tiebreak, step.cost, np.arange(stay + 1) != step.taken)).tolist():
            moved = move < stay
            rows.append((
                number,
                _action(step, move),
                labels[step.terms[move]] if moved else "<none>",
                int(abs(step.p[move] - step.p[-1])) if moved else None,
                abs(step.rss[move] - step.rss[-1]) if moved else np.nan,
                step.rss[move],
                step.value[move],
            ))  # fmt: skip
    names = ("step", "action", "term", "df", "sum_sq", "rss", "score")
    columns = {name: [row[place] for row in rows] for place, name in enumerate(names)}
    return {**columns, **{name: np.array(columns[name]) for name in ("sum_sq", "rss", "score")}}


def listed_models(outcome: Outcome) -> tuple[Bools, Floats, Ints, int]:
    """The best models, or those along the path: their terms, RSS and p, and which was chosen."""
    found = outcome.found
    if isinstance(found, Ranking):
        return found.models, found.rss, found.p, found.best
    rss, p = np.array([step.rss[-1] for step in found]), np.array([step.p[-1] for step in found])
    return np.array([step.model for step in found]), rss, p, len(found) - 1


def models_table(outcome: Outcome) -> Columns:
    problem, criterion = outcome.problem, outcome.criterion
    models, rss, p, best = listed_models(outcome)

    def scores(criterion: Criterion) -> Floats:
        return criterion.on(problem).score(rss, p)

    has_scale = criterion.scale is not None or outcome.largest.regression.df_residual > 0
    score, total = scores(criterion), float(problem.y @ problem.y)
    with np.errstate(all="ignore"):
        return {
            "formula": [str(outcome.largest.formula.keeping(model)) for model in models],
            "size": models.sum(axis=1),
            "df": p,
            "rss": rss,
            "r_squared": np.maximum(1 - rss / (total if total > problem.rss_floor else np.nan), 0),
            "adj_r_squared": np.where(
                (p < problem.n) & (total > problem.rss_floor), scores(Criterion("adjr2")), np.nan
            ),
            "cp": scores(Criterion("cp", scale=criterion.scale)) if has_scale else np.full(len(p), np.nan),
            "score": score,
            "delta": np.abs(score - score[best]),
        }
