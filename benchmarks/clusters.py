"""The CPU time of the methods for few clusters, beside cr1's.

python benchmarks/clusters.py [--runs 3]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from timing import REGDIAG, cpu_seconds

JOBS = [(1_000_000, 10, "", "wild"), (500_000, 3, " + factor(level)", "cr2"), (5_000_000, 3, " + factor(level)", "cr2")]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=3)
    runs, random = parser.parse_args().runs, np.random.default_rng(0)
    print("| Rows in 50 clusters | Regressors | `--cov` | Time | `cr1` |\n" + "| --- " * 5 + "|")
    for rows, width, more, cov in JOBS:
        names = [f"x{j + 1}" for j in range(width)]
        columns = {name: random.normal(size=rows).round(6) for name in ("y", *names)}
        columns |= {"state": random.integers(50, size=rows), "level": random.integers(300, size=rows)}
        with tempfile.TemporaryDirectory() as folder:
            pyarrow.csv.write_csv(pa.table(columns), path := Path(folder) / "rows.csv")
            command = [*REGDIAG, "fit", path, f"y ~ {' + '.join(names)}{more}", "--cluster", "state", "--json", "--cov"]
            own, usual = (cpu_seconds([*command, kind], runs)[0] for kind in (cov, "cr1"))
        regressors = f"{width}{' and 300 levels' if more else ''}"
        print(f"| {rows:,} | {regressors} | `{cov}` | {own:.1f} s | {usual:.1f} s |", flush=True)
