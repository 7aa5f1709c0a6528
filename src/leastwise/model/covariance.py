"""The choice of the coefficients' covariance, and its estimate."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from leastwise.design.rows import Values
from leastwise.errors import LeastwiseError, check_choice, check_number, counted, listed
from leastwise.numerics.arrays import Bools, Floats, orthonormal, squares
from leastwise.numerics.distributions import f_test
from leastwise.numerics.regression import Regression

if TYPE_CHECKING:
    from leastwise.model.fitted import Fitted

KINDS = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC")
_UNSEEN = 1e-9  # a combination with more than this share in directions that no residual shows has no variance
_NOTHING = 1e-14  # a variance this small beside the classical one is rounding error


@dataclass(frozen=True)
class Covariance:
    kind: str = "classical"
    cluster: Any = None  # a column's name, a label for each row, or a tuple of two names
    lags: int | None = None

    @classmethod
    def checked(cls, vcov: str | None = None, cluster: Any = None, lags: int | None = None) -> "Covariance":
        """From the arguments that users give."""
        if vcov is None and cluster is None and lags is None:
            return CLASSICAL
        vcov = vcov.upper() if isinstance(vcov, str) and vcov.upper() in KINDS else vcov
        check_choice("vcov", vcov := "classical" if vcov is None else vcov, KINDS)
        if cluster is not None and vcov not in ("classical", "HC1"):
            raise LeastwiseError(f"Clustered errors have their own correction, and cannot be {vcov}. Leave out vcov.")
        if lags is not None:
            check_number("lags", lags, 0, whole=True)
            if vcov != "HAC":
                raise LeastwiseError('lags belongs to Newey and West\'s errors. Add vcov="HAC".')
        if isinstance(cluster, list | tuple) and 0 < len(cluster) <= 2 and all(isinstance(c, str) for c in cluster):
            cluster = tuple(cluster) if len(set(cluster)) == 2 else cluster[0]
        return cls(vcov, cluster, None if lags is None else int(lags))

    def overridden(self, vcov: str | None, cluster: Any) -> "Covariance":
        """By a method's own arguments, if they ask for anything else."""
        if vcov is None and cluster is None:
            return self
        asked = Covariance.checked(vcov, cluster)
        return self if str(asked) == str(self) and (cluster is None or asked.columns) else asked

    @property
    def is_classical(self) -> bool:
        return self.kind == "classical" and self.cluster is None

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that the clusters come from."""
        if isinstance(self.cluster, tuple) and len(self.cluster) == 2:
            return self.cluster
        return (self.cluster,) if isinstance(self.cluster, str) else ()

    def __str__(self) -> str:
        if self.cluster is None:
            return "Newey-West" if self.kind == "HAC" else self.kind
        return f"clustered by {listed(self.columns)}" if self.columns else "clustered"

    def ways(self, fitted: "Fitted") -> list[Values]:
        """Each way in which the rows are clustered."""
        source = fitted.rows.source
        several = isinstance(self.cluster, list | tuple) and 2 < len(self.cluster) <= len(source.names)
        if several and all(str(name) in source.names for name in self.cluster):
            raise LeastwiseError(f"Errors can be clustered by one column or two, not by {listed(self.cluster)}.")
        return [Values.of(each, source, "cluster") for each in self.columns or [self.cluster] if each is not None]

    def clusters(self, fitted: "Fitted") -> Values | None:
        """For the tests after a search."""
        if self.kind == "HAC":
            warnings.warn(
                "Tests after a search do not use Newey-West errors, and take the rows to be independent. Pass cluster= "
                "a column that marks long stretches of time, or search with a holdout of the later rows.",
                stacklevel=2,
            )
        if self.cluster is None:
            return None
        first, *others = self.ways(fitted)
        if others:
            raise LeastwiseError(
                f"Tests after a search take one cluster column. Pass cluster={first.name!r} to tests, tidy or summary."
            )
        return first

    def of(self, fitted: "Fitted") -> "Uncertainty":
        return fitted.uncertainty if self is fitted.covariance else self.estimated(fitted)

    def estimated(self, fitted: "Fitted") -> "Uncertainty":
        regression = fitted.regression
        if self.is_classical or not regression.df_residual or not regression.p or regression.is_perfect:
            return Uncertainty.classical(fitted)
        from leastwise.model import sandwich  # which needs Fitted, as Fitted needs this

        if self.cluster is not None:
            return sandwich.clustered(fitted, self)
        return sandwich.newey_west(fitted, self) if self.kind == "HAC" else sandwich.heteroskedastic(fitted, self)


CLASSICAL = Covariance()


@dataclass(frozen=True)
class Uncertainty:
    """The covariance of the effects Q'y, from which that of any combination of the coefficients follows.

    Forms are rows of multipliers of the estimable coefficients; `shifted`, of those of the shifted columns.
    """

    regression: Regression
    choice: Covariance
    df: int
    meat: Floats | None = None  # None for the error variance times the identity
    blind: Floats | None = None  # columns: directions in which the residuals are zero whatever the errors are
    groups: tuple[int, ...] = ()  # how many clusters, each way
    lags: int | None = None

    @classmethod
    def classical(cls, fitted: "Fitted") -> "Uncertainty":
        return cls(fitted.regression, CLASSICAL, fitted.regression.df_residual)

    @property
    def description(self) -> str:
        if self.groups:
            return f"{self.choice}, {listed(self.groups)} clusters"
        return str(self.choice) if self.lags is None else f"{self.choice}, {counted(self.lags, 'lag')}"

    def _directions(self, forms: Floats | None, shifted: bool) -> Floats:
        basis = self.regression.qr.inverse if shifted else self.regression.spread
        return basis if forms is None else forms @ basis

    def _unseen(self, directions: Floats) -> Bools:
        if self.blind is None:
            return np.zeros(len(directions), dtype=bool)
        return squares(directions @ self.blind, axis=1) > _UNSEEN * squares(directions, axis=1)

    @property
    def _least(self) -> float:
        return _NOTHING * self.regression.variance

    def errors(self, forms: Floats | None = None, shifted: bool = False) -> Floats:
        """Standard errors, by default of the coefficients themselves. NaN where the residuals give none."""
        directions = self._directions(forms, shifted)
        sizes = squares(directions, axis=1)
        if self.meat is None:
            return np.sqrt(sizes) * float(np.sqrt(self.regression.variance))
        variances = np.einsum("ij,ij->i", directions @ self.meat, directions)
        return np.sqrt(np.where(self._unseen(directions) | (variances < self._least * sizes), np.nan, variances))

    def covariance(self, forms: Floats | None = None, shifted: bool = False) -> Floats:
        directions = self._directions(forms, shifted)
        if self.meat is None:
            classical: Floats = directions @ directions.T * self.regression.variance
            return classical
        covariance = directions @ self.meat @ directions.T
        unknown = self._unseen(directions) | (covariance.diagonal() < self._least * squares(directions, axis=1))
        covariance[unknown] = covariance[:, unknown] = np.nan
        return (covariance + covariance.T) / 2

    def f_test(self, wald: ArrayLike, df: ArrayLike) -> tuple[Floats, Floats]:
        return f_test(wald, df, self.df, self.df)

    def wald(self, directions: Floats, effects: Floats | None = None) -> float:
        """The statistic for the effects' part in the span of some independent rows. NaN if it has no variance."""
        if self.meat is not None and self.groups and len(directions) > max(self.groups):
            return np.nan
        basis = orthonormal(directions.T)[0].T
        part = basis @ (self.regression.qr.effects[:, 0] if effects is None else effects)
        if self.meat is None:
            return float(part @ part) / self.regression.variance
        variances, turns = np.linalg.eigh(basis @ self.meat @ basis.T)
        if self._unseen(basis).any() or (variances < max(self._least, _NOTHING * variances.max(initial=0))).any():
            return np.nan
        return float(np.sum((part @ turns) ** 2 / variances))
