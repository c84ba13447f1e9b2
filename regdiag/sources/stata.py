"""Stata files."""

import struct
import warnings
from functools import cache
from typing import Any

import pandas as pd
import pyarrow as pa

from regdiag.sources.files import reading
from regdiag.sources.memory import MemoryTable
from regdiag.sources.names import Names
from regdiag.sources.table import RawTable

_FAULTS = (ValueError, LookupError, ArithmeticError, struct.error, StopIteration, MemoryError)


def open_stata(path: str, name: str) -> RawTable:
    with reading(name, "Stata data", *_FAULTS), pd.read_stata(path, iterator=True, compression=None) as reader:
        stored = list(reader.variable_labels())

    @cache
    def select(columns: tuple[int, ...]) -> pa.Table:
        wanted = [stored[column] for column in columns or [0]]
        with reading(name, "Stata data", *_FAULTS), warnings.catch_warnings(action="ignore"):
            frame = pd.read_stata(path, columns=wanted, compression=None)
            return pa.table({column: _array(frame[column]) for column in wanted}).select(range(len(columns)))

    return MemoryTable(names=Names(name, stored), select=select)


def _array(column: Any) -> pa.Array:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return pa.array(column, from_pandas=True)
    # Values without a label stay numbers, and Arrow wants one type.
    levels = [level if isinstance(level, str) else f"{level:.15g}" for level in column.cat.categories]
    codes = column.cat.codes.to_numpy()
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), pa.array(levels, pa.string()))
