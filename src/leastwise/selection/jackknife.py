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
from leastwise.model.residuals import FittedRows, is_sparse, over_blocks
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
    sums: list[Floats] = [np.zeros((regression.p + basis.shape[1], basis.shape[1])) for basis in bases]
    if largest.held_rows and references:
        sums = _sums_over_rows(largest, bases, [each.lost for each in references])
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


def _jackknifed(residuals: Floats, leverage: Floats, regained: Floats, effects: Floats) -> tuple[Floats, Bools]:
    """Each unit's error when it is left out of the reference model, and which units cannot be.

    `regained` has the units' coordinates in the directions that this model lacks, and `effects` the response's.
    """
    freedom = 1 - leverage + squares(regained)
    pinned = freedom < _PINNED
    return (residuals + effects @ regained) / np.where(pinned, np.inf, freedom), pinned


def _sums_over_rows(largest: Fitted, bases: list[Floats], losts: list[Floats]) -> list[Floats]:
    """For each reference, the covariance; and below it, the cross-products of the pinned rows' shares.

    With a wide factor, X is nearly all zeros and Q is not. So the sums are of X's rows, and R is divided out once.
    """
    qr, p = largest.regression.qr, largest.regression.p
    sparse, effects = is_sparse(largest.design), [qr.effects[:, 0] @ lost for lost in losts]
    if sparse:
        bases, losts = [qr.inverse @ each for each in bases], [qr.inverse @ each for each in losts]
    task = partial(_row_sums, list(zip(bases, losts, effects, strict=True)), sparse)
    sums: list[Floats] = over_blocks(largest, task, lambda first, second: list(map(np.add, first, second)))
    return [np.vstack((qr.inverse.T @ own[:p], own[p:])) for own in sums] if sparse else sums


def _row_sums(references: list[tuple[Floats, Floats, Floats]], sparse: bool, block: FittedRows) -> list[Floats]:
    x, sums = block.weighted(block.sparse_x) if sparse else block.basis, list[Floats]()
    for basis, lost, effects in references:
        errors, pinned = _jackknifed(block.pearson, block.hat, lost.T @ x, effects)
        shares = basis.T @ x
        sums.append(np.vstack((x @ (shares * errors**2).T, shares[:, pinned] @ shares[:, pinned].T)))
    return sums


def _cluster_terms(block: FittedRows) -> Floats:
    ones = block.weighted(np.ones(len(block.pearson)))
    return np.vstack((block.basis * block.pearson, block.basis * ones, block.pearson * ones, ones * ones))


def _cluster_sums(largest: Fitted, totals: Floats, basis: Floats, lost: Floats) -> Floats:
    """As `_row_sums`. A cluster's score is that of its mean, and that of its rows about the mean."""
    p, groups, sizes = largest.regression.p, totals.shape[1], np.sqrt(totals[-1])
    means, residuals = totals[p : 2 * p] / sizes, totals[-2] / sizes
    errors, pinned = _jackknifed(residuals, squares(means), lost.T @ means, largest.regression.qr.effects[:, 0] @ lost)
    free = largest.n - groups
    scale = groups / (groups - 1) * np.sqrt(free / max(free - p + squares(means).sum(), 1))
    scores, resting = scale * (totals[:p] - means * residuals) + means * errors, basis.T @ means[:, pinned]
    return np.vstack((scores @ (scores.T @ basis), resting @ resting.T))
