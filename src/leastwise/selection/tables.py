"""The models that a search has to show, as a table."""

import numpy as np

from leastwise.algorithms.criteria import Criterion
from leastwise.data.tables import Columns
from leastwise.numerics.arrays import Floats
from leastwise.selection.outcome import Outcome


def models_table(outcome: Outcome) -> Columns:
    problem, criterion = outcome.problem, outcome.criterion
    models, rss, p, best, *_ = outcome.candidates

    def scores(criterion: Criterion) -> Floats:
        return criterion.on(problem).score(rss, p)

    largest, scale = outcome.largest.regression, criterion.scale
    if scale is None and largest.df_residual > 0:
        scale = max(largest.rss, problem.rss_floor) / largest.df_residual
    score, total = outcome.scores, float(problem.y @ problem.y)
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
            "cp": scores(Criterion("cp", scale=scale)) if scale else np.full(len(p), np.nan),
            "score": score,
            "delta": np.abs(score - score[best]),
        }
