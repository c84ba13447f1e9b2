"""Times regdiag as a whole process, beside its peers and on large inputs, and prints Markdown tables.

    python benchmarks/speed.py [peers] [scale] [dask] [--only TEXT] [--runs 3] [--folder DIR]

It needs GNU time. A peer that is not installed is left out; FIXEST_RSCRIPT may name an Rscript that has fixest. The
data are generated once, from a fixed seed, and take about 8 GB.
"""

import argparse
import json
import math
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

PEERS = Path(__file__).parent / "peers"
REGDIAG = [sys.executable, "-m", "regdiag"]
STATSMODELS = [sys.executable, PEERS / "with_statsmodels.py"]
R = ["Rscript", PEERS / "with_r.R"]
FIXEST = [os.environ.get("FIXEST_RSCRIPT", "Rscript"), PEERS / "with_r.R"]
GRETL = ["bash", PEERS / "with_gretl.sh"]

MERELY_READ = """
import sys, pyarrow.csv, pyarrow.parquet
if sys.argv[1].endswith('.csv'):
    pyarrow.csv.read_csv(sys.argv[1])
else:
    for _ in pyarrow.parquet.ParquetFile(sys.argv[1]).iter_batches(): pass
"""


def white(report):
    return next(test["statistic"] for test in report["tests"] if test["name"] == "white")


# The file (rows, regressors, kind), regdiag's arguments, each peer's command and job, and a number to agree on.
RACES = [
    ((500, 5, "csv"), "test", {"statsmodels": (STATSMODELS, "test")}, white),
    (
        (2_000_000, 10, "csv"),
        "fit --cov hc1",
        {
            "fixest": (FIXEST, "fixest-fit"),
            "statsmodels": (STATSMODELS, "fit"),
            "gretl": (GRETL, "fit"),
            "R": (R, "lm-fit"),
        },
        lambda report: report["coefficients"][1]["std_error"],
    ),
    (
        (2_000_000, 10, "csv"),
        "test",
        {"gretl": (GRETL, "test"), "R": (R, "lm-test"), "statsmodels": (STATSMODELS, "test")},
        white,
    ),
    ((2_000, 42, "csv"), "select", {"R's leaps": (R, "subsets")}, lambda report: report["selected"]["score"]),
    ((2_000, 20, "csv"), "select --criterion cv", {"an R loop over 2¹⁰ of the 2²⁰ subsets": (R, "cv")}, None),
]

TEN = " + ".join(f"x{j}" for j in range(1, 11))
LARGE = [
    ((2_000_000, 10, "parquet"), "test 'y ~ .'"),
    ((20_000_000, 10, "parquet"), "test 'y ~ .'"),
    ((2_000_000, 10, "csv"), "test 'y ~ .'"),
    ((20_000_000, 10, "csv"), "test 'y ~ .'"),
    ((2_000_000, 10, "csv"), "outliers 'y ~ .'"),
    ((2_000_000, 10, "csv"), "fit 'y ~ .' --fgls log"),
    ((2_000_000, 10, "csv"), "fit 'exp(y/4) ~ .' --model exp-link"),
    ((100_000, 500, "parquet"), "fit 'y ~ .'"),
    ((100_000, 500, "parquet"), "test 'y ~ .' --memory 512M"),
    ((100_000, 10, "keyed.parquet"), "test 'y ~ TEN + of_300'"),
    ((1_000_000, 10, "keyed.parquet"), "test 'y ~ TEN + of_300'"),
    ((1_000_000, 10, "keyed.parquet"), "fit 'y ~ x1 + x2 + of_1000'"),
    ((1_000_000, 10, "keyed.parquet"), "test 'y ~ TEN' --time shuffled --test zheng,sup-f"),
    ((1_000_000, 10, "keyed.parquet"), "fit 'y ~ TEN' --time shuffled --cov hac"),
    ((10_000_000, 10, "keyed.parquet"), "fit 'y ~ TEN' --time shuffled --cov hac"),
    ((10_000_000, 10, "keyed.parquet"), "fit 'y ~ TEN' --cov hac"),
    ((10_000_000, 10, "keyed.parquet"), "fit 'y ~ TEN' --cluster of_1000000"),
    ((10_000_000, 10, "keyed.parquet"), "predict SAVED --new DATA -o OUT.parquet"),
    ((1_000_000, 10, "keyed.parquet"), "predict SAVED --new DATA -o OUT.csv"),
    ((10_000_000, 10, "keyed.parquet"), "predict SAVED --new DATA -o OUT.csv"),
]


def dataset(folder, rows, regressors, kind):
    """Correlated regressors, of which eight matter, and a variance that grows with the first."""
    path = folder / f"{rows}x{regressors}.{kind}"
    if path.exists():
        return path
    random, writer, partial = np.random.default_rng(1), None, folder / "partial"
    times = random.permutation(rows) if "keyed" in kind else None
    for start in range(0, rows, most := 2_500_000 // regressors):
        step = min(most, rows - start)
        x = random.normal(size=(regressors, step)) + random.normal(size=step) / 2
        y = 1 + x[:8].sum(axis=0) / 10 + random.normal(size=step) * (1 + np.abs(x[0]) / 3)
        columns = {"y": y.round(6), **{f"x{j + 1}": column.round(6) for j, column in enumerate(x)}}
        if times is not None:
            columns["shuffled"] = times[start : start + step]
            columns |= {
                f"of_{size}": np.char.add("g", random.integers(size, size=step).astype(str))
                for size in (300, 1000, 10**6)
            }
        table = pa.table(columns)
        writer = writer or (pyarrow.csv.CSVWriter if kind == "csv" else pyarrow.parquet.ParquetWriter)(
            partial, table.schema
        )
        writer.write_table(table)
    writer.close()
    return partial.rename(path)


def run(command):
    """Seconds, peak megabytes and standard output; None if it fails."""
    started = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", *command], capture_output=True, text=True, check=False)
    if done.returncode:
        print(f"failed: {shlex.join(map(str, command))[:200]}\n{done.stderr[-300:]}", file=sys.stderr)
        return None
    return time.perf_counter() - started, int(done.stderr.split()[-1]) / 1024, done.stdout


def in_turns(commands, runs):
    """By name: the median time, the largest memory and the output. Taking turns spreads any drift over all."""
    rounds = [{name: run(command) for name, command in commands.items()} for _ in range(runs)]
    results = {name: [each[name] for each in rounds] for name in commands if all(each[name] for each in rounds)}
    return {
        name: (statistics.median(each[0] for each in own), max(each[1] for each in own), own[0][2])
        for name, own in results.items()
    }


def described(file):
    rows, regressors, kind = file
    return f"{rows:,} × {regressors} {'CSV' if kind == 'csv' else 'Parquet'}"


def race(options):
    print("| Data | Job | regdiag | Peers | Share of the fastest | Merely reading |\n" + "| --- " * 6 + "|")
    for file, job, peers, answer in (each for each in RACES if options.only in each[1]):
        path, (command, *rest) = dataset(options.folder, *file), job.split()
        commands = {
            "regdiag": [*REGDIAG, command, path, "y ~ .", *rest, "--json"],
            "read": [sys.executable, "-c", MERELY_READ, path],
        }
        results = in_turns(commands | {name: [*peer, path, task] for name, (peer, task) in peers.items()}, options.runs)
        ours, reading = results.pop("regdiag"), results.pop("read")
        for name, theirs in results.items():
            if answer and not math.isclose(answer(json.loads(ours[2])), float(theirs[2]), rel_tol=1e-6):
                sys.exit(f"regdiag and {name} disagree on {job}")
        others = ", ".join(f"{name} {theirs[0]:.1f} s" for name, theirs in results.items())
        share = f"{ours[0] / min(theirs[0] for theirs in results.values()):.2f}" if results else ""
        print(
            f"| {described(file)} | `{job}` | {ours[0]:.2f} s | {others} | {share} | {reading[0]:.2f} s |", flush=True
        )


def scale(options):
    print("| Data | Job | Time | Peak memory |\n" + "| --- " * 4 + "|")
    saved = options.folder / "fit.json"
    run([*REGDIAG, "fit", dataset(options.folder, 2_000, 10, "csv"), "y ~ .", "-o", saved])
    for file, job in (each for each in LARGE if options.only in each[1]):
        path = dataset(options.folder, *file)
        typed = job.replace("TEN", TEN).replace("SAVED", str(saved)).replace("OUT", str(options.folder / "out"))
        command, *rest = shlex.split(typed.replace("DATA", str(path)))
        arguments = [command, *rest] if command == "predict" else [command, path, *rest, "--json"]
        budget = [] if "--memory" in job else ["--memory", "256M"]
        seconds, memory, _ = in_turns({"": [*REGDIAG, *arguments, *budget]}, options.runs)[""]
        print(
            f"| {described(file)} | `{job.replace('TEN', 'x1 + … + x10')}` | {seconds:.1f} s | {memory:.0f} MB |",
            flush=True,
        )


def dask(options):
    print("| Data | Threads | `--scheduler local` | Ratio |\n" + "| --- " * 4 + "|")
    for file in ((2_000_000, 10, "csv"), (20_000_000, 10, "csv")):
        command = [*REGDIAG, "test", dataset(options.folder, *file), "y ~ .", "--json"]
        results = in_turns({"threads": command, "dask": [*command, "--scheduler", "local"]}, options.runs)
        threads, local = results["threads"][0], results["dask"][0]
        print(f"| {described(file)} | {threads:.1f} s | {local:.1f} s | {local / threads:.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", default=["peers", "scale", "dask"])
    parser.add_argument("--only", default="", help="only the jobs that hold this text")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()) / "regdiag-benchmarks")
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    for table in arguments.tables:
        {"peers": race, "scale": scale, "dask": dask}[table](arguments)
        print()
