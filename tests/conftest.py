import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, settings

import leastwise as lw

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def birds():
    return lw.example("penguins").drop_nulls()


@pytest.fixture(scope="session")
def table():
    """Sorted so that the baseline level comes last, with gaps, weights and a factor of many levels."""
    random, n = np.random.default_rng(5), 600
    x, z, noise = random.normal(size=(3, n))
    group, many = np.sort(random.choice(list("abc"), n))[::-1], random.integers(20, size=n)
    y = 10 + x + 0.2 * z + (group == "b") + 0.05 * many + noise
    z[::37] = np.nan
    columns = {
        "y": y,
        "x": x,
        "z": z,
        "g": group.tolist(),
        "m": [f"m{level}" for level in many],
        "w": random.uniform(0.5, 2, n),
    }
    return pl.DataFrame(columns).fill_nan(None)


@pytest.fixture
def chunked(monkeypatch):
    """Call it with a number of rows, to cut every source into chunks of that size."""
    return lambda rows: monkeypatch.setattr("leastwise.data.source.chunk_rows", lambda *_: rows)
