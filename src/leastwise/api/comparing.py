"""Functions of several models: `anova`, `compare` and `cross_validate`."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from leastwise.api.base import Figure, Result
from leastwise.api.equation import Predictive
from leastwise.api.fit import Fit
from leastwise.api.selection import Selection
from leastwise.data.opening import Data
from leastwise.data.tables import Table, make_table, unique_names
from leastwise.errors import LeastwiseError, counted
from leastwise.inference.comparison import comparison_table, nested_table, on_common_rows
from leastwise.model.fitted import Fitted
from leastwise.model.notes import data_notes
from leastwise.report.blocks import Block
from leastwise.report.fits import comparison_blocks
from leastwise.report.studies import validation_blocks
from leastwise.selection.outcome import Recipe
from leastwise.validation.scores import Validation, validate

Model = str | Fit | Selection
Models = Model | Sequence[Model] | Mapping[str, Model]
Scored = Model | Predictive


def _all_named(models: Scored | Sequence[Scored] | Mapping[str, Scored]) -> dict[str, Scored]:
    if isinstance(models, Mapping):
        names, members = list(map(str, models)), list(models.values())
    else:
        members = list(models) if isinstance(models, Sequence) and not isinstance(models, str) else [models]
        names = [model if isinstance(model, str) else getattr(model, "formula", "") for model in members]
    if not members or not all(isinstance(model, Scored) for model in members):
        raise LeastwiseError("Give the models as formulas, fits or searches, in a list or a dict. Data goes in data=.")
    return dict(zip(unique_names(names), members, strict=True))


def named(models: Models) -> dict[str, Model]:
    given = _all_named(models)
    fitted = {name: model for name, model in given.items() if not isinstance(model, Predictive)}
    if len(fitted) < len(given):
        raise LeastwiseError("A shrunk or averaged model has no AIC and no tests. Compare it by cross_validate.")
    return fitted


def common_fits(models: Models, data: Data, weights: Any, subset: Any, na_action: str) -> dict[str, Fitted]:
    given = named(models)
    fits = [model.fit if isinstance(model, Selection) else model for model in given.values()]
    inner = [model._fitted if isinstance(model, Fit) else model for model in fits]
    return dict(zip(given, on_common_rows(inner, data, weights, subset, na_action), strict=True))


def anova(*models: Model, data: Data = None, weights: Any = None, subset: Any = None, na_action: str = "omit") -> Table:
    """F tests of nested models, in the order given. Formulas are fitted on the rows complete for all of them.

    >>> lw.anova("body_mass_g ~ species", "body_mass_g ~ species * sex", data="example:penguins")["df"].to_list()
    [None, 3]
    """
    fits = list(common_fits(models[0] if len(models) == 1 else models, data, weights, subset, na_action).values())
    if len(fits) < 2:
        raise LeastwiseError("anova() compares two or more models. For the terms of one, use fit.anova().")
    return make_table(nested_table(fits), fits[0].pandas)


def compare(
    models: Models,
    data: Data = None,
    *,
    scale: float | None = None,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
) -> Table:
    """R², AIC, BIC, Cp and PRESS of models of one response on the same rows, nested or not.

    Args:
        models: Fits or formulas, in a list or in a dict that names them.
        data: For the formulas, like `weights`, `subset` and `na_action`.
        scale: Cp's error variance; by default that of the model with all their terms.

    >>> lw.compare({"flipper": fit, "species": fit.update(". ~ species")})["delta_aic"].round().to_list()
    [0.0, 172.0]
    """
    return Comparison(models, data, scale, weights, subset, na_action).table


class Comparison(Result):
    """The table of `compare`, with the notes and the text that the command line prints."""

    def __init__(
        self,
        models: Models,
        data: Data,
        scale: float | None,
        weights: Any = None,
        subset: Any = None,
        na_action: str = "omit",
    ) -> None:
        fits = common_fits(models, data, weights, subset, na_action)
        self._first, self._scores = next(iter(fits.values())), comparison_table(fits, scale)
        self._pandas = self._first.pandas
        self.table = self._table(self._scores)

    @property
    def notes(self) -> list[str]:
        return data_notes(self._first)

    def _blocks(self) -> list[Block]:
        return comparison_blocks(self._scores, self._first)


def cross_validate(
    models: Scored | Sequence[Scored] | Mapping[str, Scored],
    data: Data = None,
    *,
    folds: Any = 10,
    groups: Any = None,
    repeats: int = 1,
    seed: int = 0,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    original_scale: bool = False,
    ordered: bool = False,
) -> "CrossValidation":
    """Estimate the error on new rows. A search is run again inside every fold, so it pays for its choosing.

    Args:
        models: A formula, Fit, Selection, Shrunk or Averaged, or a list or dict of them. All are scored on the same
            rows and folds.
        data: By default, that of the first Fit or Selection.
        folds: A count, `"loo"` for leave-one-out, a column's name, or one label for each row.
        groups: A column's name, or one label for each row. Rows with the same label stay together.
        repeats: How many times to deal the folds.
        seed: For dealing the folds.
        na_action: For the formulas, as in `lm`. A Fit or Selection keeps its own.
        original_scale: Undo a logarithm, root or reciprocal of each response before scoring, so that models of `y`
            and of `log(y)` compare.
        ordered: For rows in time order. The folds are consecutive blocks, and each from the second on is predicted
            from those before it.

    >>> lw.cross_validate({"by hand": fit, "chosen": chosen}).table["model"].to_list()
    ['by hand', 'chosen']
    """
    inner = {
        name: model if isinstance(model, str) else Recipe.of(model._fitted) if isinstance(model, Fit) else model._recipe
        for name, model in _all_named(models).items()
    }
    options = weights, subset, na_action, original_scale, ordered
    return CrossValidation(validate(inner, data, folds, groups, repeats, seed, *options))


class CrossValidation(Result):
    """The outcome of `cross_validate`. Print it to see whether the models' differences exceed the noise.

    >>> lw.cross_validate(fit, folds=5)
    <CrossValidation of 1 model on 333 rows>
    """

    def __init__(self, validation: Validation) -> None:
        self._validation, self._pandas = validation, validation.rows.source.pandas
        self._scores = validation.table

    def __repr__(self) -> str:
        return f"<CrossValidation of {counted(len(self._validation.names), 'model')} on {self._validation.n} rows>"

    def _blocks(self) -> list[Block]:
        return validation_blocks(self._validation)

    @property
    def table(self) -> Table:
        """Each model's errors. `delta` is how far its RMSE is behind the best, with its own standard error.

        >>> lw.cross_validate(fit).table.columns
        ['model', 'sse', 'rmse', 'mae', 'r_squared', 'std_error', 'delta', 'delta_std_error']
        """
        return self._table({name: values.copy() for name, values in self._scores.items()})

    @property
    def formulas(self) -> dict[str, str]:
        """Each model's formula, with the dot spelt out; for a search, that of its largest model.

        >>> lw.cross_validate({"by hand": fit}).formulas
        {'by hand': 'body_mass_g ~ flipper_length_mm + sex'}
        """
        return dict(zip(self._validation.names, self._validation.formulas, strict=True))

    @cached_property
    def predictions(self) -> Table:
        """Each held-out prediction, by model, repeat and row.

        >>> lw.cross_validate(fit).predictions.columns
        ['model', 'repeat', 'fold', 'row', 'observed', 'predicted']
        """
        return self._table(self._validation.predictions())

    @property
    def notes(self) -> list[str]:
        """Plain sentences on rows left out.

        >>> "11 rows were left out" in lw.cross_validate(fit).notes[-1]
        True
        """
        return self._validation.notes

    def plot(self) -> Figure:
        """A Matplotlib figure of the models' errors and their held-out residuals.

        >>> lw.cross_validate(fit).plot().savefig("errors.png")
        """
        from leastwise.report.plots.studies import validation_figure

        return validation_figure(self._validation, self._validation.residual_scatters())
