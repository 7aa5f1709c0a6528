"""The searches as scikit-learn estimators. Needs the extra `leastwise[sklearn]`."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from leastwise.algorithms.stepwise import DIRECTIONS
from leastwise.api.selection import best_subsets, step
from leastwise.data.tables import unique_names
from leastwise.errors import check_choice
from leastwise.formula.syntax import column
from leastwise.numerics.arrays import Bools, Floats

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError('leastwise.sklearn needs an extra: pip install "leastwise[sklearn]"') from error

__all__ = ["SubsetRegressor", "SubsetSelector"]


class _Search(BaseEstimator):  # type: ignore[misc]  # scikit-learn has no type information
    def __init__(
        self,
        method: str = "best",
        *,
        criterion: str | None = None,
        k: float | None = None,
        max_terms: int | None = None,
        keep: Sequence[str] = (),
        alpha: float = 0.05,
        time_limit: float | None = None,
    ) -> None:
        self.method = method
        self.criterion = criterion
        self.k = k
        self.max_terms = max_terms
        self.keep = keep
        self.alpha = alpha
        self.time_limit = time_limit

    def fit(self, X: Any, y: Any) -> Self:
        """Search the columns of X for the best model of y.

        >>> SubsetRegressor().fit([[1, 0], [2, 1], [3, 0], [4, 1], [5, 0]], [2, 4, 6, 8, 10]).support_.tolist()
        [True, False]
        """
        check_choice("method", self.method, ("best", *DIRECTIONS))
        X, y = validate_data(self, X, y, y_numeric=True, dtype=np.float64, order="F")
        names = list(getattr(self, "feature_names_in_", [f"x{place}" for place in range(X.shape[1])]))
        response = unique_names(["y"], names)[0]
        formula, data = f"{column(response).text} ~ .", {**dict(zip(names, X.T, strict=True)), response: y}
        shared: dict[str, Any] = {name: getattr(self, name) for name in ("criterion", "k", "max_terms", "keep")}
        if self.method == "best":
            self.selection_ = best_subsets(formula, data, top=1, time_limit=self.time_limit, **shared)
        else:
            self.selection_ = step(formula, data, direction=self.method, alpha=self.alpha, **shared)
        coefficients, labels = self.selection_.fit.coef, [column(name).text for name in names]
        self.support_: Bools = np.array([label in coefficients for label in labels])
        self.coef_: Floats = np.nan_to_num([coefficients.get(label, 0.0) for label in labels])
        self.intercept_ = coefficients["(Intercept)"]
        return self


class SubsetRegressor(RegressorMixin, _Search):  # type: ignore[misc]
    """Least squares on the columns that a search chooses.

    `method` is `"best"`, `"both"`, `"forward"` or `"backward"`. The other parameters are those of `best_subsets` and
    `step`; `keep` takes feature names. After `fit`, there are `coef_` (0 for a column left out), `intercept_`,
    `support_`, and `selection_`, the Selection itself.

    >>> birds = lw.example("penguins").drop_nulls().to_pandas()
    >>> X, y = birds[["bill_depth_mm", "flipper_length_mm"]], birds["body_mass_g"]
    >>> SubsetRegressor(criterion="bic").fit(X, y).selection_.terms
    ['flipper_length_mm']
    """

    def predict(self, X: Any) -> Floats:
        """A prediction for each row.

        >>> SubsetRegressor().fit([[1], [2], [3], [4]], [2, 4, 6, 8]).predict([[10]]).round().tolist()
        [20.0]
        """
        check_is_fitted(self)
        predictions: Floats = validate_data(self, X, reset=False, dtype=np.float64) @ self.coef_ + self.intercept_
        return predictions


class SubsetSelector(SelectorMixin, _Search):  # type: ignore[misc]
    """Keeps the columns that a search chooses. Its parameters and attributes are those of `SubsetRegressor`.

    >>> birds = lw.example("penguins").drop_nulls().to_pandas()
    >>> X, y = birds[["bill_depth_mm", "flipper_length_mm"]], birds["body_mass_g"]
    >>> SubsetSelector(criterion="bic").fit(X, y).get_feature_names_out().tolist()
    ['flipper_length_mm']
    """

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
