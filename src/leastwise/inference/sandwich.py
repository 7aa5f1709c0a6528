"""Sandwich covariances: for unequal variances, and for clusters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from leastwise import limits
from leastwise.data.chunk import BadRow
from leastwise.data.columns import Coded, as_factor, gaps_in, label_of, take
from leastwise.design.rows import Values
from leastwise.errors import DataError
from leastwise.inference.coefficients import Uncertainty
from leastwise.model.fitted import Fitted
from leastwise.model.residuals import FittedRows, over_blocks, summed
from leastwise.numerics.arrays import Floats, squares
from leastwise.numerics.threads import check_polars_usable


def heteroskedastic(fitted: Fitted, kind: str) -> Uncertainty:
    """White's (1980) HC0, or MacKinnon and White's (1985) HC1 to HC3."""
    regression = fitted.regression
    meat, pinned = summed(fitted, partial(_meat, kind))
    root = _sandwich(fitted, meat * (fitted.n / regression.df_residual if kind == "HC1" else 1))
    # A row of leverage 1 has no residual to show its variance, so whatever rests on it has no standard error.
    spread = regression.spread
    root[np.sum(spread @ pinned * spread, axis=1) > 1e-9 * squares(spread, axis=1)] = np.nan
    return Uncertainty(root, regression.df_residual)


def _meat(vcov: str, block: FittedRows) -> Floats:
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


def _cluster_scores(cluster: Values, terms: Callable[[FittedRows], Floats], block: FittedRows) -> _Scores:
    labels = take(cluster.within(block.model_matrix.frame), block.span)
    if (gaps := gaps_in(labels)).any():
        advice = ". Fill it in, or leave such rows out with subset=."
        raise BadRow(f"The cluster ({cluster.name}) is missing in ", int(block.rows[gaps.argmax()]), advice)
    if not isinstance(labels, Coded) and labels.dtype == object:
        labels = as_factor(labels)
    series = pl.Series(labels.labels).gather(labels.codes) if isinstance(labels, Coded) else pl.Series(labels + 0.0)
    return _by_label(series, terms(block))


def sums_by_cluster(fitted: Fitted, cluster: Values, terms: Callable[[FittedRows], Floats]) -> Floats:
    """`terms` gives a column for each row, and the result has one for each cluster."""
    check_polars_usable()
    sums = over_blocks(fitted, partial(_cluster_scores, cluster, terms), _Scores.merge, [cluster]).summed().runs[0][1]
    if sums.shape[1] < 2:
        raise DataError(f"Clustered errors need at least two clusters, but {cluster.name} has one value.")
    return sums


def clustered(fitted: Fitted, cluster: Values) -> Uncertainty:
    """Liang and Zeger's (1986) sandwich, with the small-sample factor that Stata uses."""
    sums = sums_by_cluster(fitted, cluster, lambda block: block.basis * block.pearson)
    groups = sums.shape[1]
    correction = groups / (groups - 1) * (fitted.n - 1) / fitted.regression.df_residual
    return Uncertainty(_sandwich(fitted, correction * sums @ sums.T), groups - 1)
