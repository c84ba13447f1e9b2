"""Tables as CSV, at full precision, with no cell that a spreadsheet would run."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from regdiag.numerics import arrow
from regdiag.render.json_output import on_one_line, plain
from regdiag.render.text import INVISIBLE, printable_lines
from regdiag.report import LazyTable

_FORMULA = "^ *[=+\\-@\t\r]"
_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


def write_records(records: Sequence[Mapping[str, Any]], sink: BinaryIO) -> None:
    """Nested objects become `a.b` columns, and lists are joined by semicolons."""
    flat = [dict(_flattened(record)) for record in plain(records)]
    names = list(dict.fromkeys(name for record in flat for name in record))
    sink.write(_line([_inert(name) for name in names]))
    for record in flat:
        sink.write(_line([_inert(_cell(record.get(name))) for name in names]))


def write_rows(rows: LazyTable, sink: BinaryIO, threads: int = 1) -> None:
    """Spelling the numbers is most of the work, and Arrow lets threads share it."""
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[pa.Buffer]] = deque()
        for position, batch in enumerate(rows.batches()):
            table = pa.Table.from_batches([batch]).flatten()
            if position == 0:
                sink.write(_line([_inert(name) for name in table.column_names]))
            if batch.num_rows:
                ahead.append(pool.submit(_lines, table))
            if len(ahead) > 2 * threads:
                sink.write(ahead.popleft().result())
        for lines in ahead:
            sink.write(lines.result())


def _lines(table: pa.Table) -> pa.Buffer:
    batch = pa.RecordBatch.from_arrays([_inert_column(column.chunk(0)) for column in table.columns], table.column_names)
    buffer = pa.BufferOutputStream()
    pyarrow.csv.write_csv(batch, buffer, pyarrow.csv.WriteOptions(include_header=False, batch_size=batch.num_rows))
    return buffer.getvalue()


def _line(cells: Sequence[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(cells)  # with its default ending, it quotes cells that hold either kind of line end
    return line.getvalue().removesuffix("\r\n").encode() + b"\n"


def _flattened(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ";".join(map(_cell, value))
    if isinstance(value, str):
        return value
    return "" if value is None else on_one_line(value)


def _inert(cell: str) -> str:
    """A leading apostrophe tells a spreadsheet that the cell is text."""
    is_formula = re.match(_FORMULA, cell) and not re.fullmatch(_NUMBER, cell)
    return printable_lines("'" + cell if is_formula else cell)


def _inert_column(column: pa.Array) -> pa.Array:
    if pa.types.is_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), arrow.text(";"))
    if pa.types.is_floating(column.type):
        return arrow.blank_out(column, ~np.isfinite(arrow.to_floats(column)))
    if pa.types.is_primitive(column.type) or column.null_count == len(column):
        return column
    cells = column.cast(pa.string())
    suspect = arrow.matches(cells, f"{_FORMULA}|[{INVISIBLE}]")
    if not suspect.any():
        return cells
    mask = arrow.from_numpy(suspect)
    return pc.replace_with_mask(cells, mask, arrow.texts(map(_inert, cells.filter(mask).to_pylist())))
