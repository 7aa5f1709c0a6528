"""Choosing a model on real data, and the tests and intervals that stay true afterwards."""
