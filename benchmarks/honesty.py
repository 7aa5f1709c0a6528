"""Simulations of what stays true after a search. Every run is seeded by its design and its number."""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

import leastwise as lw
from benchmarks.harness import header, row

ROWS, CANDIDATES, TRUE = 100, 20, ["x0", "x3", "x6"]
SEARCHES = {
    "backward": partial(lw.step, direction="backward"),
    "forward": partial(lw.step, direction="forward"),
    "both": lw.step,
    "best subsets": partial(lw.best_subsets, top=1),
}


def repeat(task, options):
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return list(pool.map(task, [[options.seed, run] for run in range(options.runs)], chunksize=25))


def correlated(random, rows, columns, correlation):
    x = random.normal(size=(columns, rows))
    for column in range(1, columns):
        x[column] = correlation * x[column - 1] + np.sqrt(1 - correlation**2) * x[column]
    return x


def draw(design, random, rows=ROWS):
    """Three true terms among twenty. With factors, x3, x5 and so on have three levels each."""
    x = correlated(random, rows, CANDIDATES, 0.7 if design == "correlated" else 0)
    data = {f"x{place}": column for place, column in enumerate(x)}
    mean = 0.45 * (x[0] + x[3] + x[6])
    if design == "factors":
        for place in range(3, CANDIDATES, 2):
            data[f"x{place}"] = np.array(["low", "middle", "high"])[np.digitize(x[place], [-0.43, 0.43])]
        mean = 0.45 * (x[0] + x[6]) + 1.0 * (data["x3"] == "high")
    return {**data, "y": mean + random.normal(size=rows)}


def one_search(design, search, seed):
    """Counts of terms tested, then significant by each p-value, for noise, true and stand-in terms."""
    tests = SEARCHES[search]("y ~ .", draw(design, np.random.default_rng(seed)), criterion="aic").tests()
    assert tests["p_conditional"].null_count() == 0
    hits = np.column_stack(
        (np.ones(tests.height), tests.select("p_naive", "p_conditional", "p_value").to_numpy() < 0.05)
    )
    true = tests["term"].is_in(TRUE).to_numpy()
    whole, others = true.sum() == len(TRUE), hits[~true].sum(axis=0)
    return np.array([others * whole, hits[true].sum(axis=0), others * (not whole), [whole] * 4])


def rate(hits, totals):
    """A ratio of sums over runs, with its standard error."""
    if totals.sum() < 2:
        return "none"
    share = hits.sum() / totals.sum()
    return f"{share:.1%} ± {np.linalg.norm(hits - share * totals) / totals.sum():.1%}"


def false_findings(options):
    header(
        "Design",
        "Search",
        "Runs with every true term",
        "Noise: `p_naive`",
        "Noise: `p_conditional`",
        "Noise: `p_value`",
        "Power of `p_value`",
        "Stand-ins: `p_value`",
    )
    for design in ("independent", "correlated", "factors"):
        for search in SEARCHES:
            noise, true, stand_ins, whole = np.array(repeat(partial(one_search, design, search), options)).transpose(
                1, 2, 0
            )
            power = true[3].sum() / (len(TRUE) * options.runs)
            row(
                design,
                search,
                int(whole[0].sum()),
                *(rate(hits, noise[0]) for hits in noise[1:]),
                f"{power:.0%}",
                rate(stand_ins[3], stand_ins[0]),
            )


def one_adjustment(rows, controls, confounders, on_treatment, on_response, seed):
    random = np.random.default_rng(seed)
    x = correlated(random, rows, controls, 0.3)
    treatment = on_treatment * x[:confounders].sum(axis=0) + random.normal(size=rows)
    y = (
        0.5 * treatment
        + on_response * x[:confounders].sum(axis=0)
        + 0.8 * x[-2:].sum(axis=0)
        + random.normal(size=rows)
    )
    data = {"y": y, "treatment": treatment, **{f"x{place}": column for place, column in enumerate(x)}}
    tables = (
        lw.adjust("y ~ treatment", data, controls=".", method=method).tidy() for method in ("auto", "double", "single")
    )
    return [table["conf_low"][0] < 0.5 < table["conf_high"][0] for table in tables]


def coverage(options):
    header(
        "Rows",
        "Controls",
        "Confounders",
        "Each one's effect on the treatment",
        "And on y",
        "Default",
        "`double`",
        "`single` (textbook)",
    )
    for design in [
        (100, *counts, *effects) for counts in ((20, 5), (200, 3)) for effects in ((1, 0.2), (1, -0.25), (0.5, 0.2))
    ]:
        covered = np.array(repeat(partial(one_adjustment, *design), options))
        row(*design, *(rate(column, np.ones(len(column))) for column in covered.T))


def one_validation(design, search, seed):
    random = np.random.default_rng(seed)
    chosen, new = SEARCHES[search]("y ~ .", draw(design, random), criterion="aic"), draw(design, random, 2000)
    true = np.sqrt(np.mean((new["y"] - chosen.predict(new)["fit"].to_numpy()) ** 2))
    return [true, *lw.cross_validate({"nested": chosen, "flattering": chosen.fit}).table["rmse"]]


def prediction_error(options):
    header("Design", "Search", "True RMSE on new rows", "Nested", "Not nested")
    for design, search in (("independent", "both"), ("correlated", "best subsets"), ("factors", "forward")):
        errors = np.array(repeat(partial(one_validation, design, search), options))
        row(
            design, search, *(f"{column.mean():.3f} ± {column.std() / np.sqrt(len(column)):.3f}" for column in errors.T)
        )


WORKLOADS = {"false_findings": false_findings, "coverage": coverage, "prediction_error": prediction_error}
