"""Arbitrary text gives a result or a LeastwiseError, and input past a limit is refused before it costs much."""

import contextlib
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leastwise as lw

DATA = {
    "y": [3.0, 1, 4, 1, 5, 9, 2, 6],
    "x": [2, 7, 1, 8, 2, 8, None, 0],
    "g": list("abcabcab"),
    "b": [True, False] * 4,
}
FUNCTIONS = "log sqrt I factor scale poly ns bs cut relevel ifelse pmin mean sd offset c"
ATOMS = st.sampled_from(["x", "x", "y", "g", "b", ".", "0", "1", "2", "1e999", "'a'", "TRUE", "c(0, 5, 9)", "pi"])
OPERATORS = st.sampled_from(["+", "-", "*", ":", "/", "^", "%in%", "%%", "==", "<", "&", "|"])
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, OPERATORS, inner),
        st.builds(
            "{}({})".format,
            st.sampled_from(["", "-", "!", *FUNCTIONS.split()]),
            st.lists(inner, min_size=1, max_size=3).map(", ".join),
        ),
    ),
    max_leaves=6,
)


@settings(max_examples=1500)
@given(
    formula=st.one_of(
        st.text(),
        st.text("xyg~+-*:^()`'., 1"),
        st.builds("y ~ {}".format, EXPRESSIONS),
        st.builds("{} ~ x".format, EXPRESSIONS),
    )
)
def test_any_formula(formula):
    try:
        fit = lw.lm(formula, DATA)
    except lw.LeastwiseError as error:
        assert str(error)
    else:
        assert lw.lm(fit.formula, DATA).df_residual == fit.df_residual
        assert fit.predict().height == 8


@settings(max_examples=300)
@given(subset=EXPRESSIONS)
def test_any_subset(subset):
    with contextlib.suppress(lw.LeastwiseError):
        assert 0 < lw.lm("y ~ 1", DATA, subset=subset).nobs <= 8


SAVED = (Path(__file__).parents[1] / "fixtures" / "model_format_1.json").read_bytes()


@settings(max_examples=300)
@given(
    at=st.integers(0, len(SAVED)),
    length=st.sampled_from([0, 1, 40, len(SAVED)]),
    junk=st.binary(max_size=9) | st.text(max_size=9).map(str.encode),
)
def test_any_saved_model(at, length, junk, tmp_path):
    (tmp_path / "model.json").write_bytes(SAVED[:at] + junk + SAVED[at + length :])
    with contextlib.suppress(lw.LeastwiseError):
        assert lw.load(tmp_path / "model.json").nobs == 333


PAST_THE_LIMITS = """
import resource, numpy as np, leastwise as lw
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
n = 200_000
wide = {f"x{place}": np.arange(5.0) for place in range(60)}
tall = {"y": np.ones(n), "id": [f"k{row // 2}" for row in range(n)], "a": np.arange(n) % 3000, "b": np.arange(n) % 2999}
for formula, data, words in [
    ("x0 ~ .^10", wide, ".^10"),
    ("x0 ~ " + "*".join(wide), wide, "too many terms"),
    ("x0 ~ " + "(" * 5000 + "x1" + ")" * 5000, wide, "levels deep"),
    ("x0 ~ " + "x1:" * 5000 + "x2", wide, "levels deep"),
    ("x0 ~ " + "x1 + " * 200_000 + "x2", wide, "characters"),
    ("x0 ~ poly(x1, 1e9)", wide, "degree"),
    ("y ~ id", tall, "term id"),
    ("y ~ factor(a):factor(b)", tall, "term factor(a):factor(b)"),
    ("y ~ poly(a, 99):poly(b, 99):poly(y + a, 9)", tall, "term poly"),
]:
    try:
        lw.lm(formula, data)
    except lw.LeastwiseError as error:
        assert words in str(error), error
    else:
        raise AssertionError(formula[:50])
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps use Linux's accounting")
def test_limits_under_a_cap_on_memory_and_time():
    done = subprocess.run([sys.executable, "-c", PAST_THE_LIMITS], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) < 1_200_000  # kilobytes
