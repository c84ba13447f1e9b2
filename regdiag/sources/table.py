"""What every file format offers: named columns of raw cells, in pieces that can be read anywhere."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol, Self

import pyarrow as pa
from msgspec import Struct, field

from regdiag.report import Notice
from regdiag.sources.names import Names

SAMPLE_ROWS = 500

Row = Sequence[str]


class Batch(NamedTuple):
    rows: int
    columns: list[pa.Array]


class Piece(Protocol):
    """The wanted columns of a run of rows. It is hashable and it pickles."""

    def batches(self) -> Iterator[Batch]: ...

    def place(self, row: int) -> str:
        """Where the piece's row, counted from 0, is to be found: 'cars.csv, line 212'."""


class CutInCell(Exception):
    """A piece whose end was guessed stops inside a cell of several lines."""


class Body(Struct, frozen=True):
    """How to tell a table's data from the rows that people add around them."""

    number_columns: Sequence[int] = ()
    """Without them, only rows that are too short can be notes."""
    summary_rows: int = 0
    starts_with_summary: bool = False
    decimal_columns: frozenset[int] = frozenset()
    """Those whose text is no longer of interest wherever it is a plain number. They may come as floats."""


class Partitioning(Struct, frozen=True):
    pieces: Sequence[Piece]
    last_rows: Sequence[Row] = ()
    """Every cell of the last few rows, where the format is one that people add totals to."""
    warnings: Sequence[Notice] = ()
    first_rows: Sequence[Row] = ()


class RawTable(Struct, eq=False, kw_only=True):
    names: Names
    path: str | None = None
    """The file that the pieces open."""
    separator: str = ","
    """It hints at the decimal mark."""
    date_columns: Collection[int] = ()
    """The columns whose cells were typed as dates before they were written out as text."""
    folder_columns: Mapping[int, str] = field(default_factory=dict)
    """The value of each column that comes from a folder's name."""
    declared_weight: str | None = None
    """The column by which the program that saved the file weights its rows."""

    def sample(self, columns: Sequence[int]) -> Batch:
        """Some of the first rows."""
        batches = (batch for piece in self.layout(columns, Body()).pieces for batch in piece.batches() if batch.rows)
        rows, arrays = next(batches, Batch(0, []))
        return Batch(min(rows, SAMPLE_ROWS), [array[:SAMPLE_ROWS] for array in arrays])

    def is_quick_to_read(self, columns: Sequence[int]) -> bool:
        """Whether reading it all takes about as long as reading a sample."""
        return False

    def with_guessed_cuts(self) -> Self:
        """The same table, cut into pieces without a look at all of it. They may raise CutInCell."""
        return self

    def layout(self, columns: Sequence[int], body: Body) -> Partitioning:
        raise NotImplementedError


def batch_rows(columns: int) -> int:
    """How many rows make a batch of some megabytes."""
    return max(1 << 11, min(1 << 17, (1 << 20) // max(1, columns)))


def from_values(values: Sequence[Any]) -> pa.Array:
    """Python's values as a typed column or, if their types are mixed, as text, which meets the rules of a CSV file."""
    if len(kinds := set(map(type, values)) - {type(None)}) < 2 or kinds == {int, float}:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values)
    return pa.array([None if value is None else str(value) for value in values], pa.string())


def in_batches(table: pa.Table) -> Iterator[Batch]:
    """Copies, so that a batch does not keep the whole table alive."""
    size = batch_rows(table.num_columns)
    for start in range(0, table.num_rows, size):
        columns = [pa.concat_arrays(column.slice(start, size).chunks) for column in table.columns]
        yield Batch(min(size, table.num_rows - start), columns)
