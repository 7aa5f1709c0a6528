import re

import numpy as np
import pandas as pd
import pytest
from helpers import close
from scipy import optimize

import leastwise as lw


def problems(fit):
    table = fit.diagnose()
    return {
        check: detail
        for check, ok, detail in zip(table["check"], table["ok"], table["detail"], strict=True)
        if ok is False
    }


def draws(n):
    random = np.random.default_rng(8)
    return random.uniform(1, 100, n), random.normal(size=n), random.normal(size=n)


def test_small_departures_pass_however_many_the_rows():
    x, z, noise = draws(300_000)
    fit = lw.lm("y ~ x + z", {"y": x + 1e-4 * x**2 + (1 + x / 900) * (noise + 0.02 * noise**2), "x": x, "z": z})
    assert fit.diagnose()["p_value"][:3].max() < 1e-6
    assert problems(fit) == {}


def test_the_advice_for_a_bend_is_code_that_mends_it():
    x, z, noise = draws(200)
    fit = lw.lm("y ~ x + z", {"y": 5 * np.log(x) + z + noise, "x": x, "z": z})
    change = re.search(r'fit.update\("(.*?)"\)', problems(fit)["linearity"])[1]
    assert change == ". ~ . - x + log(x)"
    assert "linearity" not in problems(fit.update(change))


@pytest.mark.parametrize(
    ("check", "error", "words"),
    [
        ("constant_variance", lambda x, noise: x * noise, "most with x"),
        ("normality", lambda x, noise: np.exp(noise), "skewed to the right"),
        ("independence", lambda x, noise: noise.cumsum(), "time order"),
        ("outliers", lambda x, noise: noise + 30 * (np.arange(len(x)) == 17), "row 17"),
    ],
)
def test_each_fault_is_found(check, error, words):
    x, z, noise = draws(400)
    assert words in problems(lw.lm("y ~ z + x", {"y": x + error(x, noise), "x": x, "z": z}))[check]


def test_rows_go_by_their_own_names():
    x, _, noise = draws(30)
    x[4], names = 900, [f"site {place}" for place in range(30)]
    data = {"y": noise + 50 * (x > 100) - x * (x < 100), "x": x}
    assert "site 4" in lw.lm("y ~ x", pd.DataFrame(data, index=names)).diagnose()["detail"][5]
    assert """subset="name != 'site 4'\"""" in problems(lw.lm("y ~ x", data | {"name": names}))["influence"]


@pytest.mark.parametrize(("power", "n"), [(0.0, 60), (0.5, 50_000), (-6, 200)])
def test_boxcox_is_not_confined_to_a_grid(power, n):
    x, _, noise = draws(n)
    y = (3 + x / 30 + noise / 5) ** (1 / power) if power else np.exp(x / 30 + noise / 5)
    logs = np.log(y) - np.log(y).mean()

    def deviance(trial):
        return n * np.log(np.polyfit(x, np.expm1(trial * logs) / trial, 1, full=True)[1][0])

    best, low, high = lw.lm("y ~ x", {"y": y, "x": x}).boxcox().row(0)
    close(best, optimize.minimize_scalar(deviance, bounds=(-12, 12), options={"xatol": 1e-7}).x, atol=1e-3)
    close([deviance(low) - deviance(best), deviance(high) - deviance(best)], [3.8415] * 2, 2e-3)


def test_explore_points_out_what_an_expert_would():
    x, z, noise = draws(200)
    data = {"skewed": np.exp(z), "x": x, "twin": x + noise / 10, "gappy": [None] * 90 + [1.0, 2.0] * 55}
    data |= {"wild": np.append(noise[1:], 40), "town": ["Leeds", "leeds"] * 100}
    notes = " ".join(lw.explore(data).notes)
    for words in ("log(skewed)", "x with twin", "gappy is missing in 90 rows", "40 for row 199", "letter case"):
        assert words in notes
