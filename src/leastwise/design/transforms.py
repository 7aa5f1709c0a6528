"""What scale, poly, ns, bs, lump, cut, mean, median and sd learn from the rows used, to apply again to new data."""

from collections import Counter
from collections.abc import Iterable
from functools import partial

import numpy as np

from leastwise import limits
from leastwise.design.evaluation import Evaluator, learns
from leastwise.design.factors import even_breaks, level_counts
from leastwise.design.model_frame import Learnt, ModelFrame
from leastwise.design.rows import Rows
from leastwise.errors import DataError
from leastwise.formula.signatures import as_tuple
from leastwise.formula.syntax import Node
from leastwise.numerics.arrays import Floats
from leastwise.numerics.bases import Moments
from leastwise.numerics.passes import viewed
from leastwise.numerics.quantiles import quantiles


def learn(nodes: Iterable[Node], rows: Rows) -> Learnt:
    """Calls that do not hold one another share their passes."""
    waiting = {call.text: call for node in nodes if node.arguments for call in node.walk() if learns(call)}
    learnt: Learnt = {}
    while waiting:
        ready = [call for call in waiting.values() if not any(n.text in waiting for n in call.arguments[0].walk())]
        splines = [call for call in ready if call.calls("ns", "bs")]
        if lumps := [call for call in ready if call.calls("lump")]:
            learnt = learnt | _common_levels(lumps, learnt, rows)
        if ranked := [call for call in ready if call.calls("median", "cut")]:
            learnt = learnt | _thresholds(ranked, learnt, rows)
        if others := [call for call in ready if call not in splines + lumps + ranked]:
            moments = rows.reduce(partial(_moments, others, learnt), _merge_moments)
            learnt = learnt | {call.text: _recurrence(call, found) for call, found in zip(others, moments, strict=True)}
        if splines:
            learnt = learnt | _knots(splines, learnt, rows)
        waiting = {text: call for text, call in waiting.items() if text not in learnt}
    return learnt


def _inputs(calls: list[Node], learnt: Learnt, frame: ModelFrame, printed: bool = False) -> list[Floats]:
    """The values that are present."""
    inputs = [Evaluator(frame, learnt, printed).finite_numbers(call.arguments[0]) for call in calls]
    return [values[~np.isnan(values)] for values in inputs] if frame.chunk.flawed else inputs


def _common_levels(calls: list[Node], learnt: Learnt, rows: Rows) -> Learnt:
    def count(frame: ModelFrame) -> list[Counter[str]]:
        return [Counter(level_counts(Evaluator(frame, learnt).factor(call.arguments[0]))) for call in calls]

    def merge(firsts: list[Counter[str]], seconds: list[Counter[str]]) -> list[Counter[str]]:
        for call, first, second in zip(calls, firsts, seconds, strict=True):
            first.update(second)
            if len(first) > limits.GROUPS:
                raise DataError(f"{call.text} meets over {limits.GROUPS} levels, which is the limit. Leave it out.")
        return firsts

    return {
        call.text: sorted(level for level, size in counts.items() if size >= _whole(call, "min", 1))
        for call, counts in zip(calls, rows.reduce(count, merge), strict=True)
    }


def _thresholds(calls: list[Node], learnt: Learnt, rows: Rows) -> Learnt:
    passes = viewed(rows.reduce, partial(_inputs, calls, learnt, printed=True))
    found: Learnt = {}
    for call, (low, median, high) in zip(calls, quantiles(passes, len(calls), (0, 0.5, 1)).tolist(), strict=True):
        if np.isnan(median):
            raise _too_few(call, "values", "has none")
        if call.calls("cut") and low == high:
            raise _too_few(call, "2 different values", "has 1")
        found[call.text] = even_breaks(low, high, _whole(call, "breaks", 2)) if call.calls("cut") else [median]
    return found


def _whole(call: Node, option: str, default: int) -> int:
    value = call.options.get(option)
    return int(value) if isinstance(value, float) else default


def _moments(calls: list[Node], learnt: Learnt, frame: ModelFrame) -> list[Moments]:
    inputs = _inputs(calls, learnt, frame)
    return [Moments.of(values, _whole(call, "degree", 1)) for call, values in zip(calls, inputs, strict=True)]


def _merge_moments(firsts: list[Moments], seconds: list[Moments]) -> list[Moments]:
    return list(map(Moments.merge, firsts, seconds))


def _recurrence(call: Node, moments: Moments) -> list[float]:
    if not len(moments.points):
        raise _too_few(call, "values", "has none")
    recurrence = moments.recurrence()
    values = 1 + np.count_nonzero(recurrence[3::2])
    if values <= moments.degree and (call.calls("poly") or (call.options.get("scale") and call.options["center"])):
        raise _too_few(call, f"{moments.degree + 1} different values", f"has {values}")
    return recurrence


def _too_few(call: Node, wanted: str, found: str) -> DataError:
    return DataError(
        f"{call.text} needs {wanted}, but in the rows used {call.arguments[0].text} {found}. Use a simpler term."
    )


def _knots(calls: list[Node], learnt: Learnt, rows: Rows) -> Learnt:
    passes = viewed(rows.reduce, partial(_inputs, calls, learnt))
    shares = []
    for call in calls:
        free = _whole(call, "degree", 1)
        inner = 0 if call.options["knots"] else max(_whole(call, "df", free) - free, 0)
        shares.append(np.linspace(0, 1, inner + 2))
    wanted = np.unique(np.concatenate(shares))
    knots: Learnt = {}
    for call, own, found in zip(calls, shares, quantiles(passes, len(calls), wanted.tolist()), strict=True):
        low, *inner_knots, high = found[np.searchsorted(wanted, own)].tolist()
        given = sorted(map(float, as_tuple(call.options["knots"])))
        if low == high or not all(low < knot < high for knot in given):
            raise _too_few(call, "a range that holds its knots", f"runs from {low:g} to {high:g}")
        # Ties can put a quantile on the boundary. Like R since 4.3, move it an eighth of the way inward.
        clear = [low, *(knot for knot in inner_knots if low < knot < high), high]
        floor, ceiling = low + (clear[1] - low) / 8, high - (high - clear[-2]) / 8
        knots[call.text] = [low, *(given or np.clip(inner_knots, floor, ceiling).tolist()), high]
    return knots
