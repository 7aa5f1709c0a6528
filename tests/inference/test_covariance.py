import numpy as np
import pytest
from helpers import close
from reference import SMALL, R, Y, each_model, fit_of, matches, matrix, residuals

import leastwise as lw


@each_model
@pytest.mark.parametrize("vcov", ["classical", "HC0", "HC1", "HC2", "HC3"])
def test_each_covariance_is_rs(case, vcov):
    fit = fit_of(case)
    close(fit.vcov(vcov).drop("term").to_numpy(), case["vcov"][vcov])
    matches(fit.tidy(vcov=vcov), case["tidy"][vcov])


@each_model
@pytest.mark.parametrize("rows", [5, 100])
def test_clusters_are_rs(case, rows, chunked):
    chunked(rows)
    fit = fit_of(case)
    close(fit.vcov(cluster="firm").drop("term").to_numpy(), case["clustered"]["vcov"])
    matches(fit.tidy(cluster=[f"firm {number}" for number in SMALL["firm"]]), case["clustered"]["tidy"])


def test_two_clusters_are_enough_and_one_is_not():
    x, fit = matrix(["a"]), lw.lm("y ~ a", SMALL)
    scores = np.linalg.pinv(x) * residuals(x, Y)
    sums = np.array([scores[:, np.array(SMALL["h"]) == level].sum(axis=1) for level in ("no", "yes")])
    close(fit.vcov(cluster="h").drop("term").to_numpy(), 2 * 35 / 34 * sums.T @ sums)
    with pytest.raises(lw.DataError, match="two clusters"):
        fit.tidy(cluster=[1] * len(Y))


@pytest.mark.parametrize("vcov", ["HC0", "HC2", "HC3"])
def test_a_row_with_its_own_level_changes_no_other_error(vcov):
    data = {name: [*values, "z" if name == "g" else values[0]] for name, values in SMALL.items()}
    errors = lw.lm("y ~ a + b + g", data).tidy(vcov=vcov)["std_error"].to_numpy()
    close(errors[:5], R["models"]["plain"]["tidy"][vcov]["std_error"])
    assert np.isnan(errors[5]) == (vcov != "HC0")
