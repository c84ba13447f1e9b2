"""A pandas DataFrame, a dict of columns, a polars LazyFrame or any table with an Arrow stream, as a Source."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from regdiag.errors import UserError
from regdiag.formatting import count, quoted
from regdiag.sources.arrow.dataframe import dataframe_table
from regdiag.sources.arrow.memory import arrow_table
from regdiag.sources.options import ReadOptions
from regdiag.sources.source import Source

_COPIES_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3  # before, a shallow copy shows later changes


def memory_source(data: Any, name: str, names: Sequence[str], options: ReadOptions) -> Source:
    """`names` are the columns that must exist, and `name` stands for the data in messages. The data are not changed."""
    options.refuse_query(name)
    held = data if isinstance(data, pd.DataFrame | pa.Table) else snapshot(data, name)
    table = dataframe_table(held, name) if isinstance(held, pd.DataFrame) else arrow_table(held, name)
    for column in names:
        table.names.position(column)
    return Source(name, [], [table], options)


def snapshot(data: Any, name: str) -> pd.DataFrame | pa.Table:
    """The table in a form that can be read again, whatever the caller then does to the original."""
    if isinstance(data, pd.DataFrame):
        return data.copy(deep=not _COPIES_ON_WRITE)
    if isinstance(data, Mapping):
        return _frame_of(data, name)
    what = f"Cannot read {name}, of type {type(data).__name__}"
    if type(data).__name__ == "LazyFrame":
        import polars

        try:
            data = data.collect()
        except (polars.exceptions.PolarsError, OSError) as error:
            raise UserError(f"{what}: {str(error).splitlines()[0]}") from None
    if not hasattr(data, "__arrow_c_stream__"):
        raise UserError(
            f"{what}. Give a path, a pandas DataFrame, a dict of columns, or a table from polars, pyarrow or DuckDB."
        )
    try:
        return pa.RecordBatchReader.from_stream(data).read_all()
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{what}, as a table: {error}") from None


def _frame_of(data: Mapping[Any, Any], name: str) -> pd.DataFrame:
    """As in pandas, Series are aligned on their indexes, and a single value fills its column."""
    columns = {label: _column(values) for label, values in data.items()}
    lengths = {len(values): str(label) for label, values in columns.items() if pd.api.types.is_list_like(values)}
    if len(lengths) > 1:
        sizes = " and ".join(f"{quoted(label)} has {count(rows, 'value')}" for rows, label in [*lengths.items()][:2])
        raise UserError(f"The columns of {name} differ in length: {sizes}.")
    try:
        return pd.DataFrame(columns, index=None if lengths else [0])
    except (ValueError, TypeError) as error:
        raise UserError(f"Cannot read {name} as a dict of columns: {error}.") from None


def _column(values: Any) -> Any:
    if isinstance(values, list | tuple):
        return np.fromiter(values, object)  # pandas would round whole numbers to floats beside a None
    if hasattr(values, "__arrow_c_stream__") and not isinstance(values, pd.Series):
        return pd.arrays.ArrowExtensionArray(pa.chunked_array(values))
    return pd.arrays.ArrowExtensionArray(values) if isinstance(values, pa.Array) else values
