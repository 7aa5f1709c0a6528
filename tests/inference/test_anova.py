import numpy as np
import pytest
from helpers import close
from reference import SMALL, each_model, each_weighting, fit_of, matches, p_to_drop, score

import leastwise as lw

CROSSED = "y ~ g * h + a * g + b"


@each_model
def test_type_1_is_rs(case):
    matches(fit_of(case).anova(), case["anova"])


@each_weighting
@pytest.mark.parametrize("kind", [2, 3])
def test_types_2_and_3_are_cars(case, kind):
    want = case[f"type_{kind}"]
    found = lw.lm(CROSSED, SMALL, weights=case["weights"]).anova(kind)
    matches(found, want | {"mean_sq": np.divide(want["sum_sq"], want["df"])})


def test_a_term_with_no_column_of_its_own():
    fit = lw.lm("y ~ a + I(2*a) + g", SMALL)
    assert fit.anova()["term"].to_list() == ["a", "g", "Residuals"]
    want = {"df": [0, 0, 2, 32], "p_value": [None, None, p_to_drop("g", ["a", "g"]), None]}
    matches(fit.anova(2), want)
    assert fit.anova(2)["sum_sq"][:2].to_list() == [0, 0]
    matches(fit.drop1(), {"df": [None, 0, 0, 2], "p_value": [None, *want["p_value"][:3]]})
    assert fit.drop1()["sum_sq"][1:3].to_list() == [0, 0]


@each_weighting
def test_drop1_is_rs(case):
    fit = lw.lm(CROSSED, SMALL, weights=case["weights"])
    matches(fit.drop1(), case["drop1"])
    close(fit.drop1(criterion="bic")["score"], case["drop1_bic"])
    close(fit.drop1(k=np.log(fit.nobs))["score"], case["drop1_bic"])
    close(fit.drop1(scale=2)["score"], case["drop1_cp"])


@each_weighting
def test_add1_is_rs(case):
    matches(lw.lm("y ~ a + h", SMALL, weights=case["weights"]).add1(["g", "b", "a:h"]), case["add1"])


@pytest.mark.parametrize("criterion", ["aicc", "cp", "adjr2"])
def test_the_other_scores_of_single_moves(criterion):
    terms = ["a", "b", "g"]
    want = [score(criterion, [term for term in terms if term != gone], terms) for gone in ["", *terms]]
    close(lw.lm("y ~ a + b + g", SMALL).drop1(criterion)["score"], want)
    want = [score(criterion, model, terms) for model in (["a"], ["a", "b"], ["a", "g"])]
    close(lw.lm("y ~ a", SMALL).add1("~ . + b + g", criterion)["score"], want)


def test_a_new_term_with_gaps_costs_its_rows():
    fit = lw.lm("y ~ a", SMALL | {"b": [None] * 12 + SMALL["b"][12:]})
    rest = {name: values[12:] for name, values in SMALL.items()}
    close(fit.add1(["b"])["score"], [score("aic", model, [], rest) for model in (["a"], ["a", "b"])])
    assert fit.update(". ~ . + b").nobs == 24
