"""Every function, kind of input and kind of model at several sizes, to find the slowest path."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import leastwise as lw
from benchmarks.harness import check_agreement, duration, header, in_r, linear_data, row, timed

SHAPES = [(50, 5), (10_000, 5), (10_000, 50), (10_000, 1000), (1_000_000, 5), (1_000_000, 50)]
quickly = partial(timed, budget=0.3)


def variants(seed, n, p):
    """For each kind of model: its data, its formula, and its weights column."""
    random, frame = np.random.default_rng(seed), linear_data(seed, n, p, true=min(p, 50), noise=3)
    text = frame.with_columns(
        pl.Series(name, [f"level{level}" for level in range(count)]).gather(random.integers(count, size=n))
        for name, count in (("f", 3), ("g", min(30, n // 12)))
    )
    gaps = frame.with_columns(pl.when(pl.Series(random.random(n) > 0.03)).then(f"x{column}") for column in range(3))
    return {
        "plain": (frame, "y ~ .", None),
        "text factors": (text, "y ~ .", None),
        "interactions": (text, "y ~ . + f:x0 + x1:x2 + g:x3", None),
        "poly": (frame, "y ~ . - x0 + poly(x0, 3)", None),
        "weights": (frame.with_columns(w=random.uniform(0.5, 2, n)), "y ~ . - w", "w"),
        "gaps": (gaps, "y ~ .", None),
        "near-collinear": (frame.with_columns(x1=pl.col("x0") + 1e-4 * pl.col("x1")), "y ~ .", None),
    }


def models(options):
    header("Rows x columns", "Model", "Polars", "pandas", "R `summary(lm())`", "R / slower of ours")
    for n, p in SHAPES:
        for name, (frame, formula, weights) in variants(options.seed + n + p, n, p).items():
            ours = [
                quickly(lambda: lw.lm(formula, data, weights=weights).tidy()) for data in (frame, frame.to_pandas())
            ]
            found = in_r(
                frame, f"summary(lm({formula}, d, weights = {weights or 'NULL'}))", "coef(result)[, 2]", budget=0.3
            )
            if found:
                check_agreement(ours[0][1]["std_error"], found[1])
            versus = (
                (duration(found[0]), f"{found[0] / max(seconds for seconds, _ in ours):.2f}")
                if found
                else ("not installed", "")
            )
            row(f"{n} x {p}", name, *(duration(seconds) for seconds, _ in ours), *versus)


def inputs(options):
    header("Rows x columns", "Arrow", "dict", "LazyFrame", "CSV", "Parquet", "R `read.csv` + `lm`")
    with tempfile.TemporaryDirectory() as folder:
        csv, parquet = Path(folder) / "data.csv", Path(folder) / "data.parquet"
        for n, p in SHAPES:
            frame = variants(options.seed + n + p, n, p)["text factors"][0]
            frame.write_csv(csv)
            frame.write_parquet(parquet)
            columns = {
                series.name: series.to_list() if series.dtype == pl.String else series.to_numpy() for series in frame
            }
            kinds = (frame.to_arrow(), columns, frame.lazy(), csv, parquet)
            found = n * p < 2e7 and in_r(
                frame.head(1), f'summary(lm(y ~ ., read.csv("{csv.as_posix()}")))', "NULL", budget=0.3
            )
            times = [quickly(lambda data=data: lw.lm("y ~ .", data).tidy())[0] for data in kinds]
            row(f"{n} x {p}", *map(duration, times), duration(found[0]) if found else "")


# Each starts from the data. R's nearest equivalent is timed where it takes no more than minutes.
FUNCTIONS = {
    "summary": (lambda fit, _: fit.summary(), "capture.output(print(summary(m)))"),
    "glance": (lambda fit, _: fit.glance(), "c(summary(m), AIC(m), BIC(m))"),
    "predict": (lambda fit, data: fit.predict(data, "prediction"), 'predict(m, d, interval = "prediction")'),
    "anova": (lambda fit, _: fit.anova(), "anova(m)"),
    "anova, type 3": (lambda fit, _: fit.anova(3), "car::Anova(m, type = 3)"),
    "drop1": (lambda fit, _: fit.drop1(), "if (prod(dim(d)) < 6e6) drop1(m, test = 'F') else quit(status = 3)"),
    "vif": (lambda fit, _: fit.vif(), "if (ncol(d) < 100) car::vif(m) else quit(status = 3)"),
    "augment": (
        lambda fit, _: fit.augment(),
        "i <- lm.influence(m, FALSE); cbind(d, cooks.distance(m, i), rstudent(m, i))",
    ),
    "dfbetas": (lambda fit, _: fit.dfbetas(), "dfbetas(m)"),
    "clustered": (lambda fit, _: fit.tidy(cluster="g"), "sandwich::vcovCL(m, d$g)"),
    "acf": (lambda fit, _: fit.acf(), "acf(resid(m), plot = FALSE)"),
    "boxcox": (lambda fit, _: fit.boxcox(), "MASS::boxcox(m, plotit = FALSE)"),
    "diagnose": (
        lambda fit, _: fit.diagnose(),
        "list(lmtest::resettest(m), lmtest::bptest(m), lmtest::bgtest(m), rstudent(m))",
    ),
    "compare": (
        lambda fit, _: lw.compare([fit, fit.update(". ~ . - x0")]),
        "k <- update(m, . ~ . - x0); list(AIC(m, k), hatvalues(m), hatvalues(k))",
    ),
    "explore": (lambda _, data: lw.explore(data), "list(summary(d), cor(Filter(is.numeric, d), use = 'pairwise'))"),
    "adjust": (lambda _, data: lw.adjust("y ~ x0", data, controls=".").tidy(), "summary(m)"),
    "forward steps": (lambda fit, _: lw.step(fit, direction="forward", criterion="bic"), None),
    "cross_validate": (lambda fit, _: lw.cross_validate(fit), None),
    "nested cross_validate": (
        lambda fit, _: lw.cross_validate(lw.step(fit, direction="forward", criterion="bic")),
        None,
    ),
    "stability(20)": (lambda fit, _: lw.step(fit, direction="forward", criterion="bic").stability(20), None),
    "plot": (lambda fit, _: fit.plot().draw_without_rendering(), None),
}


def functions(options):
    warnings.simplefilter("ignore")
    header("`lm`, then", *(f"{n} x {p}" for n, p in SHAPES))
    frames = [
        variants(options.seed + n + p, n, p)["text factors"][0].with_columns(pl.col("y") + 100) for n, p in SHAPES
    ]
    for name, (ours, theirs) in FUNCTIONS.items():
        cells = []
        for frame in frames:
            seconds = quickly(lambda: ours(lw.lm("y ~ .", frame), frame))[0]
            small = frame.height * frame.width < 1e7
            packages = [
                word.split("(")[-1] for word in (theirs or "").replace("::", ":: ").split() if word.endswith("::")
            ]
            found = (
                theirs
                and small
                and in_r(frame, f"m <- lm(y ~ ., d); {theirs}", "NULL", [package[:-2] for package in packages], 0.3)
            )
            cells.append(duration(seconds) + (f" ({found[0] / seconds:.1f})" if found else ""))
        row(name, *cells)
    print("\nIn brackets: R's time over ours.")


WORKLOADS = {"models": models, "inputs": inputs, "functions": functions}
