"""One pass that finds the extent of every variable, and keeps a bounded random sample of the rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from leastwise.data.columns import Coded, Column, gaps_in, take
from leastwise.design import factors
from leastwise.design.contrasts import Design
from leastwise.design.evaluation import Evaluator
from leastwise.design.model_frame import ModelFrame
from leastwise.design.rows import Rows
from leastwise.design.splits import scrambled
from leastwise.numerics.arrays import Floats


@dataclass(frozen=True)
class Extent:
    """What all the rows hold, sampled or not."""

    variables: dict[str, tuple[float, float]]  # the least and greatest value of each that is a number
    columns: dict[str, tuple[float, float]]  # the same of the data's columns that they are made from
    gappy: frozenset[str]

    def merge(self, other: "Extent") -> "Extent":
        return Extent(
            _widest(self.variables, other.variables), _widest(self.columns, other.columns), self.gappy | other.gappy
        )


@dataclass(frozen=True)
class Sample:
    """The rows of least lot, in the order of their lots: the same however the data is chunked."""

    lots: Floats
    response: Floats  # less any offset
    weights: Floats
    values: dict[str, Column]
    extent: Extent

    @classmethod
    def of(cls, design: Design, rows: Rows, most: int, seed: int) -> "Sample":
        sample: Sample = rows.reduce(partial(_draw, design, most, seed), partial(_merge, most), placed=True)
        return sample

    @property
    def size(self) -> int:
        return len(self.lots)


def _draw(design: Design, most: int, seed: int, frame: ModelFrame) -> Sample:
    formula, evaluator = design.formula, Evaluator(frame, design.learnt)
    values = {name: evaluator.variable(node) for name, node in formula.variables.items()}
    columns = {name: frame.column(name) for node in formula.variables.values() for name in node.columns}
    gappy = frozenset(name for name, value in values.items() if frame.marks_gaps and gaps_in(value).any())
    response = evaluator.numbers(formula.response) - sum(map(evaluator.numbers, formula.offsets), 0.0)
    lots = scrambled(frame.rows, seed % 2**64).astype(float)
    kept = lots.argsort()[:most]
    return Sample(
        lots[kept],
        response[kept],
        np.ones(len(kept)) if frame.weights is None else frame.weights[kept],
        {name: take(value, kept) if isinstance(value, Coded) else value[..., kept] for name, value in values.items()},
        Extent(_ranges(values), _ranges(columns), gappy),
    )


def _ranges(values: dict[str, Column]) -> dict[str, tuple[float, float]]:
    return {
        name: (float(np.fmin.reduce(value)), float(np.fmax.reduce(value)))
        for name, value in values.items()
        if not isinstance(value, Coded) and value.ndim == 1 and not np.isnan(value).all()
    }


def _widest(
    firsts: dict[str, tuple[float, float]], seconds: dict[str, tuple[float, float]]
) -> dict[str, tuple[float, float]]:
    both = {name: (*ends, *seconds.get(name, ())) for name, ends in firsts.items()}
    return seconds | {name: (min(ends), max(ends)) for name, ends in both.items()}


def _merge(most: int, first: Sample, second: Sample) -> Sample:
    kept = np.append(first.lots, second.lots).argsort()[:most]

    def joined(one: Floats, other: Floats) -> Floats:
        return np.concatenate((one, other), axis=-1)[..., kept]

    def joined_column(one: Column, other: Column) -> Column:
        if not (isinstance(one, Coded) or isinstance(other, Coded)):
            return joined(one, other)
        assert isinstance(one, Coded) and isinstance(other, Coded)
        labels, *codes = factors.pooled(one, other)
        return Coded(np.concatenate(codes)[kept], labels, one.ranks if one.is_truth else labels)

    return Sample(
        joined(first.lots, second.lots),
        joined(first.response, second.response),
        joined(first.weights, second.weights),
        {name: joined_column(value, second.values[name]) for name, value in first.values.items()},
        first.extent.merge(second.extent),
    )
