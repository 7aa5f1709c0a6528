"""Exact best subsets by branch and bound."""

from leastwise.search.subsets.search import BestSubsets, Ranking

__all__ = ["BestSubsets", "Ranking"]
