"""What an experienced analyst would point out on first seeing a table."""

from collections.abc import Iterator

import numpy as np

from leastwise import limits
from leastwise.analysis.survey import Survey
from leastwise.errors import counted, listed
from leastwise.model.notes import alike_levels

_SKEWNESS = 1.5
_WIDE_RATIO = 20
_NEAR_COPY = 0.95
_COSTLY_SHARE = 0.1


def remarks_on(survey: Survey) -> list[str]:
    return [*survey.subject.remarks, *_gaps(survey), *_factors(survey), *_shapes(survey), *_copies(survey)]


def _gaps(survey: Survey) -> Iterator[str]:
    for name, gaps in survey.gaps.items():
        if gaps >= _COSTLY_SHARE * survey.rows:
            yield (
                f"{name} is missing in {counted(gaps, 'row')} ({gaps / survey.rows:.0%}), and any model that uses it "
                f"loses them. Leaving it out would make {survey.sole_gaps[name]} more complete."
            )


def _factors(survey: Survey) -> Iterator[str]:
    for name, counts in survey.levels.items():
        if counts is None:
            yield f"{name} has over {limits.COLUMNS} different values, too many for a factor."
        elif len(counts) == 1:
            yield f"{name} has only one value."
        elif counts and max(counts.values()) == 1:
            yield f"{name} is different in every row, like a name or an id: a dot in a formula leaves it out."
        else:
            yield from alike_levels(name, counts)


def _shapes(survey: Survey) -> Iterator[str]:
    subject = survey.subject
    skewed: dict[str, list[str]] = {"log": [], "log1p": []}
    for place, name in enumerate(subject.numeric):
        of = {key: values[place] for key, values in survey.numbers.items()}
        if of["infinite"]:
            yield f"{name} is infinite in {counted(of['infinite'], 'row')}, counted here as missing."
        if of["min"] == of["max"]:
            yield f"{name} is constant."
        if not of["q1"] < of["q3"] or subject.kinds[name] != "number":
            continue
        lopsided = of["q3"] - of["median"] > 1.5 * (of["median"] - of["q1"]) and of["max"] > _WIDE_RATIO * of["min"] > 0
        if of["min"] >= 0 and (lopsided or of["skewness"] > _SKEWNESS) and of["max"] > 5 * of["min"]:
            skewed["log" if of["min"] > 0 else "log1p"].append(subject.variables[name].text)
    for function, names in skewed.items():
        if names:
            verb = "is" if len(names) == 1 else "are"
            yield f"{listed(names)} {verb} skewed to the right. Try a logarithm, as in {function}({names[0]})."
    extremes = survey.extremes
    for (distance, name, value, _), label in zip(extremes, subject.source.labels(survey.extreme_rows), strict=True):
        yield f"{name} has an extreme value: {value:.7g} for {label}, {distance:.1f} standard deviations from the mean."


def _copies(survey: Survey) -> Iterator[str]:
    names, sizes = survey.subject.numeric, np.triu(np.abs(np.nan_to_num(survey.correlations)), 1)
    pairs = sorted(np.argwhere(sizes > _NEAR_COPY).tolist(), key=lambda pair: -sizes[pair[0], pair[1]])
    found = [
        f"{names[a]} with {names[b]} ({survey.correlations[a, b]:.3f})"
        for a, b in pairs
        if survey.subject.response not in (names[a], names[b])
    ]
    if found:
        yield f"Some columns are near duplicates, so a model cannot tell their effects apart: {listed(found, 5)}."
