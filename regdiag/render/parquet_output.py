"""Rows as Parquet."""

from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from regdiag.report import LazyTable

_ROW_GROUP_BYTES = 16 << 20


def write_parquet(rows: LazyTable, sink: BinaryIO) -> None:
    batches = rows.batches()
    group = [next(batches)]
    size = group[0].nbytes
    # Measured numbers seldom repeat, and trying a dictionary on them doubles the time.
    repeating = [field.name for field in group[0].schema if pa.types.is_string(field.type)]
    with pq.ParquetWriter(sink, group[0].schema, use_dictionary=repeating) as writer:
        for batch in batches:
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
            group.append(batch)
            size += batch.nbytes
        writer.write_table(pa.Table.from_batches(group))
