"""The covariance belongs to the model."""

from leastwise.model.covariance import CLASSICAL, KINDS, Covariance

__all__ = ["CLASSICAL", "KINDS", "Covariance"]
