"""Exact best subsets by branch and bound."""

from leastwise.algorithms.subsets.search import BestSubsets, Ranking

__all__ = ["BestSubsets", "Ranking"]
