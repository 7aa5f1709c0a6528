"""Numerics on arrays: nothing here knows of formulas or data frames."""
