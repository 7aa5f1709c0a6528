"""The choice of the coefficients' covariance."""

from dataclasses import dataclass
from typing import Any

from leastwise.design.rows import Values
from leastwise.errors import LeastwiseError, check_choice
from leastwise.inference import sandwich
from leastwise.inference.coefficients import Uncertainty
from leastwise.model.fitted import Fitted

KINDS = ("classical", "HC0", "HC1", "HC2", "HC3")


@dataclass(frozen=True)
class Covariance:
    kind: str = "classical"
    cluster: Any = None  # a column's name, or a label for each row

    @classmethod
    def checked(cls, vcov: str = "classical", cluster: Any = None) -> "Covariance":
        """From the arguments that users give."""
        vcov = vcov.upper() if isinstance(vcov, str) and vcov.upper() in KINDS else vcov
        check_choice("vcov", vcov, KINDS)
        if cluster is not None and vcov not in ("classical", "HC1"):
            raise LeastwiseError(f"Clustered errors have their own correction, and cannot be {vcov}. Leave out vcov.")
        return cls(vcov, cluster)

    @property
    def is_classical(self) -> bool:
        return self.kind == "classical" and self.cluster is None

    def __str__(self) -> str:
        if self.cluster is None:
            return self.kind
        return f"clustered by {self.cluster}" if isinstance(self.cluster, str) else "clustered"

    def clusters(self, fitted: Fitted) -> Values | None:
        return None if self.cluster is None else Values.of(self.cluster, fitted.rows.source, "cluster")

    def of(self, fitted: Fitted) -> Uncertainty:
        if self.is_classical or not fitted.regression.df_residual or fitted.regression.is_perfect:
            return Uncertainty.classical(fitted)
        clusters = self.clusters(fitted)
        return sandwich.clustered(fitted, clusters) if clusters else sandwich.heteroskedastic(fitted, self.kind)


CLASSICAL = Covariance()
