"""Searches on real data, and what stays true after them: adjusted tests, cross-validation, controls."""
