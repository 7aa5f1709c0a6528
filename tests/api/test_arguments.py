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


@pytest.mark.parametrize(
    "rounded",
    [
        lambda values: values.round(5),
        lambda values: np.array([float(f"{value:.9g}") for value in values]),
        lambda values: values.astype(np.float32),
    ],
)
@pytest.mark.parametrize("n", [30, 3000])
def test_a_rounded_copy_is_aliased(rounded, n, tmp_path):
    dollars, y = np.random.default_rng(0).normal(size=(2, n)).round(2) * 1000 + 500
    data = {"y": y, "dollars": dollars, "euros": rounded(dollars / 1.0837)}
    lw.lm("y ~ dollars + euros", data).save(tmp_path / "m.json")
    fit, want = lw.load(tmp_path / "m.json"), lw.lm("y ~ dollars", data)
    close(list(fit.coef.values()), [*want.coef.values(), np.nan])
    close(fit.predict(data)["fit"], want.fitted)
    close(*lw.cross_validate(["y ~ dollars + euros", "y ~ dollars"], data).table["sse"])


def test_a_small_real_difference_is_not():
    start, took = np.random.default_rng(0).uniform(size=(2, 200))
    start = (1.7e9 + 3e7 * start).round(3)
    close(
        lw.lm("y ~ start + end", {"y": 5 * took, "start": start, "end": (start + took).round(3)}).coef["end"], 5, 1e-2
    )


def test_notes_give_units_and_a_dropped_response():
    days = np.arange("2024-01-01", "2024-01-09", dtype="datetime64[D]")
    data = {"y": np.sin(np.arange(8)), "day": days, "time": days[::-1].astype("datetime64[s]") + np.arange(8) ** 2}
    assert lw.lm("y ~ day + time", data).notes == ["The slope of day is per day.", "The slope of time is per second."]
    assert "dropped from the right side" in lw.lm("y ~ y + day", data).notes[0]


def test_a_new_file_is_read_as_the_fitted_one_was(tmp_path):
    (tmp_path / "old.csv").write_text("y;x;site\n1,5;1.200;01\n3,1;2.500;X\n4,2;3.100;01\n7,9;6.000;X\n")
    (tmp_path / "new.csv").write_text("x;site\n2.500;01\n")
    fit = lw.lm("y ~ x + factor(site)", tmp_path / "old.csv")
    fit.save(tmp_path / "m.json")
    want = fit.predict({"x": 2500, "site": "01"})["fit"][0]
    printed = CliRunner().invoke(main, ["predict", str(tmp_path / "m.json"), str(tmp_path / "new.csv")]).output
    close([fit.predict(tmp_path / "new.csv")["fit"][0], printed.split()[1]], [want, want])


def test_explore_points_out_codes_for_missing():
    values = np.linspace(1, 20, 50)
    notes = lw.explore(
        {"a": np.where(values < 3, -200, values), "b": np.append(values[1:], 999), "c": values * 5 - 1}
    ).notes
    assert [note.split(",")[0] for note in notes if "missing=" in note] == ["a holds -200", "b holds 999"]
