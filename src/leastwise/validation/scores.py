"""Cross-validation of several models on the same rows and folds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from leastwise.data.columns import gaps_in
from leastwise.data.opening import Data, open_source
from leastwise.data.tables import Columns
from leastwise.design.conditions import Mask, choose_rows
from leastwise.design.contrasts import Design
from leastwise.design.rows import RowFilter, Rows, Values
from leastwise.design.tally import Tally
from leastwise.design.transforms import learn
from leastwise.diagnostics.binned_scatter import BinnedScatter, Points, binned_scatters
from leastwise.errors import DataError, LeastwiseError, check_number, counted
from leastwise.formula.syntax import column
from leastwise.formula.terms import Formula
from leastwise.inference.comparison import check_one_response
from leastwise.model.fitted import Fitted, fit_unrefined
from leastwise.model.provenance import Provenance
from leastwise.model.residuals import Projector
from leastwise.model.specification import Specification, on_shared_rows, specify_on
from leastwise.numerics.arrays import Floats
from leastwise.numerics.passes import viewed
from leastwise.selection.outcome import Method, Outcome
from leastwise.validation.folds import Dealer, deal
from leastwise.validation.held_out import ByFold, ByLeverage, HeldOut

T = TypeVar("T")
_MOST_PLOTTED = 9
Model = str | Fitted | Outcome


@dataclass(frozen=True)
class Validation:
    names: list[str]
    formulas: list[str]
    rows: Rows
    design: Design  # any of the models', for the response
    dealers: Sequence[Dealer]  # one for each repeat; none for leave-one-out by leverage
    trained: Sequence[Sequence[ByFold | ByLeverage]]
    method: str
    grouped: bool
    remarks: list[str]

    def over_rows(self, task: Callable[[HeldOut], T], merge: Callable[[T, T], T]) -> T:
        """Run a task on every chunk's held-out errors."""
        return self._tallied(task, merge)[0]

    def _tallied(self, task: Callable[[HeldOut], T], merge: Callable[[T, T], T]) -> tuple[T, Tally]:
        held_out = partial(HeldOut.of, self.design, self.dealers, self.trained)
        values = self.dealers[0].values if self.dealers else ()
        return self.rows.tallied(lambda frame: task(held_out(frame)), merge, values, placed=True)

    @cached_property
    def _totals(self) -> tuple["_Losses", Tally]:
        units = len(self.dealers[0].labels) if self.grouped else 0
        return self._tallied(partial(_Losses.of, units), _Losses.merge)

    @property
    def n(self) -> int:
        return self._totals[0].rows

    @property
    def tally(self) -> Tally:
        return self._totals[1]

    @property
    def notes(self) -> list[str]:
        totals, tally = self._totals
        notes = [*self.rows.source.notes, *self.remarks, *tally.notes()]
        if totals.undetermined:
            notes.append(
                f"For {counted(totals.undetermined, 'row')}, no training row has the same level or combination of "
                'values. What the training rows leave open counts as the average, as with unseen="average".'
            )
        return notes

    @property
    def table(self) -> Columns:
        totals = self._totals[0]
        weight, sse = totals.weight, totals.squares
        rmse, best = np.sqrt(sse / weight), int(sse.argmin())
        # By the delta method, each RMSE's error is a linear form in a unit's weight and its squared errors.
        with np.errstate(all="ignore"):
            forms = np.column_stack((-sse / weight, np.eye(len(sse)))) / (2 * weight * rmse[:, None])
            products = totals.units.T @ totals.units if self.grouped else totals.units
            units = len(totals.units) if self.grouped else totals.rows
            errors = [
                np.sqrt(np.maximum(np.sum(form @ products * form, axis=1), 0) * units / (units - 1))
                for form in (forms, forms - forms[best])
            ]
            r_squared = 1 - sse / (totals.spread or np.nan)
        return {
            "model": self.names,
            "sse": sse,
            "rmse": rmse,
            "mae": totals.sizes / weight,
            "r_squared": r_squared,
            "std_error": errors[0],
            "delta": rmse - rmse[best],
            "delta_std_error": errors[1],
        }

    def residual_scatters(self) -> list[BinnedScatter]:
        """For the first few models, the held-out residuals against the predictions, in the first repeat."""
        count = min(len(self.names), _MOST_PLOTTED)

        def points_of(held: HeldOut) -> Points:
            errors = held.errors[:count, 0]
            return Points(np.vstack((held.observed - errors, errors)), held.frame.rows)

        passes = viewed(self.over_rows, points_of)
        return binned_scatters(passes, self.n, [(model, count + model) for model in range(count)])

    def predictions(self) -> Columns:
        models, repeats = len(self.names), len(self.trained[0])
        self.rows.source.check_room(7 * models * repeats)
        pieces = self.over_rows(lambda held: [(held.frame.rows, held.observed, held.folds, held.errors)], list.__add__)
        rows, observed, folds, errors = (np.concatenate(parts, axis=-1) for parts in zip(*pieces, strict=True))
        if self.method == _LEAVE_ONE_OUT:
            folds = np.arange(len(rows))
        else:
            folds = np.array(self.dealers[0].labels)[folds].ravel()
        return {
            "model": np.repeat(np.array(self.names, dtype=object), repeats * len(rows)).tolist(),
            "repeat": np.tile(np.arange(repeats).repeat(len(rows)), models),
            "fold": np.tile(folds, models),
            "row": np.tile(rows, models * repeats),
            "observed": np.tile(observed, models * repeats),
            "predicted": (observed - errors).ravel(),
        }


@dataclass(frozen=True)
class _Losses:
    rows: int
    undetermined: int
    weight: float
    mean: float
    spread: float
    squares: Floats
    sizes: Floats
    units: Floats  # cross-products of each row's weight and losses; for groups, each fold's sums of them

    @classmethod
    def of(cls, folds: int, held: HeldOut) -> "_Losses":
        weights = np.ones(held.frame.size) if held.frame.weights is None else held.frame.weights
        weight = float(weights.sum())
        mean = float(weights @ held.observed) / (weight or 1)
        losses = np.vstack((weights, (held.errors**2).mean(axis=1) * weights))
        units: Any = (
            np.array([np.bincount(held.folds[0], row, folds) for row in losses]).T if folds else losses @ losses.T
        )
        spread, sizes = (
            float(weights @ (held.observed - mean) ** 2),
            np.abs(held.errors).mean(axis=1) @ weights,
        )
        return cls(held.frame.size, held.undetermined, weight, mean, spread, losses[1:].sum(axis=1), sizes, units)

    def merge(self, other: "_Losses") -> "_Losses":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / (weight or 1)
        return _Losses(
            self.rows + other.rows,
            self.undetermined + other.undetermined,
            weight,
            self.mean + share * gap,
            self.spread + other.spread + self.weight * share * gap**2,
            self.squares + other.squares,
            self.sizes + other.sizes,
            self.units + other.units,
        )


_LEAVE_ONE_OUT = "Leave-one-out cross-validation"


def validate(
    models: Mapping[str, Model],
    data: Data,
    folds: Any,
    groups: Any,
    repeats: int,
    seed: int,
    weights: Any,
    subset: Any,
    na_action: str,
) -> Validation:
    check_number("repeats", repeats, 1, 1000, whole=True)
    check_number("seed", seed, 0, whole=True)
    rows = _shared_rows(list(models.values()), data, weights, subset)
    loo = isinstance(folds, str) and folds == "loo"
    split = None if loo else int(folds) if isinstance(folds, Integral) else Values.of(folds, rows.source, "folds")
    grouping = None if groups is None else Values.of(groups, rows.source, "groups")
    labellings = [values for values in (split, grouping) if isinstance(values, Values)]
    rows, entries, remarks = _entries(models, rows, labellings, na_action)
    by_leverage = loo and grouping is None and repeats == 1
    searches = any(search for _, search in entries)
    dealers = [] if by_leverage and not searches else deal(rows, split, grouping, repeats, seed)
    trained: list[list[ByFold | ByLeverage]] = []
    for name, (formula, search) in zip(models, entries, strict=True):
        if by_leverage and not search:
            fitted = fit_unrefined(Specification(formula, rows))
            design = fitted.design
            if fitted.n < 2:
                raise DataError("Leaving one row out needs at least two rows, but there is 1.")
            trained.append([ByLeverage(Projector(design, fitted.regression))])
            continue
        learnt = learn(formula.nodes, rows)
        fits = [ByFold.train(formula, search, learnt, rows, dealer) for dealer in dealers]
        design = fits[0].design
        trained.append([*fits])
        if cut_short := sum(each.unproven for each in fits):
            remarks.append(
                f"The search for {name} stopped before its proof was complete in {counted(cut_short, 'fold')}."
            )
    method = _LEAVE_ONE_OUT if by_leverage else _described(dealers, labellings)
    if searches:
        remarks.append("Each search was run again inside every fold, so its score pays for the choosing.")
    formulas = [str(formula) for formula, _ in entries]
    return Validation(list(models), formulas, rows, design, dealers, trained, method, grouping is not None, remarks)


def _described(dealers: Sequence[Dealer], labellings: Sequence[Values]) -> str:
    method = f"{len(dealers[0].labels)}-fold cross-validation"
    if labellings:
        method += f" by {labellings[0].name}" if labellings[0].columns else f" on given {labellings[0].name}"
    return method + (f", repeated {len(dealers)} times," if len(dealers) > 1 else "")


def _own_rows(model: Fitted | Outcome) -> Rows | None:
    return model.held_rows if isinstance(model, Fitted) else model.all_rows


def _shared_rows(models: Sequence[Model], data: Data, weights: Any, subset: Any) -> Rows:
    """The data, within every model's subset, under the weights that they share."""
    made = [model for model in models if not isinstance(model, str)]
    owns = [rows for model in made if (rows := _own_rows(model))]
    if data is None and not owns:
        raise LeastwiseError("Formulas and saved models need data: pass it as data=.")
    rows = choose_rows(owns[0].source if data is None else open_source(data), weights, subset)
    for model in made:
        if isinstance(model, Fitted) and model.reduction.weighted and not model.held_rows and weights is None:
            raise LeastwiseError("A saved model does not hold its weights. Pass them as weights=.")
    weightings = [own.row_filter.weights for own in owns]
    if rows.row_filter.weights:
        weightings = [rows.row_filter.weights, *filter(None, weightings)]
    if len({values and values.identity for values in weightings}) > 1:
        raise DataError("The models have different weights, so their errors do not compare. Give all the same weights.")
    conditions = [condition for own in (rows, *owns) for condition in own.row_filter.conditions]
    row_filter = RowFilter(
        weights=next(iter(weightings), None),
        conditions=tuple(conditions),
        side=next(filter(None, (own.row_filter.side for own in owns)), None),
    )
    for own in owns:
        if (
            own.source is not rows.source
            and own.row_filter.request().placed
            and own.source.count() != rows.source.count()
        ):
            raise DataError("A model has a weight or a subset mark for each row of other data. Leave out data=.")
    return Rows(rows.source, row_filter)


def _entries(
    models: Mapping[str, Model], rows: Rows, labellings: Sequence[Values], na_action: str
) -> tuple[Rows, list[tuple[Formula, Method | None]], list[str]]:
    """The rows that every model can use, each model's formula and search, and remarks."""
    reserved = [name for values in labellings for name in values.columns]
    texts = {name: model for name, model in models.items() if isinstance(model, str)}
    given = [specify_on(text, rows, na_action, reserved) for text in texts.values()]
    specified = dict(zip(texts, given and on_shared_rows(given, rows), strict=True))
    entries: list[tuple[Formula, Method | None]] = []
    remarks = list(dict.fromkeys(note for each in specified.values() for note in each.notes))
    for name, model in models.items():
        if isinstance(model, str):
            formula, marks_gaps = specified[name].formula, specified[name].rows.row_filter.marks_gaps
        else:
            design = (model.largest if isinstance(model, Outcome) else model).design
            formula, marks_gaps = design.formula, design.marks_gaps
        entries.append((formula, model.method if isinstance(model, Outcome) else None))
        rows = rows.for_model(formula).marking_gaps(True) if marks_gaps else rows.needing(formula.nodes)
        if isinstance(model, Fitted) and model.provenance is Provenance.SEARCHED:
            remarks.append(f"{name} was chosen on these rows, so its score flatters it. Pass the search itself.")
    check_one_response([formula for formula, _ in entries])
    for needed in rows.row_filter.request().columns:
        rows.source.require(needed, "the models")
    for values in labellings:
        if values.given is None:
            rows = rows.needing([column(values.name)])
        elif (gaps := gaps_in(values.given)).any():
            rows = rows.where(Mask(~gaps))
    return rows, entries, remarks
