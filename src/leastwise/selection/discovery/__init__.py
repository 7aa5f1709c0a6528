"""Discovering logarithms, curves, pooled levels and interactions. docs/discover.md gives the method."""
