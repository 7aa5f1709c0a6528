"""Gaps as information: a numeric variable's gaps are filled with its mean, and marked by one more column.

This is the missing-indicator method. The mean is not known until the last row, so each chunk fills its gaps with a
stand-in near its own values. Another fill only adds a multiple of the indicator to the variable's columns, so the
cross-products are moved to one stand-in as they merge, and to the mean at the end: one pass is enough.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from leastwise.design.factors import MISSING
from leastwise.formula.terms import Formula
from leastwise.numerics.arrays import Bools, Floats
from leastwise.numerics.cross_products import CrossProducts


def means_key(name: str) -> str:
    """Where a variable's means are kept among what was learnt."""
    return name + MISSING


@dataclass(frozen=True)
class Fill:
    """What some rows hold of one numeric variable. The arrays have a value for each of its columns."""

    stand_in: Floats
    total: Floats  # of the values present
    present: int
    gaps: int

    @classmethod
    def of(cls, columns: Floats, gaps: Bools | None, stand_in: list[float] | None) -> tuple["Fill", Floats]:
        """Also gives the filled columns, which are rows of an array."""
        present = columns if gaps is None else columns.compress(~gaps, axis=1)
        count = present.shape[1]
        if stand_in is not None:
            values = np.array(stand_in)
        elif count:
            sample = np.sort(present[:, :: count // 16 + 1])
            values = sample[:, sample.shape[1] // 2]
        else:
            values = np.zeros(len(columns))
        fill = cls(values, present.sum(axis=1), count, columns.shape[1] - count)
        return fill, columns if gaps is None else np.where(gaps, values[:, None], columns)

    def merge(self, other: "Fill") -> "Fill":
        stand_in = self.stand_in if self.present else other.stand_in
        return Fill(stand_in, self.total + other.total, self.present + other.present, self.gaps + other.gaps)


def refilled(
    crossprod: CrossProducts, formula: Formula, old: Mapping[str, Fill], new: Mapping[str, Fill]
) -> CrossProducts:
    """The cross-products as if the gaps had been filled with the new stand-ins."""
    terms = dict(zip(formula.labels, formula.terms, strict=True))
    for name, fill in old.items():
        if not fill.gaps or not (change := new[name].stand_in - fill.stand_in).any():
            continue
        moves = []
        for key in crossprod.keys:
            assert isinstance(key, tuple)
            label, parts = key
            if name in terms.get(label, ()) and parts[at := terms[label].index(name)] != MISSING:
                indicator = (label, (*parts[:at], MISSING, *parts[at + 1 :]))
                if indicator in crossprod.places:
                    moves.append((key, indicator, float(change[int(parts[at] or 1) - 1])))
        crossprod = crossprod.with_multiples(moves)
    return crossprod
