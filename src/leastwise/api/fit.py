"""`lm` and the Fit that it returns."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from leastwise.algorithms.criteria import SCORES, Criterion
from leastwise.api.base import PathLike
from leastwise.api.effects import Effects
from leastwise.data.opening import Data, open_source
from leastwise.data.tables import Columns, Table, one_row
from leastwise.diagnostics.autocorrelation import autocorrelation_table
from leastwise.diagnostics.boxcox import boxcox_profile
from leastwise.diagnostics.checks import checks_table
from leastwise.diagnostics.vif import UNCENTRED, inflation_table
from leastwise.formula.terms import as_labels
from leastwise.inference import coefficients
from leastwise.inference.anova import anova_table
from leastwise.inference.single_moves import add_table, drop_table
from leastwise.model import goodness, saving
from leastwise.model.covariance import Covariance, Uncertainty
from leastwise.model.fitted import Fitted, fit
from leastwise.model.notes import empty_error_notes, notes_on
from leastwise.model.prediction import Question, predictions
from leastwise.model.residuals import AUGMENTED, residual_quartiles, row_task, row_values
from leastwise.model.specification import specify
from leastwise.model.updating import updated
from leastwise.numerics.arrays import Floats
from leastwise.report.blocks import Block, shortened
from leastwise.report.fits import check_blocks, fit_blocks
from leastwise.report.text import as_text


def lm(
    formula: str,
    data: Data,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    vcov: str | None = None,
    cluster: Any = None,
    lags: int | None = None,
    absorb: str | Sequence[str] | None = None,
) -> "Fit":
    """Fit a linear model by least squares.

    Args:
        formula: In R's syntax, such as `"y ~ log(x) + group"`.
        data: A pandas, Polars or Dask frame, an Arrow table, a DuckDB relation, a dict of columns, or paths.
        weights: A column's name, or one precision weight for each row.
        subset: A condition such as `"year > 2007"`, or a boolean mask.
        na_action: For a row that lacks a variable of the terms. `"omit"` leaves it out. `"indicator"` keeps it, with
            the gap as a level, or as the mean and a column that marks it. `"auto"` omits if that loses at most a tenth
            of the rows.
        vcov: The errors of every test and interval. `"classical"`, the default; `"HC0"` to `"HC3"` for unequal
            variances; `"HAC"` for Newey and West's, where rows follow one another in time.
        cluster: A column whose groups of rows may have correlated errors, or a list of two.
        lags: With `"HAC"`, over how many rows errors may be correlated; by default Andrews' choice.
        absorb: Columns whose levels each get an effect that is not shown. One may have millions of levels.

    >>> lw.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
    <Fit body_mass_g ~ flipper_length_mm + sex, 333 rows>
    """
    covariance = Covariance.checked(vcov, cluster, lags)
    return Fit(
        fit(specify(formula, data, weights, subset, na_action, covariance=covariance, absorb=absorb)).with_errors()
    )


class Fit(Effects):
    """A fitted linear model, from `lm`. Print it for its summary.

    >>> fit = lw.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
    >>> round(fit.coef["sexmale"], 1)
    347.9
    """

    def __init__(self, fitted: Fitted) -> None:
        self._fitted, self._pandas = fitted, fitted.pandas

    def __repr__(self) -> str:
        return f"<Fit {shortened(self.formula)}, {self.nobs} rows>"

    def _blocks(
        self, covariance: Covariance | None = None, level: float | None = None, standardize: bool = False
    ) -> list[Block]:
        covariance = covariance or self._fitted.covariance
        table, uncertainty = self._coefficients(covariance, 0.95 if level is None else level, standardize)
        return fit_blocks(self._fitted, residual_quartiles(self._fitted), table, uncertainty, level, standardize)

    def _uncertainty(self, vcov: str | None, cluster: Any) -> Uncertainty:
        return self._fitted.covariance.overridden(vcov, cluster).of(self._fitted)

    def _coefficients(
        self, covariance: Covariance, level: float = 0.95, standardize: bool = False
    ) -> tuple[Columns, Uncertainty]:
        fitted, mapping = coefficients.standardised(self._fitted) if standardize else (self._fitted, None)
        uncertainty = covariance.of(fitted)
        return coefficients.shown(
            fitted, coefficients.coefficient_table(fitted, uncertainty, level, mapping)
        ), uncertainty

    @property
    def formula(self) -> str:
        """The formula, with the dot spelt out.

        >>> fit.formula
        'body_mass_g ~ flipper_length_mm + sex'
        """
        return str(self._fitted.formula)

    @property
    def terms(self) -> list[str]:
        """The terms' labels, without the intercept.

        >>> fit.terms
        ['flipper_length_mm', 'sex']
        """
        return list(self._fitted.formula.labels)

    @property
    def coef(self) -> dict[str, float]:
        """Each coefficient's estimate; NaN if it is aliased.

        >>> list(fit.coef)
        ['(Intercept)', 'flipper_length_mm', 'sexmale']
        """
        regression = self._fitted.regression
        pairs = zip(self._fitted.design.names, regression.padded(regression.estimates).tolist(), strict=True)
        return dict(islice(pairs, self._fitted.first_shown, None))

    @property
    def nobs(self) -> int:
        """The number of rows used.

        >>> fit.nobs
        333
        """
        return self._fitted.n

    @property
    def df_residual(self) -> int:
        """The rows used, less the estimable coefficients.

        >>> fit.df_residual
        330
        """
        return self._fitted.regression.df_residual

    @property
    def sigma(self) -> float:
        """The residual standard error.

        >>> round(fit.sigma, 1)
        355.9
        """
        return float(self._fitted.regression.variance**0.5)

    @property
    def fitted(self) -> Floats:
        """A fitted value for each input row; NaN where a row was left out.

        >>> fit.fitted[:4].round().tolist()
        [3441.0, 3328.0, 3751.0, nan]
        """
        return row_values(self._fitted, "fitted")

    @property
    def residuals(self) -> Floats:
        """A residual for each input row; NaN where a row was left out.

        >>> fit.residuals[:4].round().tolist()
        [309.0, 472.0, -501.0, nan]
        """
        return row_values(self._fitted, "residuals")

    @property
    def notes(self) -> list[str]:
        """Plain sentences on rows left out, aliased columns and the like.

        >>> fit.notes[-1][:45]
        '11 rows were left out for missing values in s'
        """
        return notes_on(self._fitted)

    def summary(
        self,
        diagnose: bool = False,
        *,
        level: float | None = None,
        vcov: str | None = None,
        cluster: Any = None,
        standardize: bool = False,
    ) -> str:
        """The text that `print` shows; with `diagnose`, also the checks, with their advice in full.

        The other arguments are those of `tidy`. A `level` shows intervals in place of t.

        >>> "Residual standard error 355.9" in fit.summary()
        True
        """
        blocks = self._blocks(covariance := self._fitted.covariance.overridden(vcov, cluster), level, standardize)
        return as_text(
            blocks + (check_blocks(checks_table(replace(self._fitted, covariance=covariance))) if diagnose else [])
        )

    def tidy(
        self, level: float = 0.95, vcov: str | None = None, cluster: Any = None, standardize: bool = False
    ) -> Table:
        """The coefficients, with their errors, tests and confidence intervals.

        Args:
            level: The intervals' confidence.
            vcov: As in `lm`, like `cluster`. Either one overrides the fit's own errors.
            standardize: Give the fit with each numeric predictor as z-scores.

        >>> fit.tidy(vcov="HC3").columns
        ['term', 'estimate', 'std_error', 'statistic', 'p_value', 'conf_low', 'conf_high']
        """
        covariance = self._fitted.covariance.overridden(vcov, cluster)
        table = self._coefficients(covariance, level, standardize)[0]
        for note in () if covariance.is_classical else empty_error_notes(self._fitted, table, covariance):
            warnings.warn(note, stacklevel=2)
        return self._table(table)

    def glance(self) -> Table:
        """One row of overall measures: R², sigma, F, AIC and more.

        >>> round(fit.glance()["r_squared"][0], 3)
        0.806
        """
        return self._table(one_row(goodness.glance(self._fitted, self._fitted.uncertainty)))

    def vcov(self, vcov: str | None = None, cluster: Any = None) -> Table:
        """The coefficients' covariance matrix, after a `term` column. The arguments are those of `tidy`.

        >>> fit.vcov().shape
        (3, 4)
        """
        return self._table(coefficients.covariance_table(self._fitted, self._uncertainty(vcov, cluster)))

    def test(self, *equations: str, vcov: str | None = None, cluster: Any = None) -> Table:
        """The F test that all of some linear equations in the coefficients hold.

        >>> round(fit.test("sexmale = 300")["p_value"][0], 2)
        0.24
        """
        uncertainty = self._uncertainty(vcov, cluster)
        return self._table(coefficients.hypothesis_table(self._fitted, equations, uncertainty))

    def estimate(self, *combinations: str, level: float = 0.95, vcov: str | None = None, cluster: Any = None) -> Table:
        """The columns of `tidy` for combinations of the coefficients; for other smooth functions, by the delta method.

        >>> round(fit.estimate("sexmale + 10*flipper_length_mm")["estimate"][0])
        818
        """
        uncertainty = self._uncertainty(vcov, cluster)
        return self._table(coefficients.combination_table(self._fitted, combinations, level, uncertainty))

    def anova(self, type: int = 1) -> Table:
        """Each term's F test: in sequence (1), after all that do not contain it (2), or after all others (3).

        With robust errors, they are Wald tests.

        >>> fit.anova(type=2)["term"].to_list()
        ['flipper_length_mm', 'sex', 'Residuals']
        """
        return self._table(anova_table(self._fitted, type))

    def drop1(
        self,
        criterion: str | None = None,
        k: float | None = None,
        scale: float | None = None,
        hierarchy: str = "full",
    ) -> Table:
        """The score (AIC by default) and F test of dropping each term that the hierarchy lets go.

        >>> fit.drop1()["term"].to_list()
        ['<none>', 'flipper_length_mm', 'sex']
        """
        return self._table(drop_table(self._fitted, Criterion.checked(criterion, k, scale, SCORES), hierarchy))

    def add1(
        self,
        scope: str | Sequence[str],
        criterion: str | None = None,
        k: float | None = None,
        scale: float | None = None,
        hierarchy: str = "full",
    ) -> Table:
        """As `drop1`, for adding each term of the scope, on the rows complete for all of it.

        >>> fit.add1("~ . + species * island")["term"].to_list()
        ['<none>', 'species', 'island']
        """
        return self._table(add_table(self._fitted, scope, Criterion.checked(criterion, k, scale, SCORES), hierarchy))

    def extract_aic(self, k: float = 2, scale: float | None = None) -> tuple[int, float]:
        """The number of coefficients, and the AIC that searches use, as R's `extractAIC`.

        >>> fit.extract_aic()[0]
        3
        """
        return goodness.extract_aic(self._fitted, k, scale)

    def update(self, formula: str, rows: str = "same") -> "Fit":
        """A changed model, on the same rows so that the two compare, or with `rows="all"` on all complete ones.

        >>> fit.update(". ~ . - sex").nobs, fit.update(". ~ . - sex", rows="all").nobs
        (333, 342)
        """
        return Fit(updated(self._fitted, formula, rows))

    def vif(self) -> Table:
        """Each term's generalised variance inflation factor, and its df-th root.

        >>> fit.vif()["vif"].round(2).to_list()
        [1.07, 1.07]
        """
        if not self._fitted.formula.intercept:
            warnings.warn(UNCENTRED, stacklevel=2)
        return self._table(inflation_table(self._fitted))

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
        """A prediction for each row of `new`, or of the fit's own input.

        Args:
            new: Data of any kind, or a dict of single values.
            interval: `"confidence"` for the mean, or `"prediction"` for one new row of weight 1.
            level: The interval's confidence.
            original_scale: Undo a logarithm, root or reciprocal of the response, which gives the median;
                `"mean"` gives the mean, by Duan's smearing.
            unseen: What a level that the fit never saw gets: `"error"`, `"missing"` for an empty row, or `"average"`
                for the mean of the levels' effects over the fitted rows.
            keep: Columns of the data to copy to the front.
            output: A CSV or Parquet file to write as the rows are made, in place of returning them.
            lazy: Return a Polars LazyFrame or a Dask frame.

        >>> round(fit.predict({"flipper_length_mm": 200, "sex": "male"}, interval="prediction")["upper"][0])
        5036
        """
        question = Question(interval, level, original_scale, unseen, as_labels("keep", keep))
        table = predictions(
            self._fitted, None if new is None else open_source(new, self._fitted.spelling), question, output, lazy
        )
        if self._pandas and isinstance(new, Mapping) and output is None and not lazy:
            return self._table({column.name: column.to_numpy() for column in table})
        return table

    def augment(self, *, output: PathLike | None = None, lazy: bool = False) -> Table:
        """The input, with each row's fitted value, residuals, leverage and influence. Options are as in `predict`.

        >>> fit.augment().columns[-8:]
        ['.fitted', '.resid', '.hat', '.sigma', '.cooksd', '.std_resid', '.student_resid', '.dffits']
        """
        task = row_task(self._fitted, list(AUGMENTED.values()), list(AUGMENTED), with_input=True)
        return self._fitted.rows.source.per_row(task, output, lazy)

    def dfbetas(self, *, output: PathLike | None = None, lazy: bool = False) -> Table:
        """How many standard errors each row moves each coefficient. Options are as in `predict`.

        >>> fit.dfbetas().shape
        (344, 3)
        """
        task = row_task(self._fitted, ["dfbetas"], self._fitted.design.names[self._fitted.first_shown :])
        return self._fitted.rows.source.per_row(task, output, lazy)

    def acf(self, lags: int | None = None) -> Table:
        """The residuals' autocorrelation from lag 1, with its 95% limit under independence.

        >>> fit.acf(3)["lag"].to_list()
        [1, 2, 3]
        """
        return self._table(autocorrelation_table(self._fitted, lags))

    def boxcox(self, level: float = 0.95) -> Table:
        """The power of the response that fits best, with its interval: 1 is no change, and 0 the logarithm.

        >>> fit.boxcox().columns
        ['power', 'conf_low', 'conf_high']
        """
        profile = boxcox_profile(self._fitted, level)
        return self._table(one_row({name: getattr(profile, name) for name in ("power", "conf_low", "conf_high")}))

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, with no code and no rows, for `load`.

        >>> fit.save("model.json")
        """
        saving.save(self._fitted, path)
