"""Dealing rows into folds, and reducing each fold once."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate
from numbers import Integral
from typing import Any, Protocol

import numpy as np

from leastwise import limits
from leastwise.data.chunk import Chunk
from leastwise.data.columns import as_factor, gaps_in
from leastwise.design.conditions import Mask
from leastwise.design.contrasts import Design
from leastwise.design.model_frame import Learnt, ModelFrame
from leastwise.design.model_matrix import ONES, Key, ModelMatrix
from leastwise.design.products import cross_products_of
from leastwise.design.reduction import Reduction, Share, finish
from leastwise.design.rows import Rows, Values
from leastwise.design.splits import Split
from leastwise.design.tally import Tally
from leastwise.errors import DataError, LeastwiseError, check_number
from leastwise.formula.syntax import column
from leastwise.formula.terms import Formula
from leastwise.numerics.arrays import Bools, Floats, Ints
from leastwise.numerics.cross_products import CrossProducts
from leastwise.numerics.passes import viewed
from leastwise.numerics.quantiles import order_statistics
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
        return cls(Split.draw(rows, seed, partial(_starts, folds)))

    @property
    def labels(self) -> Sequence[int]:
        return range(len(self.split.cuts) + 1)

    def __call__(self, frame: ModelFrame) -> Ints:
        return self.split.parts(frame.rows)


@dataclass(frozen=True)
class InOrder:
    """Consecutive blocks of the rows used."""

    cuts: Floats  # the first row of each block but the first
    values: Sequence[Values] = ()

    @classmethod
    def of(cls, rows: Rows, folds: int | None) -> "InOrder":
        passes = viewed(partial(rows.reduce, placed=True), lambda frame: [frame.rows.astype(float)])
        return cls(order_statistics(passes, 1, partial(_starts, folds))[0][0])

    @property
    def labels(self) -> Sequence[int]:
        return range(len(self.cuts) + 1)

    def __call__(self, frame: ModelFrame) -> Ints:
        return np.searchsorted(self.cuts, frame.rows, side="right")


def _starts(folds: int | None, n: int) -> list[int]:
    """The rank at which each fold but the first begins."""
    count = n if folds is None else folds
    _check_enough(count, n, "rows")
    if count > limits.FOLDS:
        raise DataError(f"This takes {count} refits, and the limit is {limits.FOLDS}. Use folds=10.")
    return [-(-n * fold // count) for fold in range(1, count)]


@dataclass(frozen=True)
class ByLabel:
    values: Sequence[Values]
    fold_of: dict[str, int]
    labels: Sequence[Any]

    def __call__(self, frame: ModelFrame) -> Ints:
        factor = as_factor(self.values[0].within(frame))
        folds: Ints = factor.lookup(np.array([self.fold_of.get(label, -1) for label in factor.labels], np.intp), -1)
        return folds


@dataclass(frozen=True)
class Plan:
    """The folds that the user asked for."""

    folds: int | Values | None = 10  # a count, given labels, or None to leave one row or group out
    groups: Values | None = None
    ordered: bool = False

    @classmethod
    def of(cls, rows: Rows, folds: Any, groups: Any, ordered: bool = False) -> "Plan":
        grouping = None if groups is None else Values.of(groups, rows.source, "groups")
        if isinstance(folds, str) and folds == "loo":
            return cls(None, grouping, ordered)
        if isinstance(folds, Integral):
            check_number("folds", folds, 2, whole=True)
            return cls(int(folds), grouping, ordered)
        if grouping:
            raise LeastwiseError("The folds are given, so groups has no part. Pass a number of folds with groups.")
        return cls(Values.of(folds, rows.source, "folds"), None, ordered)

    @property
    def labelling(self) -> Values | None:
        return self.folds if isinstance(self.folds, Values) else self.groups

    @property
    def columns(self) -> list[str]:
        return self.labelling.columns if self.labelling else []

    def labelled(self, rows: Rows) -> Rows:
        """Those that have a fold or a group."""
        if (values := self.labelling) is None:
            return rows
        if values.given is None:
            return rows.needing([column(rows.source.require(values.name, "the folds"))])
        return rows.where(Mask(~gaps)) if (gaps := gaps_in(values.given)).any() else rows

    def deal(self, rows: Rows, keys: Sequence[Sequence[int]]) -> list[Dealer]:
        """A dealer for each repeat, of which each has a random key."""
        folds, groups = self.folds, self.groups
        if len(keys) > 1 and (self.ordered or not isinstance(folds, int)):
            raise LeastwiseError("Given, ordered and leave-one-out folds are the same every time. Leave out repeats.")
        if isinstance(folds, Values):
            return [_each_label(folds, _by_rank(_labels_of(rows, folds)))]
        if groups is None:
            return [InOrder.of(rows, folds) if self.ordered else AtRandom.of(rows, folds, key) for key in keys]
        ranks = _labels_of(rows, groups) if self.ordered else _by_rank(_labels_of(rows, groups))
        if folds is None:
            return [_each_label(groups, ranks)]
        _check_enough(folds, count := len(ranks), f"groups in {groups.name}")
        orders = (
            np.arange(count) * folds // count if self.ordered else np.random.default_rng(key).permutation(count) % folds
            for key in keys
        )
        return [ByLabel([groups], dict(zip(ranks, order.tolist(), strict=True)), range(folds)) for order in orders]

    def inner(self, rows: Rows, seed: int) -> Dealer:
        """For a method's own use. The key is not one of `cross_validate`'s, in whose folds the method may run."""
        return self.deal(rows, [[seed, 0, 1]])[0]

    def described(self, dealer: Dealer) -> str:
        method = f"{len(dealer.labels)}-fold cross-validation"
        if values := self.labelling:
            method += f" by {values.name}" if values.columns else f" on given {values.name}"
        return method + ", in order," * self.ordered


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
    """The labels in the rows used, as they first appear, with their ranks."""

    def present(frame: ModelFrame) -> dict[str, Any]:
        factor = as_factor(values.within(frame))
        codes, firsts = np.unique(factor.codes, return_index=True)
        return {factor.labels[code]: factor.ranks[code] for code in codes[firsts.argsort()].tolist()}

    def merge(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
        if len(both := first | second) > limits.GROUPS:
            raise DataError(f"{values.name} has over {limits.GROUPS} values, which is the limit. Use wider groups.")
        return both

    return rows.reduce(present, merge, [values])


def _by_rank(ranks: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted(ranks.items(), key=lambda item: item[1]))


def training_rows(rows: Rows, dealer: Dealer, fold: int, ordered: bool = False) -> Rows:
    """Those of the other folds; or if they are ordered, of the earlier ones."""
    return rows.on_side(partial(_compared, dealer, np.less if ordered else np.not_equal, fold))


def after_first_fold(rows: Rows, dealer: Dealer) -> Rows:
    return rows.on_side(partial(_compared, dealer, np.greater, 0))


def _compared(dealer: Dealer, relation: Callable[[Ints, int], Bools], fold: int, chunk: Chunk) -> Bools:
    return relation(dealer(ModelFrame(chunk)), fold)


@dataclass(frozen=True)
class Folds:
    """Each fold's cross-products, in the whole reduction's columns and shift."""

    whole: Reduction
    crossprods: list[CrossProducts]
    sizes: list[int]

    @classmethod
    def of(
        cls,
        formula: Formula,
        learnt: Learnt,
        rows: Rows,
        dealer: Dealer,
        by_qr: bool,
        keys_of: Callable[[Design], Sequence[Key]] = lambda design: design.keys,
    ) -> "Folds":
        task = partial(_shares, formula, learnt, dealer, by_qr)
        with np.errstate(all="ignore"):
            (share, sizes), tally = rows.tallied(task, _merge, dealer.values, placed=not dealer.values)
            whole = finish(learnt, rows, _stacked(share := share.filled_with_means(), tally.used), tally)
        keys: list[Hashable] = list(dict.fromkeys([ONES, *keys_of(whole.design)]))
        _check_room(sizes, len(keys), by_qr)
        shift = whole.root.shift_of(keys)
        crossprods = [
            CrossProducts(keys, shift, share.crossprods[fold].columns(keys, shift), by_qr) for fold in range(len(sizes))
        ]
        return cls(whole, crossprods, sizes.tolist())

    def system(self, crossprod: CrossProducts, n: int) -> System:
        return replace(self.whole, root=crossprod.rooted(), tally=Tally(n, n)).system()

    def others(self) -> Iterator[tuple[CrossProducts, int]]:
        """For each fold in turn, the cross-products of all the others, and their rows."""
        return zip(
            _all_but_one(self.crossprods, []), (self.whole.tally.used - size for size in self.sizes), strict=True
        )

    def stacked_others(self) -> Iterator[CrossProducts]:
        """The same, without the work of merging roots where that would not make them smaller."""
        first = self.crossprods[0]
        if not first.is_root or self.whole.tally.used > len(first.keys):
            return (crossprod for crossprod, _ in self.others())
        roots = [crossprod.matrix for crossprod in self.crossprods]
        return (replace(first, matrix=np.vstack(roots[:fold] + roots[fold + 1 :])) for fold in range(len(roots)))

    def trainings(self, ordered: bool = False) -> Iterator[System]:
        """For each fold in turn, the system of all the others; or from the second on, of the earlier ones."""
        earlier = zip(accumulate(self.crossprods[:-1], CrossProducts.merge), accumulate(self.sizes), strict=False)
        return (self.system(crossprod, n) for crossprod, n in (earlier if ordered else self.others()))


def _stacked(share: Share, n: int) -> Share:
    """With the folds' roots as one, where a QR of them would be no smaller."""
    first, *others = share.crossprods.values()
    if not first.is_root or n > len(first.keys) or any(other.keys != first.keys for other in others):
        return share
    matrix = np.vstack([crossprod.columns(first.keys, first.shift) for crossprod in share.crossprods.values()])
    return replace(share, crossprods={0: replace(first, matrix=matrix)})


def _all_but_one(crossprods: list[CrossProducts], outside: list[CrossProducts]) -> Iterator[CrossProducts]:
    """By halves: subtracting a fold from the total would lose digits."""
    if len(crossprods) == 1:
        yield outside[0]
        return
    halves = crossprods[: len(crossprods) // 2], crossprods[len(crossprods) // 2 :]
    for half, other in (halves, halves[::-1]):
        yield from _all_but_one(half, [reduce(CrossProducts.merge, outside + other)])


def _check_room(sizes: Ints, columns: int, by_qr: bool) -> None:
    held_rows = int(np.minimum(sizes, columns).sum()) if by_qr else len(sizes) * columns
    if 8 * held_rows * columns > 4 * limits.HELD_BYTES:
        raise DataError(f"{len(sizes)} folds of a model with {columns} columns take too much memory. Use fewer folds.")


def _shares(formula: Formula, learnt: Learnt, dealer: Dealer, by_qr: bool, frame: ModelFrame) -> tuple[Share, Ints]:
    """Cross-products for each fold that the chunk has rows of, and every fold's count of them."""
    folds = dealer(frame)
    sizes = np.bincount(folds, minlength=len(dealer.labels))
    model_matrix = ModelMatrix.of(formula, learnt, frame.narrowed(folds.astype(np.uint16).argsort(kind="stable")))
    _check_room(sizes, sum(len(group.keys) for group in model_matrix.groups), by_qr)
    crossprods = cross_products_of(model_matrix, by_qr, [0, *sizes[sizes > 0].cumsum().tolist()])
    return Share.of(formula, model_matrix, dict(zip(sizes.nonzero()[0].tolist(), crossprods, strict=True))), sizes


def _merge(first: tuple[Share, Ints], second: tuple[Share, Ints]) -> tuple[Share, Ints]:
    return first[0].merge(second[0]), first[1] + second[1]
