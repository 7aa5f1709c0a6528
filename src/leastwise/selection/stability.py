"""How often the same search picks each term, on random halves of the rows (Meinshausen and Bühlmann, 2010)."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import numpy as np

from leastwise.analysis.residuals import over_blocks
from leastwise.core.arrays import Ints
from leastwise.core.piece import Piece
from leastwise.core.regression import QR_NOISE, System
from leastwise.errors import DataError, LeastwiseError, check_number
from leastwise.model.fitted import Fitted
from leastwise.progress import Progress
from leastwise.selection.folds import AtRandom, Folds
from leastwise.selection.outcome import Outcome
from leastwise.sources.tables import Columns

# Past this many rows, a half is half of some random lots of rows, each reduced once.
_MOST_ROWS = 2000
_LOTS = 64


def stability_table(outcome: Outcome, repeats: int, seed: int) -> Columns:
    check_number("repeats", repeats, 1, whole=True)
    check_number("seed", seed, 0, whole=True)
    largest, random = outcome.largest, np.random.default_rng(seed)
    if largest.n < 4:
        raise DataError(f"With {largest.n} rows, a half is too few to search.")
    units, system_of = _by_rows(largest) if largest.n <= _MOST_ROWS else _by_lots(largest, seed)
    choose, picks = outcome.method.chooser(largest.design), np.zeros(outcome.problem.terms)
    with Progress("Searching halves", repeats) as progress:
        for done in range(repeats):
            half = system_of(random.permutation(units)[: units // 2])
            try:
                picks += choose(half).model
            except LeastwiseError as error:
                raise DataError(f"The search cannot run on half of the rows. {error}") from None
            progress.update(done + 1)
    return {"term": list(largest.formula.labels), "frequency": picks / repeats}


def _by_rows(fitted: Fitted) -> tuple[int, Callable[[Ints], System]]:
    blocks = over_blocks(fitted, lambda block: [block.weighted(block.matrix).T.copy()], list.__add__)
    rows, whole = np.vstack(blocks), fitted.regression.system
    return len(rows), lambda half: replace(whole, matrix=rows[half], n=len(half), precision=QR_NOISE)


def _by_lots(fitted: Fitted, seed: int) -> tuple[int, Callable[[Ints], System]]:
    dealer = AtRandom.of(fitted.rows, _LOTS, [seed])
    folds = Folds.of(fitted.formula, fitted.design.learnt, fitted.rows, dealer, fitted.reduction.by_qr)
    folds = replace(folds, whole=replace(folds.whole, resolution=fitted.reduction.resolution))

    def system_of(half: Ints) -> System:
        piece = reduce(Piece.merge, (folds.pieces[lot] for lot in half))
        return folds.system(piece, sum(folds.sizes[lot] for lot in half))

    return _LOTS, system_of
