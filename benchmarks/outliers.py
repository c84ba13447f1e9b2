"""CPU time of `outliers` with long lists of rows, on ten regressors."""

import argparse
import tempfile
from pathlib import Path

from timing import REGDIAG, cpu_seconds, write_rows

_LABELS_IN_AN_ARGUMENT = 1_000  # the system limits an argument's length


def without(rows, count):
    labels = [f"r{row}" for row in range(0, rows, rows // count)]
    starts = range(0, count, _LABELS_IN_AN_ARGUMENT)
    return [f"--without={','.join(labels[start : start + _LABELS_IN_AN_ARGUMENT])}" for start in starts]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[200_000, 2_000_000])
    parser.add_argument("--runs", type=int, default=3)
    settings = parser.parse_args()
    print("| Rows | Options | CPU time |\n| ---: | --- | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        for rows in settings.rows:
            write_rows(path, rows, labels=True)
            command = [*REGDIAG, "outliers", path, f"y ~ {' + '.join(f'x{j}' for j in range(1, 11))}", "--id", "name"]
            cases = {
                "none": [],
                "`--without` one label": without(rows, 1),
                f"`--without` {rows // 20:,} labels": without(rows, rows // 20),
                "`--top 100000`": ["--top", "100000"],
                "`--top 100000 --json`": ["--top", "100000", "--json"],
            }
            for name, options in cases.items():
                seconds, _ = cpu_seconds([*command, *options], settings.runs)
                print(f"| {rows:,} | {name} | {seconds:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
