"""Folders named like year=2020, as columns of the files inside them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from regdiag.numerics.arrow import from_numpy, texts
from regdiag.sources.names import Names
from regdiag.sources.table import Batch, Body, Partitioning, Piece, RawTable


def with_folder_columns(table: RawTable, values: Mapping[str, str]) -> RawTable:
    """The table with a constant column for each value. A column that the file itself has is left as it is."""
    added = {name: value for name, value in values.items() if table.names.find(name) is None}
    if not added:
        return table
    return _PartitionTable(
        names=Names(table.names.owner, [*table.names.header, *added], table.names.index),
        path=table.path,
        separator=table.separator,
        date_columns=table.date_columns,
        declared_weight=table.declared_weight,
        folder_columns=dict(enumerate(added.values(), len(table.names.header))),
        file=table,
    )


def _filled(batch: Batch, constants: Sequence[str | None]) -> Batch:
    """None marks the places of the batch's own columns."""
    if not batch.rows:
        return batch
    own, first = iter(batch.columns), from_numpy(np.zeros(batch.rows, np.int64))
    columns: list[pa.Array] = [next(own) if value is None else texts([value]).take(first) for value in constants]
    return Batch(batch.rows, columns)


@dataclass(frozen=True)
class _PartitionPiece:
    piece: Piece
    constants: tuple[str | None, ...]

    def batches(self) -> Iterator[Batch]:
        return (_filled(batch, self.constants) for batch in self.piece.batches())

    def place(self, row: int) -> str:
        return self.piece.place(row)


@dataclass(eq=False, kw_only=True)
class _PartitionTable(RawTable):
    file: RawTable

    def sample(self, columns: Sequence[int]) -> Batch:
        return _filled(self.file.sample(self._own(columns)), [self.folder_columns.get(each) for each in columns])

    def layout(self, columns: Sequence[int], body: Body) -> Partitioning:
        own = self.file.layout(self._own(columns), replace(body, number_columns=self._own(body.number_columns)))
        constants = tuple(self.folder_columns.get(each) for each in columns)
        return replace(own, pieces=[_PartitionPiece(piece, constants) for piece in own.pieces])

    def _own(self, columns: Sequence[int]) -> list[int]:
        return [column for column in columns if column not in self.folder_columns]
