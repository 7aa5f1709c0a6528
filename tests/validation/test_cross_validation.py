import numpy as np
import polars as pl
import pytest
from helpers import close
from reference import SMALL, N, R, W, Y, formula_of, matches, matrix, random_data, solve
from scipy import stats

import leastwise as lw

MODELS = [["a"], ["a", "b", "g"]]


def held_out(terms, folds, weights):
    x, predicted = matrix(terms), np.empty(N)
    for fold in np.unique(folds):
        out = folds == fold
        predicted[out] = x[out] @ solve(x[~out], Y[~out], weights[~out])
    return predicted


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rows", [10, 100])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"folds": 2},
        {"folds": 5, "repeats": 3},
        {"folds": "loo"},
        {"folds": "firm"},
        {"folds": "loo", "groups": "firm"},
    ],
    ids=str,
)
def test_every_number_against_refitting(options, rows, weighted, chunked):
    chunked(rows)
    weights, repeats = W if weighted else np.ones(N), options.get("repeats", 1)
    found = lw.cross_validate(list(map(formula_of, MODELS)), SMALL, weights="w" if weighted else None, **options)
    folds = found.predictions["fold"].to_numpy().reshape(2, repeats, N)[0]
    predicted = np.array([[held_out(terms, each, weights) for each in folds] for terms in MODELS])
    _, repeat, row = np.indices(predicted.shape).reshape(3, -1)
    want = {"repeat": repeat, "row": row, "fold": folds[repeat, row], "observed": Y[row]}
    matches(found.predictions, want | {"predicted": predicted.ravel()})

    losses = np.mean((Y - predicted) ** 2, axis=1)
    rmse = np.sqrt(losses @ weights / weights.sum())
    # Each independent unit's part in the RMSE, to first order.
    parts = weights * (losses - rmse[:, None] ** 2) / (2 * rmse[:, None] * weights.sum())
    if "groups" in options:
        parts = parts @ (np.array(SMALL["firm"])[:, None] == np.unique(SMALL["firm"]))
    want = {
        "sse": losses @ weights,
        "rmse": rmse,
        "mae": np.mean(abs(Y - predicted), axis=1) @ weights / weights.sum(),
        "r_squared": 1 - losses @ weights / (weights @ (Y - np.average(Y, weights=weights)) ** 2),
        "std_error": np.sqrt(parts.shape[1]) * parts.std(axis=1, ddof=1),
        "delta": rmse - rmse.min(),
        "delta_std_error": np.sqrt(parts.shape[1]) * (parts - parts[rmse.argmin()]).std(axis=1, ddof=1),
    }
    matches(found.table, want, atol=1e-8)


def test_leaving_one_out_gives_rs_press():
    found = lw.cross_validate(lw.lm("y ~ a + b + g", SMALL, weights="w"), folds="loo")
    close(found.table["sse"], R["by_terms"]["weighted"]["compare"]["press"][1])


def test_an_offset_is_part_of_each_prediction():
    found = lw.cross_validate(["y ~ a + offset(o)"], SMALL, folds="firm").predictions["predicted"]
    close(found - np.array(SMALL["o"]), lw.cross_validate("I(y - o) ~ a", SMALL, folds="firm").predictions["predicted"])


def test_how_rows_are_dealt():
    def dealt(**options):
        return lw.cross_validate("y ~ a", SMALL, **options).predictions["fold"].to_numpy()

    assert sorted(np.bincount(dealt())) == [3] * 4 + [4] * 6
    assert dealt().tolist() == dealt(seed=0).tolist() != dealt(seed=1).tolist()
    assert sorted(dealt(folds="loo")) == sorted(dealt(folds=N)) == list(range(N))
    assert dealt(folds="firm").tolist() == SMALL["firm"]
    for options in ({}, {"groups": "firm"}):
        first, second = dealt(folds=3, repeats=2, **options).reshape(2, N)
        assert set(first) == {0, 1, 2}
        assert (first != second).any()


def test_a_subset_holds_in_every_fold():
    inside = np.array(SMALL["a"]) > 3
    found = lw.cross_validate(lw.lm("y ~ b", SMALL, subset="a > 3"), folds="firm").predictions
    want = held_out(["b"], np.array(SMALL["firm"]), 1.0 * inside)
    matches(found, {"row": inside.nonzero()[0], "predicted": want[inside]})


@pytest.mark.parametrize("folds", [4, "loo"])
def test_cross_validation_repeats_the_search_in_each_fold(folds):
    data, largest = random_data(2), "y ~ a + b + c + g"
    found = lw.cross_validate([lw.step(largest, data, weights="w"), largest], folds=folds)
    rows = found.predictions.head(data.height)
    assert np.ptp(np.bincount(rows["fold"])) == 0
    predicted = np.zeros((2, data.height))
    for fold in rows["fold"].unique():
        out = (rows["fold"] == fold).to_numpy()
        for place, train in enumerate((lw.step, lw.lm)):
            predicted[place, out] = train(largest, data.filter(~out), weights="w").predict(data.filter(out))["fit"]
    close(found.predictions["predicted"], predicted.ravel())
    losses, weights = (data["y"].to_numpy() - predicted) ** 2, data["w"].to_numpy()
    close(found.table["rmse"], np.sqrt(losses @ weights / weights.sum()))


def test_standard_errors_of_cross_validation(birds):
    found = lw.cross_validate(["body_mass_g ~ sex", "body_mass_g ~ sex * species"], birds)
    losses = ((found.predictions["observed"] - found.predictions["predicted"]) ** 2).to_numpy().reshape(2, -1)
    scaled = losses / (2 * np.sqrt(losses.mean(axis=1)))[:, None]
    close(found.table["std_error"], stats.sem(scaled, axis=1))
    close(found.table["delta_std_error"][0], stats.sem(scaled[0] - scaled[1]))
    assert "worse" in str(found).split("A model is")[0]


def test_groups_stay_together(table):
    rows = lw.cross_validate("y ~ x", table, folds=4, groups="m", repeats=2).predictions
    folds = rows.with_columns(m=table["m"].gather(rows["row"])).group_by("repeat", "m").agg(pl.col("fold").n_unique())
    assert folds["fold"].to_list() == [1] * 40


def test_folds_of_many_rows_are_nearly_equal_however_they_are_read(chunked):
    data = pl.DataFrame(np.random.default_rng(0).normal(size=(60_000, 2)), schema=["y", "x"])
    folds = lw.cross_validate("y ~ x", data, folds=5).predictions["fold"]
    close(np.bincount(folds), [12_000] * 5, 0.04)
    chunked(5000)
    assert lw.cross_validate("y ~ x", data.lazy(), folds=5).predictions["fold"].equals(folds)


def test_folds_that_would_not_fit_in_memory_are_refused():
    rows = np.arange(4000)
    with pytest.raises(lw.DataError, match="too much memory"):
        lw.cross_validate("y ~ factor(f)", {"y": np.sin(rows), "f": rows % 400}, folds=2000)


def test_naming_a_search_does_not_run_its_tests(monkeypatch):
    chosen = lw.step("body_mass_g ~ sex + species", "example:penguins")
    monkeypatch.setattr("leastwise.selection.post_selection.evidence_for", None)
    assert lw.cross_validate(chosen).table["model"].to_list() == [chosen.formula]
