"""A pandas DataFrame, or any table that offers an Arrow stream, as a Source."""

import sys
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from regdiag.errors import UserError
from regdiag.sources.arrow.memory import arrow_table
from regdiag.sources.options import ReadOptions
from regdiag.sources.source import Source


def memory_source(data: Any, name: str, names: Sequence[str], options: ReadOptions) -> Source:
    """`names` are the columns that must exist, and `name` stands for the data in messages. The data are not changed."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame):
        from regdiag.sources.arrow.dataframe import dataframe_table

        table = dataframe_table(data, name)
    elif hasattr(data, "__arrow_c_stream__"):
        try:
            table = arrow_table(pa.RecordBatchReader.from_stream(data).read_all(), name)
        except (pa.ArrowException, OSError) as error:
            raise UserError(f"Cannot read {name}, of type {type(data).__name__}, as a table: {error}") from None
    else:
        raise UserError(
            f"Cannot read {name}, of type {type(data).__name__}. Give a path, a pandas DataFrame, "
            "or a table from polars, pyarrow or DuckDB."
        )
    for column in names:
        table.names.position(column)
    return Source(name, [], [table], options)
