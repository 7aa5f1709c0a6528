"""`discover` and the Discovery that it returns."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from leastwise.api.base import Axes, Figure, PathLike
from leastwise.api.effects import At, checks_and_plots
from leastwise.api.fit import Fit
from leastwise.api.selection import Selection, _largest
from leastwise.data.opening import Data
from leastwise.data.tables import Table
from leastwise.diagnostics.checks import checks_table
from leastwise.errors import LeastwiseError
from leastwise.model.covariance import Covariance
from leastwise.report.blocks import Block, shortened
from leastwise.report.discovery import discovery_blocks
from leastwise.report.fits import check_blocks
from leastwise.report.text import as_text
from leastwise.selection.discovery.method import Discover, DiscoveryOutcome
from leastwise.selection.holdout import run_method
from leastwise.selection.post_selection import Findings, PostSelection
from leastwise.validation.gain import Gain, gain_of


def discover(
    model: str | Fit,
    data: Data = None,
    *,
    curves: bool = True,
    interactions: bool = True,
    keep: Sequence[str] = (),
    max_terms: int | None = None,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "auto",
    holdout: Any = None,
    seed: int = 0,
) -> "Discovery":
    """Choose the variables, and also their logarithms, curves, pooled levels and interactions.

    Args:
        model: The variables to draw on, as a formula or a Fit.
        data: As for `lm`, like `weights`, `subset` and `na_action`.
        curves: Whether to try logarithms, bends and curves of the numeric terms.
        interactions: Whether to try interactions that the formula does not have.
        keep: Terms that the model must hold, as they are written.
        max_terms: The most terms that it may hold; by default 60 beside those kept.
        holdout: A share of the rows, or a mask, to hide from the search. `tests` and `tidy` need it.
        seed: For drawing the held-out rows, the summary's folds, and the sample of a large table.

    >>> found = lw.discover("body_mass_g ~ .", "example:penguins")
    >>> "sex" in found.terms
    True
    """
    method = Discover(curves=curves, interactions=interactions, keep=keep, max_terms=max_terms, seed=seed)
    outcome = run_method(method, _largest(model, data, weights, subset, na_action), holdout, seed)
    assert isinstance(outcome, DiscoveryOutcome)
    return Discovery(outcome, seed)


class Discovery(Selection):
    """The Selection that `discover` returns. Print it for what it found, in words, and what that gains.

    >>> found = lw.discover("body_mass_g ~ .", "example:penguins")
    >>> lw.lm(found.formula, "example:penguins").terms == found.terms
    True
    """

    _outcome: DiscoveryOutcome

    def __init__(self, outcome: DiscoveryOutcome, seed: int) -> None:
        super().__init__(outcome)
        self._seed = seed

    def __repr__(self) -> str:
        return f"<Discovery {shortened(self.formula)}>"

    def _blocks(self) -> list[Block]:
        return discovery_blocks(self._outcome, self._gain, self._findings())

    @cached_property
    def _gain(self) -> Gain:
        return gain_of(self._outcome, self._seed)

    def _findings(self, level: float = 0.95, cluster: Any = None) -> Findings | None:
        return self._after(Covariance(cluster=cluster)).findings(level) if self._outcome.held_out else None

    def _after(self, covariance: Covariance) -> PostSelection:
        if not self._outcome.held_out:
            raise LeastwiseError(
                "discover shaped its terms to these rows, so only other rows can test them. Pass holdout=0.3 to "
                "discover. For the estimates alone, see .fit.coef."
            )
        return super()._after(covariance)

    def stability(self, repeats: int = 0, seed: int = 0) -> Table:
        """Not for a discovery, which writes other terms on other rows.

        >>> lw.discover("body_mass_g ~ sex", "example:penguins").stability()
        Traceback (most recent call last):
        leastwise.errors.LeastwiseError: discover has no fixed candidates to count. To judge it, use cross_validate.
        """
        raise LeastwiseError("discover has no fixed candidates to count. To judge it, use cross_validate.")

    def summary(
        self,
        trace: bool = False,
        tests: bool = True,
        diagnose: bool = False,
        *,
        level: float = 0.95,
        cluster: Any = None,
    ) -> str:
        """What it found, its gain on the straight model, and the estimates; on request, every move and the checks.

        The gain takes five more searches, the first time. `tests=False` leaves it out, and any held-out tests.

        >>> "What it found" in lw.discover("body_mass_g ~ .", "example:penguins").summary()
        True
        """
        checks = check_blocks(checks_table(self._outcome.fitted)) if diagnose else []
        gain, findings = (self._gain, self._findings(level, cluster)) if tests else (None, None)
        return as_text(discovery_blocks(self._outcome, gain, findings, trace) + checks)

    def predict(
        self,
        new: Data = None,
        interval: str | None = None,
        level: float = 0.95,
        original_scale: bool | str = False,
        *,
        unseen: str = "average",
        keep: Sequence[str] = (),
        output: PathLike | None = None,
        lazy: bool = False,
    ) -> Table:
        """As `Fit.predict`, but every row gets an answer, with a warning if it is odd.

        A gap or an unseen level counts as the average, and a far value as if at the edge of the fitted rows.

        >>> lw.discover("body_mass_g ~ .", "example:penguins").predict(lw.example("penguins").drop_nulls()).height
        333
        """
        return super().predict(new, interval, level, original_scale, unseen=unseen, keep=keep, output=output, lazy=lazy)

    def plot(
        self,
        kind: str = "effects",
        x: str | None = None,
        by: str | None = None,
        *,
        at: At = None,
        ax: Axes | None = None,
    ) -> Figure:
        """A Matplotlib figure: each variable's shape over the partial residuals, or any kind that `Fit.plot` draws.

        >>> lw.discover("body_mass_g ~ .", "example:penguins").plot().savefig("shapes.png")
        """
        if kind == "coefficients":
            return super().plot(kind, ax=ax)
        return self.fit.plot("effects" if kind == "search" else kind, x, by, at=at, ax=ax)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page: what it found and gains, each shape, the equation and the checks.

        >>> lw.discover("body_mass_g ~ .", "example:penguins").report("found.html")
        """
        from leastwise.report.discovery_page import write_discovery_report

        outcome = self._outcome
        write_discovery_report(outcome, self._gain, self._findings(), *checks_and_plots(outcome.fitted), path)
