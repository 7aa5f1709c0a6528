"""The page of a shrunk or averaged model."""

import os

from matplotlib.figure import Figure

from leastwise.model.equation import Equation
from leastwise.report.blocks import Block
from leastwise.report.html import Sections
from leastwise.report.pages import data_blocks, picture_of, write_page
from leastwise.selection.averaging import AVERAGED
from leastwise.selection.shrinkage import SHRUNK

_CAPTIONS = {
    SHRUNK: "From left to right the penalty eases, and the terms grow. The dashed line marks the model above.",
    AVERAGED: "A term that every good model holds has a weight near 1.",
}


def write_equation_report(
    equation: Equation, summary: list[Block], figure: Figure, path: str | os.PathLike[str]
) -> None:
    fitted, (method, _, *model) = equation.fitted, summary
    sections: Sections = {
        "Data": data_blocks(fitted),
        "Method": [method],
        "Model": model,
        "Plots": [picture_of(figure, _CAPTIONS[equation.kind])],
    }
    write_page(f"Predicting {fitted.formula.response.text}", sections, path, fitted.rows.source)
