"""From a transformed response back to the data's own scale."""

import numpy as np

from leastwise.errors import LeastwiseError
from leastwise.formula.syntax import Node
from leastwise.numerics.arrays import Bools, Floats

_BASES = {"log": np.e, "log2": 2.0, "log10": 10.0, "log1p": np.e}


def log_base(response: Node) -> float | None:
    """The base of a logged response."""
    node = response.bare
    base = node.options.get("base")
    return (base if isinstance(base, float) else _BASES[node.value]) if node.calls(*_BASES) else None


def undone(response: Node, values: Floats) -> Floats:
    """Row 0 of the values is a prediction. Any others are the ends of its interval, and come back in order."""
    with np.errstate(all="ignore"):
        values = _undone(response, values)
    return np.vstack((values[:1], np.sort(values[1:], axis=0)))


def smeared(response: Node, values: Floats, smear: Floats) -> Floats:
    """As `undone`, averaged over the residuals' distribution: Duan's (1983) estimate of the mean."""
    with np.errstate(all="ignore"):
        means = sum(weight * undone(response, values + residual) for residual, weight in smear.T if weight)
        return np.where(_passes_pole(response, values[0], smear[0]), np.nan, means)


def _passes_pole(response: Node, values: Floats, residuals: Floats) -> Bools:
    """A reciprocal has no mean where the residuals reach across zero. Undoing it is then not monotone."""
    low, middle, high = (_undone(response, (values + step)[None])[0] for step in (residuals.min(), 0, residuals.max()))
    passes: Bools = (high - middle) * (middle - low) < 0
    return passes


def is_undoable(response: Node) -> bool:
    """Whether it is a transform that `undone` knows."""
    try:
        return bool(undone(response, np.full((1, 1), 0.3)) != 0.3)
    except LeastwiseError:
        return False


def _undone(response: Node, values: Floats) -> Floats:
    node = response.bare
    if node.kind == "name":
        return values
    first, last = node.arguments[0], node.arguments[-1]
    if base := log_base(node):
        return _undone(first, (np.expm1 if node.value == "log1p" else np.exp)(values * np.log(base)))
    if node.calls("sqrt"):
        return _undone(first, np.maximum(values, 0) ** 2)
    if node.kind == "unary" and node.value == "-":
        return _undone(first, -values)
    if node.kind == "sum" and len(node.arguments) == 2:
        sign = 1 if node.value[1] == "+" else -1
        if (number := _number(last)) is not None:
            return _undone(first, values - sign * number)
        if (number := _number(first)) is not None:
            return _undone(last, sign * (values - number))
    if node.kind == "binary" and node.value == "/" and (number := _number(first)):
        return _undone(last, number * _reciprocal(values))
    if node.kind == "binary" and node.value == "^" and (power := _number(last)):
        return _undone(first, _reciprocal(values) if power == -1 else np.maximum(values, 0) ** (1 / power))
    if node.kind == "binary" and node.value in ("/", "*"):
        return values  # a ratio is its own scale
    raise LeastwiseError(f"original_scale undoes a logarithm, a root or a reciprocal, and cannot undo {response.text}.")


def _reciprocal(values: Floats) -> Floats:
    """An interval that reaches past zero has no end on that side."""
    return np.where(values * values[0] < 0, np.sign(values[0]) * np.inf, 1 / values)


def _number(node: Node) -> float | None:
    """The value of 2, -1 or 1/3."""
    node = node.bare
    if node.kind == "number":
        return float(node.value)
    inner = [number for argument in node.arguments if (number := _number(argument)) is not None]
    if node.kind == "unary" and node.value == "-" and inner:
        return -inner[0]
    return inner[0] / inner[1] if node.value == "/" and len(inner) == 2 and inner[1] else None
