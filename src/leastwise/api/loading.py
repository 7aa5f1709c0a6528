"""`load`, for every kind of saved model."""

from leastwise.api.base import PathLike
from leastwise.api.fit import Fit
from leastwise.io import Spelling
from leastwise.model import saving


def load(path: PathLike) -> Fit:
    """Open a model that `save` wrote. It can do everything that needs no rows.

    >>> fit.save("model.json")
    >>> lw.load("model.json").nobs
    333
    """
    return load_with_spelling(path)[0]


def load_with_spelling(path: PathLike) -> tuple[Fit, Spelling | None]:
    """Also how the fitted file spelt its values, for opening a file of new rows."""
    fitted, _ = saving.load(path)
    return Fit(fitted), fitted.spelling
