"""The series that each plot shows, as clouds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from leastwise.analysis.clouds import Cloud, Points, clouds
from leastwise.analysis.evidence import gather
from leastwise.analysis.residuals import Block, over_blocks
from leastwise.analysis.survey import Sheet, Survey
from leastwise.core.arrays import Floats, Ints, squares
from leastwise.core.passes import viewed
from leastwise.design.coding import Design
from leastwise.design.evaluation import Evaluator
from leastwise.design.lots import scrambled
from leastwise.formula.syntax import Node, column
from leastwise.model.fitted import Fitted
from leastwise.model.importance import strongest_coefficients, unique_shares
from leastwise.sources.columns import Coded, take

MOST_PANELS = 24
MOST_IN_MATRIX = 8
_MOST_LEVELS = 60


@dataclass(frozen=True)
class Panel:
    name: str
    cloud: Cloud
    levels: Sequence[str] = ()


@dataclass(frozen=True)
class ResidualViews:
    """Plots of one fit. They all label the same few rows: the furthest from the fit, and the most influential."""

    fitted: Fitted
    labels: dict[int, str]

    @classmethod
    def of(cls, fitted: Fitted) -> "ResidualViews":
        extremes = gather(fitted).extremes
        rows = list(dict.fromkeys([*extremes["studentised"].rows.tolist(), *extremes["cooks"].rows[:2].tolist()]))
        return cls(fitted, dict(zip(rows, fitted.rows.source.labels(rows), strict=True)))

    def _clouds(self, series_of: Callable[[Block], Sequence[Floats]], pairs: Sequence[tuple[int, int]]) -> list[Cloud]:
        def points_of(block: Block) -> Points:
            return Points(np.array(series_of(block)), block.rows)

        passes = viewed(partial(over_blocks, self.fitted, placed=True), points_of)
        return clouds(passes, self.fitted.n, pairs, list(self.labels)) if pairs else []

    def diagnostics(self) -> list[Cloud]:
        """Residuals by fitted value; the standardised residuals; their roots by fitted value; them by leverage."""
        return self._clouds(_diagnostic_series, [(0, 1), (2, 2), (0, 3), (4, 2)])

    def residuals(self) -> Cloud:
        return self._clouds(lambda block: [block.pearson], [(0, 0)])[0]

    def predictors(self) -> list[Panel]:
        design, nodes = self.fitted.design, {}
        for name, node in _strongest_first(self.fitted).items():
            shown = [column(inner) for inner in node.columns] if name in design.widths else [node]
            nodes.update({each.title: each for each in shown})
        names = list(nodes)[:MOST_PANELS]
        series_of = partial(_predictor_series, design, [nodes[name] for name in names])
        found = self._clouds(series_of, [(place + 1, 0) for place in range(len(names))])
        return [
            Panel(name, cloud, design.levels.get(nodes[name].text, ()))
            for name, cloud in zip(names, found, strict=True)
        ]

    def added_variables(self) -> list[tuple[Panel, float]]:
        """For each coefficient, the response and its column with the other columns taken out; and the slope."""
        regression = self.fitted.regression
        places = strongest_coefficients(self.fitted, MOST_PANELS)
        found = self._clouds(partial(_added_series, places), [(at, at + len(places)) for at in range(len(places))])
        return [
            (Panel(self.fitted.design.names[regression.kept[place]], cloud), float(regression.estimates[place]))
            for place, cloud in zip(places, found, strict=True)
        ]


def _strongest_first(fitted: Fitted) -> dict[str, Node]:
    """The variables, in the model's order if there is a panel for each."""
    formula = fitted.formula
    if len(formula.variables) <= MOST_PANELS:
        return formula.variables
    order = np.argsort(-unique_shares(fitted), kind="stable")
    return {name: formula.variables[name] for term in order for name in formula.terms[term]}


def _diagnostic_series(block: Block) -> list[Floats]:
    standardised = block.standardised
    return [block.fitted, block.pearson, standardised, np.sqrt(np.abs(standardised)), block.hat]


def _predictor_series(design: Design, nodes: list[Node], block: Block) -> list[Floats]:
    evaluator, series = Evaluator(block.strips.frame, design.learnt), [block.pearson]
    for place, node in enumerate(nodes):
        value = block.strips.values[node.text] if node.text in design.levels else evaluator.value(node)
        value = take(value, block.span)
        series.append(
            _jittered(value, design.levels[node.text], block.rows, place) if isinstance(value, Coded) else value
        )
    return series


def _jittered(factor: Coded, levels: Sequence[str], rows: Ints, key: int) -> Floats:
    """Each level's place, spread a little so that rows do not hide one another."""
    places = {level: place for place, level in enumerate(levels)}
    spots: Floats = factor.lookup([places.get(label, np.nan) for label in factor.labels], np.nan)
    return spots + 0.5 * (scrambled(rows, key + 1) / 2.0**64 - 0.5)


def _added_series(places: Ints, block: Block) -> list[Floats]:
    spread = block.regression.spread[places]
    own = (spread / squares(spread, axis=1)[:, None]) @ block.basis
    return [*own, *(block.pearson + block.regression.estimates[places, None] * own)]


def scatter_matrix(survey: Survey) -> tuple[dict[str, Sequence[str]], dict[tuple[int, int], Cloud], int]:
    """The variables shown, with their levels; a cloud for each pair, lower triangle; and how many were left out."""
    subject = survey.subject
    usable: dict[str, Sequence[str]] = {}
    for name in sorted(subject.variables, key=lambda name: name == subject.response):  # the response along the bottom
        counts = survey.levels.get(name)
        if counts and len(counts) <= _MOST_LEVELS and max(counts.values()) > 1:
            usable[name] = sorted(counts)
        elif name not in survey.levels and survey.gaps[name] < survey.rows:
            usable[name] = ()
    names = list(usable)
    if len(names) > MOST_IN_MATRIX:
        names = [*names[: MOST_IN_MATRIX - 1], names[-1]]
    shown = {name: usable[name] for name in names}
    points_of = partial(_matrix_points, shown, subject.numeric, subject.categorical)
    passes = viewed(subject.over_sheets, points_of)
    pairs = [(x, y) for y in range(len(names)) for x in range(y + 1)]
    found = clouds(passes, survey.rows, pairs, survey.extreme_rows) if pairs else []
    return shown, dict(zip(pairs, found, strict=True)), len(usable) - len(names)


def _matrix_points(shown: dict[str, Sequence[str]], numeric: list[str], categorical: list[str], sheet: Sheet) -> Points:
    rows = np.arange(sheet.start, sheet.start + sheet.size)
    series = [
        _jittered(sheet.factors[categorical.index(name)], levels, rows, key)
        if levels
        else sheet.numbers[numeric.index(name)]
        for key, (name, levels) in enumerate(shown.items())
    ]
    return Points(np.array(series), rows)
