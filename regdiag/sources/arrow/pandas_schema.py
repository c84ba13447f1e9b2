"""The columns of an Arrow schema, with what pandas noted about its index and categories."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from regdiag.numerics.arrow import from_numpy
from regdiag.sources.arrow.types import as_category, interpreted
from regdiag.sources.names import Names


@dataclass(frozen=True)
class StoredColumn:
    """A column of the file, by its position."""

    position: int
    name: str
    is_category: bool

    def read(self, cells: pa.Array, field: pa.Field) -> pa.Array:
        """The cells as they are meant."""
        cells = interpreted(cells, field)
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


def columns_of(schema: pa.Schema, owner: str, rows: int) -> tuple[Names, list[SchemaColumn]]:
    """The names and columns of a table that has this many rows."""
    notes = schema.pandas_metadata or {}
    categories = {each.get("field_name") for each in notes.get("columns", ()) if each["pandas_type"] == "categorical"}
    header, indexes = list(schema.names), notes.get("index_columns", ())
    columns: list[SchemaColumn] = [StoredColumn(at, name, name in categories) for at, name in enumerate(header)]
    index = [position for position, name in enumerate(header) if name in indexes]
    for ends in (each for each in indexes if isinstance(each, dict)):
        name = "__index_level_0__" if ends["name"] is None else str(ends["name"])
        # The note outlives filters, and then no longer describes the rows.
        if name not in header and len(range(ends["start"], ends["stop"], ends["step"])) == rows:
            index.append(len(header))
            header.append(name)
            columns.append(RangeIndex(ends["start"], ends["step"]))
    return Names(owner, header, index), columns
