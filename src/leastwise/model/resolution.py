"""Copies that differ from their originals only by rounding, such as a price saved again in another currency.

What is left of such a copy is noise, and would get a coefficient of millions. Its size cannot tell it from a real but
small difference, as between a start and an end. The digits that were recorded can.
"""

from decimal import Decimal
from functools import partial

import numpy as np

from leastwise.design.contrasts import Design
from leastwise.design.evaluation import Evaluator
from leastwise.design.model_frame import ModelFrame
from leastwise.design.rows import Rows
from leastwise.formula.syntax import Node
from leastwise.numerics.arrays import Floats, squares
from leastwise.numerics.regression import Regression

NEGLIGIBLE = 1e-6  # the share of a column's spread under which its rounding counts as noise
_SAMPLE = 200


def resolution_of_copies(design: Design, regression: Regression, rows: Rows) -> dict[str, float]:
    """Half the last recorded digit of each plain column that the others all but determine."""
    if regression.amplification < (10 * NEGLIGIBLE) ** -2:
        return {}
    system, kept = regression.system, regression.kept
    factor = regression.qr.factor[int(system.intercept) :]
    spreads = np.sqrt(squares(factor))
    close = design.slopes[kept] & (np.sqrt(squares(regression.qr.inverse, axis=1)) * spreads > 0.1 / NEGLIGIBLE)
    per_row = system.lengths[0] if system.intercept else np.sqrt(system.n)
    spread_of = {
        design.keys[column][0]: size / per_row for column, size in zip(kept[close], spreads[close], strict=True)
    }
    nodes = [node for name, node in design.formula.variables.items() if name in spread_of and node.kind == "name"]
    samples = rows.reduce(partial(_sample, nodes), _merge) if nodes else []
    halves = {node.text: _last_digit(sample) / 2 for node, sample in zip(nodes, samples, strict=True)}
    return {name: half for name, half in halves.items() if half < NEGLIGIBLE * spread_of[name]}


def _sample(nodes: list[Node], frame: ModelFrame) -> list[Floats]:
    columns = (Evaluator(frame, {}).numbers(node) for node in nodes)
    return [values[np.abs(values) > 0][:_SAMPLE] for values in columns]


def _merge(firsts: list[Floats], seconds: list[Floats]) -> list[Floats]:
    return [np.append(first, second)[:_SAMPLE] for first, second in zip(firsts, seconds, strict=True)]


def _last_digit(values: Floats) -> float:
    """Its root mean square, whether the values were rounded to decimals, to significant digits or to 32 bits."""
    written = [Decimal(repr(value)).normalize() for value in values.tolist()]
    digits = max((len(number.as_tuple().digits) for number in written), default=17)
    places = np.array([number.adjusted() - digits + 1 for number in written], dtype=float)
    units = 10 ** np.maximum(places, min((int(number.as_tuple().exponent) for number in written), default=0))
    singles = values.astype(np.float32)
    if (singles == values).all() or (singles.astype(str).astype(float) == values).all():
        units = np.maximum(units, 2 * np.spacing(np.abs(singles)))
    return float(np.sqrt(np.mean(units**2))) if len(units) else 0.0
