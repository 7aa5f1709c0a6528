"""Plots of shrunk and averaged models."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leastwise.errors import LeastwiseError, check_choice
from leastwise.model.equation import Equation
from leastwise.report.plots import canvas
from leastwise.report.plots.canvas import BLUE, GREY, INK, ORANGE

_NAMED = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK)  # Okabe and Ito's colours
_MOST_ROWS, _MOST_LINES = 40, 300


def shrunk_figure(equation: Equation, kind: str, ax: Axes | None = None) -> Figure:
    check_choice("kind of plot", kind, ("search", "path", "cv"))
    validated = len(equation.tables["cv"]["rmse"]) > 0
    if kind == "cv" and not validated:
        raise LeastwiseError(
            "The penalty was given, so nothing was cross-validated. Leave out penalty, or plot 'path'."
        )
    if np.count_nonzero(equation.tables["path"]["penalty"]) < 2:
        return canvas.message("No term enters at this penalty, so there is no path.")
    panels = [_path] * (kind != "cv") + [_error] * (kind != "path" and validated)
    figure, all_axes = canvas.panels(len(panels), 2, (6.5 if len(panels) == 1 else 5, 4.2), ax=ax)
    for panel, axes in zip(panels, all_axes, strict=True):
        axes.set_xscale("log", nonpositive="mask")
        panel(axes, equation)
        axes.invert_xaxis()
        if penalty := equation.numbers["penalty"]:
            axes.axvline(penalty, color=GREY, linewidth=1, linestyle="--")
    return figure


def _path(axes: Axes, equation: Equation) -> None:
    penalties, strengths = equation.tables["path"]["penalty"], equation.tables["strengths"]
    row = int(equation.numbers["row"])
    order = sorted(strengths, key=lambda term: (-abs(strengths[term][row]), -np.abs(strengths[term]).max()))
    for term in order[len(_NAMED) : _MOST_LINES]:
        axes.plot(penalties, strengths[term], color=GREY, linewidth=0.6, alpha=0.5)
    lines = [
        axes.plot(penalties, strengths[term], color=colour)[0] for term, colour in zip(order, _NAMED, strict=False)
    ]
    canvas.zero_line(axes)
    canvas.name(axes, "Penalty", "Standardised coefficient", "Path (a factor by its strength)")
    names = [canvas.fitting(term, 24) for term in order[: len(lines)]]
    legend = axes.legend(
        lines, names, frameon=False, ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.16), fontsize=8
    )
    for text in legend.get_texts():
        text.set(**canvas.as_typed(8))


def _error(axes: Axes, equation: Equation) -> None:
    table, amount = equation.tables["cv"], equation.numbers["relaxation"]
    amounts = table.get("relaxation", np.zeros(len(table["rmse"])))
    for other in np.unique(amounts[amounts != amount]):
        axes.plot(table["penalty"][amounts == other], table["rmse"][amounts == other], color=GREY, linewidth=0.6)
    penalties, rmse, error, size = (table[name][amounts == amount] for name in ("penalty", "rmse", "std_error", "size"))
    row = int(equation.numbers["row"])
    axes.fill_between(penalties, rmse - error, rmse + error, color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(penalties, rmse, color=BLUE)
    axes.plot(penalties[row], rmse[row], "D", color=ORANGE, label=f"chosen: {size[row]} of the terms")
    canvas.name(axes, "Penalty", "Held-out RMSE", "Cross-validated error, with one standard error")
    axes.legend(fontsize=8, frameon=False)


def averaged_figure(equation: Equation, ax: Axes | None = None) -> Figure:
    table = equation.tables["importance"]
    if not len(order := np.argsort(-table["weight"], kind="stable")[:_MOST_ROWS]):
        return canvas.message("There are no candidate terms.")
    figure, (axes,) = canvas.panels(1, size=(6.5, max(3.2, 1.3 + 0.2 * len(order))), ax=ax)
    axes.barh(range(len(order)), table["weight"][order], 0.7, color=BLUE)
    canvas.row_ticks(axes, [table["term"][term] for term in order])
    axes.set_xlim(0, 1)
    canvas.name(axes, "Total weight of the models that hold the term", title="Importance")
    return figure
