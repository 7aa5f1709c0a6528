"""Arguments do what they say."""

import os
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import close

import leastwise as lw
from leastwise.cli import main


@pytest.mark.parametrize(
    ("response", "undo"),
    [
        ("I(1/body_mass_g)", lambda value: 1 / value),
        ("I(-1000/sqrt(body_mass_g))", lambda value: (1000 / value) ** 2),
        ("I(body_mass_g^(1/3))", lambda value: value**3),
        ("I(body_mass_g^-1)", lambda value: 1 / value),
        ("log(7000 - body_mass_g)", lambda value: 7000 - np.exp(value)),
    ],
)
def test_original_scale_undoes_the_response(birds, response, undo):
    fit, new = lw.lm(f"{response} ~ sex", birds), {"sex": "male"}
    middle, *ends = undo(np.array(fit.predict(new, "prediction").row(0)))
    close(fit.predict(new, "prediction", original_scale=True).row(0), [middle, *sorted(ends)])


def test_a_reciprocal_interval_past_zero_has_no_upper_end():
    fit = lw.lm("I(1/y) ~ 1", {"y": [1, 2, 50, 100]})
    middle, lower, upper = fit.predict({"y": 1}, "prediction", original_scale=True).row(0)
    assert 0 < lower < middle < upper == np.inf


def test_cp_takes_its_scale_from_the_union(birds):
    fits = [lw.lm(f"body_mass_g ~ {terms}", birds) for terms in ("sex", "island", "sex + island")]
    want = [fit.glance()["deviance"][0] / fits[2].sigma ** 2 - 333 + 2 * len(fit.coef) for fit in fits[:2]]
    close(lw.compare(fits[:2])["cp"], want)


def test_fits_on_different_rows_name_the_column():
    with pytest.raises(lw.DataError, match="gaps in sex"):
        lw.compare([lw.lm(f"body_mass_g ~ {term}", "example:penguins") for term in ("sex", "island")])


def test_criteria_in_capitals(birds):
    with pytest.raises(lw.LeastwiseError, match="use step"):
        lw.best_subsets("body_mass_g ~ .", birds, criterion="VIF")
    upper, lower = (lw.adjust("year ~ sex", birds, controls=".", method="double", criterion=name) for name in "Pp")
    assert upper.controls == lower.controls


def test_a_second_holdout_stays_within_the_first(birds):
    first = lw.step("body_mass_g ~ sex + species", birds, holdout=np.arange(333) % 3 == 0).fit
    assert lw.step(first, holdout=np.arange(333) % 2 == 0).fit.nobs == 56


def test_vif_without_an_intercept_says_so(birds):
    with pytest.warns(UserWarning, match="uncentred"):
        lw.lm("body_mass_g ~ 0 + year + bill_depth_mm", birds).vif()


def test_level_shows_in_the_text(birds):
    output = CliRunner().invoke(main, ["fit", "example:penguins", "body_mass_g ~ sex", "--level", "0.999"]).output
    assert "99.9% from" in output
    assert f"{lw.lm('body_mass_g ~ sex', birds).tidy(0.999)['conf_low'][1]:.1f}" in output


def test_repr_and_latex_keep_odd_names_harmless():
    data = {"y": [1, 3, 2, 5], "a\x1b[2J": [1, 2, 3, 4], "α≥Δ": [0, 1, 1, 0]}
    fit = lw.lm("y ~ .", data)
    assert "\x1b" not in repr(fit) + repr(lw.step(fit, k=0)) + repr(lw.adjust("y ~ `a\x1b[2J`", data, controls=[]))
    assert r"$\alpha$$\geq$$\Delta$" in lw.coefficient_table(fit).latex()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_under_standard_output():
    with open("/dev/full", "w") as full:
        words = [sys.executable, "-m", "leastwise", "fit", "example:penguins", "year ~ sex"]
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "Error: Cannot write the output: No space left on device.\n")
