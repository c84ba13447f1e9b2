"""Parquet and Arrow files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from regdiag.sources.files import reading
from regdiag.sources.memory import MemoryTable
from regdiag.sources.names import Names
from regdiag.sources.table import SAMPLE_ROWS, Batch, Body, Partitioning, RawTable, batch_rows, in_batches

_ARROW_PIECE_BYTES = 8 << 20


def _parquet(path: str) -> Any:
    import pyarrow.parquet

    # With these two settings a column is streamed, however large its row group.
    return pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 18)


@dataclass(frozen=True)
class _ParquetPiece:
    path: str
    name: str
    columns: tuple[str, ...]
    groups: range
    first_row: int

    def batches(self, rows: int = 0) -> Iterator[Batch]:
        rows = rows or batch_rows(len(self.columns))
        with reading(self.name, "Parquet"), _parquet(self.path) as file:
            for batch in file.iter_batches(rows, list(self.groups), list(self.columns), use_threads=False):
                batch.validate(full=True)
                yield Batch(batch.num_rows, [batch.column(column) for column in self.columns])

    def place(self, row: int) -> str:
        return f"{self.name}, row {self.first_row + row + 1}"


@dataclass(eq=False, kw_only=True)
class _ParquetTable(RawTable):
    path: str
    stored_names: list[str]
    group_rows: list[int]

    def sample(self, columns: Sequence[int]) -> Batch:
        pieces = self._pieces(columns)
        return next(pieces[0].batches(SAMPLE_ROWS), Batch(0, [])) if pieces else Batch(0, [])

    def layout(self, columns: Sequence[int], body: Body) -> Partitioning:
        return Partitioning(self._pieces(columns))

    def _pieces(self, columns: Sequence[int]) -> list[_ParquetPiece]:
        stored = tuple(self.stored_names[column] for column in columns)
        pieces, first_group, first_row, row = [], 0, 0, 0
        for end, rows in enumerate(self.group_rows, 1):
            row += rows
            if row - first_row >= batch_rows(len(columns)) or (end == len(self.group_rows) and row > first_row):
                pieces.append(_ParquetPiece(self.path, self.names.owner, stored, range(first_group, end), first_row))
                first_group, first_row = end, row
        return pieces


def open_parquet(path: str, name: str) -> RawTable:
    with reading(name, "Parquet"), _parquet(path) as file:
        stored = file.schema_arrow.names
        rows = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
    return _ParquetTable(names=Names(name, stored), path=path, stored_names=stored, group_rows=rows)


@dataclass(frozen=True)
class _ArrowPiece:
    path: str
    name: str
    columns: tuple[int, ...]
    indices: range

    def batches(self) -> Iterator[Batch]:
        with reading(self.name, "Arrow"):
            table = pa.Table.from_batches(self._stored(self.indices))
            table.validate(full=True)
            yield from in_batches(table)

    def place(self, row: int) -> str:
        before = sum(batch.num_rows for batch in self._stored(range(self.indices.start)))
        return f"{self.name}, row {before + row + 1}"

    def _stored(self, indices: range) -> Iterator[pa.RecordBatch]:
        included = sorted(self.columns) or [0]
        order = [included.index(column) for column in self.columns]
        with pa.memory_map(self.path) as file:
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=included, use_threads=False))
            for index in indices:
                yield reader.get_batch(index).select(order)


@dataclass(eq=False, kw_only=True)
class _ArrowTable(RawTable):
    path: str
    runs: list[range]

    def sample(self, columns: Sequence[int]) -> Batch:
        pieces = self.layout(columns, Body()).pieces
        rows, arrays = next(pieces[0].batches(), Batch(0, [])) if pieces else Batch(0, [])
        return Batch(min(rows, SAMPLE_ROWS), [array[:SAMPLE_ROWS] for array in arrays])

    def layout(self, columns: Sequence[int], body: Body) -> Partitioning:
        return Partitioning([_ArrowPiece(self.path, self.names.owner, tuple(columns), run) for run in self.runs])


def open_arrow(path: str, name: str) -> RawTable:
    with reading(name, "Arrow"), pa.memory_map(path) as file:
        reader = pa.ipc.open_file(file)
        stored = range(reader.num_record_batches)
        step = max(1, _ARROW_PIECE_BYTES * len(stored) // file.size())
        runs = [stored[start : start + step] for start in stored[::step]]
        return _ArrowTable(names=Names(name, reader.schema.names), path=path, runs=runs)


def open_arrow_stream(path: str, name: str) -> RawTable:
    with reading(name, "Arrow"), pa.memory_map(path) as file:
        table = pa.ipc.open_stream(file).read_all()
        table.validate(full=True)
        return MemoryTable(names=Names(name, table.column_names), select=table.select)
