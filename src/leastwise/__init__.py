"""Least-squares regression and model selection: explore, fit, diagnose, search, validate, predict, report.

>>> import leastwise as lw
>>> fit = lw.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
>>> chosen = lw.best_subsets("body_mass_g ~ .", "example:penguins", criterion="bic")
"""

from leastwise.api.adjusted import Adjusted, adjust
from leastwise.api.averaged import Averaged
from leastwise.api.comparing import CrossValidation, anova, compare, cross_validate
from leastwise.api.discovery import Discovery, discover
from leastwise.api.exploration import Exploration, explore
from leastwise.api.fit import Fit, lm
from leastwise.api.loading import load
from leastwise.api.paper import CoefficientTable, coefficient_table
from leastwise.api.selection import Selection, best_subsets, step
from leastwise.api.shrunk import Shrunk, lasso, ridge
from leastwise.errors import DataError, FormulaError, LeastwiseError
from leastwise.io import example, read

__version__ = "0.1.0"
__all__ = [
    "Adjusted",
    "Averaged",
    "CoefficientTable",
    "CrossValidation",
    "DataError",
    "Discovery",
    "Exploration",
    "Fit",
    "FormulaError",
    "LeastwiseError",
    "Selection",
    "Shrunk",
    "adjust",
    "anova",
    "best_subsets",
    "coefficient_table",
    "compare",
    "cross_validate",
    "discover",
    "example",
    "explore",
    "lasso",
    "lm",
    "load",
    "read",
    "ridge",
    "step",
]
