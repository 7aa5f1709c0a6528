"""Limits within which a discovered model holds its numeric columns, so that no odd new row can derail its curves.

The limits take in every fitted row, so they change no estimate. They are kept, and saved, with what was learnt.
"""

from collections.abc import Mapping

import numpy as np

from leastwise.design.model_frame import Learnt, ModelFrame
from leastwise.formula.terms import Formula
from leastwise.numerics.arrays import Floats

_HELD = "(held)"
# Of the width of a column's range. Less would unbalance near copies whose large coefficients cancel.
_MARGIN = 0.25
_BOUNDED_BELOW = ("log", "log2", "log10", "log1p", "sqrt", "/")


def limits_for(formula: Formula, ranges: Mapping[str, tuple[float, float]]) -> Learnt:
    """For those of the terms' columns whose ranges are given."""
    nodes = [node for variable in formula.variables.values() for node in variable.walk()]
    floored = {name for node in nodes if node.arguments and node.value in _BOUNDED_BELOW for name in node.columns}
    exact = {name for node in (formula.response, *formula.offsets) for name in node.columns}
    limits: Learnt = {}
    for name in dict.fromkeys(node.value for node in nodes if node.kind == "name"):
        if name in ranges and name not in exact:
            low, high = ranges[name]
            margin = _MARGIN * (high - low)
            limits[name + _HELD] = [low if name in floored else low - margin, high + margin]
    return limits


def limits_in(learnt: Learnt) -> dict[str, list[float]]:
    return {key.removesuffix(_HELD): ends for key, ends in learnt.items() if key.endswith(_HELD) and len(ends) == 2}


def held(name: str, values: Floats, learnt: Learnt) -> Floats:
    """An infinite value stays, to be refused as it is anywhere."""
    if (limits := learnt.get(name + _HELD)) is None:
        return values
    return np.where(np.isinf(values), values, np.clip(values, *limits))


def rows_held(frame: ModelFrame, learnt: Learnt) -> dict[str, int]:
    """How many rows lie past each column's limits, if any do."""
    columns = {
        name: (frame.column(name), ends) for name, ends in limits_in(learnt).items() if name in frame.chunk.columns
    }
    return {
        name: count
        for name, (values, (low, high)) in columns.items()
        if isinstance(values, np.ndarray) and (count := int(np.count_nonzero((values < low) | (values > high))))
    }
