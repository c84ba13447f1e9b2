"""Tables that are held in memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import pyarrow as pa
from msgspec import Struct

from regdiag.sources.arrow.types import RangeIndex, columns_of
from regdiag.sources.names import Names
from regdiag.sources.table import SAMPLE_ROWS, Batch, Body, Partitioning, RawTable, in_batches


class _MemoryPiece(Struct, frozen=True, eq=False):
    batch: Batch
    name: str
    first_row: int | None

    def batches(self) -> Iterator[Batch]:
        yield self.batch

    def place(self, row: int) -> str:
        return self.name if self.first_row is None else f"{self.name}, row {self.first_row + row + 1}"


class MemoryTable(RawTable, eq=False, kw_only=True):
    select: Callable[[tuple[int, ...]], pa.Table]
    numbered: bool = True
    """Whether a row's number helps the user to find it."""

    def sample(self, columns: Sequence[int]) -> Batch:
        return next(in_batches(self.select(tuple(columns)).slice(0, SAMPLE_ROWS)), Batch(0, []))

    def is_quick_to_read(self, columns: Sequence[int]) -> bool:
        return bool(self.select(tuple(columns)).num_rows <= 4 * SAMPLE_ROWS)

    def layout(self, columns: Sequence[int], body: Body) -> Partitioning:
        pieces, row = [], 0
        for batch in in_batches(self.select(tuple(columns))):
            pieces.append(_MemoryPiece(batch, self.names.owner, row if self.numbered else None))
            row += batch.rows
        return Partitioning(pieces)


def table_of_columns(names: Names, rows: int, column: Callable[[int], pa.Array | pa.ChunkedArray]) -> MemoryTable:
    """A table that asks for each column once, by position, and only if it is wanted."""

    @cache
    def select(columns: tuple[int, ...]) -> pa.Table:
        # The extra column carries the number of rows when no column is wanted.
        table = pa.Table.from_arrays([*map(column, columns), pa.nulls(rows)], names=[*map(str, columns), ""])
        return table.select(range(len(columns)))

    return MemoryTable(names=names, select=select)


def arrow_table(table: pa.Table, name: str) -> RawTable:
    """An Arrow table, read by the rules of an Arrow file."""
    names, columns = columns_of(table.schema, name, table.num_rows)

    def column(position: int) -> pa.Array | pa.ChunkedArray:
        if isinstance(wanted := columns[position], RangeIndex):
            return wanted.cells(0, table.num_rows)
        chunks = [wanted.read(chunk, table.field(position)) for chunk in table.column(position).chunks]
        return pa.chunked_array(chunks) if chunks else pa.nulls(0)

    return table_of_columns(names, table.num_rows, column)
