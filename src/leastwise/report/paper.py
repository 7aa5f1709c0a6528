"""Several fits' coefficients side by side, and that table as Markdown or LaTeX."""

import math
import re
import unicodedata
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from leastwise.data.tables import Columns
from leastwise.errors import listed
from leastwise.model.covariance import Covariance
from leastwise.model.fitted import Fitted
from leastwise.model.goodness import glance
from leastwise.model.provenance import Provenance
from leastwise.report.blocks import Grid, cell, number, printable, stars
from leastwise.selection.post_selection import Findings

_MEASURES = {"R²": "r_squared", "Adjusted R²": "adj_r_squared", "Residual standard error": "sigma"}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_SIGNS = {"≥": "geq", "≤": "leq", "≠": "neq", "≈": "approx", "∞": "infty", "√": "surd", "∆": "Delta", "ς": "varsigma"}
_SIGNS |= {"∑": "Sigma", "∈": "in", "→": "rightarrow", "←": "leftarrow"}
for _letter in _GREEK:
    _name = unicodedata.name(_letter).split()[-1].lower().replace("lamda", "lambda")
    _SIGNS[_letter] = _name.title() if _letter.isupper() else _name
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "²": r"\textsuperscript{2}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "`": r"\textasciigrave{}",
    # Without a package, LaTeX knows accented Latin letters, but Greek ones and signs only as mathematics.
    **{sign: f"$\\{name}$" for sign, name in _SIGNS.items()},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
    **{digit: f"$_{place}$" for place, digit in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    **{digit: f"$^{place}$" for place, digit in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹") if digit != "²"},
    "⁻": "$^-$",
    "−": "$-$",
}
FOOT_ROWS = len(_MEASURES) + 2


class PaperColumn(NamedTuple):
    fitted: Fitted
    cells: dict[str, tuple[str, str]]  # each coefficient's two lines
    adjusted: bool = False


def fitted_column(fitted: Fitted, table: Columns, digits: int) -> PaperColumn:
    cells, form = {}, partial(number, digits=digits)
    for term, value, error, p in zip(
        *(table[key] for key in ("term", "estimate", "std_error", "p_value")), strict=True
    ):
        marks = "" if fitted.provenance is Provenance.SEARCHED else stars(p).strip(".")
        cells[term] = cell(value, form) + marks, cell(error, lambda error: f"({form(error)})")
    return PaperColumn(fitted, cells)


def searched_column(fitted: Fitted, findings: Findings, digits: int) -> PaperColumn:
    """A term's stars go to its coefficient only if it has just the one."""
    table, tests, cells, form = findings.estimates, findings.tests, {}, partial(number, digits=digits)
    p_values = {term: p for term, df, p in zip(tests["term"], tests["df"], tests["p_value"], strict=True) if df == 1}
    for row, term in enumerate(fitted.design.owner[int(fitted.formula.intercept) :]):
        value, low, high = (table[key][row] for key in ("adjusted", "conf_low", "conf_high"))
        if not math.isnan(value):
            marks = stars(p_values.get(fitted.formula.labels[term], 1)).strip(".")
            cells[table["term"][row]] = form(value) + marks, f"[{form(low)}, {form(high)}]"
    return PaperColumn(fitted, cells, adjusted=True)


def side_by_side(columns: Mapping[str, PaperColumn], digits: int, covariance: Covariance) -> tuple[Grid, str]:
    """The table, and the note that goes under it."""
    rows = [
        [label, *(column.cells.get(term, ("", ""))[line] for column in columns.values())]
        for term in dict.fromkeys(term for column in columns.values() for term in column.cells)
        for line, label in enumerate((term, ""))
    ]
    glances = [glance(column.fitted) for column in columns.values()]
    rows.append(["Response", *(column.fitted.formula.response.text for column in columns.values())])
    rows.append(["Rows", *(str(each["nobs"]) for each in glances)])
    rows += [
        [label, *(cell(each[key], lambda value: number(value, digits)) for each in glances)]
        for label, key in _MEASURES.items()
    ]
    adjusted = [name for name, column in columns.items() if column.adjusted]
    plain = [name for name in columns if name not in adjusted]
    note = f"Standard errors{'' if covariance.is_classical else f' ({covariance})'} in brackets. " * bool(plain)
    note += "*** p < 0.001, ** p < 0.01, * p < 0.05."
    if adjusted:
        clustered = "" if covariance.cluster is None else f", {covariance}"
        note += (
            f" A search chose the terms of {listed(adjusted)}: the estimates, stars and 95% intervals (in square "
            f"brackets{clustered}) allow for that, and for the other candidates."
        )
    if searched := [name for name in plain if columns[name].fitted.provenance is Provenance.SEARCHED]:
        note += f" A search chose the terms of {', '.join(searched)}, so stars would mislead and are left off."
    return Grid(["", *columns], rows), note


def as_markdown(grid: Grid, note: str) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|$~&#^])", r"\\\1", printable(text))

    header, *rows = (f"| {' | '.join(map(escaped, row))} |" for row in (grid.header, *grid.rows))
    return "\n".join([header, "|:--" + "|--:" * (len(grid.header) - 1) + "|", *rows, "", escaped(note)])


def as_latex(grid: Grid, note: str) -> str:
    def escaped(text: str) -> str:
        return "".join(_LATEX.get(mark, mark) for mark in unicodedata.normalize("NFC", printable(text)))

    # The empty group keeps a row that begins with * from being read as part of the line break before it.
    header, *rows = (f"{{}}{' & '.join(map(escaped, row))} \\\\" for row in (grid.header, *grid.rows))
    body = [header, r"\hline", *rows[:-FOOT_ROWS], r"\hline", *rows[-FOOT_ROWS:]]
    opening = r"\begin{tabular}{l" + "r" * (len(grid.header) - 1) + "}"
    return "\n".join(
        [opening, r"\hline", *body, r"\hline", r"\end{tabular}", "", rf"{{\footnotesize {escaped(note)}}}"]
    )
