"""Expressions in the coefficients, such as "Educ + 2*Exper = 1" or "-a / (2*b)", and their linear approximations."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from leastwise.errors import FormulaError, LeastwiseError, listed, suggestion
from leastwise.formula.parser import parse_expression
from leastwise.formula.syntax import Node, quoted
from leastwise.numerics.arrays import Floats

# Each with its derivative.
_FUNCTIONS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "exp": (np.exp, np.exp),
    "log": (np.log, np.reciprocal),
    "log2": (np.log2, lambda x: 1 / (x * np.log(2))),
    "log10": (np.log10, lambda x: 1 / (x * np.log(10))),
    "log1p": (np.log1p, lambda x: 1 / (1 + x)),
    "sqrt": (np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "abs": (np.abs, np.sign),
    "sin": (np.sin, np.cos),
    "cos": (np.cos, lambda x: -np.sin(x)),
}


class Tangent(NamedTuple):
    value: np.float64
    gradient: Floats
    degree: int  # 0 for a constant, 1 if linear in the coefficients, else more


def tangent_of(text: str, estimates: Mapping[str, float], linear: bool) -> Tangent:
    """At the estimates, which are NaN if aliased. An equation is read as left minus right."""
    if not isinstance(text, str):
        raise FormulaError(f"Give each combination as text, such as 'a + 2*b', not a {type(text).__name__}.")
    # Names such as `gNot Verified` or `log(x):z` are found whole, longest first, and put in backticks.
    known = "|".join(re.escape(name) for name in sorted(estimates, key=len, reverse=True)) or "(?!)"
    sides = [""]
    for piece, part in enumerate(re.split(rf"((?<![\w.])(?:{known})(?![\w.])|`[^`]*`|==?)", text)):
        if piece % 2 and part in ("=", "=="):
            sides.append("")
        else:
            sides[-1] += quoted(part, "`") if piece % 2 and part in estimates else part
    if len(sides) > 2:
        raise FormulaError(f"{text!r} has more than one =. Give each equation as its own argument.")
    with np.errstate(all="ignore"):
        found = _sum("+-", [_tangent(parse_expression(side), estimates) for side in sides])
    if linear and found.degree > 1:
        raise FormulaError(f"{text} is not linear in the coefficients. Write sums such as a + 2*b, or use estimate().")
    if not found.gradient.any() or not np.isfinite(np.append(found.gradient, found.value)).all():
        raise FormulaError(f"{text!r} must be a finite combination of one or more coefficients.")
    return found


def _sum(signs: str, parts: list[Tangent]) -> Tangent:
    multipliers = np.array([-1.0 if sign == "-" else 1.0 for sign in signs[: len(parts)]])
    values, gradients, degrees = zip(*parts, strict=True)
    return Tangent(np.float64(multipliers @ values), multipliers @ gradients, max(degrees))


def _tangent(node: Node, estimates: Mapping[str, float]) -> Tangent:
    if node.kind == "number":
        return Tangent(np.float64(node.value), np.zeros(len(estimates)), 0)
    if node.kind == "name" and node.value in estimates:
        if np.isnan(estimates[node.value]):
            raise LeastwiseError(f"There is no estimate for the aliased {node.value}. Use other coefficients.")
        return Tangent(
            np.float64(estimates[node.value]), np.array([float(name == node.value) for name in estimates]), 1
        )
    smooth = node.calls(*_FUNCTIONS) and len(node.arguments) == 1 and set(node.columns) <= estimates.keys()
    if (node.kind in ("name", "call") and not smooth) or node.value == ":":
        raise FormulaError(f"The model has no coefficient {node.text!r}. {suggestion(node.text, estimates)}")
    parts = [_tangent(argument, estimates) for argument in node.arguments]
    if node.kind == "group":
        return parts[0]
    if node.kind == "sum" or (node.kind == "unary" and node.value != "!"):
        return _sum(node.value, parts)
    if smooth:
        (function, derivative), (x, slope, degree) = _FUNCTIONS[node.value], parts[0]
        return Tangent(function(x), derivative(x) * slope, 2 * degree)
    if node.kind == "binary":
        (a, da, first), (b, db, second) = parts
        if node.value == "*":
            return Tangent(a * b, a * db + b * da, first + second)
        if node.value == "/":
            return Tangent(a / b, (da - a / b * db) / b, first + 2 * second)
        if node.value == "^":
            gradient = b * a ** (b - 1) * da + (a**b * np.log(a) * db if second else 0)
            return Tangent(a**b, gradient, 2 * (first + second))
    raise FormulaError(f"{node.text} is not a smooth function. Use + - * / ^, {listed(_FUNCTIONS, 12)}.")
