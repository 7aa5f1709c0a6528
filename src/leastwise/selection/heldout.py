"""Training a model, or running a search, without each fold; and predicting each row from the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.analysis.residuals import Projector
from leastwise.core.arrays import Floats, Ints
from leastwise.core.regression import Regression
from leastwise.design.coding import Design
from leastwise.design.evaluation import Evaluator
from leastwise.design.frame import Frame, Learnt
from leastwise.design.rows import Rows
from leastwise.design.strips import Strips
from leastwise.errors import DataError, LeastwiseError
from leastwise.formula.terms import Formula
from leastwise.model.fitted import is_trusted
from leastwise.progress import Progress
from leastwise.search.problem import Problem
from leastwise.selection.folds import Dealer, Folds
from leastwise.selection.plan import Plan


@dataclass(frozen=True)
class ByLeverage:
    """Leaving one row out of a fixed model needs no refit."""

    projector: Projector

    def errors(self, frame: Frame, folds: Ints) -> Floats:
        return np.concatenate([block.residuals / block.freedom for block in self.projector.blocks(frame)])


@dataclass(frozen=True)
class ByFold:
    design: Design
    shift: Floats
    multipliers: Floats  # a row for each fold: minus the coefficients, then 1 for the response
    aliased: dict[int, tuple[Ints, Regression]]  # the folds whose fits cannot predict every row
    unproven: int

    @classmethod
    def train(cls, formula: Formula, plan: Plan | None, learnt: Learnt, rows: Rows, dealer: Dealer) -> "ByFold":
        for by_qr in (False, True):
            folds = Folds.of(formula, learnt, rows, dealer, by_qr)
            if by_qr or all(is_trusted(folds.whole.design, system.solve()) for system in folds.trainings()):
                break
        design = folds.whole.design
        rules = plan.rules(design) if plan else None
        multipliers, unproven = np.zeros((len(folds.sizes), len(design.keys))), 0
        aliased: dict[int, tuple[Ints, Regression]] = {}
        multipliers[:, -1] = 1
        with Progress("Cross-validating", len(multipliers)) as progress:
            for fold, system in enumerate(folds.trainings()):
                columns = np.arange(len(design.owner))
                if plan and rules:
                    try:
                        model, proven = plan.choose(
                            formula, rules, Problem.of(system, design.owner, len(formula.terms))
                        )
                    except LeastwiseError as error:
                        raise DataError(f"The search cannot run on a fold's training rows. {error}") from None
                    columns = design.columns_of(model, intercept=True).nonzero()[0]
                    unproven += not proven
                regression = system.only(columns).solve()
                multipliers[fold, columns[regression.kept]] = -regression.shifted
                if len(regression.aliased):
                    aliased[fold] = columns, regression
                progress.update(fold + 1)
        return cls(design, system.shift, multipliers, aliased, unproven)

    def errors(self, frame: Frame, folds: Ints) -> Floats:
        """NaN for a row that its fold's fit cannot predict."""
        strips, errors = Strips.of(self.design.formula, self.design.learnt, frame), np.empty(frame.size)
        for span, block in strips.blocks(self.design.keys, self.shift):
            own = folds[span]
            if len(self.multipliers) <= len(block):
                errors[span] = (self.multipliers @ block)[own, np.arange(len(own))]
            else:
                errors[span] = np.einsum("ij,ji->i", self.multipliers[own], block)
            for fold, (columns, regression) in self.aliased.items():
                inside = (own == fold).nonzero()[0]
                errors[span][inside[~regression.determines(block[np.ix_(columns, inside)])]] = np.nan
        return errors


@dataclass(frozen=True)
class HeldOut:
    """One chunk's rows that every model can predict in every repeat."""

    frame: Frame
    observed: Floats
    folds: Ints  # repeats by rows
    errors: Floats  # models by repeats by rows

    @classmethod
    def of(
        cls,
        design: Design,
        dealers: Sequence[Dealer],
        trained: Sequence[Sequence[ByFold | ByLeverage]],
        frame: Frame,
    ) -> "HeldOut":
        folds = np.array([dealer(frame) for dealer in dealers] or [frame.rows])
        errors = np.array([[fit.errors(frame, own) for fit, own in zip(fits, folds, strict=True)] for fits in trained])
        observed = Evaluator(frame, design.learnt).numbers(design.formula.response)
        if (lost := np.isnan(errors).any(axis=(0, 1))).any():
            kept = (~lost).nonzero()[0]
            return cls(frame.narrowed(kept), observed[kept], folds[:, kept], errors[:, :, kept])
        return cls(frame, observed, folds, errors)
