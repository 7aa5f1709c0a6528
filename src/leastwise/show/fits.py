"""Summaries of fitted models."""

import math
from collections.abc import Sequence

import numpy as np

from leastwise.analysis.residuals import residual_quantiles
from leastwise.core.arrays import Ints
from leastwise.model.fitted import Fitted
from leastwise.model.goodness import glance
from leastwise.model.notes import collinearity_notes, data_notes, model_notes
from leastwise.show.blocks import (
    Block,
    Format,
    Grid,
    Heading,
    Notes,
    Paragraph,
    cell,
    grid,
    number,
    p_value,
    percent,
    score,
    share,
    stars,
)
from leastwise.sources.tables import Columns

# Quartiles of more streamed rows than this would cost a summary several more reads of the data.
_QUARTILE_ROWS = 500_000
_ALIASED_SHOWN = 3


def estimate(value: float) -> str:
    return number(value, 5)


def kind_of_errors(vcov: str, cluster: object) -> str:
    """Empty for the classical ones."""
    if cluster is not None:
        return f"clustered by {cluster}" if isinstance(cluster, str) else "clustered"
    return "" if vcov == "classical" else vcov.upper()


def coefficient_grid(table: Columns, interval: float | None = None) -> Grid:
    columns: dict[str, tuple[str, Format]] = {
        "term": ("term", str),
        "estimate": ("estimate", str),
        "std error": ("std_error", number),
    }
    if interval:
        columns |= {f"{percent(interval)} from": ("conf_low", number), "to": ("conf_high", number)}
    else:
        columns["t"] = ("statistic", lambda value: score(value) if abs(value) < 1e6 else number(value, 2))
    shown = {**table, "estimate": [cell(value, estimate) or "aliased" for value in table["estimate"]]}
    return grid(shown, columns | {"p-value": ("p_value", p_value), "": ("p_value", stars)})


def data_block(fitted: Fitted, notes: Sequence[str] | None = None) -> Notes:
    """What was done to the data, which a reader must know before any number."""
    return Notes(data_notes(fitted) if notes is None else notes, f"Data: {fitted.reduction.tally} used")


def without_aliased(table: Columns) -> Columns:
    """A few aliased coefficients keep their rows. Many would drown the rest, and a note names them."""
    known = ~np.isnan(table["estimate"])
    return table if np.count_nonzero(~known) <= _ALIASED_SHOWN else some_rows(table, known.nonzero()[0])


def some_rows(table: Columns, rows: Ints) -> Columns:
    return {name: [values[row] for row in rows.tolist()] for name, values in table.items()}


def fit_blocks(fitted: Fitted, table: Columns, caption: str = "", interval: float | None = None) -> list[Block]:
    blocks: list[Block] = [data_block(fitted), Paragraph(str(fitted.formula))]
    rows = fitted.held_rows
    if rows and fitted.regression.df_residual and not (rows.source.streamed and fitted.n > _QUARTILE_ROWS):
        quartiles = residual_quantiles(fitted, (0, 0.25, 0.5, 0.75, 1))
        blocks += [
            Heading("Weighted residuals" if fitted.reduction.weighted else "Residuals"),
            Grid(("min", "q1", "median", "q3", "max"), [[number(value) for value in quartiles]], labels=0),
        ]
    blocks += [Heading(f"Coefficients{caption}"), coefficient_grid(without_aliased(table), interval)]
    lines = [
        "Stars: *** p < 0.001, ** p < 0.01, * p < 0.05, . p < 0.1",
        *goodness_lines(fitted, test="errors" not in caption),
    ]
    return [*blocks, Paragraph("\n".join(lines)), Notes(model_notes(fitted) + collinearity_notes(fitted))]


def goodness_lines(fitted: Fitted, test: bool) -> list[str]:
    of = glance(fitted)
    if not of["df_residual"]:
        return []
    lines = [
        f"Residual standard error {number(of['sigma'])} on {of['df_residual']} degrees of freedom ({of['nobs']} rows)"
    ]
    scores = f"AIC {score(of['aic'])}, BIC {score(of['bic'])}"
    if math.isnan(of["r_squared"]):
        return lines
    lines.append(f"R² {share(of['r_squared'])}, adjusted R² {share(of['adj_r_squared'])}, {scores}")
    if test and of["df"]:
        degrees = f"{of['df']} and {of['df_residual']} degrees of freedom"
        lines.append(f"F {number(of['statistic'])} on {degrees}, p-value {p_value(of['p_value'])}")
    return lines


def check_blocks(table: Columns) -> list[Block]:
    verdicts = [{True: "ok", False: "PROBLEM", None: "not checked"}[ok] for ok in table["ok"]]
    rows = [
        (
            name.replace("_", " "),
            verdict,
            cell(statistic, "{:.0f}".format if name == "leverage" else number),
            cell(p, p_value),
        )
        for name, verdict, statistic, p in zip(
            table["check"], verdicts, table["statistic"], table["p_value"], strict=True
        )
    ]
    return [Heading("Checks"), Grid(("check", "verdict", "statistic", "p-value"), rows, 2, table["detail"])]


def comparison_blocks(table: Columns, first: Fitted) -> list[Block]:
    columns: dict[str, tuple[str, Format]] = {
        "model": ("model", str),
        "df": ("df", str),
        "adj R²": ("adj_r_squared", share),
        "sigma": ("sigma", number),
        "AIC": ("aic", score),
        "behind": ("delta_aic", score),
        "BIC": ("bic", score),
        "Cp": ("cp", score),
        "PRESS": ("press", number),
    }
    legend, numbered = numbered_models(table)
    return [Heading(f"Models, all fitted on the same {first.reduction.tally}"), *legend, grid(numbered, columns)]


def numbered_models(table: Columns) -> tuple[list[Block], Columns]:
    """Names too long for a table, such as formulas, are listed above it and numbered in it."""
    names = table["model"]
    if max(map(len, names)) <= 16:
        return [], table
    numbers = [str(place + 1) for place in range(len(names))]
    return [Paragraph("\n".join(f"{at}: {name}" for at, name in zip(numbers, names, strict=True)))], {
        **table,
        "model": numbers,
    }
