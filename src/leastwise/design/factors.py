"""The formula functions that make and rearrange factors."""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from leastwise.core.arrays import Floats, Ints
from leastwise.errors import DataError, suggestion
from leastwise.formula.signatures import as_tuple
from leastwise.formula.syntax import Constant
from leastwise.sources.columns import Coded, label_of, relabelled

# These levels come last, in this order, and have no rank.
OTHER, MISSING = "(other)", "(missing)"


def in_order(ranks: Mapping[str, Any]) -> list[str]:
    ranked = sorted((level for level, rank in ranks.items() if rank is not None), key=ranks.__getitem__)
    return ranked + [level for level in (OTHER, MISSING) if ranks.get(level, 0) is None]


def lumped(factor: Coded, kept: Collection[str]) -> Coded:
    """Every level but those kept becomes (other)."""
    labels = [label if label in kept else OTHER for label in factor.labels]
    ranks = [None if label == OTHER else rank for label, rank in zip(labels, factor.ranks, strict=True)]
    return relabelled(factor.codes, labels, ranks)


def with_gaps_as_level(factor: Coded) -> Coded:
    codes = np.where(factor.codes < 0, len(factor.labels), factor.codes)
    return relabelled(codes, [*factor.labels, MISSING], [*factor.ranks, None])


def level_counts(factor: Coded) -> dict[str, int]:
    """The rows of each level that has some."""
    counts = np.bincount(factor.codes + 1)[1:].tolist()
    return {label: count for label, count in zip(factor.labels, counts, strict=False) if count}


def with_levels(factor: Coded, levels: Sequence[float | str]) -> Coded:
    """The factor in the given order, if one is given; any other value becomes a gap."""
    if not levels:
        return factor._replace(labels=list(factor.labels))
    labels = list(dict.fromkeys(map(label_of, levels)))
    return Coded(_recoded(factor, labels), labels, range(len(labels)))


def with_baseline(name: str, levels: list[str], ref: Constant) -> list[str]:
    """As in R, a number is a position if it can be one."""
    baseline = levels[int(ref) - 1] if isinstance(ref, float) and ref in range(1, len(levels) + 1) else label_of(ref)
    if baseline not in levels:
        raise DataError(f"In {name}, no row that is used has the level {baseline!r}. {suggestion(baseline, levels)}")
    return sorted(levels, key=lambda level: level != baseline)


def pooled(first: Coded, second: Coded) -> tuple[list[str], Ints, Ints]:
    """The sorted labels of both, and each one's codes among them."""
    labels = sorted({*first.labels, *second.labels})
    return labels, _recoded(first, labels), _recoded(second, labels)


def comparable(first: Coded, second: Coded) -> tuple[Floats | Ints, Floats | Ints]:
    """Numbers that compare as the values do: in a declared order if that holds both, else as text."""
    for factor, other in ((first, second), (second, first)):
        if isinstance(factor.ranks, range) and set(other.labels) <= set(factor.labels):
            return _recoded(first, factor.labels), _recoded(second, factor.labels)
    if looks_numeric(first) and looks_numeric(second):
        a, b = (factor.lookup([float(label) for label in factor.labels], np.nan) for factor in (first, second))
        return a, b
    return pooled(first, second)[1:]


def looks_numeric(factor: Coded) -> bool:
    try:
        return all(label_of(float(label)) == label for label in factor.labels)
    except ValueError:
        return False


def _recoded(factor: Coded, labels: list[str]) -> Ints:
    places = {label: place for place, label in enumerate(labels)}
    return np.array([*(places.get(label, -1) for label in factor.labels), -1])[factor.codes]


def cut(x: Floats, options: dict[str, Constant]) -> Coded:
    breaks = np.sort(np.array(as_tuple(options["breaks"]), dtype=float))
    right, closed = bool(options["right"]), bool(options["include.lowest"])
    codes = np.searchsorted(breaks, x, side="left" if right else "right") - 1
    codes[codes == len(breaks) - 1] = -1
    edge = 0 if right else len(breaks) - 2
    if closed:
        codes[x == breaks[0 if right else -1]] = edge
    for digits in range(3, 18):
        ends = [f"{value:.{digits}g}".replace("inf", "Inf") for value in breaks]
        if len(set(ends)) == len(ends):
            break
    labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(ends)]
    if closed:
        labels[edge] = f"[{labels[edge][1:-1]}]"
    labels = [label_of(label) for label in as_tuple(options["labels"])] or labels
    return Coded(codes, labels, range(len(labels)))
