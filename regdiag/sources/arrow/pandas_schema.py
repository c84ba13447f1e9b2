"""The columns of an Arrow schema, with what pandas noted about its index and categories."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from regdiag.errors import UserError
from regdiag.numerics.arrow import from_numpy
from regdiag.sources.arrow.types import as_category, interpreted, parquet_intervals
from regdiag.sources.names import Names


@dataclass(frozen=True)
class StoredColumn:
    """A column of the file, by its position."""

    position: int
    name: str
    is_category: bool
    is_interval: bool

    def read(self, cells: pa.Array, field: pa.Field) -> pa.Array:
        """The cells as they are meant."""
        cells = parquet_intervals(cells) if self.is_interval else interpreted(cells, field)
        return as_category(cells) if self.is_category else cells


@dataclass(frozen=True)
class RangeIndex:
    """An evenly spaced index, of which pandas stores only the ends."""

    start: int
    step: int

    def cells(self, first_row: int, rows: int) -> pa.Array:
        """Its values in a run of rows."""
        return from_numpy(self.start + self.step * np.arange(first_row, first_row + rows))


SchemaColumn = StoredColumn | RangeIndex


class _NotedColumn(msgspec.Struct):
    pandas_type: str | None = None
    field_name: str | None = None


class _NotedRange(msgspec.Struct):
    name: Any
    start: int
    stop: int
    step: int


class _Notes(msgspec.Struct):
    columns: list[_NotedColumn] = []
    index_columns: list[str | _NotedRange] = []


def columns_of(
    schema: pa.Schema, owner: str, rows: int, intervals: Collection[str] = ()
) -> tuple[Names, list[SchemaColumn]]:
    """The names and columns of a table that has this many rows. `intervals` names those of Parquet's type INTERVAL."""
    try:
        notes = msgspec.json.decode((schema.metadata or {}).get(b"pandas", b"{}"), type=_Notes)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UserError(
            f"In {owner}, pandas' note of the index and the categories is damaged ({error}). Write the table again."
        ) from None
    categories = {column.field_name for column in notes.columns if column.pandas_type == "categorical"}
    header = list(schema.names)
    columns: list[SchemaColumn] = [
        StoredColumn(at, name, name in categories, name in intervals) for at, name in enumerate(header)
    ]
    index = [position for position, name in enumerate(header) if name in notes.index_columns]
    for ends in (level for level in notes.index_columns if isinstance(level, _NotedRange) and level.step):
        name = "__index_level_0__" if ends.name is None else str(ends.name)
        # The note outlives filters, and then no longer describes the rows.
        if name not in header and -((ends.start - ends.stop) // ends.step) == rows:
            index.append(len(header))
            header.append(name)
            columns.append(RangeIndex(ends.start, ends.step))
    return Names(owner, header, index), columns
