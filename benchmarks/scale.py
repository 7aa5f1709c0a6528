"""Data larger than memory need be: time, growth and peak memory from files, and a local Dask cluster."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
import psutil
from click.testing import CliRunner

import leastwise as lw
from benchmarks.harness import check_agreement, duration, header, linear_data, row, timed
from leastwise.cli import main

_SELECT = """
import sys, time, polars as pl, leastwise as lw
from benchmarks.harness import linear_data, peak_megabytes
data = {"files": lambda: sys.argv[2:], "lazy": lambda: pl.scan_parquet(sys.argv[2:])}[sys.argv[1]]()
def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began
def fit_then_select():
    print(seconds(lambda: lw.lm("y ~ .", data)), seconds(lambda: lw.best_subsets("y ~ .", data, criterion="bic")))
lw.best_subsets("y ~ .", linear_data(0, 1000, 50))  # loads the compiled search
lw.example("penguins")  # and the reader's libraries
print(peak_megabytes(fit_then_select)[1])
"""


def bare_read(scan, paths):
    began = time.perf_counter()
    for path in paths:
        for _ in scan(path).collect_batches():
            pass
    return time.perf_counter() - began


def streaming(options):
    frame = linear_data(options.seed, 1_000_000, 50, true=25)
    arithmetic = timed(lambda: lw.lm("y ~ .", frame))[0]
    header(
        "Source",
        "Rows",
        "`best_subsets`",
        "Peak memory",
        "`lm`",
        "1.3 x Polars reading it, plus our fit",
        "That / `lm`",
    )
    with tempfile.TemporaryDirectory() as folder:
        parquet, csv = Path(folder) / "part.parquet", Path(folder) / "whole.csv"
        frame.write_parquet(parquet)
        with csv.open("wb") as file:
            for copy in range(4):
                frame.write_csv(file, include_header=not copy)
            file.flush()
            os.fsync(file.fileno())  # or the disk would still be busy with it
        cases = [("Parquet files", "files", [parquet] * 5), ("Parquet files", "files", [parquet] * 50)]
        cases += [
            ("A LazyFrame of them", "lazy", [parquet] * 50),
            (f"One CSV of {csv.stat().st_size / 1e9:.1f} GB", "files", [csv]),
        ]
        for name, kind, paths in cases:
            scan = pl.scan_csv if paths == [csv] else pl.scan_parquet
            bare_read(scan, paths[:1])  # just before, since an idle file can drop out of the page cache
            done = subprocess.run(
                [sys.executable, "-c", _SELECT, kind, *paths], capture_output=True, text=True, check=True
            )
            seconds, searching, peak = map(float, done.stdout.split())
            rows = frame.height * (4 if paths == [csv] else len(paths))
            allowed = 1.3 * bare_read(scan, paths) + arithmetic * rows / frame.height
            row(
                name,
                f"{rows:,.0f}",
                duration(searching),
                f"{peak:.0f} MB",
                duration(seconds),
                duration(allowed),
                f"{allowed / seconds:.2f}",
            )


def cluster(options):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    frame, copies = linear_data(options.seed, 250_000, 50, true=25), 80
    want = lw.lm("y ~ .", frame).tidy()["estimate"]
    header("Workers, of one thread each", "Rows", "`lm`", "Rows a second")
    with tempfile.TemporaryDirectory() as folder:
        frame.write_parquet(first := Path(folder) / "0.parquet")
        for copy in range(1, copies):
            (Path(folder) / f"{copy}.parquet").hardlink_to(first)
        for workers in (1, 2):
            with (
                LocalCluster(
                    n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
                ) as local,
                Client(local),
            ):
                seconds, fit = timed(lambda: lw.lm("y ~ .", dd.read_parquet(folder)))
            check_agreement(fit.tidy()["estimate"], want)
            row(workers, f"{fit.nobs:,}", duration(seconds), f"{fit.nobs / seconds:,.0f}")


def one_file_on_a_cluster(options):
    from distributed import LocalCluster

    frame, kinds = linear_data(options.seed, 2_000_000, 50, true=25), ("csv", "parquet")
    header("Workers, of one core each", *(f"`leastwise fit` on one {kind} file of 2,000,000 rows" for kind in kinds))
    with tempfile.TemporaryDirectory() as folder:
        for kind in kinds:
            getattr(frame, f"write_{kind}")(Path(folder) / f"data.{kind}")
        os.sync()
        for workers in (1, 2):
            settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
            with LocalCluster(n_workers=workers, **settings) as local:
                for core, worker in enumerate(local.workers.values()):  # or each would use every core
                    for thread in psutil.Process(worker.pid).threads():
                        psutil.Process(thread.id).cpu_affinity([core])
                lines = [
                    ["fit", f"{folder}/data.{kind}", "y ~ .", "--json", "--scheduler", local.scheduler_address]
                    for kind in kinds
                ]
                runs = [timed(lambda line=line: CliRunner().invoke(main, line).stdout, 0) for line in lines]
            for _, printed in runs:
                estimates = [each["estimate"] for each in json.loads(printed)["coefficients"]]
                check_agreement(estimates, lw.lm("y ~ .", frame).tidy()["estimate"])
            row(workers, *(duration(seconds) for seconds, _ in runs))


WORKLOADS = {"streaming": streaming, "cluster": cluster, "one_file_on_a_cluster": one_file_on_a_cluster}
