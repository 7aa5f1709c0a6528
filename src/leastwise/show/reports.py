"""Self-contained pages that read from top to bottom, for someone who did not run the analysis."""

import io
import os
import warnings
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from leastwise.analysis.checks import checks_table
from leastwise.analysis.survey import Survey
from leastwise.errors import LeastwiseError, counted, listed
from leastwise.files import write_atomically
from leastwise.model.coefficients import Uncertainty, coefficient_table
from leastwise.model.fitted import Fitted
from leastwise.model.notes import data_notes, notes_on
from leastwise.selection.outcome import CHOSEN_BY_SEARCH, Outcome
from leastwise.show.blocks import Block, Notes, Paragraph, Picture
from leastwise.show.fits import check_blocks, coefficient_grid, goodness_lines, without_aliased
from leastwise.show.html import Sections, page
from leastwise.show.plots import fit_figure, selection_figure, survey_figure
from leastwise.show.searches import chosen_blocks, search_blocks, selection_notes
from leastwise.show.studies import survey_blocks
from leastwise.sources.source import Source
from leastwise.sources.tables import Columns

_CAPTIONS = {
    "diagnostics": "A sound model shows no pattern under the orange smoothers, and its Q-Q plot follows the line. "
    "A row beyond a Cook's distance contour sways the estimates by itself.",
    "histogram": "Prediction intervals rest on the residuals following the normal curve.",
    "predictors": "A bend against one predictor calls for a transform of it, and a funnel for robust errors.",
    "added_variable": "Each line's slope is a coefficient. Rows far to the left or right have most say in it.",
}


def write_fit_report(fitted: Fitted, path: str | os.PathLike[str]) -> None:
    on_data = [note for note in data_notes(fitted) if note != CHOSEN_BY_SEARCH]
    table = coefficient_table(fitted, Uncertainty.classical(fitted))
    method = (
        f"A linear model, fitted by {_kind_of_fit(fitted)}. Each estimate is the change in the response for one "
        "unit of its column, or from a factor's first level, with the other columns held fixed. The intervals and "
        "p-values assume independent normal errors of equal variance, and a model that was fixed in advance."
    )
    model: list[Block] = [
        coefficient_grid(without_aliased(table), interval=0.95),
        Paragraph("\n".join(goodness_lines(fitted, test=True))),
        Notes([note for note in notes_on(fitted) if note not in on_data]),
    ]
    sections: Sections = {
        "Data": _data_blocks(fitted, on_data),
        "Method": [Paragraph(str(fitted.formula)), Paragraph(method)],
        "Model": model,
        **_checks_and_plots(fitted),
    }
    _write(f"A linear model of {fitted.formula.response.text}", sections, path, fitted.rows.source)


def write_selection_report(outcome: Outcome, tests: Columns, path: str | os.PathLike[str]) -> None:
    largest = outcome.largest
    sentence, *record = search_blocks(outcome)
    candidates = f"The candidates were {listed(largest.formula.labels, 100) or 'none'}."
    picture = _picture(selection_figure(outcome, "search"), "How the models score, and which terms each holds.")
    sections: Sections = {
        "Data": _data_blocks(largest, selection_notes(outcome)),
        "Method": [
            sentence,
            Paragraph(f"{candidates} Each model was fitted by {_kind_of_fit(largest)}."),
            *record,
            picture,
        ],
        "Model": chosen_blocks(outcome, tests),
        **_checks_and_plots(outcome.fitted),
    }
    _write(f"Choosing a model of {largest.formula.response.text}", sections, path, largest.rows.source)


def write_survey_report(survey: Survey, remarks: list[str], path: str | os.PathLike[str]) -> None:
    source = survey.subject.source
    caption = "Each pair of columns below the diagonal, its correlation above, and each column's own spread along it."
    sections: Sections = {"Data": survey_blocks(survey, remarks), "Plots": [_picture(survey_figure(survey), caption)]}
    _write(f"A first look at {_called(source)}", sections, path, source)


def _called(source: Source) -> str:
    """Without folders, which are no business of the page's readers."""
    return listed((path.name for path in source.paths), 3) or source.name


def _kind_of_fit(fitted: Fitted) -> str:
    weights = fitted.rows.sieve.weights
    if weights is None:
        return "ordinary least squares"
    return "weighted least squares" + (f", with weights from {weights.name}" if weights.columns else "")


def _data_blocks(fitted: Fitted, notes: list[str]) -> list[Block]:
    rows, within = fitted.rows, fitted.rows.sieve.conditions
    subset = listed(node.text for condition in within for node in condition.nodes)
    total = counted(fitted.reduction.tally.rows, "row")
    return [
        Paragraph(f"Of the {total} in {_called(rows.source)}, {fitted.n} were used{subset and f', where {subset}'}."),
        Notes(notes),
    ]


def _checks_and_plots(fitted: Fitted) -> Sections:
    kinds = list(_CAPTIONS)[: None if fitted.regression.p > fitted.formula.intercept else 2]
    return {
        "Checks": check_blocks(checks_table(fitted))[1:],
        "Plots": [_picture(fit_figure(fitted, kind), _CAPTIONS[kind]) for kind in kinds],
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
