from itertools import combinations

import numpy as np
import pytest
from helpers import close
from reference import solve

import leastwise as lw


@pytest.mark.parametrize("weighted", [False, True])
def test_a_frequency_is_the_share_of_all_halves_that_pick_the_term(weighted):
    x, noise = np.random.default_rng(4).normal(size=(2, 11))
    y, weights = 0.7 * x + noise, np.where(weighted & (np.arange(11) % 2 == 0), 30.0, 1)

    def aic(columns, half):
        errors = y[half] - columns[half] @ solve(columns[half], y[half], weights[half])
        return 5 * np.log(weights[half] @ errors**2) + 2 * columns.shape[1]

    halves = map(list, combinations(range(11), 5))
    share = np.mean([aic(np.vander(x, 2), half) < aic(np.vander(x, 1), half) for half in halves])
    found = lw.step("y ~ x", {"y": y, "x": x}, criterion="aic", weights=weights).stability(500)
    close(found["frequency"], [share], 0, 3 * np.sqrt(share * (1 - share) / 500))


def test_the_seed_decides_the_halves(table):
    found = lw.step("y ~ x + z + w + m", table[:120])
    first, again, other = (found.stability(10, seed)["frequency"].to_list() for seed in (0, 0, 1))
    assert first == again != other
    assert found.stability(1)["frequency"].is_in([0.0, 1.0]).all()


@pytest.mark.parametrize("n", [1000, 4000])
@pytest.mark.parametrize(("nudge", "frequency"), [(0.75, 1), (1.25, 0)])
def test_each_search_sees_half_of_the_rows(n, nudge, frequency):
    """A term's gain in AIC grows with the rows, so a charge near its gain on n/2 rows tells how many were seen."""
    x, noise = np.random.default_rng(0).normal(size=(2, n))
    data = {"y": 3 * x + noise, "x": x}
    gain = -n / 2 * np.log(1 - np.corrcoef(data["y"], x)[0, 1] ** 2)
    assert lw.step("y ~ x", data, k=nudge * gain).stability(10)["frequency"][0] == frequency


def test_stability_on_many_rows():
    x = np.random.default_rng(0).normal(size=(3, 5000))
    found = lw.step("y ~ .", {"y": x[0] + x[2], "real": x[0], "noise": x[1]}, criterion="bic").stability(30)
    assert found["frequency"][0] == 1
    assert found["frequency"][1] < 0.3
