"""Several fits' coefficients side by side, and that table as Markdown or LaTeX."""

import re
import unicodedata
from collections.abc import Mapping

from leastwise.model.fitted import Fitted
from leastwise.model.goodness import glance
from leastwise.selection.outcome import CHOSEN_BY_SEARCH
from leastwise.show.blocks import Grid, cell, number, printable, stars
from leastwise.sources.tables import Columns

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


def side_by_side(fits: Mapping[str, tuple[Fitted, Columns]], digits: int, errors: str) -> tuple[Grid, str]:
    """The table, and the note that goes under it."""
    searched = [name for name, (fitted, _) in fits.items() if CHOSEN_BY_SEARCH in fitted.remarks]
    cells: dict[str, dict[str, tuple[str, str]]] = {}
    for name, (_, table) in fits.items():
        for term, value, error, p in zip(
            *(table[key] for key in ("term", "estimate", "std_error", "p_value")), strict=True
        ):
            marks = "" if name in searched else stars(p).strip(".")
            cells.setdefault(term, {})[name] = (
                cell(value, lambda value: number(value, digits)) + marks,
                cell(error, lambda error: f"({number(error, digits)})"),
            )
    rows = [
        [label, *(found.get(name, ("", ""))[line] for name in fits)]
        for term, found in cells.items()
        for line, label in enumerate((term, ""))
    ]
    glances = [glance(fitted) for fitted, _ in fits.values()]
    rows.append(["Response", *(fitted.formula.response.text for fitted, _ in fits.values())])
    rows.append(["Rows", *(str(each["nobs"]) for each in glances)])
    rows += [
        [label, *(cell(each[key], lambda value: number(value, digits)) for each in glances)]
        for label, key in _MEASURES.items()
    ]
    note = f"Standard errors{errors} in brackets. *** p < 0.001, ** p < 0.01, * p < 0.05."
    if searched:
        note += f" A search chose the terms of {', '.join(searched)}, so stars would mislead and are left off."
    return Grid(["", *fits], rows), note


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
