"""Several models of one response, on the same rows."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from leastwise.analysis.residuals import press
from leastwise.core.distributions import f_test
from leastwise.design.conditions import choose_rows
from leastwise.design.frame import Frame
from leastwise.design.lots import scrambled
from leastwise.design.rows import Rows
from leastwise.errors import DataError, FormulaError, LeastwiseError, check_number
from leastwise.formula.terms import Formula, expand
from leastwise.model.fitted import Fitted, fit, fit_roughly
from leastwise.model.goodness import glance
from leastwise.model.specification import Specification, on_shared_rows, specify_on
from leastwise.sources.opening import Data, open_source
from leastwise.sources.tables import Columns

_SAME_ROWS = "Pass the formulas and the data instead, to fit them all on the rows that are complete for all."


def on_common_rows(
    models: Sequence[Fitted | str], data: Data, weights: Any = None, subset: Any = None, na_action: str = "omit"
) -> list[Fitted]:
    """Fit the formulas among the models, and check that all of them compare."""
    fits = [model for model in models if isinstance(model, Fitted)]
    if texts := [model for model in models if isinstance(model, str)]:
        if data is None and not fits:
            raise LeastwiseError("Formulas need data: pass it as data=.")
        rows = fits[0].rows if data is None else choose_rows(open_source(data), weights, subset)
        given = [specify_on(text, rows, na_action) for text in texts]
        check_one_response([each.formula for each in given])
        designs = [each.design for each in fits if all(_has(rows, node) for node in each.formula.nodes)]
        rows = rows.needing(node for design in designs if not design.marks_gaps for node in design.formula.nodes)
        made = iter(list(map(fit, on_shared_rows(given, rows))))
        fits = [model if isinstance(model, Fitted) else next(made) for model in models]
    check_one_response([each.formula for each in fits])
    for other in fits[1:]:
        _check_same_rows(fits[0], other)
    return fits


def _has(rows: Rows, node: Any) -> bool:
    return all(name in rows.source.names for name in node.columns)


def check_one_response(formulas: Sequence[Formula]) -> None:
    first, *others = dict.fromkeys(formula.response.text for formula in formulas)
    if others:
        raise DataError(
            f"The models have different responses, {first} and {others[0]}, so their errors and scores do not "
            "compare. To choose a transform of the response, use fit.boxcox()."
        )


def _check_same_rows(first: Fitted, second: Fitted) -> None:
    if first.n != second.n:
        raise DataError(f"The fits use different rows, {first.n} and {second.n}, so they do not compare. {_SAME_ROWS}")
    same = first.reduction.fingerprint == second.reduction.fingerprint
    # Equal responses can hide different rows, as when the response is 0 or 1.
    parallel = first.held_rows and second.held_rows and first.held_rows is not second.held_rows
    if same and parallel and first.n < first.reduction.tally.rows == second.reduction.tally.rows:
        same = len({each.rows.reduce(_row_hash, int.__xor__, placed=True) for each in (first, second)}) == 1
    if not same:
        raise DataError(
            f"The fits each use {first.n} rows, but not the same rows or not the same weights, so they do not "
            f"compare. {_SAME_ROWS}"
        )


def _row_hash(frame: Frame) -> int:
    return int(np.bitwise_xor.reduce(scrambled(frame.rows, 0)))


def comparison_table(fits: Mapping[str, Fitted], scale: float | None) -> Columns:
    check_number("scale", 1 if scale is None else scale, 0, strictly=True)
    glances = [glance(each) for each in fits.values()]
    found = {name: np.array([each[name] for each in glances]) for name in glances[0]}
    p = np.array([each.regression.p for each in fits.values()])
    return {
        "model": list(fits),
        "df": p,
        **{name: found[name] for name in ("r_squared", "adj_r_squared", "sigma", "aic", "bic", "aicc")},
        "cp": found["deviance"] / (scale or found["sigma"][p.argmax()] ** 2) - found["nobs"] + 2 * p,
        "press": np.array([press(each) if each.held_rows else np.nan for each in fits.values()]),
        "delta_aic": found["aic"] - np.fmin.reduce(found["aic"]),
    }


def nested_table(fits: Sequence[Fitted]) -> Columns:
    for pair in pairwise(fits):
        smaller, larger = sorted(pair, key=lambda each: each.regression.p)
        if not _is_nested(smaller, larger):
            raise LeastwiseError(
                f"{smaller.formula} is not nested in {larger.formula}, so no F test applies. "
                "Use compare() or cross_validate() instead."
            )
    left = np.array([each.regression.df_residual for each in fits])
    rss = np.array([each.regression.rss for each in fits])
    df, sum_sq = -np.diff(left), -np.diff(rss)
    statistic, p_value = f_test(np.abs(sum_sq), np.abs(df), rss[left.argmin()], left.min())
    return {
        "df_residual": left,
        "rss": rss,
        "df": [None, *df.tolist()],
        "sum_sq": np.append(np.nan, sum_sq),
        "statistic": np.append(np.nan, statistic),
        "p_value": np.append(np.nan, p_value),
    }


def _is_nested(smaller: Fitted, larger: Fitted) -> bool:
    """By the terms if they settle it, else by whether the smaller model's columns add to the larger's rank."""
    small, large = smaller.formula, larger.formula
    offsets = [{offset.arguments[0].text for offset in formula.offsets} for formula in (small, large)]
    contained = set(map(frozenset, small.terms)) <= set(map(frozenset, large.terms))
    if contained and large.intercept >= small.intercept and offsets[0] == offsets[1]:
        return True
    if larger.held_rows is None:
        return False
    moved = "".join(f" + ({text})" for text in offsets[0]) + "".join(f" - ({text})" for text in offsets[1])
    terms = [*large.written, *small.written, *([f"I(0{moved})"] if offsets[0] != offsets[1] else [])]
    text = f"{large.response.text} ~ {' + '.join([str(int(small.intercept or large.intercept)), *terms])}"
    try:
        union = expand(text, larger.rows.source.names)
    except FormulaError:
        return False
    both = fit_roughly(Specification(union, larger.rows.for_model(union)))
    return both.n == larger.n and both.regression.p == larger.regression.p
