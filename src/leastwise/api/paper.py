"""`coefficient_table`: several fits side by side, for a paper."""

from typing import Any

from leastwise.api.base import Result
from leastwise.api.comparing import Models, named
from leastwise.api.fit import lm
from leastwise.api.selection import Selection
from leastwise.data.opening import Data
from leastwise.errors import LeastwiseError, check_number, counted
from leastwise.model.covariance import Covariance
from leastwise.report.blocks import Block, Grid, Paragraph
from leastwise.report.paper import as_latex, as_markdown, fitted_column, searched_column, side_by_side
from leastwise.report.text import as_text


def coefficient_table(
    models: Models,
    data: Data = None,
    *,
    vcov: str | None = None,
    cluster: Any = None,
    digits: int = 3,
    na_action: str = "omit",
) -> "CoefficientTable":
    """Estimates and standard errors of several models, a column each. Each keeps its own rows and response.

    Args:
        models: Fits, searches or formulas, in a list or in a dict that names the columns. A search gets the
            estimates and intervals that allow for it.
        data: For the formulas, like `na_action`.
        vcov: As in `Fit.tidy`, like `cluster`.
        digits: Significant digits.

    >>> lw.coefficient_table([fit, fit.update(". ~ . + species")])
    <CoefficientTable of 2 models>
    """
    check_number("digits", digits, 1, 15, whole=True)
    covariance, columns = Covariance.checked(vcov, cluster), {}
    for place, (name, model) in enumerate(named(models).items(), 1):
        if isinstance(model, str) and data is None:
            raise LeastwiseError("Formulas need data: pass it as data=.")
        made = lm(model, data, na_action=na_action) if isinstance(model, str) else model
        if isinstance(made, Selection) and not made._outcome.held_out:
            column = searched_column(made._outcome.fitted, made._after(covariance).findings(), digits)
        else:
            fit = made.fit if isinstance(made, Selection) else made
            column = fitted_column(fit._fitted, fit._coefficients(covariance)[0], digits)
        columns[name if isinstance(models, dict) else f"({place})"] = column
    return CoefficientTable(*side_by_side(columns, digits, covariance))


class CoefficientTable(Result):
    """The outcome of `coefficient_table`. Print it for plain text.

    >>> "sexmale" in str(lw.coefficient_table(fit))
    True
    """

    def __init__(self, grid: Grid, note: str) -> None:
        self._grid, self._note = grid, note

    def __repr__(self) -> str:
        return f"<CoefficientTable of {counted(len(self._grid.header) - 1, 'model')}>"

    def _blocks(self) -> list[Block]:
        return [self._grid, Paragraph(self._note)]

    def text(self) -> str:
        """The table as plain text.

        >>> "348***" in lw.coefficient_table(fit).text()
        True
        """
        return as_text(self._blocks())

    def markdown(self) -> str:
        """The table as Markdown.

        >>> lw.coefficient_table({"mass": fit}).markdown().splitlines()[0]
        '|  | mass |'
        """
        return as_markdown(self._grid, self._note)

    def html(self) -> str:
        """The table as a piece of HTML.

        >>> "<table>" in lw.coefficient_table(fit).html()
        True
        """
        return self._repr_html_()

    def latex(self) -> str:
        """The table as a LaTeX `tabular`, which needs no package.

        >>> "{tabular}{lr}" in lw.coefficient_table(fit).latex()
        True
        """
        return as_latex(self._grid, self._note)
