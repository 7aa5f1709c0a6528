import mpmath
import numpy as np
import pytest
from helpers import close
from reference import SMALL, N, R, formula_of, matches, matrix, p_to_drop, rss_and_p, score
from scipy import stats

import leastwise as lw

TERMS = ["a", "b", "c", "d", "g", "h"]
LARGEST = formula_of(TERMS)


def moves(found):
    return [f"{'+' if action == 'add' else '-'} {term}" for action, term in found.path["action", "term"].rows()[1:]]


def flipped(model, term):
    return [each for each in TERMS if (each in model) != (each == term)]


def inflation(term, terms):
    """Fox and Monette's ratio of determinants, to the power 1/df."""
    own, rest = matrix([term])[:, 1:], matrix([each for each in terms if each != term])[:, 1:]
    volumes = [np.linalg.det(np.atleast_2d(np.corrcoef(x.T))) for x in (own, rest, np.hstack((own, rest)))]
    return (volumes[0] * volumes[1] / volumes[2]) ** (1 / own.shape[1])


@pytest.mark.parametrize("case", R["steps"], ids=lambda case: f"{case['direction']} from {case['start']}")
def test_the_path_is_rs(case):
    start, keep = ([] if case[name] == "1" else case[name].split(" + ") for name in ("start", "keep"))
    charge = {"scale": case["scale"]} if case["scale"] else {"k": case["k"]}
    found = lw.step(
        R["largest"], SMALL, direction=case["direction"], start=start, keep=keep, weights=case["weights"], **charge
    )
    assert moves(found) == case["moves"]
    matches(found.path, case["path"])
    close(found.score, case["path"]["score"][-1])


@pytest.mark.parametrize("criterion", ["aic", "bic", "aicc", "cp", "adjr2"])
def test_the_trace_scores_every_move_best_first(criterion):
    model = ["c", "d"]
    found = lw.step(LARGEST, SMALL, criterion=criterion, start=model)
    for number, table in enumerate(found.trace.partition_by("step"), 1):
        assert sorted(table["term"]) == ["<none>", *TERMS]
        for row in table.rows():
            term, (rss, p) = row[2], rss_and_p(model)
            new_rss, new_p = rss_and_p(flipped(model, term))
            assert row[:2] == (number, "none" if term == "<none>" else "drop" if term in model else "add")
            change = [abs(new_p - p), abs(new_rss - rss)] if term != "<none>" else [None, None]
            close(row[3:], [*change, new_rss, score(criterion, flipped(model, term), TERMS)])
        assert table["score"].is_sorted(descending=criterion == "adjr2")
        model = flipped(model, table["term"][0])
    assert (found.terms, table["term"][0]) == (model, "<none>")
    close(found.score, score(criterion, model, TERMS))


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ({}, TERMS),
        ({"direction": "forward"}, []),
        ({"direction": "forward", "keep": ["d"]}, ["d"]),
        ({"criterion": "p"}, []),
        ({"criterion": "p", "direction": "backward"}, TERMS),
        ({"start": ["g"], "keep": ["d"]}, ["d", "g"]),
    ],
)
def test_where_a_search_starts(options, start):
    close(lw.step(LARGEST, SMALL, **options).path["rss", "df"].row(0), rss_and_p(start))


def test_a_start_brings_the_terms_that_it_needs():
    close(lw.step("y ~ a * g + b", SMALL, start=["a:g"]).path["rss"][0], rss_and_p(["a", "g", "a:g"])[0])


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("nudge", [0.999, 1.001])
def test_min_gain_is_charged_for_a_term_and_not_reported(direction, nudge):
    scores = [score("aic", model, TERMS) for model in (["a"], ["a", "g"])]
    found = lw.step("y ~ a + g", SMALL, direction=direction, keep=["a"], min_gain=nudge * (scores[0] - scores[1]))
    assert ("g" in found.terms) == (nudge < 1)
    close([found.score, found.path["score"][-1]], [scores[nudge < 1]] * 2)


@pytest.mark.parametrize("term", ["b", "g"])
@pytest.mark.parametrize("nudge", [0.999, 1.001])
@pytest.mark.parametrize(
    ("direction", "option", "other"),
    [
        ("forward", "alpha", {"alpha_drop": 0.9}),
        ("backward", "alpha", {}),
        ("backward", "alpha_drop", {"alpha": 1e-6}),
    ],
)
def test_a_term_is_in_when_its_p_value_is_below_the_limit(direction, option, other, nudge, term):
    limit = {option: nudge * p_to_drop(term, ["a", term])}
    found = lw.step(f"y ~ a + {term}", SMALL, criterion="p", direction=direction, keep=["a"], **limit, **other)
    assert (term in found.terms) == (nudge > 1)


@pytest.mark.parametrize("p_value", [0.0499, 0.0501])
@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_alpha_is_five_percent_by_default(p_value, direction):
    x, noise = np.linalg.qr(matrix(["a", "b"]))[0].T[1:]
    y = stats.t.isf(p_value / 2, N - 2) * x + np.sqrt(N - 2) * noise
    assert bool(lw.step("y ~ x", {"y": y, "x": x}, criterion="p", direction=direction).terms) == (p_value < 0.05)


@pytest.mark.parametrize("start", [[], ["c", "d", "h"], TERMS])
def test_p_steps_drop_the_worst_before_they_add_the_best(start):
    found = lw.step(LARGEST, SMALL, criterion="p", start=start, alpha=0.1, alpha_drop=0.2)
    model, path = start, [(None, None)]
    for table in found.trace.partition_by("step"):
        p = {term: p_to_drop(term, {*model, term}) for term in TERMS}
        close(table["score"], [p.get(term) for term in table["term"]])
        due = sorted((term for term in model if p[term] > 0.2), key=p.get, reverse=True)
        wanted = sorted((term for term in TERMS if term not in model and p[term] < 0.1), key=p.get)
        move = [*due, *wanted, "<none>"][0]
        assert table["term"][0] == move
        model, path = flipped(model, move), [*path, (move, p.get(move))]
    assert (found.terms, move) == (model, "<none>")
    assert found.path["term", "score"].rows() == [(term, pytest.approx(value)) for term, value in path[:-1]]
    close(found.score, score("aic", model, TERMS))


def test_p_steps_stop_before_a_model_would_repeat():
    p = p_to_drop("b", ["a", "b"])
    assert moves(lw.step("y ~ a + b", SMALL, criterion="p", alpha=2 * p, alpha_drop=p / 2)) == ["+ a", "+ b"]


def test_p_values_too_small_to_hold_are_still_ranked():
    weak, strong, noise = np.random.default_rng(0).normal(size=(3, 20_000))
    data = {"y": weak + 1.2 * strong + noise, "weak": weak, "strong": strong}
    assert moves(lw.step("y ~ weak + strong", data, criterion="p")) == ["+ strong", "+ weak"]


@pytest.mark.parametrize("limit", [None, 1.02, 1.1, 7, 10, 20])
def test_vif_steps_drop_the_least_significant_of_the_inflated(limit):
    found = lw.step(LARGEST, SMALL, criterion="vif", **({"max_vif": limit} if limit else {}))
    model, path = TERMS, [(None, None)]
    while inflated := [term for term in model if len(model) > 1 and inflation(term, model) > (limit or 5)]:
        worst = max(inflated, key=lambda term: p_to_drop(term, model))
        model, path = flipped(model, worst), [*path, (worst, inflation(worst, model))]
    assert found.path["term", "score"].rows() == [(term, pytest.approx(value)) for term, value in path]
    close(found.score, score("aic", model, TERMS))
    first = found.trace.filter(step=1).drop_nulls()
    close(first["score"], [inflation(term, TERMS) for term in first["term"]])


@pytest.mark.parametrize("vif", [4.99, 5.01])
def test_max_vif_is_five_by_default(vif):
    a, other = np.linalg.qr(matrix(["a", "b"]))[0].T[1:]
    found = lw.step("y ~ a + b", SMALL | {"a": a, "b": np.sqrt(vif - 1) * a + other}, criterion="vif")
    assert len(found.terms) == (2 if vif < 5 else 1)


@pytest.mark.parametrize("criterion", ["aic", "p", "vif"])
def test_of_two_copies_the_earlier_stays(criterion):
    data = SMALL | {"copy": SMALL["a"]}
    for direction in ("backward", "both") if criterion == "vif" else ("backward", "forward"):
        assert lw.step("y ~ copy + g + a", data, criterion=criterion, direction=direction).terms == ["copy", "g"]


@pytest.mark.parametrize("criterion", ["aic", "p"])
def test_max_terms_takes_the_best_moves_up_to_it(criterion):
    assert lw.step(LARGEST, SMALL, criterion=criterion, direction="forward", max_terms=2).terms == ["a", "g"]
    assert lw.step("y ~ a + b + g", SMALL, criterion=criterion, direction="backward", max_terms=2).terms == ["a", "g"]


def test_max_terms_binds_a_backward_search(birds):
    for criterion in ("aic", "p"):
        assert len(lw.step("body_mass_g ~ .", birds, direction="backward", criterion=criterion, max_terms=2).terms) == 2


def test_a_trace_ends_when_no_move_is_left(birds):
    assert lw.step("body_mass_g ~ sex", birds, direction="forward").trace["step"].to_list() == [1, 1]


def test_a_forward_search_cannot_start_past_its_limits():
    with pytest.raises(lw.LeastwiseError, match="start holds more"):
        lw.step(LARGEST, SMALL, direction="forward", start=["a", "b", "g"], max_terms=2)
    for direction, start in (("forward", ["a", "g"]), ("backward", ["a", "b", "g"])):
        assert lw.step(LARGEST, SMALL, direction=direction, start=start, max_terms=2).terms == ["a", "g"]
    few = {name: values[:8] for name, values in SMALL.items()}  # room for the intercept and two more
    assert lw.step("y ~ a + b + c + d + o", few, direction="forward", start=["a", "b"]).terms == ["a", "b"]
    with pytest.raises(lw.LeastwiseError, match="start holds more"):
        lw.step("y ~ a + b + c + d + o", few, direction="forward", start=["a", "b", "c"])


def test_a_p_value_near_underflow_keeps_its_digits():
    level = np.arange(1240) % 41
    between, within = stats.zscore(level), np.sin(np.arange(1240.0))
    within = stats.zscore(within - (np.bincount(level, within) / np.bincount(level))[level])
    found = lw.step("y ~ factor(f)", {"y": 1.5 * between + within, "f": level}, criterion="p").path["score"][1]
    want = float(mpmath.betainc(1199 / 2, 40 / 2, 0, 1 / 3.25, regularized=True))
    assert 1e-300 < want < 1e-265
    close(found, want, 1e-10, 0)


def test_a_move_to_a_nearly_perfect_fit_keeps_its_digits():
    data = SMALL | {"y": np.array(SMALL["a"]) + 1e-7 * np.array(SMALL["d"])}
    close(lw.step("y ~ a", data, direction="forward").path["rss"][1], rss_and_p(["a"], data)[0], 1e-6, 0)
