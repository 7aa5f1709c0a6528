"""Timing, peak memory, made-up data, and R as a peer."""

import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil


def header(*names):
    print()
    row(*names)
    print("|" + "---|" * len(names), flush=True)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def timed(call, budget=1.5):
    """The median time of warm calls, and the answer. A call of over five seconds is made only once."""
    times = []
    while len(times) < 4 or sum(times[1:]) < budget:
        began = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - began)
        if times[-1] > 5 and (len(times) > 1 or times[-1] > 20):
            break
    return statistics.median(times[1:] or times), answer


def peak_megabytes(call):
    """The process's resident memory before a call, and at its highest during it."""
    process, done = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def watch():
        while not done.wait(0.002):
            samples.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        call()
    finally:
        done.set()
        watcher.join()
    return samples[0] / 1e6, max(*samples, process.memory_info().rss) / 1e6


def check_agreement(ours, theirs, tolerance=1e-6):
    np.testing.assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), rtol=tolerance, atol=1e-9)


def contest(work, ours, peers):
    """`ours` gives numbers to check. Each peer gives its time and the same numbers, or None if it is not installed."""
    before, peak = peak_megabytes(ours)
    seconds, answer = timed(ours)
    own = [work, duration(seconds)]
    for name, peer in peers.items():
        try:
            found = peer()
        except ImportError:
            found = None
        if found and found[1] is not None:
            check_agreement(answer, found[1])
        versus = [duration(found[0]), f"{found[0] / seconds:.3g}"] if found else ["not installed", ""]
        row(*own, name, *versus, f"{peak - before:.0f} MB" if own[0] else "")
        own = ["", ""]
    return seconds


def linear_data(seed, n, p, true=None, noise=1.0, correlation=0.0):
    """Columns x0... with AR(1) correlation, of which `true` (default all), at random, have coefficient 1; then y."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(p, n))
    for column in range(1, p if correlation else 0):
        x[column] = correlation * x[column - 1] + np.sqrt(1 - correlation**2) * x[column]
    coefficients = random.permutation(p) < (p if true is None else true)
    y = coefficients @ x + noise * random.normal(size=n)
    return pl.DataFrame({**{f"x{column}": x[column] for column in range(p)}, "y": y})


_R_TIMER = """
for (package in c({packages})) if (!requireNamespace(package, quietly = TRUE)) quit(status = 3)
invisible(Sys.setlocale("LC_COLLATE", "C"))
{setup}
call <- function() {{ {call} }}
times <- c()
while (length(times) < 4 || sum(times[-1]) < {budget}) {{
  began <- Sys.time(); result <- call(); times <- c(times, as.numeric(Sys.time() - began, units = "secs"))
  if (times[1] > 2) break
}}
cat("\\n", format(c(median(if (length(times) > 1) times[-1] else times), {answer}), digits = 15))
"""


def in_r(frame, call, answer, packages=(), budget=1.5, timeout=None):
    """Time R code on the frame `d`. Gives the median time and `answer`, an expression in `result`; or None."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        lines = ["d <- list()"]
        for place, series in enumerate(frame):
            path = (Path(folder) / str(place)).as_posix()
            if series.dtype == pl.String:
                Path(path).write_text("\n".join(series) + "\n", encoding="utf-8")
                lines.append(f'd[["{series.name}"]] <- readLines("{path}")')
            else:
                series.cast(pl.Float64).to_numpy().tofile(path)
                lines.append(f'd[["{series.name}"]] <- readBin("{path}", "double", {len(series)})')
        setup, script = "\n".join([*lines, "d <- as.data.frame(d)"]), Path(folder) / "peer.R"
        quoted = ", ".join(f'"{package}"' for package in packages)
        script.write_text(_R_TIMER.format(packages=quoted, setup=setup, call=call, answer=answer, budget=budget))
        done = subprocess.run(["Rscript", script], capture_output=True, text=True, check=False, timeout=timeout)
    if done.returncode == 3:
        return None
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, *values = map(float, done.stdout.splitlines()[-1].replace("NA", "nan").split())
    return seconds, values or None
