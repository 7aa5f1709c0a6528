"""Estimates and their uncertainty: the coefficient table, linear combinations and hypotheses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leastwise.data.tables import Columns, unique_names
from leastwise.errors import LeastwiseError, listed
from leastwise.formula.hierarchy import as_power
from leastwise.formula.linear import linear_form
from leastwise.formula.parser import parse_expression
from leastwise.formula.terms import resolve
from leastwise.model.fitted import Fitted, fit
from leastwise.model.specification import Specification
from leastwise.numerics.arrays import Bools, Floats, squares
from leastwise.numerics.distributions import f_test, t_critical, t_p_value


@dataclass(frozen=True)
class Uncertainty:
    """The estimable coefficients' covariance is root @ root.T; a row of NaN marks one that has none."""

    root: Floats
    df: int

    @classmethod
    def classical(cls, fitted: Fitted) -> "Uncertainty":
        regression = fitted.regression
        return cls(regression.spread * np.sqrt(regression.variance), regression.df_residual)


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
    estimates, root = regression.estimates, uncertainty.root
    if mapping is not None:
        estimates, root = mapping @ estimates, _combined(mapping, root)
    errors = regression.padded(np.sqrt(squares(root, axis=1)))
    return t_table(fitted.design.names, regression.padded(estimates), errors, uncertainty.df, level)


def _combined(forms: Floats, root: Floats) -> Floats:
    unknown = np.isnan(root).any(axis=1)
    combined = forms @ np.nan_to_num(root)
    combined[forms[:, unknown].any(axis=1)] = np.nan
    return combined


def covariance_table(fitted: Fitted, uncertainty: Uncertainty) -> Columns:
    names, root = fitted.design.names, fitted.regression.padded(uncertainty.root)
    return {"term": list(names), **dict(zip(unique_names(names, ["term"]), root @ root.T, strict=True))}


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
    return fit(Specification(replace(formula, variables=variables), fitted.rows)), None


def _forms(fitted: Fitted, texts: Sequence[str]) -> tuple[Floats, Floats]:
    """Multipliers of the estimable coefficients, and each combination's value."""
    if not texts:
        raise LeastwiseError("Give at least one combination of coefficients, such as 'a + 2*b' or 'a = b'.")
    regression, names = fitted.regression, fitted.design.names
    forms = np.array([linear_form(text, names) for text in texts])
    if aliased := [names[place] for place in regression.aliased if forms[:, place].any()]:
        raise LeastwiseError(f"There is no estimate for the aliased {listed(aliased)}. Use other coefficients.")
    return forms[:, regression.kept], forms[:, regression.kept] @ regression.estimates + forms[:, -1]


def combination_table(fitted: Fitted, texts: Sequence[str], level: float, uncertainty: Uncertainty) -> Columns:
    forms, values = _forms(fitted, texts)
    return t_table(texts, values, np.sqrt(squares(_combined(forms, uncertainty.root), axis=1)), uncertainty.df, level)


def hypothesis_table(fitted: Fitted, texts: Sequence[str], uncertainty: Uncertainty) -> Columns:
    return _wald_test(fitted, *_forms(fitted, texts), uncertainty)


def wald_p_value(fitted: Fitted, tested: Bools, uncertainty: Uncertainty) -> float:
    """Of the hypothesis that the marked estimable coefficients are all zero."""
    forms, values = np.eye(len(tested))[tested], fitted.regression.estimates[tested]
    return float(_wald_test(fitted, forms, values, uncertainty)["p_value"][0]) if tested.any() else np.nan


def _wald_test(fitted: Fitted, forms: Floats, values: Floats, uncertainty: Uncertainty) -> Columns:
    directions = forms @ fitted.regression.spread
    lengths = np.sqrt(squares(directions, axis=1))
    solution, _, df, _ = np.linalg.lstsq(directions / lengths[:, None], values / lengths, rcond=1e-11)
    if df < len(forms) and not np.allclose(directions @ solution, values, rtol=0, atol=1e-11 * np.abs(values).max()):
        raise LeastwiseError("These equations contradict one another, so they cannot be tested together.")
    root, wald = _combined(forms, uncertainty.root) / lengths[:, None], np.nan
    if np.isfinite(root).all():
        scores, _, rank, _ = np.linalg.lstsq(root, values / lengths, rcond=1e-11)
        wald = float(scores @ scores) if rank == df else np.nan
    statistic, p_value = f_test([wald], df, uncertainty.df, uncertainty.df)
    return {"df": [int(df)], "statistic": statistic, "p_value": p_value}
