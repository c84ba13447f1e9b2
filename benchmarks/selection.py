"""Times the searches of `regdiag select` as whole processes, beside R, and prints a Markdown table.

    python benchmarks/selection.py [--only TEXT] [--runs 3] [--folder DIR]

Each job runs at its usual size and on ten times the rows. It needs GNU time, and R with leaps and data.table; a peer
that is not installed is left out.
"""

import argparse
import json
import math
import sys
import tempfile
from pathlib import Path

from speed import PEERS, REGDIAG, dataset, in_turns

R = ["Rscript", PEERS / "selection.R"]

# Rows, regressors, regdiag's options, the peer and its job, and whether the peer must find the same score.
JOBS = [
    (2_000, 42, "--criterion bic", "R's leaps", "subsets", True),
    (2_000, 20, "--criterion cv", "an R loop over 2¹⁰ of the 2²⁰ subsets", "cv", False),
    (2_000, 20, "--criterion loo", "an R loop over 2¹⁰ of the 2²⁰ subsets", "loo", False),
    (2_000, 300, "--method backward", "R's leaps", "backward", True),
    (3_000, 1_000, "--method backward", "R's leaps", "backward", True),
]


def row(folder, runs, rows, regressors, job, peer, task, must_agree):
    path = dataset(folder, rows, regressors, "csv")
    commands = {"regdiag": [*REGDIAG, "select", path, "y ~ .", *job.split(), "--json"], peer: [*R, path, task]}
    results = in_turns(commands, runs)
    seconds, memory, output = results["regdiag"]
    cells = [f"{rows:,} × {regressors:,}", f"`{job}`", f"{seconds:.2f} s", f"{memory:.0f} MB", "", ""]
    if theirs := results.get(peer):
        if must_agree and not math.isclose(json.loads(output)["selected"]["score"], float(theirs[2]), rel_tol=1e-8):
            sys.exit(f"regdiag and {peer} disagree on {job}")
        cells[-2:] = f"{peer} {theirs[0]:.1f} s", f"{seconds / theirs[0]:.2f}"
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", help="only the jobs that hold this text")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()) / "regdiag-benchmarks")
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    print("| Data | Job | regdiag | Peak memory | Peer | Share of the peer's time |\n" + "| --- " * 6 + "|")
    for rows, regressors, job, *rest in JOBS:
        for size in (rows, 10 * rows) if arguments.only in job else ():
            print(row(arguments.folder, arguments.runs, size, regressors, job, *rest), flush=True)
