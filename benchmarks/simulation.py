"""What the simulations share: error distributions, seeds and Markdown tables."""

import argparse
import zlib

import numpy as np

# Each has mean 0 and variance 1.
LAWS = {
    "normal": lambda random, n: random.standard_normal(n),
    "t(5)": lambda random, n: random.standard_t(5, n) * np.sqrt(3 / 5),
    "skewed": lambda random, n: random.standard_exponential(n) - 1,
}


def settings(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of replications")
    return parser.parse_args()


def generator(seed, *cell):
    """One stream for each cell of a table, so that no cell depends on which others are run."""
    return np.random.default_rng([seed, zlib.crc32(repr(cell).encode())])


def print_table(title, headings, rows, text_columns=1):
    rule = ["---"] * text_columns + ["---:"] * (len(headings) - text_columns)
    lines = [f"| {' | '.join(map(str, row))} |" for row in (headings, rule, *rows)]
    print(f"### {title}\n", *lines, "", sep="\n", flush=True)
