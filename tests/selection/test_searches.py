"""What holds for both `step` and `best_subsets`."""

from itertools import compress, product

import pytest
from helpers import close
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import random_data

import leastwise as lw

TERMS = ["a", "b", "c", "copy", "g", "I(a^2)", "a:g", "b:c"]


NEEDS = {"I(a^2)": {"a"}, "a:g": {"a", "g"}, "b:c": {"b", "c"}}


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


def test_keep_takes_any_spelling(birds):
    chosen = lw.best_subsets("body_mass_g ~ sex * year + I(year^2)", birds, keep=["year : sex", "I(year**2)"])
    assert chosen.terms == ["sex", "year", "I(year^2)", "sex:year"]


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
