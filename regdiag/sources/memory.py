"""Tables that are held in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from regdiag.sources.table import SAMPLE_ROWS, Batch, Body, Layout, Table, in_batches


@dataclass(frozen=True, eq=False)
class _Piece:
    batch: Batch
    name: str
    first_row: int | None

    def batches(self) -> Iterator[Batch]:
        yield self.batch

    def place(self, row: int) -> str:
        return self.name if self.first_row is None else f"{self.name}, row {self.first_row + row + 1}"


@dataclass(eq=False, kw_only=True)
class MemoryTable(Table):
    select: Callable[[tuple[int, ...]], pa.Table]
    numbered: bool = True
    """Whether a row's number helps the user to find it."""

    def sample(self, columns: Sequence[int]) -> Batch:
        return next(in_batches(self.select(tuple(columns)).slice(0, SAMPLE_ROWS)), Batch(0, []))

    def layout(self, columns: Sequence[int], body: Body) -> Layout:
        pieces, row = [], 0
        for batch in in_batches(self.select(tuple(columns))):
            pieces.append(_Piece(batch, self.names.owner, row if self.numbered else None))
            row += batch.rows
        return Layout(pieces)
