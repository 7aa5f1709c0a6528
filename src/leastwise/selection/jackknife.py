"""The variance of chosen terms' estimates in their reference models, whatever the errors' variances.

For rows it is HC3 (MacKinnon and White, 1985). For clusters it is the like correction of each cluster's mean residual
by its leverage, which is the cluster jackknife where predictors are constant within clusters. Both are noisy, and noise
in a variance makes false findings, so in no direction is it let fall below the classical variance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from leastwise.design.rows import Values
from leastwise.model.fitted import Fitted
from leastwise.model.residuals import FittedRows, over_blocks
from leastwise.model.sandwich import sums_by_cluster
from leastwise.numerics.arrays import Bools, Floats, squares
from leastwise.selection.reference_models import Reference

_PINNED = 1e-8  # a row or cluster with less freedom than this has no residual to show its variance


@dataclass(frozen=True)
class TermEvidence:
    """A term's part u = basis'z of the effects z = Q'y, and how far it can be trusted."""

    basis: Floats
    part: Floats
    covariance: Floats  # of z with u
    testable: Floats  # orthonormal columns: the combinations of u that rest on no single row or cluster
    df_residual: float
    clustered: bool


def evidence_for(largest: Fitted, references: Sequence[Reference], cluster: Values | None) -> list[TermEvidence]:
    """A model that has no rows gets the classical variance."""
    regression, bases = largest.regression, [np.linalg.qr(each.estimators.T)[0] for each in references]
    effects, groups = regression.qr.effects[:, 0], 0
    sums = [np.zeros((regression.p + basis.shape[1], basis.shape[1])) for basis in bases]
    if largest.held_rows and references:
        task = partial(_row_sums, [(basis, each.lost) for basis, each in zip(bases, references, strict=True)])
        sums = over_blocks(largest, task, lambda first, second: list(map(np.add, first, second)))
    if cluster and references:
        totals = sums_by_cluster(largest, cluster, _cluster_terms)
        groups = totals.shape[1]
        for own, basis, reference in zip(sums, bases, references, strict=True):
            own[: regression.p] = 0
            own += _cluster_sums(largest, totals, basis, reference.lost)
    found = []
    for own, basis, reference in zip(sums, bases, references, strict=True):
        covariance, pinned, part = own[: regression.p], own[regression.p :], effects @ basis
        df = regression.df_residual + reference.lost.shape[1]
        if not cluster:
            # HC3 errs high by about n/df. Keeping half of that, in logarithms, pays for its own noise.
            covariance = covariance * np.sqrt(df / largest.n)
        classical = (regression.rss + float(np.sum((effects @ reference.lost) ** 2))) / df
        sizes, turns = np.linalg.eigh(basis.T @ covariance)
        shortfall = turns * np.maximum(classical - sizes, 0) @ turns.T
        shares, turns = np.linalg.eigh(pinned)
        # Leaving out such a row would take the whole of what rests on it.
        resting = turns[:, shares > _PINNED] @ (part @ turns[:, shares > _PINNED])
        covariance = covariance + basis @ (shortfall + np.outer(resting, resting))
        df = min(groups - 1, df) if cluster else df
        found.append(TermEvidence(basis, part, covariance, turns[:, shares <= _PINNED], df, bool(cluster)))
    return found


def _jackknifed(
    units: Floats, residuals: Floats, leverage: Floats, lost: Floats, effects: Floats
) -> tuple[Floats, Bools]:
    """Each unit's error when it is left out of the reference model, and which units cannot be."""
    regained = lost.T @ units
    freedom = 1 - leverage + squares(regained)
    pinned = freedom < _PINNED
    return (residuals + effects @ lost @ regained) / np.where(pinned, np.inf, freedom), pinned


def _row_sums(references: list[tuple[Floats, Floats]], block: FittedRows) -> list[Floats]:
    """For each reference, the covariance; and below it, the cross-products of the pinned rows' shares."""
    sums: list[Floats] = []
    for basis, lost in references:
        errors, pinned = _jackknifed(block.basis, block.pearson, block.hat, lost, block.regression.qr.effects[:, 0])
        shares = basis.T @ block.basis
        sums.append(np.vstack((block.basis @ (shares * errors**2).T, shares[:, pinned] @ shares[:, pinned].T)))
    return sums


def _cluster_terms(block: FittedRows) -> Floats:
    ones = block.weighted(np.ones(len(block.pearson)))
    return np.vstack((block.basis * block.pearson, block.basis * ones, block.pearson * ones, ones * ones))


def _cluster_sums(largest: Fitted, totals: Floats, basis: Floats, lost: Floats) -> Floats:
    """As `_row_sums`. A cluster's score is that of its mean, and that of its rows about the mean."""
    p, groups, sizes = largest.regression.p, totals.shape[1], np.sqrt(totals[-1])
    means, residuals = totals[p : 2 * p] / sizes, totals[-2] / sizes
    errors, pinned = _jackknifed(means, residuals, squares(means), lost, largest.regression.qr.effects[:, 0])
    free = largest.n - groups
    scale = groups / (groups - 1) * np.sqrt(free / max(free - p + squares(means).sum(), 1))
    scores, resting = scale * (totals[:p] - means * residuals) + means * errors, basis.T @ means[:, pinned]
    return np.vstack((scores @ (scores.T @ basis), resting @ resting.T))
