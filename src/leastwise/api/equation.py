"""What shrunk and averaged models share: coefficients that predict, but are not those of least squares."""

from abc import abstractmethod
from collections.abc import Sequence
from copy import deepcopy

from leastwise.api.base import Figure, PathLike, Result
from leastwise.api.fit import Fit
from leastwise.data.opening import Data
from leastwise.data.tables import Table
from leastwise.errors import LeastwiseError
from leastwise.model.equation import Equation
from leastwise.model.notes import data_notes
from leastwise.report.blocks import shortened
from leastwise.selection.outcome import Recipe


class Predictive(Result):
    def __init__(self, equation: Equation, recipe: Recipe | None = None) -> None:
        self._equation, self._pandas = equation, equation.fitted.pandas
        self._remaking = recipe and recipe._replace(rows=None)  # the fit holds them, and knows whether they pickle

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {shortened(self.formula)}, {self.nobs} rows>"

    @property
    def _recipe(self) -> Recipe:
        if self._remaking is None:
            raise LeastwiseError("A saved model cannot be chosen again in each fold. Make it again from the data.")
        return self._remaking._replace(rows=self._equation.fitted.held_rows)

    def _recorded(self, name: str) -> Table:
        return self._table(deepcopy(self._equation.tables[name]))

    @property
    def formula(self) -> str:
        """The terms that the model holds. `lm` would give them other coefficients.

        >>> lw.lasso(fit, penalty=300).formula
        'body_mass_g ~ flipper_length_mm'
        """
        return str(self._equation.fitted.formula)

    @property
    def terms(self) -> list[str]:
        """The labels of the terms that the model holds, in the largest model's order.

        >>> lw.lasso(fit, penalty=300).terms
        ['flipper_length_mm']
        """
        return list(self._equation.fitted.formula.labels)

    @property
    def coef(self) -> dict[str, float]:
        """Every candidate's coefficient, in the data's units; 0 for a term that is left out.

        >>> lw.lasso(fit, penalty=300).coef["sexmale"]
        0.0
        """
        return dict(list(self._equation.coef.items())[self._equation.fitted.first_shown :])

    @property
    def nobs(self) -> int:
        """The number of rows used.

        >>> lw.lasso(fit).nobs
        333
        """
        return self._equation.fitted.n

    @property
    def notes(self) -> list[str]:
        """Plain sentences on the rows left out and on how to read the result.

        >>> any("11 rows were left out" in note for note in lw.lasso(fit).notes)
        True
        """
        return data_notes(self._equation.fitted) + self._equation.notes

    def summary(self) -> str:
        """The text that `print` shows. Its first sentence is fit to paste into a paper.

        >>> lw.lasso(fit).summary().split(" on ")[0]
        'The lasso chose 2 of 2 candidate terms'
        """
        return str(self)

    def predict(
        self,
        new: Data = None,
        interval: str | None = None,
        level: float = 0.95,
        original_scale: bool | str = False,
        *,
        unseen: str = "error",
        keep: Sequence[str] = (),
        output: PathLike | None = None,
        lazy: bool = False,
    ) -> Table:
        """As `Fit.predict`, but with no intervals. New rows need only the columns of the terms that are held.

        >>> round(lw.lasso(fit, penalty=300).predict({"flipper_length_mm": 200})["fit"][0])
        4179
        """
        if interval is not None:
            raise LeastwiseError(
                f"This model is {self._equation.kind}, so it has no intervals. cross_validate gives its typical error "
                "on new rows."
            )
        fit = Fit(self._equation.predictor)
        return fit.predict(new, None, level, original_scale, unseen=unseen, keep=keep, output=output, lazy=lazy)

    @abstractmethod
    def plot(self) -> Figure: ...

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page: the data, the method, the coefficients and the plots.

        >>> lw.lasso(fit).report("lasso.html")
        """
        from leastwise.report.equation_page import write_equation_report

        write_equation_report(self._equation, self._blocks(), self.plot(), path)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, with no code and no rows, for `load`.

        >>> lw.lasso(fit).save("lasso.json")
        """
        self._equation.save(path)
