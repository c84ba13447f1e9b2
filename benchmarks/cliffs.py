"""The CPU time, on one thread, of shapes that need a path of their own: at the usual size and at ten times it.

python benchmarks/cliffs.py [JOB...] [--scales 1 10] [--runs 1] [--beside FOLDER] [--wall]

FOLDER holds another checkout of regdiag, which is then timed in turn. --wall gives the time on the clock, on all cores.
"""

import argparse
import os
import shlex
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from timing import REGDIAG, cpu_seconds, wall_seconds

THREE = "x1 + x2 + x3"
JOBS = {
    "by": (50_000, f"test 'y ~ {THREE}' --by level"),
    "two-absorbed": (50_000, f"test 'y ~ {THREE}' --absorb 'worker + firm'"),
    "resistant": (50_000, f"fit 'y ~ {THREE} + factor(level)' --resistant"),
    "logit": (500_000, f"test 'yes ~ {THREE} + factor(level)' --family logit"),
    "cr2": (500_000, f"fit 'y ~ {THREE} + factor(level)' --cluster state --cov cr2"),
    "by-levels": (50_000, f"fit 'y ~ {THREE} + factor(kind)' --by firm"),
    "interaction": (500_000, "fit 'y ~ x1 * factor(state) + x2 + x3'"),
    "wild": (500_000, f"fit 'y ~ {THREE}' --cluster state --cov wild"),
}


def write_rows(path, rows):
    """With 300 levels and 50 states. A worker has ten rows, most of them in one firm, and a firm has 25.

    A firm has two of the seven kinds.
    """
    random = np.random.default_rng(0)
    x = random.normal(size=(3, rows))
    y = x.sum(axis=0) / 2 + random.logistic(size=rows)
    worker = random.integers(rows // 10, size=rows)
    firm = np.where(random.random(rows) < 0.8, worker * 2 // 5, random.integers(rows // 25, size=rows))
    numbers = {"y": y.round(6), "yes": 1 * (y > 0), **{f"x{j + 1}": column.round(6) for j, column in enumerate(x)}}
    labels = {"level": random.integers(300, size=rows), "state": random.integers(50, size=rows)}
    pyarrow.csv.write_csv(
        pa.table(
            {**numbers, **labels, "worker": worker, "firm": firm, "kind": (firm + random.integers(2, size=rows)) % 7}
        ),
        path,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--beside", type=os.path.abspath)
    parser.add_argument("--wall", action="store_true")
    settings = parser.parse_args()
    builds = [Path(__file__).resolve().parent.parent, *filter(None, [settings.beside])]
    timed, threads = (wall_seconds, []) if settings.wall else (cpu_seconds, ["--threads", "1"])
    with tempfile.TemporaryDirectory() as folder:
        for job in settings.jobs:
            usual, line = JOBS[job]
            command, *options = shlex.split(line)
            for rows in (usual * scale for scale in settings.scales):
                if not (path := Path(folder) / f"{rows}.csv").exists():
                    write_rows(path, rows)
                times = []
                for build in builds:
                    os.chdir(build)  # python -m looks there first
                    arguments = [*REGDIAG, command, path, *options, *threads, "--json"]
                    times.append(f"{timed(arguments, settings.runs)[0]:.1f} s")
                print(f"| `{line}` | {rows:,} | {' | '.join(times)} |", flush=True)


if __name__ == "__main__":
    main()
