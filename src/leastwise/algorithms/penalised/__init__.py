"""Paths of the group lasso, the elastic net and ridge regression."""

from leastwise.algorithms.penalised.path import FOLD_TOLERANCE, Path, exact, extended, follow, relaxed
from leastwise.algorithms.penalised.problem import Penalised

__all__ = ["FOLD_TOLERANCE", "Path", "Penalised", "exact", "extended", "follow", "relaxed"]
