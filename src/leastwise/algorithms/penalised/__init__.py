"""Paths of the group lasso, the elastic net and ridge regression."""

from leastwise.algorithms.penalised.path import PATH_TOLERANCE, ROUGH_TOLERANCE, Path, exact, extended, follow, relaxed
from leastwise.algorithms.penalised.problem import Penalised

__all__ = ["PATH_TOLERANCE", "ROUGH_TOLERANCE", "Path", "Penalised", "exact", "extended", "follow", "relaxed"]
