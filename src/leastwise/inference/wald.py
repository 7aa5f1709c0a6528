"""Wald tests of one model against a smaller one, for errors that are not the classical ones."""

import numpy as np

from leastwise.formula.terms import Formula
from leastwise.model.fitted import Fitted
from leastwise.numerics.arrays import Floats
from leastwise.numerics.rank import decompose


def wald_beyond(fitted: Fitted, columns: Floats, noise: Floats, effects: Floats | None = None) -> float:
    """For all that the model adds to some columns in its span, which are given on the rows of its system."""
    regression = fitted.regression
    coordinates = regression.qr.inverse.T @ (regression.system.matrix[:, regression.kept].T @ columns)
    return fitted.uncertainty.wald(decompose(coordinates, np.eye(regression.p), noise).remainder, effects)


def wald_against(fitted: Fitted, smaller: Formula) -> float:
    """For all that the model adds to a model of some of its terms."""
    regression, design = fitted.regression, fitted.design.of(smaller)
    own, keys, effects = set(design.keys), fitted.design.keys, regression.qr.effects[:, 0].copy()
    if fitted.formula.intercept > smaller.intercept:  # then the response's shift is tested too
        effects[0] += regression.qr.factor[0, 0] * regression.system.shift[-1]
    if not len(regression.aliased) and own <= set(keys):
        return fitted.uncertainty.wald(regression.spread[[key not in own for key in keys[:-1]]], effects)
    system = fitted.reduction.of(smaller).system()
    columns = fitted.reduction.root.columns(design.keys, system.shift)
    return wald_beyond(fitted, columns[:, :-1], system.noise[:-1], effects)
