"""The everyday workloads, each beside its fastest peers. Every time is of the whole call that a user makes."""

import compileall
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import leastwise as lw
from benchmarks.harness import contest, in_r, linear_data, timed

MILLION = 1_000_000
R_LM = "summary(lm(y ~ ., d))", "coef(result)[-1, 2]"


def errors(data, formula="y ~ ."):
    return lw.lm(formula, data).tidy()["std_error"].to_numpy()[1:]


def spelt_out(frame, response="y"):
    return f"{response} ~ " + " + ".join(name for name in frame.columns if name != response)


def statsmodels_fit(frame):
    import statsmodels.formula.api as smf

    return smf.ols(spelt_out(frame), frame).fit()


def statsmodels_errors(frame):
    def table():
        fit = statsmodels_fit(frame)
        return np.column_stack((fit.bse, fit.params, fit.pvalues, fit.conf_int()))[1:, 0]

    return timed(table)


def loans(options):
    if options.loans:
        return pl.read_csv(options.loans, infer_schema_length=None).rename({"interest_rate": "y"})
    random, frame = np.random.default_rng(options.seed), linear_data(options.seed, 10_000, 13, true=11, noise=12)
    factors = {name: random.choice(["own", "rent", "other"], 10_000).tolist() for name in ("home", "income")}
    gappy = pl.when(pl.Series(random.random(10_000) < 0.43)).then("x0")
    return frame.with_columns(pl.DataFrame(factors)).with_columns(gappy)


def large_fit(options):
    frame = linear_data(options.seed, MILLION, 50)
    as_pandas = frame.to_pandas()

    def polars_ds():
        import polars_ds as pds

        report = pds.lin_reg_report(*frame.columns[:-1], target="y", add_bias=True)
        return timed(lambda: frame.select(report.alias("report")).unnest("report")["std_err"][:-1])

    others = {"R `lm`": partial(in_r, frame, *R_LM), "statsmodels": partial(statsmodels_errors, as_pandas)}
    contest("`lm` + `tidy`, 1,000,000 x 50, Polars", partial(errors, frame), {"polars-ds": polars_ds})
    contest("The same, pandas", partial(errors, as_pandas), {"polars-ds, on Polars": polars_ds, **others})


def factors(options):
    random, frame = np.random.default_rng(options.seed), linear_data(options.seed, MILLION, 10)
    for name, count in (("f", 50), ("g", 200)):
        frame = frame.with_columns(
            pl.Series(name, [f"level{level}" for level in range(count)]).gather(random.integers(count, size=MILLION))
        )
    as_pandas = frame.to_pandas()

    def pyfixest():
        import pyfixest as pf

        return timed(
            lambda: pf.feols(spelt_out(frame.drop("f", "g")) + " | f + g", as_pandas, vcov="iid").tidy()["Std. Error"]
        )

    peers = {"pyfixest, factors absorbed": pyfixest}
    contest("10 numbers and factors of 50 and 200 levels, Polars", lambda: errors(frame)[:10], peers)
    contest(
        "The same, pandas",
        lambda: errors(as_pandas)[:10],
        peers | {"R `lm`": partial(in_r, frame, R_LM[0], "coef(result)[2:11, 2]")},
    )


def small_fit(options):
    frame = linear_data(options.seed, 50, 7)
    as_pandas, peers = frame.to_pandas(), {"R `summary(lm())`": partial(in_r, frame, *R_LM)}
    contest("`lm` + `tidy`, 50 x 7, Polars", partial(errors, frame), peers)
    contest(
        "The same, pandas", partial(errors, as_pandas), peers | {"statsmodels": partial(statsmodels_errors, as_pandas)}
    )


def final_rss(data, **arguments):
    return lw.step("y ~ .", data, na_action="omit", **arguments).path["rss"].to_numpy()[-1:]


def steps(options):
    def both(work, frame, peers, **arguments):
        contest(f"{work}, Polars", partial(final_rss, frame, **arguments), peers)
        contest(
            "The same, pandas", partial(final_rss, frame.to_pandas(), **arguments), dict([next(iter(peers.items()))])
        )

    def r_step(frame):
        return partial(
            in_r, frame, 'step(lm(y ~ ., na.omit(d)), direction = "backward", trace = 0)', "deviance(result)"
        )

    def leaps(frame, method, most):
        stop = "which.max" if method == "forward" else "(function(worse) max(which(!worse)) + 1)"
        call = f'summary(leaps::regsubsets(y ~ ., d, method = "{method}", nvmax = {most}))'
        answer = f"result$rss[{stop}(diff(nrow(d) * log(result$rss)) + 2 > 0)]"
        return partial(in_r, frame, call, answer, ["leaps"])

    both("Backward AIC steps, loans", frame := loans(options), {"R `step`": r_step(frame)}, direction="backward")
    frame = linear_data(options.seed, 10_000, 50, true=25)
    both(
        "Backward AIC steps, 10,000 x 50",
        frame,
        {"leaps": leaps(frame, "backward", 50), "R `step`": r_step(frame)},
        direction="backward",
    )
    frame = linear_data(options.seed, 10_000, 1000, true=50)
    both("Forward AIC steps, 10,000 x 1,000", frame, {"leaps": leaps(frame, "forward", 300)}, direction="forward")


def influence(options):
    frame = linear_data(options.seed, MILLION, 50)
    as_pandas = frame.to_pandas()

    def statsmodels_cooks():
        return timed(lambda: statsmodels_fit(as_pandas).get_influence().cooks_distance[0][:9])

    def statsmodels_hc3():
        return timed(lambda: np.asarray(statsmodels_fit(as_pandas).HC3_se)[1:])

    in_r_cooks = "m <- lm(y ~ ., d); i <- lm.influence(m, do.coef = FALSE); cbind(cooks.distance(m, i), rstudent(m, i))"
    for name, data in (("Polars", frame), ("pandas", as_pandas)):
        peers = {"statsmodels": statsmodels_cooks, "R": partial(in_r, frame, in_r_cooks, "result[1:9, 1]")}
        contest(
            f"`lm` + `augment`, 1,000,000 x 50, {name}",
            lambda data=data: lw.lm("y ~ .", data).augment()[".cooksd"].to_numpy()[:9],
            peers,
        )
    peers = {
        "statsmodels": statsmodels_hc3,
        "R sandwich": partial(in_r, frame, "sandwich::vcovHC(lm(y ~ ., d))", "sqrt(diag(result))[-1]", ["sandwich"]),
    }
    contest("`lm` + HC3 errors, 1,000,000 x 50", lambda: lw.lm("y ~ .", frame).tidy(vcov="HC3")["std_error"][1:], peers)


def validation(options):
    frame = linear_data(options.seed, MILLION, 50)
    folds = lw.cross_validate("y ~ .", frame).predictions["fold"].to_numpy()

    def scikit_learn():
        from sklearn.linear_model import LinearRegression
        from sklearn.model_selection import PredefinedSplit, cross_val_predict

        x, y = frame.drop("y").to_numpy(), frame["y"].to_numpy()
        return timed(
            lambda: [np.sum((y - cross_val_predict(LinearRegression(), x, y, cv=PredefinedSplit(folds))) ** 2)]
        )

    peers = {
        "4 of our own fits": lambda: (4 * timed(lambda: lw.lm("y ~ .", frame))[0], None),
        "scikit-learn": scikit_learn,
    }
    contest("10-fold `cross_validate`, 1,000,000 x 50", lambda: lw.cross_validate("y ~ .", frame).table["sse"], peers)


def adjusted_tests(options):
    frame = linear_data(options.seed, 100, 20, true=5, noise=2, correlation=0.5)
    for search in (lw.step, lw.best_subsets):
        run = partial(search, "y ~ .", frame)
        allowance = {"300 of our own searches a term": lambda run=run: (300 * len(run().terms) * timed(run)[0], None)}
        contest(f"`{search.__name__}` + `tests`, 100 x 20", lambda run=run: run().tests(), allowance)


def gaps(options):
    random, frame = np.random.default_rng(options.seed), linear_data(options.seed, MILLION, 50, true=25)
    gappy = frame.with_columns(pl.when(pl.Series(random.random(MILLION) > 0.1)).then(f"x{at}") for at in range(5))
    for work, convert in (
        ("A search with gaps in 5 of 50 columns, Polars", pl.DataFrame),
        ("The same, pandas", pl.DataFrame.to_pandas),
    ):
        with_gaps, clean = (partial(lw.best_subsets, "y ~ .", convert(data)) for data in (gappy, frame))
        contest(work, with_gaps, {"1.5 x ours without gaps": lambda: (1.5 * timed(clean)[0], None)})


def files(options):
    frame = linear_data(options.seed, 600_000, 44)
    in_memory = timed(partial(errors, frame))[0]
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("csv", "parquet"):
            path = Path(folder) / f"data.{suffix}"
            getattr(frame, f"write_{suffix}")(path)
            reading = partial(getattr(pl, f"read_{suffix}"), path)
            peers = {
                "1.3 x Polars reading it, plus our fit": lambda reading=reading: (
                    1.3 * timed(reading)[0] + in_memory,
                    None,
                )
            }
            if suffix == "csv":
                call = f'summary(lm(y ~ ., data.table::fread("{path.as_posix()}")))'
                peers["R `fread` + `lm`"] = partial(in_r, frame.head(1), call, R_LM[1], ["data.table"])
            contest(f"A {suffix} file of 600,000 x 45 to `tidy`", partial(errors, path), peers)


def command(options):
    compileall.compile_dir(Path(lw.__file__).parent, quiet=1)  # as pip does

    def run(*words):
        subprocess.run([sys.executable, *words], check=True, capture_output=True)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "loans.csv"
        (frame := loans(options)).write_csv(path)
        script = (
            "import sys, pandas, statsmodels.formula.api as smf;"
            f"print(smf.ols('{spelt_out(frame)}', pandas.read_csv(sys.argv[1])).fit().summary())"
        )

        def statsmodels():
            import statsmodels  # noqa: F401

            return timed(partial(run, "-c", script, path), budget=5)

        contest(
            "`leastwise fit` on loans, whole process",
            partial(run, "-m", "leastwise", "fit", path, "y ~ ."),
            {"a statsmodels script": statsmodels},
        )


WORKLOADS = {
    workload.__name__: workload
    for workload in (large_fit, factors, small_fit, steps, influence, validation, adjusted_tests, gaps, files, command)
}
