"""Plots of a cross-validation, and the scatterplot matrix."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leastwise.diagnostics.binned_scatter import BinnedScatter
from leastwise.diagnostics.exploration import TableSummary
from leastwise.diagnostics.plot_data import ScatterMatrix
from leastwise.report.plots import canvas
from leastwise.report.plots.canvas import BLUE, INK, ORANGE
from leastwise.validation.scores import Validation


def validation_figure(validation: Validation, residuals: list[BinnedScatter]) -> Figure:
    table = validation.table
    count, across = len(table["model"]), min(len(residuals), 3)
    down, top = -(-len(residuals) // across), 1 + 0.28 * count
    figure = canvas.panels(0, size=(max(3 * across, 6.5), top + 2.7 * down), title=validation.method.rstrip(","))[0]
    layout = figure.add_gridspec(2, height_ratios=[top, 2.7 * down])
    upper, lower = figure.add_subfigure(layout[0]), figure.add_subfigure(layout[1])
    axes, best = canvas.styled(upper.add_subplot()), table["rmse"].argmin()
    axes.errorbar(table["rmse"], range(count), xerr=table["std_error"], fmt="o", color=BLUE)
    axes.plot(table["rmse"][best], best, "D", color=ORANGE, zorder=3)
    canvas.row_ticks(axes, table["model"])
    canvas.name(axes, "Held-out RMSE, with one standard error")
    for place, binned in enumerate(residuals):
        axes = canvas.styled(lower.add_subplot(down, across, place + 1, sharey=axes if place else None))
        canvas.scatter(axes, binned)
        canvas.zero_line(axes)
        canvas.name(axes, "Held-out prediction", "" if place % across else "Held-out residual")
        axes.set_title(canvas.fitting(table["model"][place]), loc="left", **canvas.as_typed())
    return figure


def exploration_figure(exploration: TableSummary, matrix: ScatterMatrix) -> Figure:
    shown, pairs, left_out, labels, types = matrix
    if not shown:
        return canvas.message("There are no numbers or factors to plot.")
    names, count = list(shown), len(shown)
    side = min(9 / count, 3)
    title = f"{count} of {count + left_out} columns: pass a formula to choose others" if left_out else ""
    figure = canvas.panels(0, size=(side * count + 0.6, side * count + 0.6), title=title)[0]
    layout = figure.add_gridspec(count, count)
    for (x, y), binned in pairs.items():
        axes = canvas.styled(figure.add_subplot(layout[y, x]))
        axes.locator_params(nbins=3)
        if x == y:
            _distribution(axes, binned, exploration, names[x], shown[names[x]])
        else:
            canvas.scatter(axes, binned, smooth=not (shown[names[x]] or shown[names[y]]), size=5 * side)
            own = {
                row: binned.marks.get(row) for _, name, _, row in exploration.extremes if name in (names[x], names[y])
            }
            if y == count - 1:
                marks = {row: place for row, place in own.items() if place}
                canvas.mark(axes, marks, dict(zip(exploration.extreme_rows, labels, strict=True)), 6)
            _correlation(figure.add_subplot(layout[x, y]), exploration, names[x], names[y])
        for which, name, outer in (("x", names[x], y == count - 1), ("y", names[y], x == 0 and y > 0)):
            if shown[name] and (which == "x" or x != y):
                canvas.level_ticks(axes, which, shown[name], 10, 7)
            elif which == "x" or x != y:
                canvas.date_ticks(axes, which, types[name], 4)
            axis = axes.xaxis if which == "x" else axes.yaxis
            axis.set_tick_params(labelsize=7, label1On=outer)
            axis.get_offset_text().set_visible(outer)
            axis.set_label_text(canvas.fitting(name, int(16 * side)) if outer else "", **canvas.as_typed(8))
    figure.align_labels()
    return figure


def _distribution(
    axes: Axes, binned: BinnedScatter, exploration: TableSummary, name: str, levels: Sequence[str]
) -> None:
    if counts := exploration.levels.get(name):
        axes.bar(range(len(levels)), [counts[level] for level in levels], 0.5, color=BLUE, alpha=0.7)
    else:
        axes.stairs(*binned.histogram(), fill=True, color=BLUE, alpha=0.7)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    axes.set_title(canvas.fitting(name, 18), **canvas.as_typed(8))


def _correlation(axes: Axes, exploration: TableSummary, first: str, second: str) -> None:
    axes.set_axis_off()
    numeric = exploration.subject.numeric
    if first in numeric and second in numeric:
        value = exploration.correlations[numeric.index(first), numeric.index(second)]
        if np.isfinite(value):
            axes.text(0.5, 0.5, f"r = {value:.2f}", ha="center", va="center", color=INK, fontsize=7 + 4 * abs(value))
