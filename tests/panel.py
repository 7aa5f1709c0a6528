"""An unbalanced panel, and what R makes of it: see fixtures/make_errors_answers.R."""

import json
from pathlib import Path

import polars as pl

R = json.loads((Path(__file__).parent / "fixtures" / "errors_answers.json").read_text())
PANEL = pl.DataFrame(R["panel"], strict=False)


def covariance(fit, **options):
    return fit.vcov(**options).drop("term").to_numpy()
