"""The data's own columns as a model sees them: what each can be set to, and where it is held otherwise."""

import datetime
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from leastwise.data.columns import TRUTH_LABELS, Coded, Column, label_of, truth
from leastwise.data.types import BOOLEAN, MOMENTS, NUMBER, SECONDS, TEXT, ColumnType
from leastwise.design.conforming import types_in
from leastwise.design.factors import looks_numeric, number_of
from leastwise.design.inputs import Spread, recoded_column
from leastwise.design.times import parsed
from leastwise.errors import DataError, FormulaError, LeastwiseError, suggestion
from leastwise.formula.syntax import column
from leastwise.literals import spelt_among
from leastwise.model.fitted import Fitted
from leastwise.numerics.arrays import Floats


@dataclass(frozen=True)
class Predictor:
    """Its values are numbers, or for a factor the places of its levels."""

    name: str
    of: ColumnType = NUMBER
    levels: tuple[str, ...] = ()
    spread: Spread | None = None
    variable: str | None = None  # the factor of the design that has these very levels

    @property
    def usual(self) -> Floats:
        """Every level, or the mean."""
        if self.levels:
            return np.arange(len(self.levels), dtype=float)
        if self.spread is None:
            raise DataError(
                f"This model does not know the typical value of {self.name}: it was saved by an earlier leastwise, "
                "or the column has too many levels. Fit it again, or give a number in at=."
            )
        return np.array([self.spread.mean])

    @property
    def is_discrete(self) -> bool:
        return bool(self.levels) or (self.spread is not None and self.spread.is_binary)

    @property
    def shown(self) -> Floats:
        """The values of a column that is asked about: also both of a column that has only two."""
        binary = self.spread is not None and self.spread.is_binary
        return np.array([self.spread.low, self.spread.high]) if self.spread and binary else self.usual

    def values_of(self, given: Any) -> Floats:
        """From one or more values as a user writes them."""
        several = hasattr(given, "__iter__") and not isinstance(given, str)
        if not (values := [self._value_of(value) for value in (given if several else [given])]):
            raise LeastwiseError(f"at has no value for {self.name}. Give one or more, or leave it out.")
        return np.array(values, dtype=float)

    def _value_of(self, value: Any) -> float:
        if self.levels:
            label = spelt_among(label_of(value), self.levels)
            spellings = (label, label.upper(), label_of(number_of(label)))
            if found := [self.levels.index(each) for each in spellings if each in self.levels]:
                return found[0]
            raise DataError(f"{self.name} has no level {label!r} in the fit. {suggestion(label, self.levels)}")
        if self.of.kind in MOMENTS:
            try:
                return parsed(str(value), self.of)
            except ValueError:
                raise DataError(f"Write {self.name} as year-month-day, such as '2024-01-31', not {value!r}.") from None
        if isinstance(value, datetime.timedelta) and self.of.kind in SECONDS:
            return value.total_seconds()
        number = float(value) if isinstance(value, Real) else number_of(str(value))
        if not np.isfinite(number):
            raise DataError(f"{self.name} is numeric, so it cannot be held at {value!r}. Give a finite number.")
        return float(number)

    def label(self, value: float) -> str:
        return self.levels[int(value)] if self.levels else label_of(value, self.of)

    def column(self, values: Floats) -> Column:
        """As a chunk would hold these values."""
        if not self.levels:
            return values
        codes = values.astype(np.intp)
        if self.of == BOOLEAN:
            return truth(np.array(self.levels)[codes] == "TRUE")
        if self.of == NUMBER:
            return np.array(self.levels, dtype=float)[codes]
        return Coded(codes, list(self.levels), range(len(self.levels)))

    def cells(self, values: Floats) -> Any:
        """As a table shows these values: in the column's own type, so a mean date is the nearest day."""
        if self.levels:
            labels = [self.levels[int(place)] for place in values]
            return [number_of(label) for label in labels] if self.of == NUMBER else labels
        if self.of.kind not in MOMENTS:
            return values
        if self.of.kind == "date":
            return values.round().astype(np.int64).astype("datetime64[D]")
        return np.round(values * SECONDS[self.of.kind] * 1e6).astype(np.int64).astype("datetime64[us]")


def predictors_of(fitted: Fitted) -> dict[str, Predictor]:
    """The columns that the terms and offsets use, in the formula's order."""
    design, formula, types = fitted.design, fitted.formula, types_in(fitted.design.times)
    found: dict[str, Predictor] = {}
    for node in (*formula.variables.values(), *formula.offsets):
        for name in (name for name in node.columns if name not in found):
            known, of = design.inputs.get(name), types.get(name, NUMBER)
            if isinstance(known, dict):
                found[name] = Predictor(name, of, spread=Spread(**known))
            elif known:
                found[name] = Predictor(name, of if of.levels else _type_of(known), tuple(known))
            elif node.text in design.levels and recoded_column(node):
                levels = design.levels[node.text]
                numeric = node.kind != "name" and looks_numeric(levels)
                found[name] = Predictor(name, NUMBER if numeric else TEXT, tuple(levels), variable=node.text)
            else:
                found[name] = Predictor(name, of, spread=_reduced_spread(fitted, column(name).text))
    return found


def _type_of(levels: list[str]) -> ColumnType:
    return BOOLEAN if set(levels) <= set(TRUTH_LABELS) else NUMBER if looks_numeric(levels) else TEXT


def _reduced_spread(fitted: Fitted, label: str) -> Spread | None:
    """Of a column that is a term by itself. Its gaps hold the mean, so they change neither that nor the squares."""
    root, key = fitted.reduction.root, (label, ("",))
    if key not in root.places or fitted.reduction.weighted:
        return None
    ones, values = root.matrix[:, 0], root.columns([key])[:, 0]
    centre = float(ones @ values / fitted.n)
    low, high = map(float, fitted.design.ranges.get(label, (np.nan, np.nan)))
    count, mean = fitted.n - fitted.design.filled.get(label, 0), centre + float(root.shift_of([key])[0])
    return Spread(count, mean, float(np.sum((values - centre * ones) ** 2)), low, high)


def predictor_named(fitted: Fitted, predictors: dict[str, Predictor], name: object) -> Predictor:
    """A column, or a factor as the formula writes it, such as cut(x, 3)."""
    if isinstance(name, str):
        if (own := spelt_among(name, predictors)) in predictors:
            return predictors[own]
        for text, node in fitted.formula.variables.items():
            if text.replace(" ", "") != name.replace(" ", ""):
                continue
            if (recoded := recoded_column(node)) and (node.kind == "name" or predictors[recoded].variable == text):
                return predictors[recoded]
            if text in fitted.design.levels:
                return Predictor(text, TEXT, tuple(fitted.design.levels[text]), variable=text)
            raise FormulaError(f"Name the column before its transform: {node.columns[0]!r}, not {name!r}.")
    raise FormulaError(f"The model's terms use no column {name!r}. {suggestion(name, predictors)}")
