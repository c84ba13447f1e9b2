"""CPU time of `fit --resistant` beside R's lmrob, on ten regressors with a tenth of the rows bad."""

import argparse
import json
import tempfile
from pathlib import Path

from timing import REGDIAG, cpu_seconds, write_rows

LMROB = """
rows <- read.csv(commandArgs(TRUE)[1], colClasses = "numeric")
set.seed(1)
used <- system.time(fit <- robustbase::lmrob(y ~ ., rows))
cat(used[[1]] + used[[2]], format(coef(fit)[["x1"]], digits = 15))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--runs", type=int, default=3)
    settings = parser.parse_args()
    print("| Rows | regdiag, whole process | R, whole process | lmrob alone | Difference in x1 |")
    print("| ---: | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        for rows in settings.rows:
            write_rows(path, rows, bad_share=0.1)
            ours, report = cpu_seconds([*REGDIAG, "fit", path, "y ~ .", "--resistant", "--json"], settings.runs)
            theirs, printed = cpu_seconds(["Rscript", "-e", LMROB, path], settings.runs)
            alone, slope = map(float, printed.split())
            difference = abs(json.loads(report)["coefficients"][1]["estimate"] - slope)
            print(f"| {rows:,} | {ours:.1f} s | {theirs:.1f} s | {alone:.1f} s | {difference:.0e} |", flush=True)


if __name__ == "__main__":
    main()
