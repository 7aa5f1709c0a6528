"""The sandwich belongs to the model."""

from leastwise.model.sandwich import sums_by_cluster

__all__ = ["sums_by_cluster"]
