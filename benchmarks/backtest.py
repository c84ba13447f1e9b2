"""CPU time and peak memory of a logit's backtest, with all its measures, beside `predict` on the same new rows."""

import argparse
import os
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from timing import REGDIAG


def write_loans(path, rows, seed):
    """Nine numbers and a category."""
    random = np.random.default_rng(seed)
    x, grade = random.normal(size=(9, rows)), random.integers(5, size=rows)
    y = random.logistic(size=rows) < x.sum(axis=0) / 3 + grade / 4 - 3
    columns = {f"x{j + 1}": column.round(6) for j, column in enumerate(x)}
    pyarrow.csv.write_csv(pa.table({"y": 1 * y, **columns, "grade": np.array(list("ABCDE"))[grade]}), path)


def cost(*arguments):
    """Seconds of CPU, and megabytes."""
    _, status, used = os.wait4(subprocess.Popen([*REGDIAG, *arguments], stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--runs", type=int, default=3)
    settings = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1) as writer:
        old, new, fit, predictions = (Path(name) / file for file in ("old.csv", "new.csv", "fit.json", "new.parquet"))
        list(writer.map(write_loans, [old, new], [100_000, settings.rows], [0, 1]))  # a child inherits this one's peak
        cost("fit", old, "y ~ .", "--family", "logit", "-o", fit)
        print("| Job | CPU | Peak memory |\n| --- | ---: | ---: |")
        for job, arguments in {
            "`predict` to Parquet": ["predict", "-o", predictions],
            "`test`": ["test", "--json"],
        }.items():
            runs = (cost(*arguments, fit, "--new", new, "--memory", "256M", "--quiet") for _ in range(settings.runs))
            print("| {} | {:.1f} s | {:.0f} MB |".format(job, *min(runs)), flush=True)


if __name__ == "__main__":
    main()
