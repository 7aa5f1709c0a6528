"""Exact best subsets beside lmSubsets, with the optima checked to agree."""

import statistics
import subprocess
import warnings
from itertools import takewhile

import numpy as np
import polars as pl

import leastwise as lw
from benchmarks.harness import check_agreement, duration, header, in_r, linear_data, row, timed

DESIGNS = {
    "independent": lambda seed, p: linear_data(seed, 1000, p, true=p // 2),
    "correlated": lambda seed, p: linear_data(seed, 1000, p, true=p // 2, noise=15, correlation=0.8),
    "noise": lambda seed, p: linear_data(seed, 1000, p, true=0),
}
PEER_CALLS = {
    "bic": ('lmSubsets::lmSelect(y ~ ., d, penalty = "BIC")', "deviance(result)"),
    "aic": ('lmSubsets::lmSelect(y ~ ., d, penalty = "AIC")', "deviance(result)"),
    "by size": ("lmSubsets::lmSubsets(y ~ ., d)", "na.omit(result$submodel$RSS)"),
}
_PEER_PATIENCE = 120
_LADDER = (40, 50, 60, 70, 80, 100, 120, 150, 200, 300, 400, 600)


def search(frame, task, **more):
    return lw.best_subsets("y ~ .", frame, **({"by_size": True} if task == "by size" else {"criterion": task}), **more)


def peer(frame, task, timeout):
    return in_r(frame, *PEER_CALLS[task], ["lmSubsets"], budget=0.5, timeout=timeout)


def grid(options):
    header("Design", "p", "Best by", "leastwise", "lmSubsets", "Ratio", "leastwise, ten best")
    ratios = []
    for design, make in DESIGNS.items():
        for p in (40, 50, 60):
            frame = make(options.seed + p, p)
            for task in list(PEER_CALLS)[: 3 if p <= 50 else 2]:
                seconds, rss = timed(lambda: search(frame, task, top=1).models["rss"], 0.5)
                ten = "" if task == "by size" else duration(timed(lambda: search(frame, task).models, 0.5)[0])
                try:
                    found = peer(frame, task, _PEER_PATIENCE)
                except subprocess.TimeoutExpired:
                    row(
                        design,
                        p,
                        task,
                        duration(seconds),
                        f"over {_PEER_PATIENCE} s",
                        f"over {_PEER_PATIENCE / seconds:.0f}",
                        ten,
                    )
                    continue
                if found:
                    # lmSelect never offers the empty model, so where that wins, its answer is our runner-up.
                    empty = task != "by size" and not search(frame, task, top=1).terms
                    check_agreement(
                        search(frame, task, top=2).models["rss"][1:] if empty else rss[-len(found[1]) :], found[1], 1e-9
                    )
                    ratios.append(found[0] / seconds)
                row(
                    design,
                    p,
                    task,
                    duration(seconds),
                    *((duration(found[0]), f"{ratios[-1]:.1f}") if found else ("not installed", "")),
                    ten,
                )
    if ratios:
        print(f"\nGeometric mean of {len(ratios)} ratios: {statistics.geometric_mean(ratios):.1f}")


def others(options):
    header("Search", "leastwise", "Peer")
    frame = DESIGNS["correlated"](options.seed, 40)
    seconds, rss = timed(lambda: search(frame, "by size").models["rss"])
    found = in_r(frame, "summary(leaps::regsubsets(y ~ ., d, nvmax = 40))", "result$rss", ["leaps"])
    if found:
        check_agreement(rss[1:], found[1], 1e-9)
    row("Correlated, p = 40, by size", duration(seconds), f"leaps: {duration(found[0]) if found else 'not installed'}")
    random, frame = (
        np.random.default_rng(options.seed),
        linear_data(options.seed, 1000, 7, true=4, noise=4, correlation=0.5),
    )
    frame = frame.with_columns(pl.Series(name, random.choice(list("abcd"), 1000).tolist()) for name in "fg")
    frame = frame.with_columns(pl.col("y") + pl.col("x0") * (pl.col("f") == "b") + 0.5 * pl.col("x1") ** 2)
    formula = "y ~ .^2 + " + " + ".join(f"I(x{column}^2)" for column in range(7))
    seconds, chosen = timed(lambda: lw.best_subsets(formula, frame))
    assert chosen.proven
    row("7 numbers, 2 factors, all their pairs and squares: 52 terms, ten best by AIC", duration(seconds), "none can")


def reach(options):
    """The largest p on a ladder that each proves by BIC in a minute."""
    warnings.simplefilter("ignore")

    def theirs(frame):
        try:
            found = peer(frame, "bic", 65)
        except subprocess.TimeoutExpired:
            return False
        return bool(found) and found[0] <= 60

    def largest(proves, make):
        proved = list(takewhile(lambda p: proves(make(options.seed + p, p)), _LADDER))
        return "none" if not proved else f"{proved[-1]}{' or more' * (len(proved) == len(_LADDER))}"

    header("Design", "leastwise", "lmSubsets")
    for design, make in DESIGNS.items():
        row(design, largest(lambda frame: search(frame, "bic", top=1).proven, make), largest(theirs, make))


WORKLOADS = {"grid": grid, "others": others}
