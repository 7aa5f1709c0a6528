"""Estimates and their uncertainty: the coefficient table, linear combinations and hypotheses."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leastwise.data.tables import Columns, unique_names
from leastwise.errors import LeastwiseError
from leastwise.formula.hierarchy import as_power
from leastwise.formula.linear import tangent_of
from leastwise.formula.parser import parse_expression
from leastwise.formula.terms import resolve
from leastwise.model.covariance import Uncertainty
from leastwise.model.fitted import Fitted, fit
from leastwise.model.specification import Specification
from leastwise.numerics.arrays import Bools, Floats, squares
from leastwise.numerics.distributions import t_critical, t_p_value


def t_table(names: Sequence[str], estimates: Floats, errors: Floats, df: int, level: float) -> Columns:
    with np.errstate(all="ignore"):
        statistic = estimates / errors
    half = t_critical(level, df) * errors
    return {
        "term": list(names),
        "estimate": estimates.copy(),
        "std_error": errors,
        "statistic": statistic,
        "p_value": t_p_value(statistic, df),
        "conf_low": estimates - half,
        "conf_high": estimates + half,
    }


def coefficient_table(
    fitted: Fitted, uncertainty: Uncertainty, level: float = 0.95, mapping: Floats | None = None
) -> Columns:
    """`mapping` turns the estimable coefficients into the ones to report."""
    regression = fitted.regression
    estimates = regression.estimates if mapping is None else mapping @ regression.estimates
    errors = regression.padded(uncertainty.errors(mapping))
    return t_table(fitted.design.names, regression.padded(estimates), errors, uncertainty.df, level)


def shown(fitted: Fitted, table: Columns) -> Columns:
    """A table of the coefficients, without the intercept if that is part of the absorbed effects."""
    return {name: values[1:] for name, values in table.items()} if fitted.first_shown else table


def covariance_table(fitted: Fitted, uncertainty: Uncertainty) -> Columns:
    first, padded = fitted.first_shown, fitted.regression.padded
    names, covariance = fitted.design.names[first:], padded(padded(uncertainty.covariance()).T)[first:, first:]
    return {"term": list(names), **dict(zip(unique_names(names, ["term"]), covariance, strict=True))}


def standardised(fitted: Fitted) -> tuple[Fitted, Floats | None]:
    """A fit, and a mapping of its coefficients, that together give the fit on z-scores."""
    design, formula, regression = fitted.design, fitted.formula, fitted.regression
    numeric = design.numeric
    powers = {name: as_power(formula.variables[name]) for name in numeric}
    additive = all(len(term) == 1 or numeric.isdisjoint(term) for term in formula.terms)
    if (
        additive
        and all(power == 1 for _, power in powers.values())
        and formula.intercept
        and not fitted.reduction.weighted
        and not design.filled
        and not design.absorbed
    ):
        columns = regression.system.matrix[:, regression.kept]
        means = columns[:, 0] @ columns / fitted.n
        deviations = np.sqrt(squares(columns - np.outer(columns[:, 0], means)) / max(fitted.n - 1, 1))
        scaled = design.slopes[regression.kept]
        mapping = np.diag(np.where(scaled, deviations, 1))
        mapping[0, scaled] = (means + regression.system.shift[regression.kept])[scaled]
        return fitted, mapping
    texts = {name: f"scale({base})^{power}" for name, (base, power) in powers.items()}
    scaled_nodes = {
        name: resolve(parse_expression(text), text, fitted.rows.source.names) for name, text in texts.items()
    }
    variables = formula.variables | scaled_nodes
    return fit(Specification(replace(formula, variables=variables), fitted.rows, covariance=fitted.covariance)), None


def _linearised(fitted: Fitted, texts: Sequence[str], linear: bool) -> tuple[Floats, Floats]:
    """Each expression's gradient in the estimable coefficients, and its value."""
    if not texts:
        raise LeastwiseError("Give at least one combination of coefficients, such as 'a + 2*b' or 'a = b'.")
    regression, names = fitted.regression, fitted.design.names
    estimates = dict(zip(names, regression.padded(regression.estimates).tolist(), strict=True))
    if fitted.first_shown:
        del estimates[names[0]]
    values, gradients, _ = zip(*(tangent_of(text, estimates, linear) for text in texts), strict=True)
    return np.pad(gradients, ((0, 0), (fitted.first_shown, 0)))[:, regression.kept], np.array(values)


def combination_table(fitted: Fitted, texts: Sequence[str], level: float, uncertainty: Uncertainty) -> Columns:
    """For any smooth function, by the delta method."""
    forms, values = _linearised(fitted, texts, linear=False)
    return t_table(texts, values, uncertainty.errors(forms), uncertainty.df, level)


def hypothesis_table(fitted: Fitted, texts: Sequence[str], uncertainty: Uncertainty) -> Columns:
    forms, values = _linearised(fitted, texts, linear=True)
    directions = forms @ fitted.regression.spread
    lengths = np.sqrt(squares(directions, axis=1))
    scaled = directions / lengths[:, None]
    effects, _, df, _ = np.linalg.lstsq(scaled, values / lengths, rcond=1e-11)
    if df < len(forms):
        if not np.allclose(directions @ effects, values, rtol=0, atol=1e-11 * np.abs(values).max()):
            raise LeastwiseError("These equations contradict one another, so they cannot be tested together.")
        scaled = np.linalg.svd(scaled, full_matrices=False)[2][:df]
    statistic, p_value = uncertainty.f_test([uncertainty.wald(scaled, effects)], df)
    return {"df": [int(df)], "statistic": statistic, "p_value": p_value}


def wald_p_value(fitted: Fitted, tested: Bools, uncertainty: Uncertainty) -> float:
    """Of the hypothesis that the marked estimable coefficients are all zero."""
    return float(uncertainty.f_test(uncertainty.wald(fitted.regression.spread[tested]), tested.sum())[1])
