"""`adjust` and its result."""

from collections.abc import Sequence
from typing import Any

from leastwise.api.base import Result
from leastwise.data.opening import Data, open_source
from leastwise.data.tables import Table
from leastwise.design.conditions import choose_rows
from leastwise.errors import counted, listed
from leastwise.model.covariance import Covariance
from leastwise.model.notes import notes_on
from leastwise.report.blocks import Block, shortened
from leastwise.report.studies import adjustment_blocks
from leastwise.report.text import as_text
from leastwise.selection.double_selection import Adjustment, adjustment_of


def adjust(
    formula: str,
    data: Data,
    *,
    controls: str | Sequence[str],
    method: str = "auto",
    criterion: str | None = None,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    vcov: str | None = None,
    cluster: Any = None,
    lags: int | None = None,
    absorb: str | Sequence[str] | None = None,
) -> "Adjusted":
    """Estimate the association of the response with the formula's terms, allowing for controls.

    Args:
        formula: The response and the terms of interest.
        data: As for `lm`, like `weights`, `subset`, `na_action`, `vcov`, `cluster`, `lags` and `absorb`.
        controls: A list of terms, or a formula's right side; `"."` is all the other columns.
        method: `"full"` keeps every control; `"double"` those that explain the response or a term of interest;
            `"single"` those that explain the response. `"auto"` is full while that leaves 20 residual degrees of
            freedom, or n/2; else double.
        criterion: For choosing the controls, as in `best_subsets`.

    >>> lw.adjust("log(body_mass_g) ~ sex", "example:penguins", controls=["species", "island"])
    <Adjusted sex, allowing for 2 controls>
    """
    rows, covariance = choose_rows(open_source(data), weights, subset), Covariance.checked(vcov, cluster, lags)
    return Adjusted(adjustment_of(formula, rows.absorbing(absorb), controls, method, criterion, na_action, covariance))


class Adjusted(Result):
    """The outcome of `adjust`. Print it for its summary.

    >>> effect = lw.adjust("log(body_mass_g) ~ sex", "example:penguins", controls="species")
    >>> round(effect.tidy()["percent"][0])
    17
    """

    def __init__(self, adjustment: Adjustment) -> None:
        self._adjustment, self._pandas = adjustment, adjustment.fitted.pandas

    def __repr__(self) -> str:
        terms = self._adjustment.fitted.formula.keeping(self._adjustment.interest).labels
        return f"<Adjusted {shortened(listed(terms))}, allowing for {counted(len(self.controls), 'control')}>"

    def _blocks(self, covariance: Covariance | None = None, level: float = 0.95) -> list[Block]:
        covariance = covariance or self._adjustment.fitted.covariance
        return adjustment_blocks(
            self._adjustment, self._adjustment.table(covariance.of(self._adjustment.fitted), level), level, covariance
        )

    @property
    def controls(self) -> list[str]:
        """The controls that were used.

        >>> effect.controls
        ['species']
        """
        return list(self._adjustment.controls)

    @property
    def method(self) -> str:
        """The method that was used.

        >>> effect.method
        'full'
        """
        return self._adjustment.method

    @property
    def notes(self) -> list[str]:
        """Plain sentences on rows left out and on the method.

        >>> "11 rows were left out" in effect.notes[-1]
        True
        """
        return notes_on(self._adjustment.fitted)

    def tidy(self, level: float = 0.95, vcov: str | None = None, cluster: Any = None) -> Table:
        """As `Fit.tidy`, for the terms of interest only. A logged response adds the effect as a percentage.

        >>> effect.tidy(vcov="HC3")["term"].to_list()
        ['sexmale']
        """
        fitted = self._adjustment.fitted
        return self._table(self._adjustment.table(fitted.covariance.overridden(vcov, cluster).of(fitted), level))

    def summary(self, *, level: float = 0.95, vcov: str | None = None, cluster: Any = None) -> str:
        """The text that `print` shows. The arguments are those of `tidy`.

        >>> "As a percentage of body_mass_g" in effect.summary()
        True
        """
        return as_text(self._blocks(self._adjustment.fitted.covariance.overridden(vcov, cluster), level))
