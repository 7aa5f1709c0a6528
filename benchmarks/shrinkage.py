"""The cross-validated lasso beside R's cv.glmnet, on the same ten folds."""

import numpy as np
import polars as pl

import leastwise as lw
from benchmarks.harness import duration, header, in_r, linear_data, row, timed

SHAPES = ((1_000_000, 50), (10_000, 500), (500, 50), (200, 2000))
_R_CALL = 'glmnet::cv.glmnet(as.matrix(d[, startsWith(names(d), "x")]), d$y, foldid = d$fold)'


def lasso(options):
    header("Rows x columns", "leastwise", "cv.glmnet", "Peer / ours", "Least RMSE: ours", "Peer's")
    lw.lasso("y ~ .", linear_data(options.seed, 300, 200))  # compiles
    for n, p in SHAPES:
        frame = linear_data(options.seed, n, p, true=10, noise=2.0, correlation=0.5)
        seconds, _ = timed(lambda: lw.lasso("y ~ .", frame).coef)
        frame = frame.with_columns(fold=pl.Series(np.arange(n) % 10 + 1))
        error = lw.lasso("y ~ .", frame, folds="fold").cv["rmse"].min()
        found = in_r(frame, _R_CALL, "sqrt(min(result$cvm))", ["glmnet"])
        versus = ["not installed", "", f"{error:.4f}", ""]
        if found:
            np.testing.assert_allclose(error, found[1][0], rtol=2e-3)  # the two grids of penalties differ
            versus = [duration(found[0]), f"{found[0] / seconds:.3g}", f"{error:.4f}", f"{found[1][0]:.4f}"]
        row(f"{n:,} x {p:,}", duration(seconds), *versus)


WORKLOADS = {"lasso": lasso}
