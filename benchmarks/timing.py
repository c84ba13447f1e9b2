"""What the timing scripts share: seeded CSV files, and the time of a whole process."""

import resource
import subprocess
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.csv

REGDIAG = [sys.executable, "-m", "regdiag"]


def write_rows(path, rows, regressors=10, bad_share=0.0, labels=False):
    """y and x1, x2, ..., with every slope 1. The bad rows form a cluster far out in x1."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, regressors))
    y = x.sum(axis=1) + random.normal(size=rows)
    bad = random.random(rows) < bad_share
    x[bad, 0] += 10
    columns = {"y": y.round(6), **{f"x{j + 1}": column.round(6) for j, column in enumerate(x.T)}}
    if labels:
        columns["name"] = [f"r{row}" for row in range(rows)]
    pyarrow.csv.write_csv(pa.table(columns), path)


def cpu_seconds(command, runs):
    """The least of some runs, since other work on the machine can only add to it; and the command's output."""
    return _least(lambda: sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), command, runs)


def wall_seconds(command, runs):
    return _least(time.perf_counter, command, runs)


def _least(clock, command, runs):
    times = []
    for _ in range(runs):
        before = clock()
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        times.append(clock() - before)
    return min(times), output
