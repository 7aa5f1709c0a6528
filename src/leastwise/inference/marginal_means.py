"""What a model says: its means, their differences and its slopes, as in Lenth's emmeans."""

from collections.abc import Sequence
from math import prod

import numpy as np

from leastwise.data.tables import Columns, unique_names
from leastwise.errors import LeastwiseError, check_choice, check_number
from leastwise.formula.syntax import column
from leastwise.inference.coefficients import t_table
from leastwise.inference.reference_grid import Margin, ReferenceGrid, check_size, crossed
from leastwise.model.scales import log_base, undone
from leastwise.numerics.arrays import Floats
from leastwise.numerics.distributions import t_critical
from leastwise.numerics.studentised_range import tukey_critical, tukey_p_value

ADJUSTMENTS = ("tukey", "holm", "bonferroni", "none")


class NoSlope(LeastwiseError):
    """The column acts only through levels."""


def means_table(
    grid: ReferenceGrid, margins: Sequence[Margin], level: float = 0.95, original_scale: bool = False
) -> Columns:
    estimates, errors = grid.estimates(grid.forms(margins))
    half = t_critical(level, grid.fitted.uncertainty.df) * errors
    values = np.array([estimates, estimates - half, estimates + half])
    if original_scale:
        response, nudge = grid.fitted.formula.response, 1e-4 * errors
        _, below, above = undone(response, np.array([estimates, estimates - nudge, estimates + nudge]))
        values, errors = undone(response, values), (above - below) / 2e-4  # the delta method
    table = {"estimate": values[0], "std_error": errors, "conf_low": values[1], "conf_high": values[2]}
    return _labelled(margins, table)


def slopes_table(grid: ReferenceGrid, margins: Sequence[Margin], level: float = 0.95) -> Columns:
    """In the first margin."""
    predictor, fitted = margins[0].predictor, grid.fitted
    if predictor.levels:
        raise NoSlope(f"{predictor.name} is a factor, so it has no slope. Compare its levels with contrasts.")
    if steps := steps_of(grid, predictor.name):
        raise NoSlope(f"{predictor.name} acts in steps, so it has no slope. See the contrasts of {steps[0]!r}.")
    unit = predictor.spread.sd if predictor.spread else 1
    estimates, errors = grid.estimates(grid.forms(margins, predictor), unit or 1)
    table = dict(t_table([predictor.name] * len(estimates), estimates, errors, fitted.uncertainty.df, level))
    if any(margin.predictor.name == "term" for margin in margins):
        del table["term"]
    return _labelled(margins, table)


def steps_of(grid: ReferenceGrid, name: str) -> list[str]:
    """The factors, such as cut(x, 3), that are made of a numeric column, if the model uses it in no other way."""
    users = [node.text for node in grid.fitted.formula.nodes[1:] if name in node.columns]
    return users if all(text in grid.fitted.design.levels for text in users) else []


def contrasts_table(
    grid: ReferenceGrid,
    margins: Sequence[Margin],
    against: object = None,
    adjust: str | None = None,
    level: float = 0.95,
) -> Columns:
    """Between the values of the first margin, within each combination of the others."""
    (factor, values), *by = margins
    adjust = adjust if adjust is not None else "tukey" if against is None else "holm"
    check_choice("adjustment", adjust, ADJUSTMENTS)
    check_number("level", level, 0, 1, strictly=True)
    if against is not None:
        baseline = factor.values_of([against])[0]
        values = np.append(baseline, values[values != baseline])
    if len(values) < 2:
        way_out = f"Give some in at=, write factor({column(factor.name).text}) in the formula, or ask for its slopes."
        raise LeastwiseError(f"{factor.name} has no two levels to compare. {'' if factor.levels else way_out}".strip())
    count, groups = len(values), prod(len(margin.values) for margin in by)
    check_size(groups * (count * (count - 1) // 2 if against is None else count - 1), grid.fitted)
    first, second = np.triu_indices(count, 1) if against is None else (np.zeros(count - 1, int), np.arange(1, count))
    means = grid.forms([Margin(factor, values), *by]).reshape(-1, groups, count)
    estimates, errors = grid.estimates((means[:, :, second] - means[:, :, first]).reshape(len(means), -1))
    labels = [factor.label(value) for value in values]
    names = [f"{labels[b]} - {labels[a]}" for a, b in zip(first, second, strict=True)] * groups
    df = grid.fitted.uncertainty.df
    table = dict(t_table(names, estimates, errors, df, level))
    if len(first) > 1 and adjust != "none":
        table["p_value"], reach = _adjusted(table, adjust, count, len(first), df, level)
        table["conf_low"], table["conf_high"] = estimates - reach * errors, estimates + reach * errors
    if base := log_base(grid.fitted.formula.response):
        for name, source in (("percent", "estimate"), ("percent_low", "conf_low"), ("percent_high", "conf_high")):
            table[name] = as_percent(table[source], base)
    contrast = table.pop("term")
    return {"contrast": contrast, **_labelled(by, table, len(first), ["contrast"])}


def as_percent(differences: Floats, base: float) -> Floats:
    """From differences of logarithms."""
    with np.errstate(over="ignore"):
        percents: Floats = 100 * np.expm1(differences * np.log(base))
    return percents


def _adjusted(table: Columns, adjust: str, levels: int, family: int, df: int, level: float) -> tuple[Floats, float]:
    """The p-values, and the intervals' reach in standard errors. As in emmeans, an empty contrast still counts."""
    if adjust == "tukey":
        return np.array([tukey_p_value(t, levels, df) for t in table["statistic"]]), tukey_critical(level, levels, df)
    p_values = table["p_value"].reshape(-1, family)
    adjusted = family * p_values
    if adjust == "holm":  # which has no intervals of its own, so they are Bonferroni's
        order = p_values.argsort(axis=1)
        stepped = np.take_along_axis(p_values, order, axis=1) * np.arange(family, 0, -1)
        np.put_along_axis(adjusted, order, np.maximum.accumulate(stepped, axis=1), axis=1)
    return np.minimum(adjusted, 1).ravel(), t_critical(1 - (1 - level) / family, df)


def _labelled(margins: Sequence[Margin], table: Columns, each: int = 1, taken: Sequence[str] = ()) -> Columns:
    """The table after the margins' values, each combination of which has so many rows."""
    settings = crossed(margins)
    cells = [margin.predictor.cells(settings[margin.predictor.name].repeat(each)) for margin in margins]
    return {**dict(zip(unique_names(settings, [*table, *taken]), cells, strict=True)), **table}
