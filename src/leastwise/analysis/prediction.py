"""Predictions and their intervals."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.arrays import Bools, Floats, squares
from leastwise.core.distributions import t_critical
from leastwise.core.regression import Regression
from leastwise.design.coding import Design
from leastwise.design.conforming import conformed
from leastwise.design.evaluation import Evaluator
from leastwise.design.frame import Frame
from leastwise.design.rows import Sieve
from leastwise.design.strips import Strips
from leastwise.errors import DataError, LeastwiseError, check_choice, counted, suggestion
from leastwise.formula.syntax import Node
from leastwise.model.fitted import Fitted
from leastwise.sources.chunk import BadRow, Chunk
from leastwise.sources.columns import Coded, Column
from leastwise.sources.source import RowTask, Source
from leastwise.sources.tables import Columns

_BASES = {"log": np.e, "log2": 2.0, "log10": 10.0, "log1p": np.e}


def prediction_task(
    fitted: Fitted, new: Source | None, interval: str | None, level: float, original_scale: bool
) -> RowTask:
    formula, regression = fitted.formula, fitted.regression
    if interval is not None:
        check_choice("interval", interval, ("confidence", "prediction"))
    sieve = Sieve(marks_gaps=fitted.design.marks_gaps).needing(formula.offsets, formula.variables.values())
    request = sieve.request(placed=True)
    factors = [node for name, node in formula.variables.items() if name in fitted.design.levels and node.kind == "name"]
    request = replace(request, as_text=request.as_text | {node.value for node in factors})
    for name in request.columns:
        if new is not None and name not in new.names:
            raise DataError(
                f"The model needs a column {name!r}, which the new data lacks. {suggestion(name, new.names)}"
            )
    reach = t_critical(level, regression.df_residual) * float(np.sqrt(regression.variance))
    if interval == "prediction" and fitted.reduction.weighted:
        warnings.warn(
            "The fit is weighted, and these prediction intervals are for a new row of weight 1.", stacklevel=3
        )
    for note in new.notes if new else ():
        if "left out" in note and "column" not in note:
            warnings.warn(f"{note} There are no predictions for them.", stacklevel=3)
    if original_scale:
        _undo(formula.response, np.zeros(0))
    predictor = _Predictor(fitted.design, regression, sieve, interval, reach, original_scale, strict=new is not None)
    return RowTask(request, predictor, predictor.names)


def log_base(response: Node) -> float | None:
    """The base of a logged response."""
    node = response.bare
    base = node.options.get("base")
    return (base if isinstance(base, float) else _BASES[node.value]) if node.calls(*_BASES) else None


def _undo(response: Node, values: Floats) -> Floats:
    node = response.bare
    if node.kind == "name":
        return values
    if base := log_base(node):
        undo: Callable[[Floats], Floats] = np.expm1 if node.value == "log1p" else np.exp
        return _undo(node.arguments[0], undo(values * np.log(base)))
    if node.calls("sqrt"):
        return _undo(node.arguments[0], np.maximum(values, 0) ** 2)
    if node.kind == "sum" and len(node.arguments) == 2 and node.arguments[1].kind == "number":
        return _undo(node.arguments[0], values - float(node.value[1] + node.arguments[1].value))
    if node.kind == "binary" and node.value in ("/", "*"):
        return values  # a ratio is its own scale
    raise LeastwiseError(f"original_scale undoes a logarithm or a square root, and cannot undo {response.text}.")


@dataclass(frozen=True)
class _Predictor:
    design: Design
    regression: Regression
    sieve: Sieve
    interval: str | None
    reach: float
    original_scale: bool
    strict: bool  # the fit's own input may hold rows that it left out for good reason

    @property
    def names(self) -> list[str]:
        return ["fit", "lower", "upper"] if self.interval else ["fit"]

    def __call__(self, chunk: Chunk) -> Columns:
        frame = self.sieve.apply(conformed(chunk, self.design.times))[0]
        if frame.size and not self.strict:
            frame = frame.narrowed(self._usable(frame).nonzero()[0])
        values = self._predict(frame) if frame.size else np.zeros((len(self.names), 0))
        if self.original_scale:
            values = _undo(self.design.formula.response, values)
        return dict(zip(self.names, frame.spread(values), strict=True))

    def _usable(self, frame: Frame) -> Bools:
        evaluator, usable = Evaluator(frame, self.design.learnt), np.ones(frame.size, dtype=bool)
        for node in self.design.formula.nodes[1:]:
            if node.text in self.design.levels:
                usable &= self._is_known(node.text, evaluator.factor(node))
            elif node.arguments or node.value in frame.chunk.flawed:
                value = evaluator.value(node)
                usable &= (
                    value.codes >= 0 if isinstance(value, Coded) else np.atleast_2d(np.isfinite(value)).all(axis=0)
                )
        return usable

    def _is_known(self, name: str, factor: Coded) -> Bools:
        levels = set(self.design.levels[name])
        known: Bools = factor.lookup(np.array([label in levels for label in factor.labels], dtype=bool), False)
        return known

    def _variable(self, evaluator: Evaluator, node: Node) -> Column:
        value = evaluator.variable(node)
        if node.text not in self.design.levels:
            return evaluator.numbers(node) if isinstance(value, Coded) else value
        factor = value if isinstance(value, Coded) else evaluator.factor(node)
        if not (known := self._is_known(node.text, factor)).all():
            level = factor.labels[factor.codes[known.argmin()]]
            after = f", which the fit never saw. {suggestion(level, self.design.levels[node.text])}"
            raise BadRow(f"{node.text} is {level!r} in ", int(evaluator.frame.rows[known.argmin()]), after)
        return factor

    def _predict(self, frame: Frame) -> Floats:
        design, regression = self.design, self.regression
        evaluator, shift = Evaluator(frame, design.learnt), regression.system.shift
        variables = {name: self._variable(evaluator, node) for name, node in design.formula.variables.items()}
        strips = Strips.of_values(design.formula, evaluator, variables, response=False)
        values, undetermined = np.empty((len(self.names), frame.size)), 0
        for span, block in strips.blocks(design.keys[:-1], shift):
            x = regression.estimable_part(block)
            values[:, span] = regression.shifted @ x + shift[-1]
            if self.interval:
                variance = squares(regression.qr.inverse.T @ x) + (self.interval == "prediction")
                values[1:, span] += np.outer([-self.reach, self.reach], np.sqrt(variance))
            unknown = ~regression.determines(block)
            values[:, span][:, unknown] = np.nan
            undetermined += int(np.count_nonzero(unknown))
        if undetermined:
            warnings.warn(
                f"No prediction for {counted(undetermined, 'row')}: the fit has aliased columns, and never saw "
                "such a combination of values.",
                stacklevel=1,
            )
        return values + strips.offset
