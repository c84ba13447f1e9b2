"""A fit of 2 of a workbook's 16 columns, beside pandas, which only reads the sheet with calamine.

python benchmarks/workbook.py [ROWS ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import openpyxl
from timing import REGDIAG, cpu_seconds

PANDAS = [sys.executable, "-c", "import sys, pandas; pandas.read_excel(sys.argv[1], engine='calamine')"]


def write_workbook(path, rows):
    """Thirteen columns of decimals, and one each of counts, labels and dates."""
    random = np.random.default_rng(0)
    columns = {name: random.normal(size=rows).round(4) for name in ["y", *(f"x{j}" for j in range(1, 13))]}
    columns["count"], columns["region"] = random.integers(0, 1000, rows), random.choice(["north", "south"], rows)
    columns["day"] = np.datetime64("2020-01-01") + random.integers(0, 1000, rows)
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(list(columns))
    for row in zip(*(column.tolist() for column in columns.values()), strict=True):
        sheet.append(row)
    book.save(path)


if __name__ == "__main__":
    print("| Rows | regdiag, s | pandas, s | Ratio |\n| ---: | ---: | ---: | ---: |")
    for rows in map(int, sys.argv[1:] or [100_000, 1_000_000]):
        with tempfile.TemporaryDirectory() as folder:
            write_workbook(path := Path(folder, "book.xlsx"), rows)
            commands = [*REGDIAG, "fit", path, "y ~ x1"], [*PANDAS, path]
            runs = [[cpu_seconds(command, 1)[0] for command in commands] for _ in range(3)]
        ours, theirs = map(min, zip(*runs, strict=True))
        print(f"| {rows:,} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |")
