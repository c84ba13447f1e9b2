"""The columns of a pandas DataFrame, each converted only when it is wanted."""

import datetime
import numbers
import uuid
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from regdiag.errors import UserError
from regdiag.formatting import quoted
from regdiag.numerics.arrow import from_numpy
from regdiag.sources.arrow.memory import table_of_columns
from regdiag.sources.arrow.types import interpreted
from regdiag.sources.names import Names
from regdiag.sources.table import RawTable

_UNIFORM = ("string", "bytes", "floating", "integer", "mixed-integer-float", "boolean", "timedelta", "time", "empty")
_PRINTABLE = (str, numbers.Number, np.bool_, datetime.date, uuid.UUID)


def dataframe_table(data: pd.DataFrame, name: str) -> RawTable:
    """The levels of its index follow its columns, unless a column has the same name."""
    labels = data.columns.tolist()
    header, width = list(map(_name, labels)), len(labels)
    has_plain_names = all(isinstance(label, str) for label in labels) and len(set(header)) == width
    index = [f"__index_level_{at}__" if label is None else _name(label) for at, label in enumerate(data.index.names)]
    levels = [level for level, label in enumerate(index) if label not in header]
    header += [index[level] for level in levels]

    def column(position: int) -> pa.Array:
        if position >= width:
            values = data.index.get_level_values(levels[position - width])
        else:  # by name takes half the time
            values = data[labels[position]] if has_plain_names else data.iloc[:, position]
        try:
            return interpreted(_array(values))
        except (pa.ArrowException, TypeError, UnicodeError) as error:
            raise UserError(f"{name}: {quoted(header[position])} cannot be used: {error.args[0]}.") from None

    return table_of_columns(Names(name, header, range(width, len(header))), len(data), column)


def _name(label: Any) -> str:
    return "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _array(values: Any) -> pa.Array:
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes = values.array.codes
        return pa.DictionaryArray.from_arrays(from_numpy(codes, codes < 0), _array(values.dtype.categories))
    if isinstance(values.dtype, pd.SparseDtype):
        return _array(pd.Series(values.array.to_dense()))
    if values.dtype == object:
        return _objects(values.to_numpy())
    if values.dtype == np.float64:  # pyarrow takes far longer to recognise a pandas object than to convert it
        return pa.array(values.to_numpy(), from_pandas=True)
    cells = pa.array(values, from_pandas=True)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def _objects(values: Any) -> pa.Array:
    missing = pd.isna(values)
    values = np.where(missing, np.array(None), values)
    kind = pd.api.types.infer_dtype(values)
    try:
        if kind in _UNIFORM:
            return pa.array(values, from_pandas=True)
        if kind in ("date", "datetime", "datetime64"):
            return pa.array(pd.to_datetime(values))
        if kind in ("period", "interval"):
            return pa.array(pd.array(values))
    except (ValueError, TypeError, OverflowError):
        pass  # such as integers beyond 64 bits, or times in several zones
    # Written out, mixed cells meet the rules of a text file.
    for cell in values[~missing]:
        if not isinstance(cell, _PRINTABLE):
            raise TypeError(f"it holds objects of type {type(cell).__name__}")
    return pa.array([None if cell is None else str(cell) for cell in values], pa.string())
