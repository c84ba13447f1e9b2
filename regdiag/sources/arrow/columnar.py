"""Parquet and Arrow files."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, islice
from tempfile import SpooledTemporaryFile
from typing import Any

import pyarrow as pa
from msgspec import Struct

from regdiag.sources.arrow.memory import arrow_table
from regdiag.sources.arrow.types import SchemaColumn, StoredColumn, columns_of
from regdiag.sources.files import reading
from regdiag.sources.table import SAMPLE_ROWS, Batch, Body, Partitioning, RawTable, batch_rows, in_batches

_ARROW_PIECE_BYTES = 8 << 20
_COLUMNS_AT_ONCE = 32
_SPOOL_BYTES = 16 << 20


def _parquet(path: str) -> Any:
    import pyarrow.parquet

    # With the two buffer settings a column is streamed, however large its row group.
    # In nanoseconds, INT96 times would wrap round outside the years 1678 to 2262.
    return pyarrow.parquet.ParquetFile(
        path, pre_buffer=False, buffer_size=1 << 18, coerce_int96_timestamp_unit="us", page_checksum_verification=True
    )


def _stored(columns: Sequence[SchemaColumn]) -> list[StoredColumn]:
    return [column for column in columns if isinstance(column, StoredColumn)]


def _batch(batch: pa.RecordBatch, columns: Sequence[SchemaColumn], first_row: int) -> Batch:
    arrays = [
        column.read(batch.column(column.name), batch.schema.field(column.name))
        if isinstance(column, StoredColumn)
        else column.cells(first_row, batch.num_rows)
        for column in columns
    ]
    return Batch(batch.num_rows, arrays)


def _in_strips(read: Callable[[list[str]], Iterator[pa.RecordBatch]], names: list[str]) -> Iterator[pa.RecordBatch]:
    """Arrow holds about 2 MB for each column that it has open, so a few are read at a time and put aside."""
    with SpooledTemporaryFile(_SPOOL_BYTES) as spool:

        def put_aside(batch: pa.RecordBatch) -> tuple[int, int]:
            stream = pa.BufferOutputStream()
            with pa.ipc.new_stream(stream, batch.schema) as writer:
                writer.write_batch(batch)
            return spool.tell(), spool.write(stream.getvalue())

        def taken_back(start: int, size: int) -> pa.RecordBatch:
            spool.seek(start)
            return pa.ipc.open_stream(spool.read(size)).read_next_batch()

        starts = range(0, len(names), _COLUMNS_AT_ONCE)
        strips = [list(map(put_aside, read(names[start : start + _COLUMNS_AT_ONCE]))) for start in starts]
        for places in zip(*strips, strict=True):
            parts = [taken_back(*place) for place in places]
            schema = pa.schema([field for part in parts for field in part.schema])
            yield pa.RecordBatch.from_arrays([column for part in parts for column in part.columns], schema=schema)


class _Piece(Struct, frozen=True):
    path: str
    name: str
    columns: tuple[SchemaColumn, ...]
    indices: range
    """Of its row groups or record batches."""
    first_row: int

    def place(self, row: int) -> str:
        return f"{self.name}, row {self.first_row + row + 1}"


class _ParquetPiece(_Piece, frozen=True):
    def batches(self, sample_rows: int = 0) -> Iterator[Batch]:
        """With `sample_rows`, only one batch of that many."""
        rows = sample_rows or batch_rows(len(self.columns))
        with reading(self.name, "Parquet"), _parquet(self.path) as file:
            first_row, names = self.first_row, [column.name for column in _stored(self.columns)]

            def read(some: list[str]) -> Iterator[pa.RecordBatch]:
                batches = file.iter_batches(rows, list(self.indices), some, use_threads=False)
                return islice(batches, 1 if sample_rows else None)

            for batch in read(names) if len(names) <= _COLUMNS_AT_ONCE else _in_strips(read, names):
                batch.validate(full=True)
                yield _batch(batch, self.columns, first_row)
                first_row += batch.num_rows


class _ParquetTable(RawTable, eq=False, kw_only=True):
    path: str
    columns: list[SchemaColumn]
    group_rows: list[int]

    def sample(self, columns: Sequence[int]) -> Batch:
        pieces = self._pieces(columns)
        return next(pieces[0].batches(SAMPLE_ROWS), Batch(0, [])) if pieces else Batch(0, [])

    def layout(self, columns: Sequence[int], body: Body) -> Partitioning:
        return Partitioning(self._pieces(columns))

    def _pieces(self, columns: Sequence[int]) -> list[_ParquetPiece]:
        stored = tuple(self.columns[column] for column in columns)
        pieces, first_group, first_row, row = [], 0, 0, 0
        for end, rows in enumerate(self.group_rows, 1):
            row += rows
            if row - first_row >= batch_rows(len(columns)) or (end == len(self.group_rows) and row > first_row):
                pieces.append(_ParquetPiece(self.path, self.names.owner, stored, range(first_group, end), first_row))
                first_group, first_row = end, row
        return pieces


def open_parquet(path: str, name: str) -> RawTable:
    with reading(name, "Parquet"), _parquet(path) as file:
        rows = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
        intervals = {column.path for column in file.schema if column.converted_type == "INTERVAL"}
        names, columns = columns_of(file.schema_arrow, name, sum(rows), intervals)
    return _ParquetTable(names=names, path=path, columns=columns, group_rows=rows)


class _ArrowPiece(_Piece, frozen=True):
    def batches(self) -> Iterator[Batch]:
        included = sorted(column.position for column in _stored(self.columns)) or [0]
        with reading(self.name, "Arrow"), pa.memory_map(self.path) as file:
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=included, use_threads=False))
            table = pa.Table.from_batches(map(reader.get_batch, self.indices))
            table.validate(full=True)
            first_row = self.first_row
            for batch in in_batches(table):
                yield _batch(pa.record_batch(batch.columns, schema=table.schema), self.columns, first_row)
                first_row += batch.rows


class _ArrowTable(RawTable, eq=False, kw_only=True):
    path: str
    columns: list[SchemaColumn]
    runs: list[range]
    first_rows: list[int]
    """Of each stored batch."""

    def layout(self, columns: Sequence[int], body: Body) -> Partitioning:
        wanted, name = tuple(self.columns[column] for column in columns), self.names.owner
        return Partitioning([_ArrowPiece(self.path, name, wanted, run, self.first_rows[run[0]]) for run in self.runs])


def open_arrow(path: str, name: str) -> RawTable:
    with reading(name, "Arrow", TypeError), pa.memory_map(path) as file:
        schema = pa.ipc.open_file(file).schema
        reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=[0] if schema else []))
        stored = range(reader.num_record_batches)
        *first_rows, rows = accumulate((reader.get_batch(index).num_rows for index in stored), initial=0)
        step = max(1, _ARROW_PIECE_BYTES * len(stored) // file.size())
        runs = [stored[start : start + step] for start in stored[::step]]
        names, columns = columns_of(schema, name, rows)
        return _ArrowTable(names=names, path=path, columns=columns, runs=runs, first_rows=first_rows)


def open_arrow_stream(path: str, name: str) -> RawTable:
    with reading(name, "Arrow"), pa.memory_map(path) as file:
        table = pa.ipc.open_stream(file).read_all()
        table.validate(full=True)
        return arrow_table(table, name)
