"""Linear combinations of coefficients, such as "Educ + 2*Exper = 1"."""

import re
from collections.abc import Sequence

import numpy as np

from leastwise.errors import FormulaError, suggestion
from leastwise.formula.parser import parse_expression
from leastwise.formula.syntax import Node, quoted
from leastwise.numerics.arrays import Floats


def linear_form(text: str, names: Sequence[str]) -> Floats:
    """A multiplier for each coefficient, then the constant. An equation is read as left minus right."""
    if not isinstance(text, str):
        raise FormulaError(f"Give each combination as text, such as 'a + 2*b', not a {type(text).__name__}.")
    # Names such as `gNot Verified` or `log(x):z` are found whole, longest first, and put in backticks.
    known = "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True)) or "(?!)"
    sides = [""]
    for piece, part in enumerate(re.split(rf"((?<![\w.])(?:{known})(?![\w.])|`[^`]*`|==?)", text)):
        if piece % 2 and part in ("=", "=="):
            sides.append("")
        else:
            sides[-1] += quoted(part, "`") if piece % 2 and part in names else part
    if len(sides) > 2:
        raise FormulaError(f"{text!r} has more than one =. Give each equation as its own argument.")
    left, *right = (_form(parse_expression(side), names) for side in sides)
    form = left - right[0] if right else left
    if not form[:-1].any() or not np.isfinite(form).all():
        raise FormulaError(f"{text!r} must be a finite combination of one or more coefficients.")
    return form


def _form(node: Node, names: Sequence[str]) -> Floats:
    form = np.zeros(len(names) + 1)
    if node.kind == "number":
        form[-1] = float(node.value)
        return form
    if node.kind == "name" and node.value in names:
        form[names.index(node.value)] = 1
        return form
    if node.kind in ("name", "call") or node.value == ":":
        raise FormulaError(f"The model has no coefficient {node.text!r}. {suggestion(node.text, names)}")
    parts = [_form(argument, names) for argument in node.arguments]
    if node.kind == "group":
        return parts[0]
    if node.kind == "sum" or (node.kind == "unary" and node.value != "!"):
        return sum((part if sign == "+" else -part for sign, part in zip(node.value, parts, strict=True)), form)
    if node.kind == "binary":
        left, right = parts
        with np.errstate(all="ignore"):
            if node.value in ("*", "/") and not right[:-1].any():
                return left * float(right[-1]) if node.value == "*" else left / float(right[-1])
            if node.value == "*" and not left[:-1].any():
                return right * float(left[-1])
    raise FormulaError(f"{node.text} is not linear in the coefficients. Write sums such as a + 2*b.")
