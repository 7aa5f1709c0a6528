"""Self-contained pages that read from top to bottom, for someone who did not run the analysis."""

import io
import os
import warnings
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from leastwise.data.source import Source
from leastwise.data.tables import Columns
from leastwise.diagnostics.exploration import TableSummary
from leastwise.diagnostics.plot_data import PlotData, ScatterMatrix
from leastwise.errors import LeastwiseError, counted, listed
from leastwise.inference.coefficients import Uncertainty, coefficient_table
from leastwise.io import write_atomically
from leastwise.model.fitted import Fitted
from leastwise.model.notes import data_notes, model_notes
from leastwise.report.blocks import Block, NoteList, Paragraph, Picture
from leastwise.report.findings import chosen_blocks
from leastwise.report.fits import check_blocks, coefficient_grid, goodness_lines, without_aliased
from leastwise.report.html import Sections, page
from leastwise.report.plots.fits import fit_figure
from leastwise.report.plots.searches import findings_figure, search_figure
from leastwise.report.plots.studies import exploration_figure
from leastwise.report.searches import search_blocks, search_notes
from leastwise.report.studies import exploration_blocks
from leastwise.selection.outcome import Outcome
from leastwise.selection.post_selection import Findings

_FINDINGS = "Each is the effect with the other candidates allowed for. An interval that spans zero is no finding."
CAPTIONS = {
    "diagnostics": "A sound model shows no pattern under the orange smoothers, and its Q-Q plot follows the line. "
    "A row beyond a Cook's distance contour sways the estimates by itself.",
    "histogram": "Prediction intervals rest on the residuals following the normal curve.",
    "predictors": "A bend against one predictor calls for a transform of it, and a funnel for robust errors.",
    "added_variable": "Each line's slope is a coefficient. Rows far to the left or right have most say in it.",
}


def write_fit_report(checks: Columns, plots: PlotData, path: str | os.PathLike[str]) -> None:
    fitted = plots.fitted
    table = coefficient_table(fitted, Uncertainty.classical(fitted))
    method = (
        f"A linear model, fitted by {_kind_of_fit(fitted)}. Each estimate is the change in the response for one "
        "unit of its column, or from a factor's first level, with the other columns held fixed. The intervals and "
        "p-values assume independent normal errors of equal variance, and a model that was fixed in advance."
    )
    model: list[Block] = [
        coefficient_grid(without_aliased(table), interval=0.95),
        Paragraph("\n".join(goodness_lines(fitted, test=True))),
        NoteList(model_notes(fitted)),
    ]
    sections: Sections = {
        "Data": _data_blocks(fitted, data_notes(fitted)),
        "Method": [Paragraph(str(fitted.formula)), Paragraph(method)],
        "Model": model,
        **_checks_and_plots(checks, plots),
    }
    _write(f"A linear model of {fitted.formula.response.text}", sections, path, fitted.rows.source)


def write_selection_report(
    outcome: Outcome, findings: Findings, checks: Columns, plots: PlotData, path: str | os.PathLike[str]
) -> None:
    largest = outcome.largest
    sentence, *record = search_blocks(outcome)
    candidates = f"The candidates were {listed(largest.formula.labels, 100) or 'none'}."
    picture = _picture(search_figure(outcome, "search"), "How the models score, and which terms each holds.")
    sections: Sections = {
        "Data": _data_blocks(largest, data_notes(largest)),
        "Method": [
            sentence,
            Paragraph(f"{candidates} Each model was fitted by {_kind_of_fit(largest)}."),
            *record,
            picture,
        ],
        "Model": [
            *chosen_blocks(outcome, findings),
            _picture(findings_figure(outcome, findings), _FINDINGS),
            NoteList(search_notes(outcome)),
        ],
        **_checks_and_plots(checks, plots),
    }
    _write(f"Choosing a model of {largest.formula.response.text}", sections, path, largest.rows.source)


def write_exploration_report(
    exploration: TableSummary, matrix: ScatterMatrix, remarks: list[str], path: str | os.PathLike[str]
) -> None:
    source = exploration.subject.source
    caption = "Each pair of columns below the diagonal, its correlation above, and each column's own spread along it."
    sections: Sections = {
        "Data": exploration_blocks(exploration, remarks),
        "Plots": [_picture(exploration_figure(exploration, matrix), caption)],
    }
    _write(f"A first look at {_called(source)}", sections, path, source)


def _called(source: Source) -> str:
    """Without folders, which are no business of the page's readers."""
    return listed((path.name for path in source.paths), 3) or source.name


def _kind_of_fit(fitted: Fitted) -> str:
    weights = fitted.rows.row_filter.weights
    if weights is None:
        return "ordinary least squares"
    return "weighted least squares" + (f", with weights from {weights.name}" if weights.columns else "")


def _data_blocks(fitted: Fitted, notes: list[str]) -> list[Block]:
    rows, within = fitted.rows, fitted.rows.row_filter.conditions
    subset = listed(node.text for condition in within for node in condition.nodes)
    total = counted(fitted.reduction.tally.rows, "row")
    return [
        Paragraph(f"Of the {total} in {_called(rows.source)}, {fitted.n} were used{subset and f', where {subset}'}."),
        NoteList(notes),
    ]


def _checks_and_plots(checks: Columns, plots: PlotData) -> Sections:
    return {
        "Checks": check_blocks(checks)[1:],
        "Plots": [_picture(fit_figure(plots, kind), CAPTIONS[kind]) for kind in CAPTIONS if plots.panels[kind]],
    }


def _picture(figure: Figure, caption: str) -> Picture:
    """Text stays text in the SVG, so the reader's browser supplies whatever script it is in."""
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "leastwise"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(buffer := io.BytesIO(), format="svg", dpi=150, metadata={"Date": None})
    return Picture(buffer.getvalue(), caption)


def _write(title: str, sections: Sections, path: str | os.PathLike[str], source: Source) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise LeastwiseError(f"A report is a web page, so its name must end in .html, unlike {path}.")
    with write_atomically(Path(path), source.paths) as draft:
        draft.write_text(page(title, sections), encoding="utf-8")
