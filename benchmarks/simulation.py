"""What the simulations share: error laws, regdiag's commands on tables in memory, and Markdown tables."""

import argparse
import shlex
import zlib
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from regdiag.cli.main import regdiag
from regdiag.cli.requests import make_request
from regdiag.engine.threads import Threads
from regdiag.sources.memory import MemoryTable
from regdiag.sources.names import Names
from regdiag.sources.source import Source
from regdiag.workflows.request import Workspace

# Each has mean 0 and variance 1.
LAWS = {
    "normal": lambda random, n: random.standard_normal(n),
    "t(5)": lambda random, n: random.standard_t(5, n) * np.sqrt(3 / 5),
    "skewed": lambda random, n: random.standard_exponential(n) - 1,
}


@dataclass(frozen=True)
class InMemory(Workspace):
    """Gives a command these tables, by name, in place of files."""

    tables: dict

    def open(self, location, names, reading):
        table = pa.table(self.tables[location])
        return Source(
            location, [], [MemoryTable(names=Names(location, table.column_names), select=table.select)], reading
        )


def workspace(**tables):
    return InMemory(Threads(1, 1 << 30), ExitStack(), lambda paths: None, tables)


def request(command_line):
    command, *arguments = shlex.split(command_line)
    typed = regdiag.commands[command].make_context(command, arguments).params
    return make_request(typed, (), figures=False, also_uses=("on", "skedastic"))


def settings(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of replications")
    threadpool_limits(1)  # as in the program itself
    return parser.parse_args()


def generator(seed, *cell):
    """One stream for each cell of a table, so that no cell depends on which others are run."""
    return np.random.default_rng([seed, zlib.crc32(repr(cell).encode())])


def print_table(title, headings, rows, text_columns=1):
    rule = ["---"] * text_columns + ["---:"] * (len(headings) - text_columns)
    lines = [f"| {' | '.join(map(str, row))} |" for row in (headings, rule, *rows)]
    print(f"### {title}\n", *lines, "", sep="\n", flush=True)
