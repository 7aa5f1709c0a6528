"""Dealing rows into folds, and reducing each fold once."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from numbers import Integral
from typing import Any, Protocol

import numpy as np

from leastwise import limits
from leastwise.data.columns import as_factor
from leastwise.design.model_frame import Learnt, ModelFrame
from leastwise.design.model_matrix import ONES, ModelMatrix
from leastwise.design.products import cross_products_of
from leastwise.design.reduction import Reduction, Share, finish
from leastwise.design.rows import Rows, Values
from leastwise.design.splits import Split
from leastwise.design.tally import Tally
from leastwise.errors import DataError, LeastwiseError, check_number
from leastwise.formula.terms import Formula
from leastwise.numerics.arrays import Ints
from leastwise.numerics.cross_products import CrossProducts
from leastwise.numerics.regression import System

_EXACT_ROWS = 50_000  # on more, folds of exactly equal sizes are not worth a pass


class Dealer(Protocol):
    @property
    def labels(self) -> Sequence[Any]:
        """What each fold is called."""

    @property
    def values(self) -> Sequence[Values]: ...

    def __call__(self, frame: ModelFrame) -> Ints:
        """Each row's fold."""


@dataclass(frozen=True)
class AtRandom:
    split: Split
    values: Sequence[Values] = ()

    @classmethod
    def of(cls, rows: Rows, folds: int | None, seed: Sequence[int]) -> "AtRandom":
        """With `folds` None, each row is a fold."""

        if folds is not None and rows.exceed(max(_EXACT_ROWS, 1000 * folds)):
            return cls(Split.even(seed, folds))

        def starts_of(n: int) -> list[int]:
            count = n if folds is None else folds
            _check_enough(count, n, "rows")
            if count > limits.FOLDS:
                raise DataError(f"This takes {count} refits, and the limit is {limits.FOLDS}. Use folds=10.")
            return [-(-n * fold // count) for fold in range(1, count)]

        return cls(Split.draw(rows, seed, starts_of))

    @property
    def labels(self) -> Sequence[int]:
        return range(len(self.split.cuts) + 1)

    def __call__(self, frame: ModelFrame) -> Ints:
        return self.split.parts(frame.rows)


@dataclass(frozen=True)
class ByLabel:
    values: Sequence[Values]
    fold_of: dict[str, int]
    labels: Sequence[Any]

    def __call__(self, frame: ModelFrame) -> Ints:
        factor = as_factor(self.values[0].within(frame))
        return np.array([self.fold_of.get(label, -1) for label in factor.labels])[factor.codes]


def deal(rows: Rows, folds: int | Values | None, groups: Values | None, repeats: int, seed: int) -> list[Dealer]:
    """A dealer for each repeat. `folds` is a count, given labels, or None to leave one row or group out."""
    if isinstance(folds, Integral):
        check_number("folds", folds, 2, whole=True)
    elif repeats > 1:
        raise LeastwiseError("Given and leave-one-out folds are the same every time. Leave out repeats.")
    if isinstance(folds, Values):
        if groups:
            raise LeastwiseError("The folds are given, so groups has no part. Pass a number of folds with groups.")
        return [_each_label(folds, _labels_of(rows, folds))]
    if groups is None:
        return [AtRandom.of(rows, folds, [seed, repeat]) for repeat in range(repeats)]
    ranks = _labels_of(rows, groups)
    if folds is None:
        return [_each_label(groups, ranks)]
    _check_enough(folds, len(ranks), f"groups in {groups.name}")
    orders = (np.random.default_rng([seed, repeat]).permutation(len(ranks)) % folds for repeat in range(repeats))
    return [ByLabel([groups], dict(zip(ranks, order.tolist(), strict=True)), range(folds)) for order in orders]


def _check_enough(folds: int, available: int, what: str) -> None:
    if available < max(folds, 2):
        raise DataError(f"{max(folds, 2)} folds need as many {what}, but there are {available}. Use fewer folds.")


def _each_label(values: Values, ranks: dict[str, Any]) -> ByLabel:
    _check_enough(2, len(ranks), f"labels in {values.name}")
    if len(ranks) > limits.FOLDS:
        raise DataError(f"{values.name} makes {len(ranks)} folds, and the limit is {limits.FOLDS}. Pass it as groups=.")
    whole = all(isinstance(rank, float) and rank.is_integer() for rank in ranks.values())
    return ByLabel([values], {label: fold for fold, label in enumerate(ranks)}, [*map(int if whole else str, ranks)])


def _labels_of(rows: Rows, values: Values) -> dict[str, Any]:
    """The labels in the rows used, in order, with their ranks."""

    def present(frame: ModelFrame) -> dict[str, Any]:
        factor = as_factor(values.within(frame))
        return {factor.labels[code]: factor.ranks[code] for code in np.bincount(factor.codes).nonzero()[0].tolist()}

    def merge(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
        if len(both := first | second) > limits.GROUPS:
            raise DataError(f"{values.name} has over {limits.GROUPS} values, which is the limit. Use wider groups.")
        return both

    return dict(sorted(rows.reduce(present, merge, [values]).items(), key=lambda item: item[1]))


@dataclass(frozen=True)
class Folds:
    """Each fold's cross-products, in the whole reduction's columns and shift."""

    whole: Reduction
    crossprods: list[CrossProducts]
    sizes: list[int]

    @classmethod
    def of(cls, formula: Formula, learnt: Learnt, rows: Rows, dealer: Dealer, by_qr: bool) -> "Folds":
        task = partial(_shares, formula, learnt, dealer, by_qr)
        with np.errstate(all="ignore"):
            (share, sizes), tally = rows.tallied(task, _merge, dealer.values, placed=not dealer.values)
            whole = finish(learnt, rows, share := share.filled_with_means(), tally)
        keys: list[Hashable] = list(dict.fromkeys([ONES, *whole.design.keys]))
        _check_room(len(sizes), len(keys))
        shift = whole.root.shift_of(keys)
        crossprods = [
            CrossProducts(keys, shift, share.crossprods[fold].columns(keys, shift), by_qr) for fold in range(len(sizes))
        ]
        return cls(whole, crossprods, sizes.tolist())

    def system(self, crossprod: CrossProducts, n: int) -> System:
        return replace(self.whole, root=crossprod.rooted(), tally=Tally(n, n)).system()

    def trainings(self) -> Iterator[System]:
        """For each fold in turn, the system of all the others."""
        for crossprod, size in zip(_all_but_one(self.crossprods, []), self.sizes, strict=True):
            yield self.system(crossprod, self.whole.tally.used - size)


def _all_but_one(crossprods: list[CrossProducts], outside: list[CrossProducts]) -> Iterator[CrossProducts]:
    """By halves: subtracting a fold from the total would lose digits."""
    if len(crossprods) == 1:
        yield outside[0]
        return
    halves = crossprods[: len(crossprods) // 2], crossprods[len(crossprods) // 2 :]
    for half, other in (halves, halves[::-1]):
        yield from _all_but_one(half, [reduce(CrossProducts.merge, outside + other)])


def _check_room(folds: int, columns: int) -> None:
    if 8 * folds * columns**2 > 4 * limits.HELD_BYTES:
        raise DataError(f"{folds} folds of a model with {columns} columns take too much memory. Use fewer folds.")


def _shares(formula: Formula, learnt: Learnt, dealer: Dealer, by_qr: bool, frame: ModelFrame) -> tuple[Share, Ints]:
    """Cross-products for each fold that the chunk has rows of, and every fold's count of them."""
    folds = dealer(frame)
    sizes = np.bincount(folds, minlength=len(dealer.labels))
    model_matrix = ModelMatrix.of(formula, learnt, frame.narrowed(folds.astype(np.uint16).argsort(kind="stable")))
    _check_room(len(sizes), sum(len(group.keys) for group in model_matrix.groups))
    crossprods = cross_products_of(model_matrix, by_qr, [0, *sizes[sizes > 0].cumsum().tolist()])
    return Share.of(formula, model_matrix, dict(zip(sizes.nonzero()[0].tolist(), crossprods, strict=True))), sizes


def _merge(first: tuple[Share, Ints], second: tuple[Share, Ints]) -> tuple[Share, Ints]:
    return first[0].merge(second[0]), first[1] + second[1]
