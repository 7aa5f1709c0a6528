"""How much better a method predicts than the model that it began from, in nested cross-validation."""

from typing import NamedTuple

import numpy as np

from leastwise.errors import LeastwiseError
from leastwise.selection.outcome import Outcome
from leastwise.selection.stepwise import StepwiseSearch
from leastwise.validation.scores import validate

_FOLDS = 5


class Gain(NamedTuple):
    error: float = np.nan
    straight: float = np.nan
    std_error: float = np.nan  # of their difference
    stepwise: bool = False  # whether the straight model had too many columns to be a fair rival as it was
    obstacle: str = ""
    folds: int = _FOLDS


def gain_of(outcome: Outcome, seed: int) -> Gain:
    crowded = outcome.given.regression.p > outcome.given.n / 2
    rival = outcome.recipe._replace(learner=StepwiseSearch(direction="forward") if crowded else None)
    try:
        table = validate(
            {"found": outcome.recipe, "straight": rival}, None, _FOLDS, None, 1, seed, None, None, "omit", False, False
        ).table
    except LeastwiseError as error:
        return Gain(obstacle=str(error))
    error_, straight = map(float, table["rmse"])
    return Gain(error_, straight, float(max(table["delta_std_error"])), crowded)
