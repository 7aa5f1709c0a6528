import numpy as np
import pytest
from helpers import close
from reference import SMALL, N, each_weighting, matches, p_to_drop, rss_and_p

import leastwise as lw

NESTED = ["y ~ 1", "y ~ a", "y ~ a + b + g", "y ~ a + b + g + h + d"]


@each_weighting
def test_nested_f_tests_are_rs_in_either_order(case):
    matches(lw.anova(*NESTED, data=SMALL, weights=case["weights"]), case["nested"])
    matches(lw.anova(*(lw.lm(text, SMALL, weights=case["weights"]) for text in NESTED[::-1])), case["shrinking"])


@each_weighting
def test_every_score_is_rs(case):
    matches(lw.compare(NESTED[1:], SMALL, weights=case["weights"]), case["compare"])


def test_cp_on_a_given_scale():
    rss, p = np.transpose([rss_and_p(["a"]), rss_and_p(["b", "g"])])
    close(lw.compare(["y ~ a", "y ~ b + g"], SMALL, scale=2.5)["cp"], rss / 2.5 - N + 2 * p)


def test_an_offset_is_a_fixed_slope():
    shifted = SMALL | {"y": np.subtract(SMALL["y"], SMALL["b"])}
    found = lw.anova("y ~ a + offset(b)", "y ~ a + b", data=SMALL)
    close(found["p_value"][1], p_to_drop("b", ["a", "b"], shifted))


@pytest.mark.parametrize("pair", [("y ~ a", "y ~ b + g"), ("y ~ a", "y ~ 0 + a + b + d"), ("y ~ offset(o)", "y ~ a")])
def test_models_that_are_not_nested_get_no_f_test(pair):
    with pytest.raises(lw.LeastwiseError, match="not nested"):
        lw.anova(*pair, data=SMALL)


def test_formulas_are_compared_on_the_rows_complete_for_all():
    data, rest = SMALL | {"b": [None, *SMALL["b"][1:]]}, {name: values[1:] for name, values in SMALL.items()}
    close(lw.anova("y ~ a", "y ~ a + b", data=data)["p_value"][1], p_to_drop("b", ["a", "b"], rest))


def test_a_change_of_offset_alone_is_not_nesting():
    with pytest.raises(lw.LeastwiseError, match="not nested"):
        lw.anova("y ~ a + offset(o)", "y ~ a + b", data=SMALL)
    with pytest.raises(lw.LeastwiseError, match="not nested"):
        lw.anova("y ~ a", "y ~ a + b + offset(o)", data=SMALL)


def test_one_model_is_compared_with_itself():
    matches(lw.compare(["y ~ a + g"], SMALL), {"df": [4], "cp": [4], "delta_aic": [0]})


def test_a_saved_model_compares_with_a_fit_on_its_rows(tmp_path):
    data, rest = SMALL | {"a": [None, *SMALL["a"][1:]]}, {name: values[1:] for name, values in SMALL.items()}
    lw.lm("y ~ a", data).save(tmp_path / "model.json")
    found = lw.anova(lw.load(tmp_path / "model.json"), lw.lm("y ~ a + b", data))
    close(found["p_value"][1], p_to_drop("b", ["a", "b"], rest))
