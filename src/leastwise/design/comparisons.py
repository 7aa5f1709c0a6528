"""Comparisons of categories and text."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from leastwise.data.columns import Coded
from leastwise.data.types import ColumnType
from leastwise.design.factors import number_of, pooled, recoded
from leastwise.errors import DataError, listed
from leastwise.numerics.arrays import Bools

TESTS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}


def compare_labels(text: str, sign: str, first: Coded, second: Coded, of: ColumnType) -> Bools:
    """By the levels' ranking; else two labels compare as numbers if both spell one, and as text if not."""
    test = TESTS[sign]
    labels, a, b = pooled(first, second)
    holds: Bools = test(a, b)
    if sign in ("==", "!="):
        return holds
    if of.levels and not _is_natural(of.levels, of.ranked):
        if not of.ranked:
            raise DataError(
                f"In {text}, the categories are not ordered. Order them, as in factor(f, levels = c('low', 'high'))."
            )
        a, b = (recoded(factor, of.levels) for factor in (first, second))
        for factor, places in ((first, a), (second, b)):
            for code in factor.codes[(places < 0) & (factor.codes >= 0)][:1]:
                stray = factor.labels[code]
                raise DataError(f"In {text}, {stray!r} has no place in the order of the levels: {listed(of.levels)}.")
        return np.asarray(test(a, b))
    numbers = np.array([*map(number_of, labels), np.nan], dtype=float)
    x, y = numbers[a], numbers[b]
    return np.where(np.isnan(x) | np.isnan(y) | (x == y), holds, test(x, y))


def _is_natural(levels: Sequence[str], ranked: bool) -> bool:
    """Whether to compare the levels as plain values, among which any other value has a place too."""
    numbers = [number_of(label) for label in levels]
    if all(number == number for number in numbers):
        return not ranked or numbers == sorted(numbers)
    return list(levels) == sorted(levels) and sum(number == number for number in numbers) < 2
