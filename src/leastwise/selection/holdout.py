"""Running a method on data, with or without rows held out."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from leastwise.design.conditions import Mask, Not
from leastwise.design.rows import Rows, Side
from leastwise.design.splits import FirstPart, Split
from leastwise.errors import DataError, check_number
from leastwise.model.fitted import Fitted, fit, fit_unrefined
from leastwise.model.provenance import Provenance
from leastwise.model.specification import Specification
from leastwise.selection.outcome import Method, Outcome


def run_method(method: Method, model: Specification | Fitted, holdout: Any = None, seed: int = 0) -> Outcome:
    check_number("seed", seed, 0, whole=True)
    if holdout is None:
        largest = model if isinstance(model, Fitted) else fit_unrefined(model)
        return replace(method.run(largest), all_rows=largest.held_rows)
    # Whether gaps are marked is decided on the rows of both sides.
    whole = (
        Specification(model.formula, model.rows, covariance=model.covariance)
        if isinstance(model, Fitted)
        else model.decided()
    )
    held = _held_out(whole.rows, holdout, seed)
    outcome = method.run(fit_unrefined(replace(whole, rows=whole.rows.on_side(Not(held)))))
    fitted, p = (
        fit(Specification(outcome.formula, whole.rows.on_side(held), covariance=whole.covariance)),
        outcome.candidates.p[outcome.candidates.chosen] - outcome.largest.regression.system.absorbed,
    )
    if fitted.n <= p + fitted.regression.system.absorbed:
        raise DataError(
            f"The {fitted.n} held-out rows are too few for the chosen model, which has {p} coefficients. "
            "Hold out more rows, or set max_terms."
        )
    searched_before = isinstance(model, Fitted) and model.provenance is Provenance.SEARCHED
    fitted = replace(fitted, provenance=Provenance.SEARCHED if searched_before else Provenance.HELD_OUT)
    return replace(outcome, all_rows=whole.rows, held_out=fitted)


def _held_out(rows: Rows, holdout: Any, seed: int) -> Side:
    if not isinstance(holdout, Real):
        mask = Mask.of(holdout, rows.source, "holdout")
        if mask.marks.all() or not mask.marks.any():
            raise DataError("holdout must mark some of the rows, but not all.")
        return mask
    check_number("holdout", holdout, 0, 1, strictly=True)
    share = float(holdout)

    def starts_of(n: int) -> list[int]:
        if not 0 < (count := int(np.floor(share * n + 0.5))) < n:
            raise DataError(f"With {n} rows, holdout={share:g} leaves too few rows on one side. Use another share.")
        return [count]

    return FirstPart(Split.draw(rows, [seed], starts_of))
