"""`step`, `best_subsets` and the Selection that they return."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from leastwise.analysis.checks import checks_table
from leastwise.errors import LeastwiseError, check_choice
from leastwise.model.fitted import Fitted
from leastwise.model.specification import Specification, specify
from leastwise.results.base import Figure, PathLike, Result
from leastwise.results.fit import Fit
from leastwise.search.stepwise import DIRECTIONS, Step
from leastwise.search.subsets import Ranking
from leastwise.selection.honest import tests_table
from leastwise.selection.outcome import Outcome, run_search
from leastwise.selection.plan import Plan
from leastwise.selection.stability import stability_table
from leastwise.selection.tables import models_table, path_table, trace_table
from leastwise.show.blocks import Block, shortened
from leastwise.show.fits import check_blocks
from leastwise.show.searches import selection_blocks, selection_notes
from leastwise.show.text import as_text
from leastwise.sources.opening import Data
from leastwise.sources.tables import Columns, Table


def step(
    model: str | Fit,
    data: Data = None,
    *,
    direction: str = "both",
    criterion: str | None = None,
    start: Sequence[str] | None = None,
    keep: Sequence[str] = (),
    alpha: float = 0.05,
    alpha_drop: float | None = None,
    max_vif: float = 5,
    min_gain: float = 0,
    k: float | None = None,
    scale: float | None = None,
    max_terms: int | None = None,
    hierarchy: str = "full",
    weights: Any = None,
    subset: Any = None,
    na_action: str = "auto",
    holdout: Any = None,
    seed: int = 0,
) -> "Selection":
    """Choose terms by adding or dropping one at a time. The arguments not listed are those of `best_subsets`.

    Args:
        direction: `"both"`, `"backward"` or `"forward"`.
        criterion: Those of `best_subsets`, or `"p"` for F tests, or `"vif"` to drop collinear terms.
        start: The terms to begin from.
        alpha: With `"p"`, the p-value below which a term enters.
        alpha_drop: With `"p"`, the p-value above which a term leaves; by default `alpha`.
        max_vif: With `"vif"`, the variance inflation above which a term may be dropped.
        min_gain: A further charge for each term, left out of the reported scores.

    >>> lw.step("body_mass_g ~ .", "example:penguins", direction="forward", max_terms=2).terms
    ['flipper_length_mm', 'sex']
    """
    check_choice("direction", direction, DIRECTIONS)
    plan = Plan(
        direction,
        criterion,
        k,
        scale,
        keep,
        max_terms,
        hierarchy,
        start,
        alpha,
        alpha_drop,
        max_vif,
        min_gain,
    )
    return Selection(run_search(plan, _largest(model, data, weights, subset, na_action, holdout), holdout, seed))


def best_subsets(
    model: str | Fit,
    data: Data = None,
    *,
    criterion: str | None = None,
    top: int | None = None,
    by_size: bool = False,
    keep: Sequence[str] = (),
    k: float | None = None,
    scale: float | None = None,
    max_terms: int | None = None,
    hierarchy: str = "full",
    time_limit: float | None = None,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "auto",
    holdout: Any = None,
    seed: int = 0,
) -> "Selection":
    """Find the best of all the models that the terms allow, and prove it. A factor moves as one term.

    Args:
        model: The largest model, as a formula or a Fit.
        data: As for `lm`, like `weights`, `subset` and `na_action`.
        criterion: `"aic"`, `"aicc"`, `"bic"`, `"cp"` or `"adjr2"`. The default is AIC, or a stricter charge where
            the largest model leaves fewer than n/2 residual degrees of freedom.
        top: How many models to list: by default 10, or with `by_size` 1 of each size.
        by_size: List the models of least RSS for each number of coefficients.
        keep: Terms that every model must hold.
        k: The charge for each coefficient, in place of AIC's 2.
        scale: Cp's error variance; by default the largest model's.
        max_terms: The most terms that a model may hold.
        hierarchy: `"full"` keeps the lower terms of interactions and powers, `"interactions"` only of interactions,
            and `"none"` frees all terms.
        time_limit: Seconds, after which the best model so far is returned, unproven. Without it, the search stops
            when a proof is plainly out of reach, or after 60 s.
        holdout: A share of the rows, or a mask, to hide from the search and test the chosen model on.
        seed: For drawing the held-out rows.

    >>> chosen = lw.best_subsets("body_mass_g ~ .", "example:penguins", criterion="bic")
    >>> chosen.terms, chosen.proven
    (['species', 'bill_length_mm', 'bill_depth_mm', 'flipper_length_mm', 'sex'], True)
    """
    plan = Plan(
        "best",
        criterion,
        k,
        scale,
        keep,
        max_terms,
        hierarchy,
        top=top,
        by_size=by_size,
        time_limit=time_limit,
    )
    return Selection(run_search(plan, _largest(model, data, weights, subset, na_action, holdout), holdout, seed))


def _largest(
    model: str | Fit, data: Data, weights: Any, subset: Any, na_action: str, holdout: Any
) -> Specification | Fitted:
    if not isinstance(model, Fit):
        specification = specify(model, data, weights, subset, na_action, search=True)
        return specification if holdout is None else specification.decided()  # on the rows of both sides
    own = "indicator" if model._fitted.design.marks_gaps else "omit"
    if not (data is None and weights is None and subset is None and na_action in ("auto", own)):
        raise LeastwiseError(
            "A Fit brings its own data, weights, subset and na_action. To change them, pass fit.formula."
        )
    return model._fitted


class Selection(Result):
    """The outcome of `step` or `best_subsets`. Print it for its summary.

    >>> chosen = lw.best_subsets("body_mass_g ~ .", "example:penguins", criterion="bic")
    >>> chosen.fit.nobs
    333
    """

    def __init__(self, outcome: Outcome) -> None:
        self._outcome, self._pandas = outcome, outcome.largest.pandas

    def __repr__(self) -> str:
        return f"<Selection {shortened(self.formula)}, from {self._outcome.problem.terms} terms>"

    def _blocks(self) -> list[Block]:
        return selection_blocks(self._outcome)

    @cached_property
    def _tests(self) -> Columns:
        return tests_table(self._outcome)

    def _steps(self) -> list[Step]:
        if isinstance(self._outcome.found, Ranking):
            raise _NotForThisSearch("Only step() has a path and a trace. For best_subsets(), see models.")
        return self._outcome.found

    def _ranking(self) -> Ranking:
        if not isinstance(self._outcome.found, Ranking):
            raise _NotForThisSearch("Only best_subsets() ranks and proves models. For step(), see path and trace.")
        return self._outcome.found

    @property
    def terms(self) -> list[str]:
        """The chosen terms, in the largest model's order.

        >>> "sex" in chosen.terms
        True
        """
        return list(self._outcome.formula.labels)

    @property
    def formula(self) -> str:
        """The chosen model.

        >>> chosen.formula
        'body_mass_g ~ species + bill_length_mm + bill_depth_mm + flipper_length_mm + sex'
        """
        return str(self._outcome.formula)

    @property
    def score(self) -> float:
        """The chosen model's score; after a search by `"p"` or `"vif"`, its AIC.

        >>> round(chosen.score) == round(chosen.models["score"][0])
        True
        """
        return self._outcome.score

    @property
    def fit(self) -> Fit:
        """The chosen model, on the search's rows or the held-out ones. Only with `holdout` are its p-values valid.

        >>> chosen.fit.terms == chosen.terms
        True
        """
        return Fit(self._outcome.fitted)

    @property
    def notes(self) -> list[str]:
        """Plain sentences on rows left out, a changed default, or a time limit reached.

        >>> "11 rows were left out" in chosen.notes[-1]
        True
        """
        return selection_notes(self._outcome)

    @property
    def path(self) -> Table:
        """The moves that `step` made, after a row for its start.

        >>> lw.step(fit, direction="forward").path["action"].to_list()
        ['start', 'add', 'add']
        """
        return self._table(path_table(self._outcome, self._steps()))

    @property
    def trace(self) -> Table:
        """Every move that `step` considered, best first within each step.

        >>> lw.step(fit).trace["term"].to_list()
        ['<none>', 'sex', 'flipper_length_mm']
        """
        return self._table(trace_table(self._outcome, self._steps()))

    @property
    def models(self) -> Table:
        """The best models that `best_subsets` found, with how far each is behind.

        >>> chosen.models.columns
        ['formula', 'size', 'df', 'rss', 'r_squared', 'adj_r_squared', 'cp', 'score', 'delta']
        """
        self._ranking()
        return self._table(models_table(self._outcome))

    @property
    def proven(self) -> bool:
        """Whether `best_subsets` finished within its time limit.

        >>> chosen.proven
        True
        """
        return bool(self._ranking().proven)

    @property
    def gap(self) -> float:
        """A bound on how much better the best score could be; 0 if proven.

        >>> chosen.gap
        0.0
        """
        return float(self._ranking().gap)

    def tests(self) -> Table:
        """Each chosen term's p-value, allowing for the search. Report `p_value`.

        >>> chosen.tests().columns
        ['term', 'df', 'p_naive', 'p_conditional', 'p_value']
        """
        return self._table({name: values.copy() for name, values in self._tests.items()})

    def stability(self, repeats: int = 200, seed: int = 0) -> Table:
        """How often the same search picks each candidate term, on random halves of the rows.

        >>> chosen.stability(repeats=20)["frequency"].max()
        1.0
        """
        return self._table(stability_table(self._outcome, repeats, seed))

    def diagnose(self) -> Table:
        """The chosen model's checks, as `Fit.diagnose`.

        >>> chosen.diagnose().height
        8
        """
        return self.fit.diagnose()

    def summary(self, trace: bool = False, tests: bool = False, diagnose: bool = False) -> str:
        """The method, the path or the best models, and the estimates; on request, every move, tests and checks.

        >>> chosen.summary().split(" chose")[0]
        'An exact best-subsets search by BIC'
        """
        checks = check_blocks(checks_table(self._outcome.fitted)) if diagnose else []
        return as_text(selection_blocks(self._outcome, trace, self._tests if tests else None) + checks)

    def predict(
        self,
        new: Data = None,
        interval: str | None = None,
        level: float = 0.95,
        original_scale: bool = False,
        *,
        unseen: str = "error",
        keep: Sequence[str] = (),
        output: PathLike | None = None,
        lazy: bool = False,
    ) -> Table:
        """As `Fit.predict`, from the chosen model fitted on all the rows, held out or not.

        >>> chosen.predict().height
        344
        """
        refit = Fit(self._outcome.predictor)
        return refit.predict(new, interval, level, original_scale, unseen=unseen, keep=keep, output=output, lazy=lazy)

    def plot(self, kind: str = "search") -> Figure:
        """A Matplotlib figure.

        Args:
            kind: `"search"` for an overview; `"path"`, `"size"`, `"cp"`, `"map"` or `"stability"`; or any kind that
                `Fit.plot` draws, for the chosen model.

        >>> chosen.plot("map").savefig("map.png")
        """
        from leastwise.show.plots import selection_figure

        return selection_figure(self._outcome, kind)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page: the data, the search, the adjusted tests, the checks and the plots.

        >>> chosen.report("chosen.html")
        """
        from leastwise.show.reports import write_selection_report

        write_selection_report(self._outcome, self._tests, path)


class _NotForThisSearch(LeastwiseError, AttributeError):
    """Also an AttributeError, so that hasattr and editors' completion work."""
