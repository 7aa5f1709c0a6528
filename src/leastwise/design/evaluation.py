"""The value of an expression on some rows. A gap is NaN, or code -1, and spreads as it does in R."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from leastwise.core.arrays import Bools, Floats
from leastwise.core.bases import orthogonal_polynomials, spline_basis
from leastwise.design import factors
from leastwise.design.conforming import seconds_at
from leastwise.design.frame import Frame, Learnt
from leastwise.errors import DataError, FormulaError, listed
from leastwise.formula.signatures import as_tuple, constant
from leastwise.formula.syntax import Node
from leastwise.sources.chunk import BadRow
from leastwise.sources.columns import SECONDS, Coded, Column, as_factor, gaps_in, label_of, truth

_ARITHMETIC: dict[str, Callable[..., Floats]] = {
    "*": np.multiply,
    "/": np.divide,
    "%%": np.mod,
    "%/%": np.floor_divide,
    "pmin": np.minimum,
    "pmax": np.maximum,
}
_ELEMENTARY = {
    name: getattr(np, name) for name in ["log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos"]
}
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}


_SUMMARIES = ("mean", "sd")  # one value for all the rows


def learns(node: Node) -> bool:
    return node.calls(*_SUMMARIES, "scale", "poly", "ns", "bs", "lump") and not node.options.get("raw")


def needs_of(node: Node) -> list[Node]:
    """What must be present for a value: the columns, but ifelse, & and | can do without one of their inputs."""
    if node.kind == "name":
        return [node]
    if node.calls("is.na", *_SUMMARIES):
        return []
    test = node.arguments[0] if node.calls("ifelse") else node
    forgiving = node.calls("ifelse") or (node.kind == "binary" and node.value in ("&", "|"))
    if forgiving and not any(map(learns, test.walk())):
        return [node]
    return [need for argument in node.arguments for need in needs_of(argument)]


class Evaluator:
    def __init__(self, frame: Frame, learnt: Learnt) -> None:
        self.frame, self.learnt = frame, learnt

    def variable(self, node: Node) -> Column:
        """The value, finite wherever its inputs are present. A basis such as poly(x, 2) has a row for each column."""
        value = self.value(node)
        if node.kind != "name" or node.value in self.frame.chunk.flawed:
            self._check(node, value)
        return value

    def finite_numbers(self, node: Node) -> Floats:
        values = self.numbers(node)
        if node.kind != "name" or node.value in self.frame.chunk.flawed:
            self._check(node, values)
        return values

    def _check(self, node: Node, value: Column) -> None:
        bad = gaps_in(value) if isinstance(value, Coded) else ~np.isfinite(value)
        if not bad.any() or not (bad := np.atleast_2d(bad).any(axis=0) & ~self.gaps(node)).any():
            return
        place = int(bad.argmax())
        row = int(self.frame.rows[place])
        if node.kind == "name":
            raise BadRow(f"Column {node.value!r} is infinite in ", row, ". Correct it, or leave it out with subset=.")
        inputs = listed(f"{name} is {_shown(self.frame.column(name), place)}" for name in node.columns)
        mend = "Widen the breaks" if node.calls("cut") else "Change the transform"
        if node.calls("log", "log2", "log10"):
            mend = "Use log1p() for values that can be 0"
        raise BadRow(
            f"{node.text} has no finite value in ",
            row,
            f", where {inputs}. {mend}, or leave such rows out with subset=.",
        )

    def gaps(self, node: Node) -> Bools:
        """Where an expression has no value because an input is missing. This needs nothing learnt."""
        if node.kind == "name":
            return gaps_in(self.frame.column(node.value))
        if not (needs := needs_of(node)):
            return np.zeros(self.frame.size, dtype=bool)
        if needs != [node]:
            return reduce(operator.or_, map(self.gaps, needs))
        first, *others = map(self.gaps, node.arguments)
        if node.calls("ifelse"):
            return first | np.where(self.numbers(node.arguments[0]) != 0, *others)
        return (first | others[0]) & gaps_in(self.value(node))

    def value(self, node: Node) -> Column:
        kind, size = node.kind, self.frame.size
        if kind == "name":
            return self.frame.column(node.value)
        if kind == "number":
            return np.broadcast_to(float(node.value), size)
        if kind == "string":
            return Coded(np.zeros(size, dtype=np.intp), [node.value], [node.value])
        if kind == "truth":
            return truth(np.full(size, node.value == "TRUE"))
        if kind == "group" or node.calls("I", "offset"):
            return self.value(node.arguments[0])
        if kind == "call":
            return self._call(node)
        if kind == "binary":
            return self._binary(node)
        total, *others = map(self.numbers, node.arguments)
        if node.value == "!":
            return truth(total == 0, np.isnan(total))
        for sign, other in zip(node.value[1:], others, strict=True):
            total = total + other if sign == "+" else total - other
        return -total if node.value == "-" else total

    def numbers(self, node: Node) -> Floats:
        return self._as_numbers(self.value(node), node)

    def _as_numbers(self, value: Column, node: Node) -> Floats:
        if isinstance(value, Coded):
            if not value.is_truth:
                raise DataError(
                    f"{node.text} holds text or categories, such as {listed(map(repr, value.labels[:2]))}, where "
                    "numbers are needed. Convert it to numbers, or compare it with one of its values."
                )
            return np.where(value.codes < 0, np.nan, value.codes)
        if value.ndim > 1:
            raise FormulaError(f"{node.text} has several columns, so it can only stand as a term by itself.")
        return value

    def factor(self, node: Node) -> Coded:
        value = self.value(node)
        return value if isinstance(value, Coded) else as_factor(self._as_numbers(value, node), self._kind(node))

    def _kind(self, node: Node) -> str:
        return self.frame.chunk.kinds[node.value] if node.kind == "name" else "number"

    def _binary(self, node: Node) -> Column:
        sign, (left, right) = node.value, node.arguments
        if sign in _COMPARISONS:
            return self._compare(_COMPARISONS[sign], left, right)
        if sign == "%in%":
            factor, wanted = self.factor(left), {label_of(item) for item in as_tuple(constant(right))}
            return truth(factor.lookup([label in wanted for label in factor.labels], False) > 0, gaps_in(factor))
        if sign == ":":
            raise FormulaError(f"Inside a function, : has no meaning. For the product in {node.text}, write *.")
        a, b = self.numbers(left), self.numbers(right)
        if sign == "^":
            return np.square(a) if right.text == "2" else np.power(a, b)
        if sign in _ARITHMETIC:
            return _ARITHMETIC[sign](a, b)
        gaps = np.isnan(a) | np.isnan(b)
        if sign == "&":
            holds = (a != 0) & (b != 0)
            return truth(holds, gaps & holds)
        holds = (np.abs(a) > 0) | (np.abs(b) > 0)
        return truth(holds, gaps & ~holds)

    def _compare(self, test: Callable[[Any, Any], Any], left: Node, right: Node) -> Coded:
        a, b = self.value(left), self.value(right)
        a, b = self._literal_as(a, left, b, right), self._literal_as(b, right, a, left)
        gaps = gaps_in(a) | gaps_in(b)
        if isinstance(a, Coded) and isinstance(b, Coded):
            return truth(test(*factors.comparable(a, b)), gaps)
        return truth(test(self._as_numbers(a, left), self._as_numbers(b, right)), gaps)

    def _literal_as(self, value: Column, node: Node, other: Column, other_node: Node) -> Column:
        """A literal read as what it is compared with: '2024-01-31' as a date, 4 as a category."""
        if node.kind == "number" and isinstance(other, Coded) and not other.is_truth:
            if factors.looks_numeric(other):
                return Coded(np.zeros(self.frame.size, dtype=np.intp), [label_of(float(node.value))], [0])
        elif node.kind == "string" and (kind := self._kind(other_node)) in ("date", "datetime"):
            try:
                seconds = seconds_at(node.value)
            except ValueError:
                raise FormulaError(f"Write the date {node.text} as year-month-day: '2024-01-31'.") from None
            return np.broadcast_to(seconds / SECONDS[kind], self.frame.size)
        return value

    def _call(self, node: Node) -> Column:
        name, options, first = node.value, node.options, node.arguments[0]
        if name == "factor":
            return factors.with_levels(self.factor(first), as_tuple(options["levels"]))
        if name == "relevel":
            return factors.with_levels(self.factor(first), ())  # the baseline is set once all levels are known
        if name == "lump":
            return factors.lumped(self.factor(first), set(self.learnt[node.text]))
        if name == "is.na":
            return truth(self.gaps(first))
        if name == "ifelse":
            return self._choose(*node.arguments)
        if name == "c":
            raise FormulaError(f"{node.text} can only be an option's value, or follow %in%.")
        if name in _ARITHMETIC:
            return reduce(_ARITHMETIC[name], map(self.numbers, node.arguments))
        x = self.numbers(first)
        if name in _ELEMENTARY:
            values: Floats = _ELEMENTARY[name](x)
            return values / np.log(base) if isinstance(base := options.get("base"), float) else values
        if name == "cut":
            return factors.cut(x, options)
        if name in ("mean", "sd", "scale"):
            return self._standardise(node, x)
        degree = int(float(str(options.get("degree", 3))))
        if options.get("raw"):
            basis = np.array([x**power for power in range(1, degree + 1)])
        elif name == "poly":
            basis = orthogonal_polynomials(x, self.learnt[node.text])
        else:
            basis = spline_basis(x, self.learnt[node.text], degree, natural=name == "ns")
        return basis if len(basis) > 1 else basis[0]

    def _standardise(self, node: Node, x: Floats) -> Floats:
        count, origin, centre, deviation = self.learnt[node.text]
        if node.value == "mean":
            return np.broadcast_to(origin + centre, len(x))
        if node.options.get("center", True):
            x = x - origin - centre
        else:
            deviation = np.hypot(deviation, origin + centre)
        sd = deviation * np.sqrt(np.divide(count, count - 1))
        return np.broadcast_to(sd, len(x)) if node.value == "sd" else x / sd if node.options["scale"] else x

    def _choose(self, test: Node, yes: Node, no: Node) -> Column:
        holds, a, b = self.numbers(test), self.value(yes), self.value(no)
        if not any(isinstance(value, Coded) and not value.is_truth for value in (a, b)):
            chosen = np.where(holds != 0, self._as_numbers(a, yes), self._as_numbers(b, no))
            chosen[np.isnan(holds)] = np.nan
            return truth(chosen > 0, np.isnan(chosen)) if isinstance(a, Coded) and isinstance(b, Coded) else chosen
        labels, in_a, in_b = factors.pooled(self.factor(yes), self.factor(no))
        return Coded(np.where(np.isnan(holds), -1, np.where(holds != 0, in_a, in_b)), labels, labels)


def _shown(column: Column, place: int) -> str:
    if isinstance(column, Coded):
        return repr(column.labels[column.codes[place]]) if column.codes[place] >= 0 else "missing"
    return f"{column[place]:.6g}"
