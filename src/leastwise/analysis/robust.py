"""Sandwich covariances: for unequal variances, and for clusters."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from leastwise import limits
from leastwise.analysis.residuals import Block, over_blocks, summed
from leastwise.core.arrays import Floats, squares
from leastwise.core.threads import check_polars_usable
from leastwise.design.rows import Values
from leastwise.errors import DataError, LeastwiseError, check_choice, listed
from leastwise.model.coefficients import Uncertainty
from leastwise.model.fitted import Fitted
from leastwise.sources.chunk import BadRow
from leastwise.sources.columns import Coded, as_factor, gaps_in, label_of, take

COVARIANCES = ("classical", "HC0", "HC1", "HC2", "HC3")


def uncertainty_of(fitted: Fitted, vcov: str = "classical", cluster: Any = None) -> Uncertainty:
    if vcov == "classical" and cluster is None:
        return Uncertainty.classical(fitted)
    vcov = vcov.upper() if isinstance(vcov, str) and vcov.upper() in COVARIANCES else vcov
    check_choice("vcov", vcov, COVARIANCES)
    regression = fitted.regression
    if cluster is not None and vcov not in ("classical", "HC1"):
        raise LeastwiseError(f"Clustered errors have their own correction, and cannot be {vcov}. Leave out vcov.")
    if not regression.df_residual or regression.is_perfect:
        return Uncertainty.classical(fitted)
    if cluster is not None:
        return _clustered(fitted, Values.of(cluster, fitted.rows.source, "cluster"))
    meat, pinned = summed(fitted, partial(_meat, vcov))
    root = _sandwich(fitted, meat * (fitted.n / regression.df_residual if vcov == "HC1" else 1))
    # A row of leverage 1 has no residual to show its variance, so whatever rests on it has no standard error.
    spread = regression.spread
    root[np.sum(spread @ pinned * spread, axis=1) > 1e-9 * squares(spread, axis=1)] = np.nan
    return Uncertainty(root, regression.df_residual)


def notes_on_errors(fitted: Fitted, uncertainty: Uncertainty) -> list[str]:
    """Why some standard errors are empty, where the classical ones are not."""
    regression = fitted.regression
    empty = [fitted.design.names[place] for place in regression.kept[np.isnan(uncertainty.root).any(axis=1)]]
    if not empty or not regression.df_residual:
        return []
    return [
        f"No robust standard error for {listed(empty)}: {'it rests' if len(empty) == 1 else 'each rests'} on a row of "
        "leverage 1, such as a level's only row, whose residual is 0 whatever its variance. Pool rare levels with "
        "lump(), or use the classical errors."
    ]


def _meat(vcov: str, block: Block) -> Floats:
    errors, basis = block.pearson, block.basis
    pinned = basis[:, :0]
    if vcov in ("HC2", "HC3"):
        pinned = basis[:, block.hat == 1]
        errors = np.where(block.hat < 1, errors / (block.freedom if vcov == "HC3" else np.sqrt(block.freedom)), 0)
    basis *= errors
    return np.array([basis @ basis.T, pinned @ pinned.T])


def _sandwich(fitted: Fitted, meat: Floats) -> Floats:
    sizes, directions = np.linalg.eigh(meat)
    sizes[sizes < 1e-15 * sizes.max(initial=0)] = 0
    root: Floats = fitted.regression.spread @ (directions * np.sqrt(sizes))
    return root


@dataclass(frozen=True)
class _Scores:
    """Sums of the rows' scores by cluster, in runs that are added up only once they double in size."""

    runs: list[tuple[pl.Series, Floats]]

    def merge(self, other: "_Scores") -> "_Scores":
        merged = _Scores(self.runs + other.runs)
        waiting = sum(len(labels) for labels, _ in merged.runs[1:])
        return merged.summed() if waiting > len(merged.runs[0][0]) else merged

    def summed(self) -> "_Scores":
        parts = [labels for labels, _ in self.runs]
        if len({labels.dtype for labels in parts}) > 1:  # only some of the rows have long integers
            parts = [pl.Series([label_of(label) for label in labels.to_list()]) for labels in parts]
        labels = pl.concat(parts)
        total = _by_label(labels, np.hstack([sums for _, sums in self.runs]))
        if total.runs[0][1].nbytes > limits.HELD_BYTES:
            raise DataError("There are too many clusters to hold a sum for each. Use vcov='HC1', or wider clusters.")
        return total


def _by_label(labels: pl.Series, scores: Floats) -> _Scores:
    codes = labels.rank("dense").to_numpy().astype(np.intp) - 1
    distinct = labels.unique().sort()
    sums = np.array([np.bincount(codes, row, len(distinct)) for row in scores], dtype=float).reshape(-1, len(distinct))
    return _Scores([(distinct, sums)])


def _cluster_scores(cluster: Values, block: Block) -> _Scores:
    labels = take(cluster.within(block.strips.frame), block.span)
    if (gaps := gaps_in(labels)).any():
        advice = ". Fill it in, or leave such rows out with subset=."
        raise BadRow(f"The cluster ({cluster.name}) is missing in ", int(block.rows[gaps.argmax()]), advice)
    if not isinstance(labels, Coded) and labels.dtype == object:
        labels = as_factor(labels)
    series = pl.Series(labels.labels).gather(labels.codes) if isinstance(labels, Coded) else pl.Series(labels + 0.0)
    return _by_label(series, block.basis * block.pearson)


def _clustered(fitted: Fitted, cluster: Values) -> Uncertainty:
    check_polars_usable()
    sums = over_blocks(fitted, partial(_cluster_scores, cluster), _Scores.merge, [cluster]).summed().runs[0][1]
    groups = sums.shape[1]
    if groups < 2:
        raise DataError(f"Clustered errors need at least two clusters, but {cluster.name} has one value.")
    correction = groups / (groups - 1) * (fitted.n - 1) / fitted.regression.df_residual
    return Uncertainty(_sandwich(fitted, correction * sums @ sums.T), groups - 1)
