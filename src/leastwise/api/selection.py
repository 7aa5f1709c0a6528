"""`step`, `best_subsets` and the Selection that they return."""

from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any

from leastwise.api.averaged import Averaged
from leastwise.api.base import Axes, Figure, PathLike, Result
from leastwise.api.effects import At, checks_and_plots
from leastwise.api.fit import Fit
from leastwise.data.opening import Data
from leastwise.data.tables import Table
from leastwise.diagnostics.checks import checks_table
from leastwise.errors import LeastwiseError, check_choice, listed
from leastwise.model.covariance import Covariance
from leastwise.model.fitted import Fitted
from leastwise.model.notes import data_notes
from leastwise.model.specification import Specification, specify
from leastwise.report.blocks import Block, shortened
from leastwise.report.fits import check_blocks
from leastwise.report.searches import search_notes, selection_blocks
from leastwise.report.text import as_text
from leastwise.selection.averaging import Averaging
from leastwise.selection.best_subsets import SubsetsSearch
from leastwise.selection.holdout import run_method
from leastwise.selection.outcome import Outcome, Recipe
from leastwise.selection.post_selection import PostSelection
from leastwise.selection.sizing import sized
from leastwise.selection.stepwise import StepwiseSearch
from leastwise.validation.stability import stability_table

_HALVES = 200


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
    absorb: str | Sequence[str] | None = None,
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
    method = sized(
        StepwiseSearch,
        seed,
        direction=direction,
        criterion=criterion,
        start=start,
        keep=keep,
        alpha=alpha,
        alpha_drop=alpha_drop,
        max_vif=max_vif,
        min_gain=min_gain,
        k=k,
        scale=scale,
        max_terms=max_terms,
        hierarchy=hierarchy,
    )
    return Selection(run_method(method, _largest(model, data, weights, subset, na_action, absorb), holdout, seed))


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
    absorb: str | Sequence[str] | None = None,
) -> "Selection":
    """Find the best of all the models that the terms allow, and prove it. A factor moves as one term.

    Args:
        model: The largest model, as a formula or a Fit.
        data: As for `lm`, like `weights`, `subset`, `na_action` and `absorb`.
        criterion: `"aic"`, `"aicc"`, `"bic"`, `"cp"` or `"adjr2"`. The default is AIC, or a stricter charge where
            the largest model leaves fewer than n/2 residual degrees of freedom. `"cv"` chooses the size by ten-fold
            cross-validation of the best model of each size.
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
        seed: For drawing the held-out rows, and the folds of `"cv"`.

    >>> chosen = lw.best_subsets("body_mass_g ~ .", "example:penguins", criterion="bic")
    >>> chosen.terms, chosen.proven
    (['species', 'bill_length_mm', 'bill_depth_mm', 'flipper_length_mm', 'sex'], True)
    """
    method = sized(
        SubsetsSearch,
        seed,
        criterion=criterion,
        top=top,
        by_size=by_size,
        keep=keep,
        k=k,
        scale=scale,
        max_terms=max_terms,
        hierarchy=hierarchy,
        time_limit=time_limit,
    )
    return Selection(run_method(method, _largest(model, data, weights, subset, na_action, absorb), holdout, seed))


def _largest(
    model: str | Fit, data: Data, weights: Any, subset: Any, na_action: str, absorb: str | Sequence[str] | None = None
) -> Specification | Fitted:
    if not isinstance(model, Fit):
        return specify(model, data, weights, subset, na_action, search=True, absorb=absorb)
    own = "indicator" if model._fitted.design.marks_gaps else "omit"
    if not (data is None and weights is None and subset is None and absorb is None and na_action in ("auto", own)):
        raise LeastwiseError(
            "A Fit brings its own data, weights, subset, na_action and absorb. To change them, pass fit.formula."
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
        return selection_blocks(self._outcome, findings=self._by_rows.shown())

    @property
    def _recipe(self) -> Recipe:
        return self._outcome.recipe

    @cached_property
    def _by_rows(self) -> PostSelection:
        return PostSelection(self._outcome, self._outcome.largest.covariance)

    def _after(self, covariance: Covariance) -> PostSelection:
        return self._by_rows if covariance.cluster is None else PostSelection(self._outcome, covariance)

    def _recorded(self, name: str, maker: str) -> Any:
        if name not in (record := self._outcome.record):
            raise _NotForThisSearch(f"Only {maker}() has {name}. For this search, see {listed(record)}.")
        return record[name]()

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
        return data_notes(self._outcome.largest) + search_notes(self._outcome)

    @property
    def path(self) -> Table:
        """The moves that `step` made, after a row for its start.

        >>> lw.step(fit, direction="forward").path["action"].to_list()
        ['start', 'add', 'add']
        """
        return self._table(self._recorded("path", "step"))

    @property
    def trace(self) -> Table:
        """Every move that `step` considered, best first within each step.

        >>> lw.step(fit).trace["term"].to_list()
        ['<none>', 'sex', 'flipper_length_mm']
        """
        return self._table(self._recorded("trace", "step"))

    @property
    def models(self) -> Table:
        """The best models that `best_subsets` found, with how far each is behind.

        >>> chosen.models.columns
        ['formula', 'size', 'df', 'rss', 'r_squared', 'adj_r_squared', 'cp', 'score', 'delta']
        """
        return self._table(self._recorded("models", "best_subsets"))

    @property
    def proven(self) -> bool:
        """Whether `best_subsets` finished within its time limit.

        >>> chosen.proven
        True
        """
        return bool(self._recorded("proven", "best_subsets"))

    @property
    def gap(self) -> float:
        """A bound on how much better the best score could be; 0 if proven.

        >>> chosen.gap
        0.0
        """
        return float(self._recorded("gap", "best_subsets"))

    def tests(self, cluster: Any = None) -> Table:
        """Whether each chosen term matters once the other candidates are allowed for. Report `p_value`.

        A finding means that the term or one of its `twins` matters. `cluster` is a column whose groups of rows may
        have correlated errors.

        >>> chosen.tests().columns
        ['term', 'df', 'p_naive', 'p_conditional', 'p_value', 'twins']
        """
        return self._table(deepcopy(self._after(Covariance.checked(None, cluster)).tests))

    def tidy(self, level: float = 0.95, cluster: Any = None) -> Table:
        """Each chosen coefficient's estimate; then an estimate and an interval that allow for the search.

        >>> chosen.tidy().columns
        ['term', 'estimate', 'adjusted', 'conf_low', 'conf_high']
        """
        return self._table(self._after(Covariance.checked(None, cluster)).tidy(level))

    def average(self, within: float = 10) -> Averaged:
        """Weigh every model whose score is within this distance of the best, by exp(-delta/2). Needs `best_subsets`.

        >>> chosen.average().importance["weight"].round(2).to_list()
        [1.0, 0.0, 0.64, 0.94, 1.0, 1.0, 0.28]
        """
        outcome = self._outcome
        method = Averaging.of(outcome.method, within)
        return Averaged(method.run(outcome.largest), outcome.recipe._replace(learner=method))

    def stability(self, repeats: int = _HALVES, seed: int = 0) -> Table:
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

    def summary(
        self,
        trace: bool = False,
        tests: bool = True,
        diagnose: bool = False,
        *,
        level: float = 0.95,
        cluster: Any = None,
    ) -> str:
        """The method, the path or the best models, and the findings; on request, every move and the checks.

        With `tests=False` it has only the chosen model's estimates. `level` and `cluster` are those of `tidy`.

        >>> chosen.summary().split(" chose")[0]
        'An exact best-subsets search by BIC'
        """
        checks = check_blocks(checks_table(self._outcome.fitted)) if diagnose else []
        findings = self._after(Covariance.checked(None, cluster)).shown(level) if tests else None
        return as_text(selection_blocks(self._outcome, trace, findings) + checks)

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
        """As `Fit.predict`, from the chosen model fitted on all the rows, held out or not.

        >>> chosen.predict().height
        344
        """
        refit = Fit(self._outcome.predictor)
        return refit.predict(new, interval, level, original_scale, unseen=unseen, keep=keep, output=output, lazy=lazy)

    def plot(
        self,
        kind: str = "search",
        x: str | None = None,
        by: str | None = None,
        *,
        at: At = None,
        ax: Axes | None = None,
    ) -> Figure:
        """A Matplotlib figure.

        Args:
            kind: `"search"` for an overview; `"path"`, `"size"`, `"cp"`, `"map"` or `"stability"`; or any kind that
                `Fit.plot` draws, for the chosen model. `"coefficients"` has the intervals of `tidy`.
            x: As in `Fit.plot`, like `by`, `at` and `ax`.

        >>> chosen.plot("map").savefig("map.png")
        """
        from leastwise.report.plots import fits, searches

        check_choice("kind of plot", kind, searches.KINDS)
        if kind == "stability":
            return searches.stability_figure(self._outcome, stability_table(self._outcome, _HALVES, 0), _HALVES, ax)
        if kind == "coefficients":
            return searches.findings_figure(self._outcome, self._by_rows.findings(), ax)
        if kind in fits.KINDS:
            return self.fit.plot(kind, x, by, at=at, ax=ax)
        return searches.search_figure(self._outcome, kind, ax)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page: the data, the search, the adjusted tests, the checks and the plots.

        >>> chosen.report("chosen.html")
        """
        from leastwise.report.pages import write_selection_report

        write_selection_report(self._outcome, self._by_rows.shown(), *checks_and_plots(self._outcome.fitted), path)

    def save(self, path: PathLike) -> None:
        """Write the model that `predict` uses, for `load`.

        >>> chosen.save("chosen.json")
        """
        Fit(self._outcome.predictor).save(path)


class _NotForThisSearch(LeastwiseError, AttributeError):
    """Also an AttributeError, so that hasattr and editors' completion work."""
