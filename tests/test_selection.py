from itertools import compress, product

import numpy as np
import polars as pl
import pytest
from helpers import close
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import leastwise as lw

TERMS = ["a", "b", "c", "copy", "g", "I(a^2)", "a:g", "b:c"]
NEEDS = {"I(a^2)": {"a"}, "a:g": {"a", "g"}, "b:c": {"b", "c"}}


def random_data(seed, n=40, correlation=0.5):
    random = np.random.default_rng(seed)
    a, b, c = np.sqrt(correlation) * random.normal(size=n) + np.sqrt(1 - correlation) * random.normal(size=(3, n))
    g = np.resize(list("uvw"), n)
    y = random.normal(size=5) @ [a, b, a * a, g == "v", b * c] / 2 + random.normal(size=n)
    return pl.DataFrame({"y": y, "a": a, "b": b, "c": c, "copy": a - b, "g": g, "w": random.uniform(0.2, 3, n)})


def allowed(terms):
    return all(NEEDS.get(term, set()) <= set(terms) for term in terms)


def aic(terms, data):
    return lw.lm(f"y ~ {' + '.join(['1', *terms])}", data, weights="w").extract_aic()[1]


@settings(max_examples=12)
@given(seed=st.integers(0, 10**6), correlation=st.sampled_from([0, 0.9, 0.9999]))
def test_searches_agree_with_fitting_every_formula(seed, correlation):
    data, largest = random_data(seed, 60, correlation), f"y ~ {' + '.join(TERMS)}"
    models = filter(allowed, (tuple(compress(TERMS, mask)) for mask in product((0, 1), repeat=len(TERMS))))
    scores = {frozenset(terms): aic(terms, data) for terms in models}
    close(lw.best_subsets(largest, data, weights="w").models["score"], sorted(scores.values())[:10])
    for direction in ("forward", "backward", "both"):
        found = lw.step(largest, data, weights="w", direction=direction)
        model = frozenset(() if direction == "forward" else TERMS)
        for moves in found.trace.partition_by("step"):
            close(moves["score"], [scores[model ^ ({term} - {"<none>"})] for term in moves["term"]])
            assert moves["score"][0] <= moves["score"].min() + 1e-7
            model ^= {moves["term"][0]} - {"<none>"}
        assert set(found.terms) == model


def test_max_terms_binds_a_backward_search(birds):
    for criterion in ("aic", "p"):
        assert len(lw.step("body_mass_g ~ .", birds, direction="backward", criterion=criterion, max_terms=2).terms) == 2


def test_keep_takes_any_spelling(birds):
    chosen = lw.best_subsets("body_mass_g ~ sex * year + I(year^2)", birds, keep=["year : sex", "I(year**2)"])
    assert chosen.terms == ["sex", "year", "I(year^2)", "sex:year"]


@pytest.mark.parametrize("search", [lw.step, lw.best_subsets])
@pytest.mark.parametrize("slope", [0.3, 5])
def test_one_candidate_has_a_closed_form(search, slope):
    """AIC keeps a lone term when RSS falls by exp(-2/n), so the conditional p is a ratio of two tails."""
    random, n = np.random.default_rng(1), 100
    x = random.normal(size=n)
    tests = search("y ~ x", {"y": slope * x + random.normal(size=n), "x": x}).tests()
    close(tests["p_conditional"], tests["p_naive"] / stats.f.sf(np.expm1(2 / n) * (n - 2), 1, n - 2), 2e-3, 0)


def test_conditional_p_matches_turning_the_data_itself():
    data, largest = random_data(4), "y ~ a + b + c + g"
    found = lw.step(largest, data)
    test = found.tests().sort("p_naive").row(-1, named=True)
    rest, whole = found.fit.residuals, found.fit.update(f". ~ . - {test['term']}").residuals
    part, left = whole - rest, found.fit.df_residual
    tails = (np.arange(400) + 0.5) / 400
    kept = []
    for share in stats.beta.ppf(tails, left / 2, test["df"] / 2):
        turned = np.sqrt(1 - share) * part / np.linalg.norm(part) + np.sqrt(share) * rest / np.linalg.norm(rest)
        y = data["y"].to_numpy() - whole + np.linalg.norm(whole) * turned
        kept.append(lw.step(largest, data.with_columns(y=y)).terms == found.terms)
    close(test["p_conditional"], test["p_naive"] / np.mean(kept), 0.05)


def test_a_costly_search_falls_back_on_the_bound(birds, monkeypatch):
    monkeypatch.setattr("leastwise.selection.honest._STEPWISE_BUDGET", 1)
    found = lw.step("body_mass_g ~ .", birds)
    tests = found.tests()
    assert tests["p_conditional"].is_null().all()
    close(tests["p_value"], np.minimum(1, 10 * 7 * 2**6 * tests["p_naive"].to_numpy()))
    assert "too costly" in " ".join(found.summary(tests=True).split())


def test_a_holdout_hides_its_rows_from_the_search(birds):
    held = np.arange(birds.height) % 3 == 0
    found = lw.best_subsets("body_mass_g ~ .", birds, holdout=held)
    assert found.score == pytest.approx(lw.best_subsets("body_mass_g ~ .", birds.filter(~held)).score)
    close(found.fit.tidy()["p_value"], lw.lm(found.formula, birds.filter(held)).tidy()["p_value"])
    close(found.predict()["fit"], lw.lm(found.formula, birds).fitted)
    with pytest.raises(lw.DataError, match="too few"):
        lw.step("body_mass_g ~ .", birds, holdout=0.01)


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


def test_stability_on_many_rows():
    x = np.random.default_rng(0).normal(size=(3, 5000))
    found = lw.step("y ~ .", {"y": x[0] + x[2], "real": x[0], "noise": x[1]}, criterion="bic").stability(30)
    assert found["frequency"][0] == 1
    assert found["frequency"][1] < 0.3


def test_double_selection_finds_a_confounder_among_more_controls_than_rows():
    random = np.random.default_rng(0)
    controls = {f"c{place}": column for place, column in enumerate(random.normal(size=(120, 80)))}
    treatment = 3 * controls["c7"] + random.normal(size=80)
    data = {"y": 0.1 * controls["c7"] + 2 * controls["c9"] + random.normal(size=80), "d": treatment, **controls}
    effect = lw.adjust("y ~ d", data, controls=".")
    assert effect.method == "double"
    assert {"c7", "c9"} <= set(effect.controls)
    close(effect.tidy()["std_error"], lw.lm(f"y ~ d + {' + '.join(effect.controls)}", data).tidy()["std_error"][1])
    with pytest.raises(lw.DataError, match="told apart"):
        lw.adjust("y ~ d", data, controls=".", method="full")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"criterion": "cp", "k": 3}, "no part"),
        ({"alpha": 5}, "between 0 and 1"),
        ({"keep": ["sex", "year"], "max_terms": 1}, "keep holds 2"),
        ({"hierarchy": "none"}, "holds a factor"),
        ({"holdout": 1.5}, "between 0 and 1"),
    ],
)
def test_bad_options(options, words, birds):
    with pytest.raises(lw.LeastwiseError, match=words):
        lw.step("body_mass_g ~ sex * year", birds, **options)


@pytest.mark.parametrize("criterion", ["aic", "cp", "adjr2"])
def test_tests_are_the_same_with_and_without_compiled_code(criterion, monkeypatch):
    data, largest = random_data(7, 120), "y ~ (a + b + c + g)^2 + I(a^2) + I(b^2) + w"
    tables = []
    for compiling in (False, True):
        with monkeypatch.context() as patch:
            patch.setattr("leastwise.search.subsets.runtime.repays_compiling", lambda *_, answer=compiling: answer)
            if not compiling:
                patch.setattr("leastwise.search.subsets.runtime._compiled", {})
            tables.append(lw.best_subsets(largest, data, criterion=criterion, keep=["c"], max_terms=8).tests())
    close(tables[0]["p_conditional"], tables[1]["p_conditional"])


def test_without_an_intercept_the_terms_of_interest_keep_their_coding(birds):
    effect = lw.adjust("body_mass_g ~ 0 + species", birds, controls=["sex"]).tidy()
    close(effect["estimate"], lw.lm("body_mass_g ~ 0 + species + sex", birds).tidy()["estimate"][:3])


def test_a_trace_ends_when_no_move_is_left(birds):
    assert lw.step("body_mass_g ~ sex", birds, direction="forward").trace["step"].to_list() == [1, 1]


def test_folds_of_many_rows_are_nearly_equal_however_they_are_read(chunked):
    data = pl.DataFrame(np.random.default_rng(0).normal(size=(60_000, 2)), schema=["y", "x"])
    folds = lw.cross_validate("y ~ x", data, folds=5).predictions["fold"]
    close(np.bincount(folds), [12_000] * 5, 0.04)
    chunked(5000)
    assert lw.cross_validate("y ~ x", data.lazy(), folds=5).predictions["fold"].equals(folds)
