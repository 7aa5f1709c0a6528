"""The formula functions that make and rearrange factors."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from leastwise.data.columns import Coded, distinct, label_of, relabelled
from leastwise.errors import DataError, suggestion
from leastwise.formula.signatures import LevelOrIndex, as_tuple
from leastwise.formula.syntax import Constant
from leastwise.literals import number_in, spelt_among
from leastwise.numerics.arrays import Floats, Ints

# These levels come last, in this order, and have no rank.
OTHER, MISSING = "(other)", "(missing)"
_FEW_LEVELS = 15  # text with more values than this, nearly all numbers, is numbers
_is_number = re.compile(r"\s*[-+]?[$€£]?(\d[\d,]*\.?\d*|\.\d+)([eE][-+]?\d+)?%?\s*").fullmatch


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


def with_levels(factor: Coded, levels: Sequence[str], names: Sequence[float | str] = ()) -> Coded:
    """The factor in the given order, if one is given, and under any new names; any other value becomes a gap."""
    if not levels:
        return factor._replace(ranks=list(factor.ranks)) if factor.is_truth else factor
    labels = [spelt_among(level, factor.labels) for level in levels]
    return relabelled(recoded(factor, labels), [*map(label_of, names)] or list(levels), range(len(levels)))


def led_by(factor: Coded, ref: Constant) -> Coded:
    """With the named level first. A position has to wait for `with_baseline`, when all the levels are known."""
    if not isinstance(ref, str):
        return factor
    first, pairs = spelt_among(ref, factor.labels), zip(factor.labels, factor.ranks, strict=True)
    return factor._replace(ranks=[None if rank is None else (label != first, rank) for label, rank in pairs])


def with_baseline(name: str, levels: list[str], ref: Constant) -> list[str]:
    """As in R, a number is a position if it can be one."""
    baseline = spelt_among(label_of(ref), levels)
    if isinstance(ref, LevelOrIndex):
        if baseline not in levels and ref.is_integer() and -len(levels) <= ref < len(levels):
            baseline = levels[int(ref)]
    elif isinstance(ref, float) and ref in range(1, len(levels) + 1):
        baseline = levels[int(ref) - 1]
    if baseline not in levels:
        raise DataError(f"In {name}, no row that is used has the level {baseline!r}. {suggestion(baseline, levels)}")
    return sorted(levels, key=lambda level: level != baseline)


def crossed(first: Coded, second: Coded, separator: str) -> Coded:
    """A level for each pair that occurs. As in R, the first factor varies fastest."""
    count = len(first.labels)
    codes, cells = distinct(
        np.where((first.codes < 0) | (second.codes < 0), np.nan, second.codes * count + first.codes)
    )
    pairs = [(int(cell) % count, int(cell) // count) for cell in cells.tolist()]
    labels = [first.labels[a] + separator + second.labels[b] for a, b in pairs]
    if len(set(labels)) < len(labels):
        raise DataError(f"Joined by {separator!r}, two pairs of levels get one name. Give interaction() another sep=.")
    return Coded(codes, labels, [(_sort_key(second, b), _sort_key(first, a)) for a, b in pairs])


def _sort_key(factor: Coded, code: int) -> tuple[bool, Any]:
    rank = factor.ranks[code]
    return rank is None, factor.labels[code] if rank is None else rank


def pooled(first: Coded, second: Coded) -> tuple[list[str], Ints, Ints]:
    """The sorted labels of both, and each one's codes among them."""
    labels = sorted({*first.labels, *second.labels})
    return labels, recoded(first, labels), recoded(second, labels)


def number_of(label: str) -> float:
    """The number that a label spells, else NaN."""
    try:
        return number_in(label)
    except ValueError:
        return np.nan


def looks_numeric(labels: Collection[str]) -> bool:
    """Whether they are the names that numbers get: '4', and not '04'."""
    return all(label_of(number_of(label)) == label for label in labels)


def check_not_numbers(name: str, labels: Sequence[str]) -> None:
    """Refuse to make a factor of measurements that are held as text. Whole numbers alone may well be codes."""
    sample = labels[:60]
    if len(sample) <= _FEW_LEVELS or sum(not _is_number(label) for label in sample) > len(sample) / 5:
        return
    odd = next((label for label in labels if not _is_number(label)), None)
    if odd is not None or not all(label.strip().isdigit() for label in sample):
        stray = "" if odd is None else f", and also {odd!r}"
        raise DataError(
            f"{name} holds numbers as text, such as {next(filter(_is_number, sample))!r}{stray}. Convert it to "
            f"numbers, or write factor({name}) if they are categories."
        )


def recoded(factor: Coded, labels: Sequence[str]) -> Ints:
    places = {label: place for place, label in enumerate(labels)}
    return np.array([*(places.get(label, -1) for label in factor.labels), -1])[factor.codes]


def even_breaks(low: float, high: float, count: int) -> list[float]:
    """R's: the outer two lie a thousandth of the range beyond the values."""
    margin = (high - low) / 1000
    return [low - margin, *np.linspace(low, high, count + 1)[1:-1].tolist(), high + margin]


def cut(x: Floats, edges: Sequence[float | str], options: dict[str, Constant]) -> Coded:
    breaks = np.sort(np.array(edges, dtype=float))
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
