from fractions import Fraction

import mpmath
import numpy as np
import pytest
from helpers import close
from hypothesis import given, settings
from hypothesis import strategies as st

import leastwise as lw
from leastwise.numerics.distributions import log_f_tail
from leastwise.numerics.quantiles import quantiles


def exact_fit(columns, y, weights):
    """The normal equations, solved in rational numbers."""
    rows = [[Fraction(value) for value in column] for column in (np.ones(len(y)), *columns, y)]
    weights = [Fraction(weight) for weight in weights]
    system = [
        [sum(w * a * b for w, a, b in zip(weights, left, right, strict=True)) for right in rows] for left in rows[:-1]
    ]
    for place in range(len(system)):
        pivot = system[place] = [value / system[place][place] for value in system[place]]
        system = [
            row if row is pivot else [a - row[place] * b for a, b in zip(row, pivot, strict=True)] for row in system
        ]
    return [float(row[-1]) for row in system]


@pytest.mark.parametrize("noise", [0, 1e-6, 1e6])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rows", [9, 1000])
def test_thirteen_digits_on_a_hard_polynomial(noise, weighted, rows, chunked):
    chunked(rows)
    random = np.random.default_rng(3)
    x = random.uniform(5, 25, 40)
    powers = {f"x{power}": x**power for power in range(1, 8)}
    y, weights = 1 + sum(powers.values()) + noise * random.normal(size=40), random.uniform(0.1, 3, 40)
    fit = lw.lm("y ~ .", {"y": y, **powers}, weights=weights if weighted else None)
    close(list(fit.coef.values()), exact_fit(powers.values(), y, weights if weighted else np.ones(40)), 1e-13, 0)


@pytest.mark.parametrize("n", [20, 50_000])
def test_aliasing_is_told_from_a_small_remainder(n):
    random = np.random.default_rng(0)
    start, length, noise = 1.7e9 + random.uniform(0, 1e5, n), random.uniform(1, 60, n), random.normal(size=n)
    data = {"y": noise, "start": start, "end": start + length, "length": length, "near": length + 1e-9 * noise[::-1]}
    assert np.isnan(lw.lm("y ~ start + end + length", data).coef["length"])
    assert lw.lm("y ~ length + near", data).df_residual == n - 3


def test_microsecond_timestamps_are_not_constant():
    ticks = np.arange(40.0)
    close(
        lw.lm("y ~ t", {"y": 2 * ticks + ticks % 2, "t": 1.7e15 + ticks}).coef["t"],
        np.polyfit(ticks, 2 * ticks + ticks % 2, 1)[0],
    )


@pytest.mark.parametrize(("share", "df", "left"), [(0.5, 1, 5000), (0.999, 3, 10**7), (1e-30, 40, 100), (0.9, 2, 30)])
def test_far_tails(share, df, left):
    a, b, x = mpmath.mpf(left) / 2, mpmath.mpf(df) / 2, mpmath.mpf(share)
    area = mpmath.quad(lambda t: mpmath.exp(-t) * (1 - x * mpmath.exp(-t / a)) ** (b - 1), [0, 1, 10, 100, mpmath.inf])
    close(log_f_tail(share, df, left), float(mpmath.log(area * x**a / a / mpmath.beta(a, b))))


@settings(max_examples=25)
@given(seed=st.integers(0, 1000), distinct=st.sampled_from([2, 50, 10**9]), ordered=st.booleans())
def test_streamed_quantiles_are_exact(seed, distinct, ordered):
    values = np.random.default_rng(seed).integers(distinct, size=40_000).astype(float)
    chunks = np.array_split(np.sort(values) if ordered else values, 13)

    def passes(task, merge):
        total = task([chunks[0]])
        for chunk in chunks[1:]:
            total = merge(total, task([chunk]))
        return total

    shares = [0, 0.001, 0.25, 0.5, 0.9, 1]
    close(quantiles(passes, 1, shares, held=1000)[0], np.quantile(values, shares), 1e-12)
